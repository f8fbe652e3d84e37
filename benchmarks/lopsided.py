"""Corpora in which each speaker has one emotion, as in any corpus of real incidents.

python benchmarks/lopsided.py
"""

import logging

import numpy as np
import pandas as pd
from common import DATA, manifest, scratch
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from voxcascade.corpora import read_audio
from voxcascade.edge import Detector, load_model
from voxcascade.experiments import compare, fit
from voxcascade.features import FeatureExtractor

DRAWS = 60
EMOTIONS = ["anger", "happiness", "neutral", "sadness"]
PEERS = {"SVC": {}, "SVC, C=10, balanced": {"C": 10, "class_weight": "balanced"}}


def draw(rows, rng):
    """Ten or more speakers with one emotion each; at least two are angry, and two are not."""
    speakers = rng.permutation(rows["speaker"].unique())[: rng.integers(10, 35)]
    while not 2 <= ((chosen := rng.choice(EMOTIONS, len(speakers))) == "anger").sum() <= len(speakers) - 2:
        pass
    return rows[rows["emotion"] == rows["speaker"].map(dict(zip(speakers, chosen, strict=True)))]


def measure(rows, clips, values):
    with scratch() as folder:
        model = load_model(fit(rows, folder / "fit", augment=False).folder)
        run = compare(rows, folder / "compare", task="emotion", models=["cascade", "flat"])
        folds = run.scores().query("model == 'flat'")["fold"].to_numpy()
    angry = rows.index[rows["emotion"] == "anger"]
    found = {"raised": np.mean([any(Detector(model).run([clips[row]])) for row in angry])}
    found |= {result["model"]: result["clips"]["uar"] for result in run.record["results"]}
    for name, settings in PEERS.items():
        truth, own = rows["emotion"].to_numpy(str), values[rows.index]
        predicted = truth.copy()
        for tested in (folds == fold for fold in set(folds)):
            peer = make_pipeline(StandardScaler(), SVC(**settings)).fit(own[~tested], truth[~tested])
            predicted[tested] = peer.predict(own[tested])
        found[name] = balanced_accuracy_score(truth, predicted)
    return found


if __name__ == "__main__":
    logging.getLogger("voxcascade").setLevel(logging.ERROR)
    for corpus in ("emodb", "bangla"):
        rows = manifest(DATA / corpus / "manifest.csv")
        clips = [read_audio(path) for path in rows["file"]]
        values = FeatureExtractor(n_jobs=-1).transform(clips)
        draws = (draw(rows, np.random.default_rng([1, seed])) for seed in range(DRAWS))
        found = 100 * pd.DataFrame([measure(own, clips, values) for own in draws])
        means = ", ".join(f"{name} {mean:.1f}" for name, mean in found.drop(columns="raised").mean().items())
        print(f"{corpus}: the worst model raises {found['raised'].min():.0f}% of its angry clips; mean UAR: {means}")
