"""Uncertainty, by resampling whole speakers: their clips are not independent of each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..corpora.folds import MIN_UNITS
from .metrics import uar

DRAWS = 2000
SCORE_BINS = 200
MOST_UNITS = 1000
"""More are merged at random, which leaves the spread as it is."""


def resample(truth: NDArray, p: NDArray, units: NDArray, *, seed: int) -> dict[str, NDArray]:
    """UAR and AUC in each draw. The same units and seed give the same draws, so models can be paired."""
    rng, unit = np.random.default_rng(seed), np.unique(units, return_inverse=True)[1]
    unit = rng.permutation(unit.max() + 1)[unit] % MOST_UNITS
    count, size = unit.max() + 1, p.shape[1]
    times = rng.multinomial(count, np.full(count, 1 / count), DRAWS).astype(float)

    def drawn(cell: NDArray, cells: int) -> NDArray:
        return times @ np.bincount(unit * cells + cell, minlength=count * cells).reshape(count, cells)

    areas = []
    for column in np.unique(truth)[-1 if size == 2 else 0 :]:
        rank = np.unique(p[:, column], return_inverse=True)[1]
        level = rank * SCORE_BINS // (rank.max() + 1)
        tally = drawn((truth == column) * SCORE_BINS + level, 2 * SCORE_BINS)
        others, own = tally[:, :SCORE_BINS], tally[:, SCORE_BINS:]
        areas.append(((own * (others.cumsum(axis=1) - others / 2)).sum(axis=1), own.sum(axis=1) * others.sum(axis=1)))
    ordered, pairs = np.stack(areas, axis=1)
    with np.errstate(invalid="ignore"):
        mean_area = (ordered / np.maximum(pairs, 1)).sum(axis=0) / (pairs > 0).sum(axis=0)
    return {"uar": uar(drawn(truth * size + p.argmax(axis=1), size**2).reshape(-1, size, size)), "auc": mean_area}


def interval(draws: NDArray, units: int) -> list[float] | None:
    """95%. Plain percentiles are too narrow for ten speakers, so they are widened to match Student's t."""
    draws = draws[~np.isnan(draws)]
    if units < MIN_UNITS or not len(draws):
        return None
    tail = special.ndtr(np.sqrt(units / (units - 1)) * special.stdtrit(units - 1, 0.025))
    return np.quantile(draws, [tail, 1 - tail]).tolist()


def difference(observed: float, first: NDArray, second: NDArray, units: int) -> dict[str, Any]:
    bounds = interval(first - second, units)
    verdict = "better" if bounds and bounds[0] > 0 else "worse" if bounds and bounds[1] < 0 else "no clear difference"
    return {"difference": observed, "interval": bounds, "verdict": verdict}
