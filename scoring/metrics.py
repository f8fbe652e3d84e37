"""Scores of predicted probabilities against true classes, given as column numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

CALIBRATION_BINS = 10
LEAST_PROBABILITY = 1e-7


def confusion(truth: NDArray, p: NDArray) -> NDArray:
    """True classes down, predicted across."""
    size = p.shape[1]
    return np.bincount(truth * size + p.argmax(axis=1), minlength=size**2).reshape(size, size)


def uar(counts: NDArray) -> NDArray:
    """Mean recall of the classes that occur, from confusion matrices in the last two axes.

    scikit-learn's balanced accuracy is the same, but measured 80 times slower, and it runs for every speaker.
    """
    totals = counts.sum(axis=-1)
    return (np.diagonal(counts, axis1=-2, axis2=-1) / np.maximum(totals, 1)).sum(axis=-1) / (totals > 0).sum(axis=-1)


def auc(truth: NDArray, p: NDArray) -> float | None:
    """One class against the rest, averaged over the classes that occur."""
    if len(present := np.unique(truth)) < 2:
        return None
    scored = present[1:] if p.shape[1] == 2 else present
    return float(roc_auc_score(truth[:, None] == scored, p[:, scored]))


def reliability(truth: NDArray, p: NDArray) -> list[tuple[float, float, float]]:
    """(confidence, accuracy, share of rows) per bin. Classes weigh the same, as they do in training."""
    weight = 1 / np.bincount(truth)[truth]
    confidence, right = p.max(axis=1), p.argmax(axis=1) == truth
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    mass, sure, hits = (np.bincount(bins, weight * values) for values in (1, confidence, right))
    return [(sure[b] / mass[b], hits[b] / mass[b], mass[b] / mass.sum()) for b in np.flatnonzero(mass)]


def measure(truth: NDArray, p: NDArray, classes: Sequence[str]) -> dict[str, Any]:
    """Precision, recall and F1 are given per class, and averaged over the classes that occur."""
    counts, columns = confusion(truth, p), np.arange(p.shape[1])
    predicted = p.argmax(axis=1)
    *scores, true = precision_recall_fscore_support(truth, predicted, labels=columns, average=None, zero_division=0)
    per_class = dict(zip(("precision", "recall", "f1"), scores, strict=True))
    return {
        "count": len(truth),
        "uar": float(uar(counts)),
        "accuracy": np.trace(counts) / len(truth),
        **{name: values[true > 0].mean() for name, values in per_class.items()},
        "auc": auc(truth, p),
        "log_loss": -np.log(np.maximum(p[np.arange(len(truth)), truth], LEAST_PROBABILITY)).mean(),
        "calibration_error": sum(share * abs(sure - right) for sure, right, share in reliability(truth, p)),
        "confusion": counts.tolist(),
        "per_class": {
            c: {name: values[i] for name, values in per_class.items()} for i, c in enumerate(classes) if true[i]
        },
    }


def brief(truth: NDArray, p: NDArray) -> dict[str, Any]:
    counts = confusion(truth, p)
    return {
        "count": len(truth),
        "uar": float(uar(counts)),
        "accuracy": np.trace(counts) / len(truth),
        "auc": auc(truth, p),
    }
