"""Uncertainty, by reweighting whole speakers at random: their clips are not independent of each other.

This is the Bayesian bootstrap. Unlike drawing speakers with replacement, it never loses a rare class.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..corpora.folds import MIN_UNITS

DRAWS = 2000
TAIL = 0.025
SCORE_BINS = 200
MOST_UNITS = 1000
"""More are merged at random, which leaves the spread as it is."""
UNSEEN = 0.5
"""Each class gains this much of a right clip and of a wrong one (Jeffreys' prior): 5 right of 5 is no certainty."""


def _reweigh(units: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Each row's unit as a number, and (DRAWS, units) weights."""
    unit = np.unique(units, return_inverse=True)[1]
    unit = rng.permutation(unit.max() + 1)[unit] % MOST_UNITS
    return unit, rng.exponential(size=(DRAWS, unit.max() + 1))


def resample(truth: NDArray, p: NDArray, units: NDArray, *, seed: int) -> dict[str, NDArray]:
    """UAR and AUC in each draw. The same units and seed give the same draws, so models can be paired."""
    rng = np.random.default_rng(seed)
    unit, weights = _reweigh(units, rng)
    count, present = weights.shape[1], np.unique(truth)

    def drawn(rows: NDArray, level: NDArray, levels: int) -> NDArray:
        """(DRAWS, levels): the weight of these rows at each level, with the unseen clips at the two ends."""
        counts = np.bincount(unit[rows] * levels + level[rows], minlength=count * levels)
        totals = weights @ counts.reshape(count, levels)
        totals[:, [0, -1]] += rng.gamma(UNSEEN, size=(DRAWS, 2))
        return totals / totals.sum(axis=1, keepdims=True)

    right = p.argmax(axis=1) == truth
    recalls = [drawn(truth == column, right, 2)[:, 1] for column in present]
    areas = []
    for column in present[-1:] if p.shape[1] == 2 else present:
        rank = np.unique(p[:, column], return_inverse=True)[1]
        level = 1 + rank * SCORE_BINS // (rank.max() + 1)
        own, others = drawn(truth == column, level, SCORE_BINS + 2), drawn(truth != column, level, SCORE_BINS + 2)
        areas.append((own * (others.cumsum(axis=1) - others / 2)).sum(axis=1))
    return {"uar": np.mean(recalls, axis=0), "auc": np.mean(areas, axis=0)}


def interval(draws: NDArray, units: int, observed: float | None) -> list[float] | None:
    """95%, where the rarest class comes from `units` speakers. None if they are too few to show a spread.

    Plain percentiles are too narrow for ten speakers, so they are widened to match Student's t.
    """
    if units < MIN_UNITS or observed is None:
        return None
    tail = special.ndtr(np.sqrt((units + 1) / (units - 1)) * special.stdtrit(units - 1, TAIL))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return [min(low, observed), max(high, observed)]


def difference(observed: float, draws: NDArray, units: int, *, comparisons: int = 1) -> dict[str, Any]:
    """Widened by Bonferroni's rule, so that the intervals of that many `comparisons` hold together at 95%."""
    if bounds := interval(draws, units, observed):
        # The draws are too few for so thin a tail, so the interval is stretched as Student's t would be.
        stretch = special.stdtrit(units - 1, TAIL / comparisons) / special.stdtrit(units - 1, TAIL)
        bounds = [observed + stretch * (bound - observed) for bound in bounds]
    verdict = "better" if bounds and bounds[0] > 0 else "worse" if bounds and bounds[1] < 0 else "no clear difference"
    return {"difference": observed, "interval": bounds, "verdict": verdict}


def of_share(hits: NDArray, trials: NDArray, units: NDArray, *, seed: int) -> list[float]:
    """Clopper and Pearson's exact interval of the total, widened where speakers differ by more than chance."""
    hit, missed = hits.sum(), trials.sum() - hits.sum()
    low = special.betaincinv(hit, missed + 1, TAIL) if hit else 0.0
    high = special.betaincinv(hit + 1, missed, 1 - TAIL) if missed else 1.0
    return _widened([low, high], hits, trials, units, seed)


def of_rate(counts: NDArray, hours: NDArray, units: NDArray, *, seed: int) -> list[float]:
    """The exact Poisson interval of the total, likewise widened."""
    total = counts.sum()
    low, high = special.gammaincinv(total, TAIL) if total else 0.0, special.gammaincinv(total + 1, 1 - TAIL)
    return _widened([low / hours.sum(), high / hours.sum()], counts, hours, units, seed)


def _widened(exact: list[float], counts: NDArray, amounts: NDArray, units: NDArray, seed: int) -> list[float]:
    counts, amounts, units = counts[amounts > 0], amounts[amounts > 0], units[amounts > 0]
    unit, weights = _reweigh(units, np.random.default_rng(seed))
    draws = weights @ np.bincount(unit, counts) / (weights @ np.bincount(unit, amounts))
    spread = interval(draws, weights.shape[1], counts.sum() / amounts.sum()) or exact
    return [float(min(exact[0], spread[0])), float(max(exact[1], spread[1]))]
