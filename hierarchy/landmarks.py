"""The vectors that every node's kernel is measured against."""

import numpy as np
from numpy.typing import NDArray

STEP = 1 / 24
"""Landmarks are z-scores stored in one byte, as multiples of this."""
SAMPLE_PER_LANDMARK = 12
USUAL_SHARE = 0.95


def choose_landmarks(features: NDArray, weight: NDArray, *, most: int | None, rng: np.random.Generator) -> NDArray:
    """Every row if they fit, else k-means centres. Rounded now, so that the solver sees what ships."""
    if most is not None and len(features) > most:
        size = min(len(features), SAMPLE_PER_LANDMARK * most)
        sample = features[rng.choice(len(features), size, replace=False, p=weight / weight.sum())]
        features = sample[:most].copy()
        for _ in range(2):
            nearest = squared_distances(sample, features).argmin(axis=1)
            # The old centre counts as a member, so that no cluster is empty.
            np.add.at(features, nearest, sample)
            features /= 1 + np.bincount(nearest, minlength=most)[:, None]
    return np.clip(np.rint(features / STEP), -127, 127).astype(np.int8)


def squared_distances(rows: NDArray, others: NDArray) -> NDArray:
    distances = rows @ (-2 * others).T
    distances += (rows**2).sum(axis=1, keepdims=True)
    distances += (others**2).sum(axis=1)
    return distances


def usual_distance(features: NDArray, groups: NDArray) -> float:
    """The squared distance within which nearly every row has a neighbour from another group."""
    distances = squared_distances(features, features)
    distances[groups[:, None] == groups] = distances.max()
    return max(float(np.quantile(distances.min(axis=1), USUAL_SHARE)), 1e-6)
