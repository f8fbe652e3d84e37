"""From window scores to events: smoothing, hysteresis and a minimum duration."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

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
    kind: str | None = None
    """What began it, such as "anger" or "scream", for a model that tells kinds apart."""


class Kind(NamedTuple):
    """One way in which an event can begin, on evidence of its own."""

    name: str | None
    smoothing: int
    hold: int
    """It lasts while the mean of this many windows stays high."""
    strictness: float = 1.0
    """Its threshold has this many times the odds of the rule's."""
    layer: str | None = None
    """Its evidence is the branch of its name in this layer. With None, it is what the others leave of the class."""


class Rule(NamedTuple):
    threshold: float
    release: float
    """An event lasts until the score falls below this share of the threshold."""
    smoothing: int
    min_duration_s: float
    kinds: tuple[Kind, ...] = ()

    @classmethod
    def of(cls, events: Mapping[str, Any]) -> Self:
        """From a task's `[events]`, or a model's metadata."""
        kinds = tuple(
            Kind(name, own["smoothing"], own.get("hold") or own["smoothing"], own["strictness"], own.get("layer"))
            for name, own in events["kinds"].items()
        )
        return cls(events["threshold"], events["release"], events["smoothing"], events["min_duration_s"], kinds)

    @property
    def ways(self) -> tuple[Kind, ...]:
        return self.kinds or (Kind(None, self.smoothing, self.smoothing),)

    def threshold_of(self, kind: Kind) -> float:
        if kind.strictness == 1:
            return self.threshold
        return kind.strictness * self.threshold / (kind.strictness * self.threshold + 1 - self.threshold)


def evidence(
    rule: Rule,
    p: NDArray,
    layers: Mapping[str, NDArray],
    values: Mapping[str, Sequence[str]],
    *,
    level_db: NDArray | float = 0,
    drop_below_db: float | None = None,
) -> NDArray:
    """A class's probability `p`, of shape (...), shared among the rule's kinds: (..., kinds).

    `layers` holds each layer's probabilities, in the order of `values`. A window under `drop_below_db` scores 0.
    """
    p = p if drop_below_db is None else np.where(level_db < drop_below_db, 0, p)
    own = {kind: 0 * p for kind in rule.ways if kind.layer}
    for kind in own:
        if kind.name in values.get(kind.layer or "", ()):
            own[kind] = np.minimum(layers[str(kind.layer)][..., values[str(kind.layer)].index(kind.name)], p)
    rest = np.maximum(p - sum(own.values()), 0)
    return np.stack([own.get(kind, rest) for kind in rule.ways], axis=-1)


class Tracker(Protocol):
    def feed(self, start: float, end: float, *scores: float) -> list[Event]: ...

    def finish(self) -> list[Event]: ...


class _Memory:
    """One kind's latest windows."""

    def __init__(self, kind: Kind, rule: Rule) -> None:
        self.kind, self.threshold = kind, rule.threshold_of(kind)
        self.low = self.threshold * rule.release
        self.scores: deque[float] = deque(maxlen=kind.smoothing)
        self.starts: deque[float] = deque(maxlen=kind.smoothing if kind.hold < kind.smoothing else 1)
        """Of the latest windows in a row that held. A slow kind is sure late, so its event is dated back over them."""
        self.smoothed = 0.0

    def feed(self, start: float, score: float) -> None:
        self.scores.append(score)
        # At the start of a recording, too, a slow kind needs nearly its full evidence.
        self.smoothed = sum(self.scores) / max(len(self.scores), self.kind.smoothing - self.kind.hold + 1)
        latest = list(self.scores)[-self.kind.hold :]
        if sum(latest) / len(latest) >= self.low:
            self.starts.append(start)
        else:
            self.starts.clear()


class EventTracker:
    """Follows one class, with a score for each kind. Every event is given twice: as it begins, and when it is over."""

    def __init__(self, label: str, rule: Rule) -> None:
        self.label, self.rule = label, rule
        self._memories = [_Memory(kind, rule) for kind in rule.ways]
        self._on: list[_Memory] = []
        self._open: Event | None = None
        self._announced = False
        self._last_end = self._heard_s = 0.0

    def feed(self, start: float, end: float, *scores: float) -> list[Event]:
        for memory, score in zip(self._memories, scores, strict=True):
            memory.feed(start, score)
        held = self._on if self._announced else []
        self._on = [own for own in self._memories if own.starts and (own.smoothed >= own.threshold or own in held)]
        self._heard_s = end
        if not self._on:
            return self._close()
        first, score = self._on[0], max(own.smoothed for own in self._on)
        event = self._open or Event(first.starts[0], end, self.label, score, kind=first.kind.name)
        self._open = event = replace(event, end=end, score=max(event.score, score))
        if self._announced or end - event.start < self.rule.min_duration_s - 1e-6:
            return []
        # Windows overlap, but events may not.
        self._announced, self._open = True, replace(event, start=max(event.start, self._last_end))
        return [replace(self._open, ongoing=True)]

    def finish(self) -> list[Event]:
        """A recording too short for the minimum duration, or for a slow kind, is an event if all of it is."""
        for own in self._memories if not (self._open or self._last_end) else ():
            if (
                0 < len(own.scores) < own.kind.smoothing
                and (mean := sum(own.scores) / len(own.scores)) >= own.threshold
            ):
                self._open = Event(0.0, self._heard_s, self.label, mean, kind=own.kind.name)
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
        self.label, self._rule = label, rule
        self._best: Event | None = None

    def feed(self, start: float, end: float, *scores: float) -> list[Event]:
        score, kind = sum(scores), self._rule.ways[scores.index(max(scores))].name
        best, window = self._best, Event(start, end, self.label, score, kind=kind)
        if best is None or start >= best.end:
            self._best = window
            return [best] if best else []
        if min(score, best.score) >= self._rule.threshold:
            self._best = replace(best, end=end, score=max(score, best.score))
        elif score > best.score:
            self._best = window
        return []

    def finish(self) -> list[Event]:
        return [self._best] if self._best else []


def track(windows: Iterable[Iterable[float]], label: str, rule: Rule) -> list[tuple[float, Event]]:
    """A recording's (start, end, *scores) rows -> each event with the time at which it was announced."""
    tracker = EventTracker(label, rule)
    events = [event for window in windows for event in tracker.feed(*window)] + tracker.finish()
    return [(begun.end, over) for begun, over in zip(events[::2], events[1::2], strict=True)]
