"""`export`: a run's model, built again from its stored state, with a threshold for the user's cabin."""

import math
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ..configs.errors import VoxError, notice
from ..corpora.audio import find_audio
from ..corpora.table import to_table
from ..edge.detector import DEFAULT_WINDOW_S, event_labels, rule_of
from ..edge.events import track
from ..edge.model import Metadata, Model
from ..features.cutting import Cut
from ..features.extraction import Reading, extract
from ..features.sets import FeatureSet, GraphFeatures, feature_set
from ..features.tables import read_table
from ..hierarchy.state import load_state
from .export import checked_export, cost
from .provenance import short_digests
from .run_folder import Run
from .settings import Entry

THRESHOLDS = np.array([1, 0.9999, 0.9995, 0.999, 0.998, 0.995, *(np.arange(99, 19, -1) / 100)])
ENOUGH_ALARMS = 3
"""Hearing no alarm bounds a rate, at 95%, only once this many were to be expected."""


def rebuild(run: Run, **changes: Any) -> tuple[Model, float]:
    """The model with `changes` to its metadata, and its largest difference from the Python estimator."""
    if "model" not in run.record:
        raise VoxError(f"{run.folder}: a {run.record['kind']} run keeps no model. Export the run of a fit.")
    shipped = run.record["model"]
    info = Metadata(**shipped["metadata"])
    features: FeatureSet
    try:
        if info.input == "audio":
            features = GraphFeatures(info.features, (run.folder / "frontend.onnx").read_bytes(), {})
        else:
            features = feature_set(info.features, info.task["front_end"], seconds=info.window_s)
        if Entry(shipped["features"], shipped["model"]).is_network:
            from ..reference.catalogue import load_network

            estimator, values = load_network(run.folder), None
        else:
            estimator, values = load_state(run.folder), read_table(run.folder / "features.parquet").windows.values
    except VoxError:
        raise
    except (OSError, ValueError, KeyError, BadZipFile, EOFError) as error:
        raise VoxError(f"{run.folder}: its stored model is incomplete or damaged ({error}).") from error
    rows = pd.DataFrame({"path": shipped["checked_on"]})
    return checked_export(estimator, features, replace(info, **changes), rows=rows, values=values)


def operating_point(
    run: Run, model: Model, sources: Sequence[Path], *, per_hour: float, reading: Reading
) -> dict[str, Any]:
    """The lowest threshold that keeps false events on ordinary audio within `per_hour`."""
    info, window_s = model.info, model.info.window_s or DEFAULT_WINDOW_S
    if not info.ordinary:
        raise VoxError(f'--calibrate-on needs a task with an "ordinary" class; {info.task["name"]} has none.')
    paths = dict.fromkeys(path for source in sources for path in find_audio(source))
    rows = to_table([{"path": path, "file": str(path), "origin": str(path)} for path in paths])
    rows, cuts, _ = extract(rows, model, {"all": Cut(window_s, min(info.hop_s, window_s))}, reading)
    trained = set(run.record["model"]["heard"]["recordings"])
    if known := [row.file for row in rows.itertuples() if trained.intersection(short_digests([str(row.digest)]))]:
        raise VoxError(
            f"{known[0]}: the model was trained on it, so it would give too few false alarms. Use other audio."
        )
    # A second copy of a recording is no more evidence.
    rows = rows[~rows["digest"].duplicated() | (rows["digest"] == "")]
    windows, hours = cuts["all"], rows["recording_s"].sum() / 3600
    members = pd.Series(windows.row).groupby(windows.row).indices
    series = [
        np.column_stack([windows.start[own], windows.end[own], windows.values[own, info.classes.index(label)]]).tolist()
        for own in (members[row] for row in rows.index)
        for label in event_labels(info)
    ]

    enough = hours * per_hour >= ENOUGH_ALARMS
    threshold, alarms = None, 0
    # From the top down, since at low thresholds events merge into a few endless ones.
    for candidate in THRESHOLDS[(0 if enough else min(info.threshold, 1)) <= THRESHOLDS].tolist():
        rule = rule_of(info)._replace(threshold=candidate)
        events = [event for scores in series for _, event in track(scores, "", rule)]
        count = sum(math.ceil((event.end - event.start) / 60) for event in events)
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
    return found | {"recall": _recall(run, info, threshold)}


def _recall(run: Run, info: Metadata, threshold: float) -> float | None:
    """The share of held-out clips of the event classes that score at the threshold or over."""
    if not run.record["results"]:
        return None
    scores = run.scores()
    own = [scores[f"p_{label}"][scores["label"] == label] for label in event_labels(info)]
    return float((pd.concat(own) >= threshold).mean())


def specification(run: Run, model: Model, path: Path) -> dict[str, Any]:
    """What an engineer needs to know of an exported file."""
    window_s, results = model.info.window_s or DEFAULT_WINDOW_S, run.record["results"]
    return {
        "file": str(path),
        "input": model.info.input,
        "threshold": model.info.threshold,
        "memory_bytes": _peak_memory(path, samples=round(window_s * model.rate)),
        "cross_validated": {name: results[0]["clips"][name] for name in ("uar", "auc")} if results else None,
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
