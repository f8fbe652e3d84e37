"""From window scores to events: smoothing, hysteresis and a minimum duration."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Event:
    start: float
    end: float
    label: str
    score: float
    """The highest smoothed score so far."""
    ongoing: bool = False
    """True in the announcement that it has begun; `end` is then the time of that announcement."""


class Rule(NamedTuple):
    threshold: float
    release: float
    """An event lasts until the score falls below this share of the threshold."""
    smoothing: int
    min_duration_s: float


def gate(scores: NDArray, level_db: NDArray | float, drop_below_db: float | None) -> NDArray:
    """A window under the task's `drop_below_db` counts as a score of 0."""
    return scores if drop_below_db is None else np.where(level_db < drop_below_db, 0, scores)


class Tracker(Protocol):
    def feed(self, start: float, end: float, score: float) -> list[Event]: ...

    def finish(self) -> list[Event]: ...


class EventTracker:
    """Follows one class. Every event is given twice: as it begins, and when it is over."""

    def __init__(self, label: str, rule: Rule) -> None:
        self.label, self.rule = label, rule
        self._recent: deque[float] = deque(maxlen=rule.smoothing)
        self._open: Event | None = None
        self._announced = False
        self._last_end = 0.0

    def feed(self, start: float, end: float, score: float) -> list[Event]:
        self._recent.append(score)
        smoothed = sum(self._recent) / len(self._recent)
        if smoothed < self.rule.threshold * (self.rule.release if self._announced else 1):
            return self._close()
        event = self._open or Event(start, end, self.label, smoothed)
        self._open = event = replace(event, end=end, score=max(event.score, smoothed))
        if self._announced or end - event.start < self.rule.min_duration_s - 1e-6:
            return []
        # Windows overlap, but events may not.
        self._announced, self._open = True, replace(event, start=max(event.start, self._last_end))
        return [replace(self._open, ongoing=True)]

    def finish(self) -> list[Event]:
        # A recording shorter than the minimum duration is an event if all of it is.
        if self._open and not self._announced and self._open.start == 0:
            self._announced = True
            return [replace(self._open, ongoing=True), *self._close()]
        return self._close()

    def _close(self) -> list[Event]:
        over = [self._open] if self._open and self._announced else []
        self._last_end = over[0].end if over else self._last_end
        self._open, self._announced = None, False
        return over


class PassageTracker:
    """For search: cuts all of a recording into passages that do not overlap, each at a peak of the score.

    A passage grows for as long as the score stays over the threshold.
    """

    def __init__(self, label: str, rule: Rule) -> None:
        self.label, self._threshold = label, rule.threshold
        self._best: Event | None = None

    def feed(self, start: float, end: float, score: float) -> list[Event]:
        best, window = self._best, Event(start, end, self.label, score)
        if best is None or start >= best.end:
            self._best = window
            return [best] if best else []
        if min(score, best.score) >= self._threshold:
            self._best = replace(best, end=end, score=max(score, best.score))
        elif score > best.score:
            self._best = window
        return []

    def finish(self) -> list[Event]:
        return [self._best] if self._best else []


def track(windows: Iterable[Iterable[float]], label: str, rule: Rule) -> list[tuple[float, Event]]:
    """A recording's (start, end, score) rows -> each event with the time at which it was announced."""
    tracker = EventTracker(label, rule)
    events = [event for window in windows for event in tracker.feed(*window)] + tracker.finish()
    return [(begun.end, over) for begun, over in zip(events[::2], events[1::2], strict=True)]
