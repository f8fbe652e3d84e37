"""When an alarm is on: smoothing, hysteresis and a minimum duration.

`detect`, the scoring and the device's file all run these functions; see `dual`.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .dual import Value, larger, smaller, where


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


def shares_of(rule: Rule, p: Value, branches: Mapping[Kind, Value]) -> list[Value]:
    """A class's probability, shared among the rule's kinds. `branches` has each kind's branch, if the model has it."""
    own = {kind: smaller(branches[kind], p) if kind in branches else 0.0 * p for kind in rule.ways if kind.layer}
    rest = larger(p - sum(own.values(), 0.0), 0.0)
    return [own.get(kind, rest) for kind in rule.ways]


def branch_columns(rule: Rule, layers: Mapping[str, Sequence[str]]) -> dict[Kind, int]:
    """Where each kind's branch stands in its layer."""
    return {
        kind: layers[kind.layer].index(kind.name)
        for kind in rule.ways
        if kind.layer and kind.name in layers.get(kind.layer, ())
    }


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
    branches = {kind: layers[str(kind.layer)][..., column] for kind, column in branch_columns(rule, values).items()}
    return np.stack(shares_of(rule, p, branches), axis=-1)


class KindState(NamedTuple):
    """What one kind remembers."""

    scores: tuple[Value, ...]
    """Of the latest windows, oldest first."""
    ages: tuple[Value, ...]
    """How long ago the latest 1, 2, ... windows began, as far back as they held without a break."""
    smoothed: Value = 0.0
    holding: Value = False
    on: Value = False


class State(NamedTuple):
    """It holds no clock and every number in it is bounded, so nothing drifts however long a stream runs."""

    kinds: tuple[KindState, ...]
    windows: Value = 0.0
    """Heard so far, counted only up to the longest smoothing."""
    age: Value = 0.0
    """Of the open event, counted only up to the minimum duration."""
    is_open: Value = False
    announced: Value = False


def at_rest(rule: Rule) -> State:
    """Before the first window: all zeros."""
    # A slow kind is sure late, so its event is dated back over the windows that made it sure.
    reaches = [kind.smoothing if kind.hold < kind.smoothing else 1 for kind in rule.ways]
    pairs = zip(rule.ways, reaches, strict=True)
    return State(tuple(KindState((0.0,) * kind.smoothing, (0.0,) * reach) for kind, reach in pairs))


def step(rule: Rule, before: State, shares: Sequence[Value], *, length: Value, advance: Value) -> State:
    """The state after a window of that `length`, which ends `advance` later than the last. One share for each kind."""
    windows = smaller(before.windows + 1.0, float(max(kind.smoothing for kind in rule.ways)))
    kinds = []
    for kind, old, share in zip(rule.ways, before.kinds, shares, strict=True):
        threshold, scores = rule.threshold_of(kind), (*old.scores[1:], share)
        # At the start of a recording, too, a slow kind needs nearly its full evidence.
        smoothed = _mean(scores, larger(windows, float(kind.smoothing - kind.hold + 1)))
        holding = _mean(scores[-kind.hold :], windows) >= threshold * rule.release
        on = holding & ((smoothed >= threshold) | (old.on & before.announced))
        ages = (length, *[where(old.holding, age + advance, length) for age in old.ages[:-1]])
        kinds.append(KindState(scores, ages, smoothed, holding, on))

    is_open = reduce(or_, [own.on for own in kinds])
    dated_back = length
    for own in reversed(kinds):
        dated_back = where(own.on, own.ages[-1], dated_back)
    age = smaller(where(before.is_open, before.age + advance, dated_back), float(rule.min_duration_s))
    announced = is_open & (before.announced | (age >= rule.min_duration_s - 1e-6))
    return State(tuple(kinds), windows, age, is_open, announced)


def _mean(scores: Sequence[Value], heard: Value) -> Value:
    """The scores of windows that were not yet heard are zeros, and do not count."""
    return sum(scores[1:], scores[0]) / smaller(heard, float(len(scores)))
