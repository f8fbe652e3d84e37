"""The one rule that cuts audio into windows, for training, `predict` and `detect` alike."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

CLEAN, TIMELINE = "clean", "timeline"
"""Two sets of windows: the rows as they are, and whole recordings as `detect` hears them."""
DEFAULT_WINDOW_S = 3.0
"""What is slid over a recording for a model that was trained on whole clips."""


class Windows(NamedTuple):
    """Described windows, a row each. Times are seconds into the recording."""

    row: NDArray
    """The index label of each window's corpus row."""
    start: NDArray
    end: NDArray
    values: NDArray
    level_db: NDArray
    """NaN where it was not kept."""
    treble: NDArray
    """Likewise."""

    def where(self, wanted: NDArray) -> Self:
        return self if wanted.all() else type(self)(*(column[wanted] for column in self))

    def of(self, rows: ArrayLike) -> Self:
        return self.where(np.isin(self.row, rows))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part.row)] or parts[:1]
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def timeless(cls, row: NDArray, values: NDArray) -> Self:
        unknown = np.full(len(row), np.nan)
        return cls(row, unknown, unknown, values, unknown, unknown)


def joined(parts: Sequence[NDArray]) -> NDArray:
    """End to end. Most clips come as one part, which is not copied."""
    sounding = [part for part in parts if len(part)]
    return sounding[0] if len(sounding) == 1 else np.concatenate(parts)


class Windower:
    """Fed chunks of any size, gives (first sample, window) every `hop` samples.

    Audio shorter than `length` is one window as it is. Otherwise the last window ends at the end.
    """

    def __init__(self, length: int, hop: int) -> None:
        self.length, self.hop = length, hop
        self._parts: list[NDArray] = []
        self._first = self._total = self._next = 0

    def feed(self, chunk: NDArray) -> list[tuple[int, NDArray]]:
        self._parts.append(chunk)
        self._total += len(chunk)
        if self._next + self.length > self._total:
            return []
        held = joined(self._parts)
        starts = range(self._next, self._total - self.length + 1, self.hop)
        windows = [(start, held[start - self._first :][: self.length]) for start in starts]
        self._parts, self._first = [held[-self.length :].copy()], self._total - self.length
        self._next = starts[-1] + self.hop
        return windows

    def finish(self) -> list[tuple[int, NDArray]]:
        covered = self._next - self.hop + self.length if self._next else 0
        if self._total == covered:
            return []
        return [(max(self._total - self.length, 0), joined(self._parts)[-self.length :])]

    def cut(self, clip: NDArray) -> Iterator[tuple[int, NDArray]]:
        yield from self.feed(clip)
        yield from self.finish()


def level_db(samples: NDArray) -> float:
    return float(10 * np.log10(samples @ samples / max(len(samples), 1) + 1e-20))


def treble(samples: Any) -> Any:
    """The energy of the steps from sample to sample, in which rumble hardly counts. Of an array or a graph's tensor."""
    steps = samples[1:] - samples[:-1]
    return (steps * steps).sum(0)


def pool(probabilities: NDArray, how: str) -> NDArray:
    """A clip's scores from its windows': their mean, or their share of the votes."""
    mean = probabilities.mean(axis=0)
    if how == "mean":
        return mean
    # The mean counts for a hundredth of a vote, which settles ties.
    votes = np.bincount(probabilities.argmax(axis=1), minlength=len(mean)) + mean / 100
    return votes / votes.sum()
