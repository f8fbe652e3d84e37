"""Folds for a corpus that may be a single recording: speakers if it has some, else recordings, else stretches."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.windows import Windows
from ..corpora import folds, people
from .protocol import Protocol, unnamed_marks

MOST_FOLDS = 5
_SAME_PEOPLE = "the same people are on both sides of the folds"


class Parting(NamedTuple):
    """Which windows a fold tests, and which may be learnt from meanwhile."""

    fold_of_row: pd.Series
    cuts_s: NDArray | None = None
    """Where a single recording is parted."""

    def tested(self, windows: Windows, fold: str) -> NDArray:
        if self.cuts_s is None:
            return (self.fold_of_row[windows.row] == fold).to_numpy()
        return np.searchsorted(self.cuts_s, (windows.start + windows.end) / 2) + 1 == int(fold)

    def learnt(self, windows: Windows, fold: str) -> NDArray:
        if self.cuts_s is None:
            return ~self.tested(windows, fold)
        first, last = np.r_[-np.inf, self.cuts_s, np.inf][int(fold) - 1 :][:2]
        # No sample may be on both sides, and a tested window reaches half its length beyond a cut.
        reach_s = (windows.end - windows.start).max() / 2
        return (windows.end <= first - reach_s) | (windows.start >= last + reach_s)


def part(rows: pd.DataFrame, ordinary: str | None, *, seed: int) -> tuple[pd.DataFrame, Protocol, Parting]:
    """The rows gain `unit` and `fold`."""
    rows, marks = rows.assign(unit=people.find_units(rows)), unnamed_marks(rows, "the folds")
    name = people.unit_name(rows)
    if rows["unit"].nunique() < 2:
        recordings = rows["digest"].mask(rows["digest"] == "", rows["path"])
        rows, name, marks = rows.assign(unit=recordings.factorize()[0]), "recording", [_SAME_PEOPLE]
    if (count := min(rows["unit"].nunique(), MOST_FOLDS)) > 1:
        dealt = folds.deal(rows["unit"].to_numpy(), rows["class"].to_numpy(str), folds=count, seed=seed)
        rows = rows.assign(fold=(dealt + 1).astype(str))
        return rows, Protocol(f"{count} folds, disjoint by {name}", marks), Parting(rows["fold"])
    start, end = rows["start"].fillna(0), np.fmin(rows["end"], rows["recording_s"])
    cuts_s = np.linspace(start.min(), end.max(), MOST_FOLDS + 1)[1:-1]
    for first, last in zip(start[rows["class"] != ordinary], end[rows["class"] != ordinary], strict=True):
        cuts_s[(first < cuts_s) & (cuts_s < last)] = last  # an episode stays whole
    rows = rows.assign(fold=(np.searchsorted(cuts_s, (start + end) / 2) + 1).astype(str))
    words = f"{MOST_FOLDS} stretches of one recording"
    return rows, Protocol(words, [_SAME_PEOPLE]), Parting(rows["fold"], np.sort(cuts_s))
