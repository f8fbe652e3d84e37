"""From window scores to timed events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from .rules import Rule, at_rest, step


@dataclass(frozen=True)
class Event:
    """A stretch of time in which the alarm was on.

    Attributes
    ----------
    start, end : float
        Seconds into the audio.
    label : str
        Its class.
    score : float
        The highest smoothed score so far, from 0 to 1.
    ongoing : bool
        True in the announcement that it has begun; `end` is then the time of that announcement.
    kind : str or None
        What began it, such as "anger" or "scream", for a model that tells kinds apart.
    """

    start: float
    end: float
    label: str
    score: float
    ongoing: bool = False
    kind: str | None = None


class Tracker(Protocol):
    def feed(self, start: float, end: float, *scores: float) -> list[Event]: ...

    def finish(self) -> list[Event]: ...


class EventTracker:
    """Follows one class, with a score for each kind. Every event is given twice: as it begins, and when it is over."""

    def __init__(self, label: str, rule: Rule) -> None:
        self.label, self.rule = label, rule
        self._state = at_rest(rule)
        self._open: Event | None = None
        self._last_end = self._heard_s = 0.0

    def feed(self, start: float, end: float, *scores: float) -> list[Event]:
        was_announced = self._state.announced
        self._state = state = step(self.rule, self._state, scores, length=end - start, advance=end - self._heard_s)
        self._heard_s = end
        if not state.is_open:
            over, self._open = self._open, None
            self._last_end = over.end if over and was_announced else self._last_end
            return [over] if over and was_announced else []
        on = [(kind, own) for kind, own in zip(self.rule.ways, state.kinds, strict=True) if own.on]
        (kind, first), score = on[0], max(own.smoothed for _, own in on)
        event = self._open or Event(round(end - first.ages[-1], 9), end, self.label, score, kind=kind.name)
        self._open = event = replace(event, end=end, score=max(event.score, score))
        if was_announced or not state.announced:
            return []
        # Windows overlap, but events may not.
        self._open = replace(event, start=max(event.start, self._last_end))
        return [replace(self._open, ongoing=True)]

    def finish(self) -> list[Event]:
        """A recording too short for the minimum duration, or for a slow kind, is an event if all of it is."""
        state, event = self._state, self._open
        self._state, self._open = at_rest(self.rule), None
        if event and state.announced:
            return [event]
        if not (event or self._last_end):
            for kind, own in zip(self.rule.ways, state.kinds, strict=True):
                mean = sum(own.scores) / max(state.windows, 1)
                if state.windows < kind.smoothing and mean >= self.rule.threshold_of(kind):
                    event = Event(0.0, self._heard_s, self.label, mean, kind=kind.name)
        return [replace(event, ongoing=True), event] if event and event.start == 0 else []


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
