"""`export`: a run's model, built again from its stored state, with a threshold for the user's cabin."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ..configs.errors import VoxError, listed, notice
from ..configs.spelling import key
from ..configs.task import Task
from ..corpora.audio import find_audio
from ..corpora.labels import source_labels
from ..corpora.table import to_table
from ..corpora.windows import DEFAULT_WINDOW_S
from ..edge.detector import event_labels, rule_of
from ..edge.model import Metadata, Model
from ..features.cutting import Cut
from ..features.extraction import Reading, extract
from ..features.sets import FeatureSet, GraphFeatures, feature_set
from ..features.tables import read_table
from ..hierarchy.state import load_state
from .episodes import score_events, tally, timelines, window_scores
from .export import checked_export, cost
from .guard import check_training
from .provenance import anonymous, short_digests
from .run_folder import Run
from .settings import Entry

THRESHOLDS = np.array([1, 0.9999, 0.9995, 0.999, 0.998, 0.995, *(np.arange(99, 19, -1) / 100)])
ENOUGH_ALARMS = 3
"""Hearing no alarm bounds a rate, at 95%, only once this many were to be expected."""
_TOO_HIGH = "See with detect whether the audio holds a real incident; else train with it as --background."


def rebuild(run: Run, **changes: Any) -> tuple[Model, float]:
    """The model with `changes` to its metadata, and its largest difference from the Python estimator."""
    if "model" not in run.record:
        raise VoxError(f"{run.folder}: a {run.record['kind']} run keeps no model. Export the run of a fit.")
    shipped = run.record["model"]
    info = anonymous(replace(Metadata(**shipped["metadata"]), **changes))
    features: FeatureSet
    try:
        if shipped["metadata"]["input"] == "audio":
            features = GraphFeatures(info.features, (run.folder / "frontend.onnx").read_bytes(), {})
        else:
            features = feature_set(info.features, info.task["front_end"], seconds=info.window_s)
        if Entry(shipped["features"], shipped["model"]).is_network:
            from ..reference.catalogue import load_network

            estimator, table = load_network(run.folder), None
        else:
            estimator, table = load_state(run.folder), read_table(run.folder / "features.parquet")
    except VoxError:
        raise
    except (OSError, ValueError, KeyError, BadZipFile, EOFError) as error:
        raise VoxError(f"{run.folder}: its stored model is incomplete or damaged ({error}).") from error
    rows = pd.DataFrame({"path": shipped["checked_on"]})
    exported = checked_export(estimator, features, info, rows=rows, values=table.windows.values if table else None)
    if table:
        classes = source_labels(table.rows, task := Task.model_validate(info.task)).map(key).map(task.class_of())
        advice = _TOO_HIGH if "threshold" in changes else "Fit it again."
        check_training(info, classes, table.windows, estimator.predict_proba(table.windows.values), advice=advice)
    return exported


def operating_point(
    run: Run, model: Model, sources: Sequence[Path], *, per_hour: float, reading: Reading
) -> dict[str, Any]:
    """The lowest threshold that keeps false events on ordinary audio within `per_hour`."""
    info = model.info
    if not info.ordinary:
        raise VoxError(f'--calibrate-on needs a task with an "ordinary" class; {info.task["name"]} has none.')
    paths = dict.fromkeys(path for source in sources for path in find_audio(source))
    rows = to_table([{"path": path, "file": str(path), "origin": str(path)} for path in paths])
    rows, cuts, _ = extract(rows, model, {"all": Cut.timeline(info.window_s, info.hop_s)}, reading)
    trained = set(run.record["model"]["heard"]["recordings"])
    if known := [row.file for row in rows.itertuples() if trained.intersection(short_digests([str(row.digest)]))]:
        raise VoxError(
            f"{known[0]}: the model was trained on it, so it would give too few false alarms. Use other audio."
        )
    # A second copy of a recording is no more evidence.
    rows = rows[~rows["digest"].duplicated() | (rows["digest"] == "")]
    windows, hours = cuts["all"], rows["recording_s"].sum() / 3600
    windows = windows.where(np.isin(windows.row, rows.index))
    p, quietest_db = model.split(windows.values)["class"], info.task["window"].get("drop_below_db")
    scores = window_scores(rows, windows, p, info.classes, drop_below_db=quietest_db)
    rows = rows.assign(**{"class": info.ordinary, "unit": 0})
    series = [timeline for label in event_labels(info) for timeline in timelines(rows, scores, label)]

    enough = hours * per_hour >= ENOUGH_ALARMS
    threshold, alarms = None, 0
    # From the top down, since at low thresholds events merge into a few endless ones.
    for candidate in THRESHOLDS[(0 if enough else min(info.threshold, 1)) <= THRESHOLDS].tolist():
        rule = rule_of(info)._replace(threshold=candidate)
        count = sum(tally(timeline, rule).false_alarms for timeline in series)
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
    found = {"threshold": threshold, "hours": hours, "false_alarms": alarms, "enough_audio": bool(enough)}
    found |= _recall(run, replace(info, threshold=threshold))
    if found["recall"] == 0:
        raise VoxError(
            f"{per_hour:g} false alarms an hour need a threshold of {threshold:g}, which finds none of "
            f"{found['recall_of']}. Nothing was written. {_TOO_HIGH}"
        )
    return found


def _recall(run: Run, info: Metadata) -> dict[str, Any]:
    """The share of the run's held-out episodes that are found or, without timed labels, of its clips."""
    if not run.record["results"]:
        return {"recall": None, "recall_of": None}
    rows, corpora = run.scores().query("counted"), listed(run.record["corpus"]["corpora"], 3)
    if run.record["results"][0].get("events") and (run.folder / "timeline.parquet").exists():
        rows, scores = rows.assign(**{"class": rows["label"], "unit": 0}), run.scores("timeline")
        heard = [timeline for label in event_labels(info) for timeline in timelines(rows, scores, label)]
        events = score_events(heard, rule_of(info))
        if total := events["episodes"]:
            return {"recall": events["found"] / total, "recall_of": f"the {total} held-out episodes in {corpora}"}
    own = pd.concat([rows[f"p_{label}"][rows["label"] == label] for label in event_labels(info)])
    recall = float((own >= info.threshold).mean())
    return {"recall": recall, "recall_of": f"the {len(own)} held-out {listed(event_labels(info))} clips of {corpora}"}


def specification(run: Run, model: Model, path: Path) -> dict[str, Any]:
    """What an engineer needs to know of an exported file."""
    window_s, results = model.info.window_s or DEFAULT_WINDOW_S, run.record["results"]
    return {
        "file": str(path),
        "input": model.info.input,
        "threshold": model.info.threshold,
        "memory_bytes": _peak_memory(path, samples=round(window_s * model.rate)),
        "cross_validated": {name: results[0]["clips"][name] for name in ("uar", "auc")} if results else None,
        "events": results[0].get("events", {}) if results else {},
        **cost(model, seconds=window_s),
        **{name: run.record[name] for name in ("protocol", "marks", "notes", "withheld")},
    }


_MEMORY_PROBE = """
import resource, sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
port = session.get_inputs()[0]
shape = [1] + [size if isinstance(size, int) else int(sys.argv[2]) for size in port.shape[1:]]
session.run(None, {port.name: numpy.random.rand(*shape).astype("float32")})
try:
    print(next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM")))
except OSError:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def _peak_memory(path: Path, *, samples: int) -> int | None:
    """Bytes that a fresh Python process needs to load the file and score a window; None on Windows."""
    command = [sys.executable, "-P", "-c", _MEMORY_PROBE, str(path), str(samples)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return int(done.stdout) if done.returncode == 0 else None
