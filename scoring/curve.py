"""Episodes found against false alarms an hour, as the threshold moves, and each error at the one in use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..edge.rules import Rule
from .episodes import Timeline, score_events, tally

THRESHOLDS = (0.9999, 0.999, 0.995, 0.99, 0.98, 0.97, *(np.arange(96, 80, -2) / 100), *(np.arange(80, 15, -5) / 100))
RATES = (0.1, 1, 10)
ENOUGH_ALARMS = 3
"""Hearing no alarm bounds a rate, at 95%, only once this many were to be expected."""
MOST_ERRORS = 200
_OF_A_POINT = ("threshold", "found", "found_interval", "false_alarms", "false_alarms_per_hour", "rate_interval")


def trade_off(recordings: Sequence[Timeline], rule: Rule, *, seed: int = 0) -> dict[str, Any]:
    """`curve` runs from the highest threshold down. `at_rates` has its last point within each rate the hours allow."""
    curve = []
    for threshold in sorted({*map(float, THRESHOLDS), rule.threshold}, reverse=True):
        own = rule._replace(threshold=threshold)
        found = score_events([without_lulls(timeline, own) for timeline in recordings], own, seed=seed)
        curve.append({name: found[name] for name in _OF_A_POINT})
    # Never beyond the first excess: at low thresholds, events merge into a few endless ones.
    worst_so_far, at_rates = np.maximum.accumulate([point["false_alarms"] for point in curve]), []
    for rate in (rate for rate in RATES if rate * found["other_hours"] >= ENOUGH_ALARMS):
        within = (worst_so_far <= rate * found["other_hours"]).sum()
        at_rates.append({"rate": rate} | (curve[within - 1] if within else {"threshold": None, "found": 0}))
    return {"at_rates": at_rates, "curve": curve}


def without_lulls(timeline: Timeline, rule: Rule) -> Timeline:
    """The same events from far fewer windows: those near a score that could hold an event, and the first few."""
    matters = np.array(timeline.windows)[:, 2:].max(axis=1) >= rule.release * min(map(rule.threshold_of, rule.ways))
    matters[0], reach = True, max(kind.smoothing for kind in rule.ways) + 1
    kept = np.flatnonzero(maximum_filter1d(matters, 2 * reach + 1))
    return timeline._replace(windows=[timeline.windows[index] for index in kept])


def list_errors(recordings: Sequence[Timeline], rule: Rule) -> list[dict[str, Any]]:
    """The first false alarms and the first misses, each with its recording and time."""
    tallies = [(timeline.path, tally(timeline, rule)) for timeline in recordings]
    errors = []
    for what, field in (("false alarm", "false_spans"), ("miss", "missed_spans")):
        spans = [(path, *span) for path, own in tallies for span in getattr(own, field)]
        errors += [{"what": what, "path": path, "start": start, "end": end} for path, start, end in spans[:MOST_ERRORS]]
    return errors
