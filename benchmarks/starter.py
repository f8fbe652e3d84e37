"""The starter: building it, and measuring it on what it never heard. Acted anger stands in for violence throughout.

python benchmarks/starter.py [build clips rides]

STARTER may name another model to measure, and `build` then writes its run there instead of replacing the starter.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import rides as road
from common import BABBLE, DATA, ROOT, main, manifest, score, scratch
from sklearn.metrics import roc_auc_score

from voxcascade.configs import load_task
from voxcascade.corpora import read_audio
from voxcascade.corpora.table import to_table
from voxcascade.datasets.cutting import Cut
from voxcascade.datasets.extraction import Reading, Take, extract
from voxcascade.edge import load_model
from voxcascade.edge.detector import rule_of
from voxcascade.experiments import evaluate, fit
from voxcascade.experiments.evaluation import task_of
from voxcascade.scoring.curve import list_errors
from voxcascade.scoring.episodes import score_events, timelines, window_scores

MODEL = os.environ.get("STARTER", "starter")
THRESHOLDS = (0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5, 0.4)


def build():
    """From all that may ship, but of the effects only those that need no credit."""
    effects = manifest(DATA / "effects/manifest.csv").assign(corpus="effects")
    effects = effects[effects["licence"].str.match("CC0|[Pp]ublic") & (effects["label"] != "scream")]
    task = load_task("starter").model_copy(update={"weights": {"read_speech": 0.35, "effects": 0.5}})
    speech = [DATA / name for name in ("emodb", "bangla", "read_speech")]
    with scratch() as folder:
        output = folder / "run" if MODEL == "starter" else MODEL
        run = fit(speech, output, task=task, features="extended", background=[DATA / "esc10", effects], overwrite=True)
        if MODEL == "starter":
            (ROOT / "edge/starter.onnx").write_bytes((run.folder / "model.onnx").read_bytes())
        found = run.scores()
    flagged = found["predicted"] == "violent"
    for corpus, own in found.groupby(found["path"].str.extract(f"{DATA.resolve()}/(\\w+)/")[0]):
        angry = own["label"] == "violent"
        area = f"AUC {roc_auc_score(angry, own['p_violent']):.3f}; " if angry.any() else ""
        print(f"  {corpus}, held out: {area}{flagged[own.index][~angry].sum()} of {(~angry).sum()} others flagged")


def clips():
    areas = []
    for corpus in road.HALVES:
        (result,) = evaluate(MODEL, DATA / corpus).record["results"]
        areas.append(result["clips"]["auc"])
        print(
            f"  {corpus}, UAR / AUC: {score(result['clips'])}",
            *(f"{g} {score(own)}" for g, own in result["by_gender"].items()),
            sep="; ",
        )
    print(f"  mean AUC {np.mean(areas):.3f}")
    model = load_model(MODEL)
    for corpus in ("song", "household", "vocal_events"):
        rows = manifest(DATA / corpus / "manifest.csv")
        rows["flagged"] = [model.score_clip(read_audio(path, most_s=30))["class"][1] > 0.5 for path in rows["file"]]
        what = rows.get("label", pd.Series("song", rows.index))
        for name, own in rows.groupby(np.where(what.str.contains("scream"), "screams", "others")):
            causes = what[own.index][own["flagged"]].value_counts().to_dict()
            print(f"  {corpus}, {name}: {own['flagged'].sum()} of {len(own)} flagged {causes}")
    windows = np.split(read_audio(BABBLE)[: 18 * road.RATE], 6)
    print(f"  babble alone: at most {max(model.score_clip(window)['class'][1] for window in windows):.2f}")


def heard(model, spans):
    """Every window's scores. They are cached, so another rule or threshold costs seconds."""
    info, files = model.info, to_table([{"path": Path(path)} for path in spans["path"].unique()])
    files, windows, _ = extract(files, {"all": Take(model, Cut.timeline(info.window_s, info.hop_s))}, Reading())
    return window_scores(files, windows["all"], model.split(windows["all"].values), info.names, task_of(model))


def recordings(spans, scores, rule, *kinds):
    """As `evaluate` has them: all time outside the episodes of these kinds is ordinary."""
    whole = spans.drop_duplicates("path").assign(start=0, end=np.inf, **{"class": "non_violent", "unit": 0})
    episodes = spans[spans["what"].isin(kinds)].assign(**{"class": "violent", "unit": 0})
    return timelines(pd.concat([whole, episodes]), scores, "violent", rule)


def measure(spans, scores, rule):
    both, anger, scream = (
        score_events(recordings(spans, scores, rule, *kinds), rule)
        for kinds in (["anger", "scream"], ["anger"], ["scream"])
    )
    recalls = (
        f"{name} {own['found'] / own['episodes']:4.0%} of {own['episodes']} after {own['median_delay_s'] or 0:.1f} s"
        for name, own in (("anger", anger), ("screams", scream))
    )
    return (
        f"{both['false_alarms_per_hour']:5.2f} false an hour ({both['false_alarms']} in {both['other_hours']:.1f} h); "
        + "; ".join(recalls)
    )


def causes(spans, scores, rule):
    """For each false alarm, what filled most of it."""
    for error in list_errors(recordings(spans, scores, rule, "anger", "scream"), rule):
        own = spans[spans["path"] == error["path"]]
        filled = (own["end"].clip(upper=error["end"]) - own["start"].clip(lower=error["start"])).clip(lower=0)
        if error["what"] == "false alarm":
            yield f"  {Path(error['path']).stem} at {error['start']:.0f} s: {filled.groupby(own['what']).sum().idxmax()}"


def rides():
    model, spans = load_model(MODEL), road.rides()
    rule, scores = rule_of(model.info), heard(model, spans)
    for half, own in spans.groupby("half"):
        for threshold in sorted({rule.threshold, *THRESHOLDS}, reverse=True):
            mark = "*" if threshold == rule.threshold else " "
            print(f"  {half:7}{threshold:.2f}{mark} {measure(own, scores, rule._replace(threshold=threshold))}")
    for corpus, own in spans.groupby("corpus"):
        print(f"  {corpus:16}{measure(own, scores, rule)}")
    for microphone in road.MICROPHONES:
        own = road.rides(microphone)
        print(f"  {microphone:16}{measure(own, heard(model, own), rule)}", flush=True)
    print(*causes(spans, scores, rule), sep="\n")


if __name__ == "__main__":
    main([build, clips, rides])
