"""Differences between models, on the same resampled speakers."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from . import intervals
from .results import Result


def pair_up(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Every model against every later one.

    The main pairs set each model against the best, and each cascade against its flat model. Their intervals hold
    together, and `corrected_for` is their number. For any other pair it is 0, and its interval holds alone.
    """
    best = max(results, key=lambda result: result.summary["clips"]["uar"], default=None)

    def is_main(first: Result, second: Result) -> bool:
        are_twins = {first.summary["model"], second.summary["model"]} == {"cascade", "flat"}
        return (
            first is best or second is best or (are_twins and first.summary["features"] == second.summary["features"])
        )

    main_pairs = sum(is_main(*pair) for pair in combinations(results, 2))
    return [_difference(*pair, corrected_for=main_pairs if is_main(*pair) else 0) for pair in combinations(results, 2)]


def _difference(first: Result, second: Result, *, corrected_for: int) -> dict[str, Any]:
    pair: dict[str, Any] = {"corrected_for": corrected_for}
    for side, result in (("first", first), ("second", second)):
        pair[side] = {name: result.summary[name] for name in ("features", "model")}
    for name in ("uar", "auc"):
        ours, theirs = first.summary["clips"][name], second.summary["clips"][name]
        if None not in (ours, theirs):
            draws = first.draws[name] - second.draws[name]
            pair[name] = intervals.difference(ours - theirs, draws, first.units, comparisons=max(corrected_for, 1))
    return pair
