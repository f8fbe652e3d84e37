"""What each group of the extended set adds to the classic one, for emotion, clean and in generated road noise.

python benchmarks/ablation.py
"""

import numpy as np
from common import EMODB, RAVDESS, manifest
from sklearn.metrics import balanced_accuracy_score

from voxcascade.audio.conditions import parse_conditions
from voxcascade.corpora import read_audio
from voxcascade.features import FeatureExtractor
from voxcascade.features.extended import GROUPS
from voxcascade.features.frontend import feature_groups
from voxcascade.hierarchy import CascadeClassifier


def uar(rows, values):
    predicted, folds = np.empty(len(rows), object), rows.get("fold", rows["speaker"])
    for tested in (folds == fold for fold in folds.unique()):
        model = CascadeClassifier().fit(values[~tested], rows["emotion"][~tested], groups=rows["speaker"][~tested])
        predicted[tested] = model.predict(values[tested])
    return 100 * balanced_accuracy_score(rows["emotion"], predicted)


if __name__ == "__main__":
    (road,), rng = parse_conditions("road:0"), np.random.default_rng(0)
    member = np.array(list(feature_groups("extended").values()))
    classic = np.arange(len(member)) < 240
    for corpus in (EMODB, RAVDESS):
        rows = manifest(corpus)
        clean = [read_audio(path) for path in rows["file"]]
        for name, clips in (("clean", clean), ("road:0", [road(clip, rng, rate=16_000) for clip in clean])):
            values = FeatureExtractor("extended", n_jobs=-1).transform(clips)
            base = uar(rows, values[:, classic])
            gains = [
                f"{g.__name__} {uar(rows, values[:, classic | (member == g.__name__)]) - base:+.1f}" for g in GROUPS
            ]
            print(f"{corpus.parent.name:8}{name:7}classic {base:.1f}", *gains, sep="  ", flush=True)
