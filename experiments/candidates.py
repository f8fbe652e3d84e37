"""The moments of some recordings that are most worth a person's time, and why the model scored each as it did."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from ..audio.decoding import Recording
from ..audio.windows import DEFAULT_WINDOW_S, Windower, level_db
from ..edge.detector import event_labels, rule_of
from ..edge.events import track
from ..edge.rules import evidence
from ..export.opening import Opened
from ..scoring.curve import without_lulls
from ..scoring.episodes import Timeline

EVENT, NEAR_MISS, UNFAMILIAR = "event", "near miss", "unfamiliar"
NEAR = (0.8, 0.6, 0.4, 0.2)
"""A near miss would be an event at one of these shares of the threshold."""
LONGEST_S, CONTEXT_S = 15.0, 3.0
MOST_UNFAMILIAR = 20
"""Of one recording."""
CROWDING = {EVENT: 0.8, NEAR_MISS: 0.8, UNFAMILIAR: 2.5}
"""The interest that a reason loses as it comes to fill the page."""


@dataclass(frozen=True, eq=False)
class Candidate:
    recording: Recording
    reason: str
    kind: str | None
    start: float
    end: float
    score: float
    scores: NDArray
    """(time, score) of the windows in and around it."""
    peak: NDArray
    """The standardised features of its strongest window."""
    usual: NDArray
    """Those of its recording's ordinary windows."""

    @property
    def interest(self) -> float:
        return {EVENT: 0.5 + 0.5 * self.score, NEAR_MISS: 0.3 + 0.6 * self.score, UNFAMILIAR: 0.6}[self.reason]


def _listen(opened: Opened, recording: Recording, mapper: Callable[..., Iterable[Any]]) -> list[NDArray]:
    """Every window's times, share of the event class by kind, novelty and standardised features."""
    model, info, parts = opened.model, opened.model.info, []
    window_s = info.window_s or DEFAULT_WINDOW_S
    windower = Windower(round(window_s * model.rate), round(min(info.hop_s, window_s) * model.rate))
    column, quietest_db = info.classes.index(event_labels(info)[0]), info.task["window"].get("drop_below_db")
    for block in chain(recording.blocks(model.rate), [None]):
        if windows := windower.finish() if block is None else windower.feed(block):
            values = np.array(list(mapper(opened.front_end, [window for _, window in windows])))
            p = model.split(opened.classifier.run(values))
            times = np.array([(first, first + len(window)) for first, window in windows]) / model.rate
            level = np.array([level_db(window) for _, window in windows])
            shares = evidence(
                rule_of(info), p["class"][:, column], p, info.layers, level_db=level, drop_below_db=quietest_db
            )
            novelty = p["novelty"][:, 0] * values.any(axis=1)  # silence is nothing to listen to
            parts.append((times, shares, novelty, opened.standardise(values).astype(np.float16)))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def find_candidates(
    opened: Opened, recording: Recording, answered: NDArray, mapper: Callable[..., Iterable[Any]]
) -> list[Candidate]:
    """None overlaps another, or the `answered` rows of (start, end)."""
    times, shares, novelty, standard = _listen(opened, recording, mapper)
    rule, score, middle = rule_of(opened.model.info), shares.sum(axis=1), times.mean(axis=1)
    calm = np.flatnonzero(score <= np.median(score))
    usual = np.median(standard[calm[:: len(calm) // 500 + 1]], axis=0)
    taken, found = answered.tolist(), []

    def offer(reason: str, kind: str | None, start: float, end: float, strength: float) -> None:
        if any(start < last and first < end for first, last in taken):
            return
        taken.append([start, end])
        inside = np.flatnonzero((times[:, 0] >= start) & (times[:, 1] <= end))
        peak = inside[score[inside].argmax()] if len(inside) else abs(times[:, 1] - end).argmin()
        start = max(start, min(np.floor(middle[peak] - LONGEST_S / 2), end - LONGEST_S))
        end = min(end, start + LONGEST_S)
        near = (middle >= start - CONTEXT_S) & (middle <= end + CONTEXT_S)
        around = np.column_stack([middle[near], score[near]])
        found.append(Candidate(recording, reason, kind, start, end, strength, around, standard[peak].copy(), usual))

    timeline = Timeline(np.column_stack([times, shares]).tolist(), answered[:0], answered[:0])
    for reason, share in ((EVENT, 1), *((NEAR_MISS, share) for share in NEAR)):
        lower = rule._replace(threshold=share * rule.threshold)
        for _, event in track(without_lulls(timeline, lower).windows, "", lower):
            offer(reason, event.kind, event.start, event.end, event.score)
    most = len(found) + MOST_UNFAMILIAR
    for index in np.argsort(-novelty)[: (novelty > 1).sum()]:
        if len(found) < most:
            offer(UNFAMILIAR, None, times[index, 0], times[index, 1], score[index])
    return found


def choose(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """One by one, the most interesting that is unlike those before it. Events come first, then by score."""
    if not candidates:
        return []
    peaks = np.array([own.peak for own in candidates], np.float32) - [own.usual for own in candidates]
    peaks /= np.linalg.norm(peaks, axis=1, keepdims=True) + 1e-9
    interest, likeness = np.array([own.interest for own in candidates]), np.zeros(len(candidates))
    chosen: list[Candidate] = []
    for _ in range(min(count, len(candidates))):
        reasons = Counter((own.reason, own.kind) for own in chosen)
        paths = Counter(own.recording.path for own in chosen)
        crowding = [
            CROWDING[own.reason] * reasons[own.reason, own.kind] + paths[own.recording.path] for own in candidates
        ]
        best = int(np.argmax(interest - likeness.clip(0) ** 4 - np.array(crowding) / count))
        chosen.append(candidates[best])
        interest[best], likeness = -np.inf, np.maximum(likeness, peaks @ peaks[best])
    return sorted(chosen, key=lambda own: (list(CROWDING).index(own.reason), -own.score))


def explain(opened: Opened, candidate: Candidate) -> tuple[dict[str, tuple[str, float]], list[str]]:
    """Each layer's answer, and the groups of features whose ordinary values would lower the score most."""
    info, groups = opened.model.info, pd.Series(list(getattr(opened.front_end, "groups", {}).values()), dtype=object)
    names = list(groups.unique())
    rows = [candidate.peak, *(np.where(groups == name, candidate.usual, candidate.peak) for name in names)]
    p = opened.model.split(opened.classifier.run(np.array(rows, np.float32) * opened.scale + opened.mean))
    answers = {layer: (values[p[layer][0].argmax()], float(p[layer][0].max())) for layer, values in info.layers.items()}
    odds = logit(p["class"][:, info.classes.index(event_labels(info)[0])].clip(1e-6, 1 - 1e-6))
    drops = pd.Series(odds[0] - odds[1:], names).nlargest(3)
    return answers, list(drops.index[drops > 0.1])
