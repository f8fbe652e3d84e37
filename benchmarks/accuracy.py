"""Scores on unseen speakers, beside openSMILE's sets on the same folds.

python benchmarks/accuracy.py [emotion violence copies peers protocols defaults few_speakers]
"""

import logging

import numpy as np
import pandas as pd
from common import BABBLE, CAR, DATA, EMODB, RAVDESS, main, manifest, run_json, show_comparison

from voxcascade.configs import load_task
from voxcascade.experiments import compare, evaluate, fit

CORPORA = {"Emo-DB": EMODB, "RAVDESS": RAVDESS}
SIX = [DATA / name for name in ("emodb", "ravdess", "bangla", "ased", "nemo", "aesdd")]
IN_A_CAR = f"gain:-20,{CAR}:0,{CAR}:-10,{BABBLE}:10,rate:8000"


def on_both(*options):
    for name, corpus in CORPORA.items():
        show_comparison(name, run_json("compare", corpus, *options))


def emotion():
    on_both("--task", "emotion", "--features", "classic,extended", "--models", "cascade,flat,blend,cascade-paper")
    on_both("--task", "emotion", "--models", "linear,per-gender,knn,bayes,forest,majority")


def violence():
    on_both("--features", "classic,extended", "--models", "cascade,flat", "--conditions", IN_A_CAR)


def copies():
    """What more altered copies gain on strangers: trained on Emo-DB, tested on 350 clips each of three other corpora."""
    others = [manifest(DATA / name / "manifest.csv").assign(corpus=name) for name in ("ravdess", "aesdd", "ased")]
    strangers = pd.concat(rows.sample(350, random_state=0) for rows in others)[["file", "speaker", "emotion", "corpus"]]
    preset = load_task("violence")
    for count in (5, 10):
        task, scores = preset.model_copy(update={"augment": preset.augment.model_copy(update={"copies": count})}), []
        for seed in range(3):
            run = fit(EMODB, task=task, seed=seed)
            (result,) = evaluate(run.folder, strangers, conditions=f"{CAR}:-5").record["results"]
            scores.append([own["auc"] for own in (result["clips"], *result["conditions"].values())])
        clean, noisy = np.mean(scores, axis=0)
        print(f"  {count} copies: mean AUC of three seeds {clean:.3f}; in car noise at -5 dB {noisy:.3f}", flush=True)


def peers():
    """Without augmentation, for every set alike: openSMILE would need half an hour for the copies."""
    on_both("--features", "classic,extended,egemaps,compare", "--models", "cascade,flat,cascade-paper", "--no-augment")


def protocols():
    for options in (["--normalise", "speaker"], ["--split", "random"]):
        on_both("--task", "emotion", "--models", "cascade", *options)


def show_by_corpus(found):
    table = 100 * pd.DataFrame(found)
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string(), flush=True)


def defaults():
    """The presets' settings and their neighbours, trained on five corpora and tested on the sixth."""
    changes = [{}, *({"gamma": g} for g in (0.1, 0.3, 0.6)), {"C": 2}, {"C": 50}, {"weighting": 0.5}, {"weighting": 1}]
    changes += [{"share": 0.5}, {"share": 1}, {"blend": 0}, {"blend": 0.5}]
    for preset, metric in (("violence", "auc"), ("emotion", "uar")):
        task, found = load_task(preset), {}
        for change in (own for own in changes if task.svm.model_copy(update=own) != task.svm or not own):
            changed = task.model_copy(update={"svm": task.svm.model_copy(update=change)})
            for corpus in SIX:
                others = [other for other in SIX if other != corpus]
                run = compare(
                    others, test=corpus, task=changed, models="cascade", features="classic,extended", augment=False
                )
                for row in run.metrics.itertuples():
                    found.setdefault(corpus.name, {})[row.features, str(change)] = getattr(row, metric)
        print(preset, metric)
        show_by_corpus({name: pd.Series(own).sort_index(level=0, sort_remaining=False) for name, own in found.items()})


def few_speakers():
    """Two labelled speakers, with the layers of a run on the other five corpora; tested on all other speakers."""
    found = {}
    for corpus in SIX:
        options = {"task": "emotion", "features": "extended"}
        lender = fit([other for other in SIX if other != corpus], **options).folder
        rows, rng, scores = manifest(corpus / "manifest.csv").assign(corpus=corpus.name), np.random.default_rng(0), []
        moods = rows.groupby("speaker")["emotion"].nunique()
        for _ in range(6):
            labelled = rows["speaker"].isin(rng.choice(moods.index[moods == moods.max()], 2, replace=False))
            split = rows.assign(split=np.where(labelled, "train", "test"))
            scores.append(compare(split, layers_from=lender, **options).metrics.set_index("model")["uar"])
        found[corpus.name] = pd.concat(scores, axis=1).mean(axis=1)
    show_by_corpus(found)


if __name__ == "__main__":
    logging.getLogger("voxcascade").setLevel(logging.ERROR)
    main([emotion, violence, copies, peers, protocols, defaults, few_speakers])
