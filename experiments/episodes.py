"""Scoring events against timed labels: episodes found, delay, and false alarms per hour."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..edge.events import Rule, track
from ..features.extraction import Windows

JOIN_S = 1.0
"""Labelled stretches closer than this are one episode."""
PROMPT_S = 4.0


def merge(spans: NDArray, *, gap_s: float) -> NDArray:
    merged: list[list[float]] = []
    for start, end in spans[np.argsort(spans[:, 0])]:
        if merged and start <= merged[-1][1] + gap_s:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.reshape(merged, (-1, 2))


def score_events(rows: pd.DataFrame, timeline: Windows, scores: NDArray, label: str, rule: Rule) -> dict[str, Any]:
    """Delay runs from an episode's start to the announcement. Unlabelled time counts for nothing."""
    delays: list[float] = []
    episodes = false_alarms = other_s = 0
    by_recording = rows[rows["class"] != ""].groupby("path")
    for path, members in pd.Series(scores).groupby(rows["path"][timeline.row].to_numpy()).indices.items():
        if path not in by_recording.groups:
            continue
        labelled = by_recording.get_group(path)
        spans = np.column_stack([labelled["start"].fillna(0), np.fmin(labelled["end"], labelled["recording_s"])])
        wanted = (labelled["class"] == label).to_numpy()
        true, other = merge(spans[wanted], gap_s=JOIN_S), merge(spans[~wanted], gap_s=0)
        first_alarm = np.full(len(true), np.inf)
        windows = np.column_stack([timeline.start[members], timeline.end[members], scores[members]])
        for announced, event in track(windows.tolist(), label, rule):
            hit, astray = ((event.start < part[:, 1]) & (event.end > part[:, 0]) for part in (true, other))
            first_alarm[hit] = np.minimum(first_alarm[hit], announced)
            false_alarms += bool(astray.any() and not hit.any())
        delays += np.maximum(first_alarm - true[:, 0], 0)[np.isfinite(first_alarm)].tolist()
        episodes, other_s = episodes + len(true), other_s + np.diff(other).sum()
    return {
        "episodes": episodes,
        "found": len(delays),
        "found_within_4_s": sum(delay <= PROMPT_S + 1e-6 for delay in delays),
        "median_delay_s": np.median(delays) if delays else None,
        "false_alarms": false_alarms,
        "other_hours": other_s / 3600,
        "false_alarms_per_hour": false_alarms * 3600 / other_s if other_s else None,
    }
