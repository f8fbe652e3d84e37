"""`fit --from`: keep what a model knows, learn the difference, and judge both on held-out audio."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from ..audio.windows import TIMELINE, Windows
from ..corpora import roles
from ..corpora.provenance import has_heard, heard, with_more
from ..datasets.building import build_for_adapting
from ..datasets.dataset import Dataset
from ..datasets.settings import Settings, Sources, one_or_more
from ..datasets.stretches import MOST_FOLDS, Parting
from ..edge.model import FORMAT, Model
from ..export.correcting import Lessons, corrected, learn
from ..export.cost import cost
from ..export.guard import check_remembered
from ..export.joining import without_front_end
from ..export.opening import Opened, open_model
from ..export.parity import check_size
from ..scoring.results import Result, Scores, assess
from ..support.errors import VoxError, listed
from ..support.parallel import run_all
from .evaluation import task_of
from .records import record

ADAPTED, ORIGINAL = "adapted", "original"
FEWEST_ERRORS = 10
"""With fewer than this between the two models, they cannot be told apart."""
_OWN_OPTIONS = ("task", "features", "model", "noise", "layers_from", "test", "trials")


def adapt(model: Model, corpus: Sources, folder: Path, /, **options: Any) -> dict[str, Any]:
    """Fills the run folder, and gives the record."""
    if clashing := [name for name in _OWN_OPTIONS if options.pop(name, None)]:
        raise VoxError(f"--from takes its task and features from the model, so it cannot go with {listed(clashing)}.")
    opened, settings = open_model(model, needed_for="--from"), Settings.parse(task=task_of(model), **options)
    if settings.random_split or settings.normalise_speakers:
        raise VoxError("--from always holds out speakers, recordings or stretches, as they are.")
    settings = replace(settings, augment=False)
    data, sliding, parting = build_for_adapting(model, opened.front_end, one_or_more(corpus), settings)
    source = data.rows.loc[sliding.row]
    lessons = Lessons.of(opened, sliding.values, source["class"].to_numpy(str), source["label"].to_numpy(str))

    known = heard(data.learnt)
    trained_on = with_more(model.info.trained_on, known, data.summary(data.learnt))
    info = replace(model.info, trained_on=trained_on, format_version=FORMAT)
    adapted = corrected(model, opened.standard, learn(opened, lessons, np.arange(len(source))), info)
    check_size(adapted.graph, adapted.info)
    check_remembered(adapted, opened.remembered, advice="See that no real incident is labelled as ordinary.")
    (folder / "model.onnx").write_bytes(adapted.graph)

    if has_heard(model.info.trained_on, data.rows[data.rows["fold"] != roles.TRAIN_ONLY]):
        marks = [*data.protocol.marks, "the original model was trained on these recordings or speakers"]
        data = replace(data, protocol=replace(data.protocol, marks=marks))
    after = _held_out(opened, lessons, sliding, parting, data, jobs=settings.reading.jobs)
    before = {test: opened.classifier.run(windows.values) for test, windows in data.tests.items()}
    results = [_assess(name, own, model, data, settings) for name, own in ((ADAPTED, after), (ORIGINAL, before))]
    results[0].summary["cost"] = cost(adapted, None)
    kept = {"features": info.features, "model": ADAPTED, "metadata": asdict(info), "bytes": len(adapted.graph)}
    kept["heard"] = known | {"recordings": [*known["recordings"], *model.info.trained_on["recordings"]]}
    found = record("fit", data, results, settings, folder, [info.features])
    if unlabelled := [name for name, count in found["corpus"]["classes"].items() if not count]:
        found["notes"].append(f"Nothing is labelled {listed(unlabelled)}, so errors on that class were not measured.")
    return found | {"model": kept, "adaptation": _verdict(*results)}


def _held_out(
    opened: Opened, lessons: Lessons, sliding: Windows, parting: Parting, data: Dataset, *, jobs: int
) -> dict[str, NDArray]:
    """Each test's scores, every window's from a correction that did not learn from it."""
    folds = set(data.rows["fold"]) - {roles.TRAIN_ONLY} if parting.cuts_s is None else range(1, MOST_FOLDS + 1)
    names = sorted(map(str, folds))
    chosen = [np.flatnonzero(parting.learnt(sliding, fold)) for fold in names]
    width = opened.classifier.run(opened.remembered[:1]).shape[1]
    scores = {test: np.full((len(windows.row), width), np.nan) for test, windows in data.tests.items()}
    for fold, weights in zip(
        names, run_all(partial(learn, opened, lessons), chosen, jobs=jobs, what="folds"), strict=True
    ):
        model = without_front_end(corrected(opened.model, opened.standard, weights, opened.model.info))
        for test, windows in data.tests.items():
            if (tested := parting.tested(windows, fold)).any():
                scores[test][tested] = model.run(windows.values[tested])
    return scores


def _assess(name: str, found: dict[str, NDArray], model: Model, data: Dataset, settings: Settings) -> Result:
    by_test = {test: model.split(values.astype(float)) for test, values in found.items()}
    scores = Scores(model.info.names, {test: own["class"] for test, own in by_test.items()}, {})
    scores.timeline_layers = by_test.get(TIMELINE, {})
    entry = {"features": model.info.features, "model": name}
    return assess(entry, data.rows, data.rows[[]], data.tests, scores, data.task, seed=settings.seed)


def _verdict(adapted: Result, original: Result) -> dict[str, Any]:
    """Each model's errors on the held-out audio, and what may be concluded from them."""

    def errors(result: Result) -> int:
        if events := result.summary.get("events"):
            return sum(own["episodes"] - own["found"] + own["false_alarms"] for own in events.values())
        rows = result.predictions[result.predictions["counted"]]
        return int((rows["label"] != rows["predicted"]).sum())

    after, before = errors(adapted), errors(original)
    if before + after < FEWEST_ERRORS:
        verdict = "too little to judge"
    elif binomtest(after, before + after).pvalue > 0.05:
        verdict = "no clear difference"
    else:
        verdict = "better" if after < before else "worse"
    counted = "misses and false alarms" if adapted.summary.get("events") else "wrong answers"
    return {"counted": counted, "before": before, "after": after, "verdict": verdict}
