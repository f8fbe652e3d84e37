"""The one definition of an episode found and of a false alarm, for every score and every threshold.

An episode is found if an event overlaps it. Alarm time in ordinary audio is false, and counts once for each minute
or part of one, so that an alarm that is always on raises 60 an hour. Only the margin around an episode that the
same event overlaps is forgiven. Unlabelled time counts for nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.windows import DEFAULT_WINDOW_S, Windows
from ..configs.task import Task
from ..edge.dozing import Doze
from ..edge.events import track
from ..edge.rules import Rule, evidence
from . import intervals

JOIN_S = 1.0
"""Labelled stretches closer than this are one episode."""
PROMPT_S = 4.0
ALARM_S = 60.0
SLACK_S = 2.0
"""The margin is one window, which hears an episode from that far away, and this much for smoothing and labelling."""
_ROUNDING_S = 1e-6


class Timeline(NamedTuple):
    """One recording and one class. Spans are rows of (start, end) in seconds, in order and apart."""

    windows: list[list[float]]
    """(start, end, and a score for each kind)."""
    episodes: NDArray
    labelled: NDArray
    """The episodes and the ordinary time together."""
    unit: int = 0
    path: str = ""


def window_scores(
    rows: pd.DataFrame, windows: Windows, p: Mapping[str, NDArray], names: Mapping[str, Sequence[str]], task: Task
) -> pd.DataFrame:
    """What the event rule is fed: `path`, `start`, `end`, and `p_<class>` or `p_<class>:<kind>` for each window.

    `p` holds the probabilities by layer, "class" among them, in the order of `names`.
    """
    rule = Rule.of(task.events.model_dump())
    scores: dict[str, NDArray] = {}
    for column, label in enumerate(names["class"]):
        level: dict[str, Any] = {"level_db": windows.level_db, "drop_below_db": task.window.drop_below_db}
        shares = evidence(rule, p["class"][:, column], p, names, **level)
        if label != task.ordinary:
            scores |= dict(zip(_columns(label, rule), shares.T, strict=True))
    table = pd.DataFrame(scores)
    if task.events.doze_below:
        table[_left_out(table.sum(axis=1).tolist(), windows, task)] = 0
    return table.assign(path=rows["path"][windows.row].to_numpy(), start=windows.start, end=windows.end)


def _left_out(p_event: Sequence[float], windows: Windows, task: Task) -> NDArray:
    """The windows over which the alarm dozes."""
    window_s = task.window.seconds or DEFAULT_WINDOW_S
    dozing = {"below": task.events.doze_below, "length": window_s, "hop": task.events.hop_s}
    doze, skipped = Doze(), []
    for start, p, treble in zip(windows.start.tolist(), p_event, windows.treble.tolist(), strict=True):
        doze = doze if start else Doze()  # another recording begins
        skipped.append(doze.skips(treble))
        doze = doze.after(p, treble, **dozing)
    return np.array(skipped, bool)


def _columns(label: str, rule: Rule) -> list[str]:
    return [f"p_{label}:{kind.name}" if kind.name else f"p_{label}" for kind in rule.ways]


def timelines(rows: pd.DataFrame, scores: pd.DataFrame, label: str, rule: Rule) -> list[Timeline]:
    """Of the recordings that have both `scores` and labelled `rows` (`path`, `start`, `end`, `class`, `unit`)."""
    rows, found = rows[rows["class"] != ""], []
    spans = np.column_stack([rows["start"].fillna(0), rows["end"].fillna(np.inf)])
    wanted, units = (rows["class"] == label).to_numpy(), rows["unit"].to_numpy()
    windows, heard = scores[["start", "end", *_columns(label, rule)]].to_numpy(float), scores.groupby("path").indices
    for path, members in rows.groupby("path").indices.items():
        if path in heard:
            own = windows[heard[path]]
            inside = spans[members].clip(max=own[:, 1].max())
            episodes = merge(inside[wanted[members]], gap_s=JOIN_S)
            labelled = merge(np.vstack([inside, episodes]))
            found.append(Timeline(own.tolist(), episodes, labelled, units[members[0]], str(path)))
    return found


def merge(spans: NDArray, *, gap_s: float = 0) -> NDArray:
    merged: list[list[float]] = []
    for start, end in spans[np.argsort(spans[:, 0])]:
        if merged and start <= merged[-1][1] + gap_s:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.reshape(merged, (-1, 2))


class Tally(NamedTuple):
    episodes: int
    delays_s: list[float]
    """From the start of each episode that was found to its announcement."""
    false_alarms: int
    ordinary_s: float
    alarm_s: float
    """Of the ordinary time, margins included."""
    false_spans: list[tuple[float, float]]
    missed_spans: list[tuple[float, float]]


def tally(timeline: Timeline, rule: Rule) -> Tally:
    episodes = timeline.episodes
    margin_s = timeline.windows[0][1] - timeline.windows[0][0] + SLACK_S

    def ordinary_s(start: float, end: float) -> float:
        return _overlap_s(timeline.labelled, start, end) - _overlap_s(episodes, start, end)

    first_alarm, false_alarms, alarm_s = np.full(len(episodes), np.inf), 0, 0.0
    false_spans = []
    for announced, event in track(timeline.windows, "", rule):
        hit = (event.start < episodes[:, 1]) & (event.end > episodes[:, 0])
        first_alarm[hit] = np.minimum(first_alarm[hit], announced)
        starts, ends = [event.start, *episodes[hit, 1] + margin_s], [*episodes[hit, 0] - margin_s, event.end]
        for start, end in zip(starts, ends, strict=True):
            if count := int(np.ceil((ordinary_s(start, end) - _ROUNDING_S) / ALARM_S)):
                false_alarms += count
                false_spans.append((start, end))
        alarm_s += ordinary_s(event.start, event.end)
    delays_s = np.maximum(first_alarm - episodes[:, 0], 0)[np.isfinite(first_alarm)]
    missed = [(start, end) for start, end in episodes[np.isinf(first_alarm)]]
    return Tally(len(episodes), delays_s.tolist(), false_alarms, ordinary_s(0, np.inf), alarm_s, false_spans, missed)


def _overlap_s(spans: NDArray, start: float, end: float) -> float:
    return float((np.minimum(spans[:, 1], end) - np.maximum(spans[:, 0], start)).clip(0).sum())


def score_events(recordings: Sequence[Timeline], rule: Rule, *, seed: int = 0) -> dict[str, Any]:
    """Episodes found and false alarms an hour, each with its 95% interval."""
    tallies, units = [tally(timeline, rule) for timeline in recordings], np.array([each.unit for each in recordings])
    delays_s = [delay for own in tallies for delay in own.delays_s]
    episodes, found = np.array([own.episodes for own in tallies]), np.array([len(own.delays_s) for own in tallies])
    alarms = np.array([own.false_alarms for own in tallies])
    hours = np.array([own.ordinary_s for own in tallies]) / 3600
    timed = hours.sum() * 3600 > _ROUNDING_S
    return {
        "threshold": rule.threshold,
        "episodes": int(episodes.sum()),
        "found": len(delays_s),
        "found_within_4_s": sum(delay <= PROMPT_S + _ROUNDING_S for delay in delays_s),
        "median_delay_s": np.median(delays_s) if delays_s else None,
        "false_alarms": int(alarms.sum()),
        "other_hours": hours.sum(),
        "false_alarms_per_hour": alarms.sum() / hours.sum() if timed else None,
        "share_in_alarm": sum(own.alarm_s for own in tallies) / 3600 / hours.sum() if timed else None,
        "found_interval": intervals.of_share(found, episodes, units, seed=seed) if episodes.sum() else None,
        "rate_interval": intervals.of_rate(alarms, hours, units, seed=seed) if timed else None,
    }
