"""A threshold from ordinary audio."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..audio.finding import find_audio
from ..configs.task import Task
from ..corpora.provenance import short_digests
from ..corpora.table import to_table
from ..datasets.cutting import Cut
from ..datasets.extraction import Reading, Take, extract
from ..edge.detector import event_labels, rule_of
from ..edge.events import track
from ..edge.model import Model
from ..edge.rules import Rule
from ..scoring.curve import ENOUGH_ALARMS, without_lulls
from ..scoring.episodes import Timeline, tally, timelines, window_scores
from ..support.errors import VoxError, notice
from ..support.text import clock

THRESHOLDS = np.array([1, 0.9999, 0.9995, 0.999, 0.998, 0.995, *(np.arange(99, 19, -1) / 100)])
MOST_SUSPECTS = 3


def operating_point(
    model: Model, sources: Sequence[Path], *, heard: Sequence[str], per_hour: float, reading: Reading
) -> dict[str, Any]:
    """The lowest threshold that keeps false alarms within `per_hour`. `heard` has the training recordings' digests."""
    info = model.info
    if not info.ordinary:
        raise VoxError(f'--calibrate-on needs a task with an "ordinary" class; {info.task["name"]} has none.')
    paths = dict.fromkeys(path for source in sources for path in find_audio(source))
    rows = to_table([{"path": path, "file": str(path), "origin": str(path)} for path in paths])
    rows, cuts, _ = extract(rows, {"all": Take(model, Cut.timeline(info.window_s, info.hop_s))}, reading)
    trained = set(heard)
    if known := [row.file for row in rows.itertuples() if trained.intersection(short_digests([str(row.digest)]))]:
        raise VoxError(
            f"{known[0]}: the model was trained on it, so it would give too few false alarms. Use other audio."
        )
    # A second copy of a recording is no more evidence.
    rows = rows[~rows["digest"].duplicated() | (rows["digest"] == "")].assign(**{"class": info.ordinary, "unit": 0})
    windows, hours = cuts["all"].of(rows.index), rows["recording_s"].sum() / 3600
    scores = window_scores(rows, windows, model.split(windows.values), info.names, Task.model_validate(info.task))
    series = [timeline for label in event_labels(info) for timeline in timelines(rows, scores, label, rule_of(info))]

    if suspects := _suspects(series, rule_of(info), dict(zip(rows["path"], rows["file"], strict=True))):
        places = ", ".join(f"{own['file']} at {clock(own['start'])}" for own in suspects)
        notice(f"this audio may hold a real incident, which would raise the threshold. Listen to {places}.")
    enough = hours * per_hour >= ENOUGH_ALARMS
    threshold, alarms = None, 0
    # From the top down, since at low thresholds events merge into a few endless ones.
    for candidate in THRESHOLDS[(0 if enough else min(info.threshold, 1)) <= THRESHOLDS].tolist():
        rule = rule_of(info)._replace(threshold=candidate)
        count = sum(tally(without_lulls(timeline, rule), rule).false_alarms for timeline in series)
        if count > per_hour * hours:
            break
        threshold, alarms = candidate, count
    if threshold is None:
        raise VoxError(
            f"no threshold gives {per_hour:g} false alarms an hour on this audio. Train with it as --background."
        )
    if not enough:
        notice(
            f"{hours * 60:.1f} minutes of audio are too short to support {per_hour:g} false alarms an hour; that takes "
            f"{ENOUGH_ALARMS / per_hour:.3g} hours. The threshold was not lowered, and the true rate may be higher."
        )
    return {
        "threshold": threshold,
        "hours": hours,
        "false_alarms": alarms,
        "enough_audio": bool(enough),
        "suspects": suspects,
    }


def _suspects(series: Sequence[Timeline], rule: Rule, names: Mapping[str, str]) -> list[dict[str, Any]]:
    """The events that the model is surest of: those over halfway from its own threshold to 1."""
    found: list[dict[str, Any]] = [
        {"file": names[timeline.path], "start": event.start, "end": event.end, "score": event.score}
        for timeline in series
        for _, event in track(timeline.windows, "", rule)
        if event.score >= (1 + rule.threshold) / 2
    ]
    return sorted(found, key=lambda own: -own["score"])[:MOST_SUSPECTS]
