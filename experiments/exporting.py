"""`export`: a run's model, built again from its stored state, with a threshold for the user's cabin."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from ..configs.task import Task
from ..corpora import roles
from ..corpora.labels import source_labels
from ..datasets.extraction import Reading
from ..datasets.tables import read_table
from ..edge.detector import event_labels, rule_of
from ..edge.model import FORMAT, Metadata, Model, is_model_file, load_model
from ..export.cost import cost, peak_memory
from ..export.guard import check_remembered, check_training
from ..export.joining import anonymous, restated, without_front_end
from ..export.opening import is_svm, open_model
from ..export.parity import checked_export, checked_stream
from ..export.stream import check_streams
from ..export.threshold import operating_point
from ..features.embeddings import PREFIX as EMBEDDING_PREFIX
from ..features.sets import FeatureSet, GraphFeatures, feature_set
from ..hierarchy.state import load_state
from ..reference.loading import load_network
from ..scoring.episodes import score_events, timelines
from ..support.errors import VoxError, listed
from ..support.spelling import key
from ..support.writing import check_replaceable, replacing
from .entries import Entry
from .records import PICKED_MARK
from .run import Run, load_run

_TOO_HIGH = "See with review whether the audio holds a real incident; else teach the model with fit --from."


def export(
    source: str | Path,
    output: Path,
    *,
    classifier_only: bool = False,
    stream: bool = False,
    threshold: float | None = None,
    calibrate_on: Sequence[Path] = (),
    per_hour: float = 1,
    reading: Reading,
) -> dict[str, Any]:
    """Writes the file of a run, another file or `starter`, and gives what an engineer needs to know of it."""
    if output.suffix.lower() != ".onnx":
        raise VoxError(f"{output}: a model's name must end in .onnx.")
    if output.name in ("model.onnx", "frontend.onnx") and output.with_name("run.json").exists():
        raise VoxError(f"{output}: belongs to a run. Choose another name.")
    check_replaceable(output, is_model_file, what="a model")
    run = load_run(source) if Path(source).is_dir() else None
    features = (run.record.get("model", {}) if run else vars(load_model(source).info)).get("features", "")
    if features.startswith(EMBEDDING_PREFIX):
        raise VoxError(f"{source}: a pretrained encoder is a reference, and does not export. Fit classic or extended.")
    make: Callable[..., tuple[Model, float | None]]
    make = partial(rebuild, run) if run and "adaptation" not in run.record else partial(_restate, load_model(source))
    (model, parity), point = make(), None
    if stream:
        check_streams(model.info, name=str(source))
    changes: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
    if calibrate_on:
        heard = (run.record["model"]["heard"] if run else model.info.trained_on)["recordings"]
        point = operating_point(model, calibrate_on, heard=heard, per_hour=per_hour, reading=reading)
        changes["threshold"] = point["threshold"]
        point |= _recall(run, replace(model.info, **changes))
        if point["recall"] == 0:
            raise VoxError(
                f"{per_hour:g} false alarms an hour need a threshold of {point['threshold']:g}, which finds none of "
                f"{point['recall_of']}. Nothing was written. {_TOO_HIGH}"
            )
    if classifier_only and model.info.input == "audio":
        changes["input"] = "features"
    if changes:
        model, parity = make(**changes, advice=_TOO_HIGH if calibrate_on else "Choose a lower one.")
    content = checked_stream(model) if stream else model.graph
    with replacing(output) as draft:
        draft.write_bytes(content)
    return {
        "file": str(output),
        "input": model.info.input,
        "stream": stream,
        "threshold": model.info.threshold,
        "memory_bytes": peak_memory(model, output),
        "parity": parity,
        "operating_point": point,
        **{name: value for name, value in cost(model, None).items() if name != "input"},
        "bytes": len(content),
        **_estimate(run, model.info),
    }


def _estimate(run: Run | None, info: Metadata) -> dict[str, Any]:
    if run is None:
        is_acted = info.trained_on["anger_as_violence"]
        notes = ["This model learnt acted anger, as a stand-in for violence."] if is_acted else []
        withheld = "a model file holds no scores. Run evaluate on labelled audio."
        return {
            "cross_validated": None,
            "events": {},
            "protocol": "",
            "marks": [],
            "notes": notes,
            "withheld": withheld,
        }
    result = next(iter(run.record["results"]), None)
    return {
        "cross_validated": result and {name: result["clips"][name] for name in ("uar", "auc")},
        "events": (result or {}).get("events", {}),
        **{name: run.record[name] for name in ("protocol", "marks", "notes", "withheld")},
    }


def _restate(model: Model, *, advice: str = "", **changes: Any) -> tuple[Model, None]:
    """A file has no Python estimator to differ from."""
    model = restated(without_front_end(model) if changes.pop("input", None) else model, **changes)
    if "threshold" in changes and is_svm(model):
        check_remembered(model, open_model(model, needed_for="export").remembered, advice=advice)
    return model, None


def rebuild(run: Run, *, advice: str = "Fit it again.", **changes: Any) -> tuple[Model, float]:
    """The model with `changes` to its metadata, and its largest difference from the Python estimator."""
    if "model" not in run.record:
        raise VoxError(f"{run.folder}: a run of {run.record['kind']} keeps no model. Export the run of a fit.")
    kept = run.record["model"]
    info = anonymous(Metadata(**kept["metadata"] | {"format_version": FORMAT}))
    features: FeatureSet
    try:
        if info.input == "audio":
            features = GraphFeatures(info.features, (run.folder / "frontend.onnx").read_bytes(), {})
        else:
            features = feature_set(info.features, info.task["front_end"], seconds=info.window_s)
        if Entry(kept["features"], kept["model"]).is_network:
            estimator, table = load_network(run.folder), None
        else:
            estimator, table = load_state(run.folder), read_table(run.folder / "features.parquet")
    except VoxError:
        raise
    except (OSError, ValueError, KeyError, BadZipFile, EOFError) as error:
        raise VoxError(f"{run.folder}: its stored model is incomplete or damaged ({error}).") from error
    info, values = replace(info, **changes), table.windows.values if table else None
    exported = checked_export(estimator, features, info, values=values, recordings=kept["checked_on"])
    if table:
        task, learnt = Task.model_validate(info.task), table.rows[~table.rows["role"].isin([roles.DEV, roles.TEST])]
        classes = source_labels(learnt, task).map(key).map(task.class_of())
        check_training(info, classes, table.windows, estimator, advice=advice)
    return exported


def _recall(run: Run | None, info: Metadata) -> dict[str, Any]:
    """The share of the run's held-out episodes that are found or, without timed labels, of its clips."""
    if not (run and run.record["results"]) or PICKED_MARK in run.record["marks"]:
        return {"recall": None, "recall_of": None}
    name, corpora = run.record["results"][0]["model"], listed(run.record["corpus"]["corpora"], 3)
    rows = (rows := run.scores())[rows["counted"] & (rows["model"] == name)]
    if run.record["results"][0].get("events") and (run.folder / "timeline.parquet").exists():
        rows, scores = rows.assign(**{"class": rows["label"], "unit": 0}), run.scores("timeline")
        scores = scores[scores["model"] == name]
        heard = [timeline for label in event_labels(info) for timeline in timelines(rows, scores, label, rule_of(info))]
        events = score_events(heard, rule_of(info))
        if total := events["episodes"]:
            return {"recall": events["found"] / total, "recall_of": f"the {total} held-out episodes in {corpora}"}
    own = pd.concat([rows[f"p_{label}"][rows["label"] == label] for label in event_labels(info)])
    recall = float((own >= info.threshold).mean()) if len(own) else None
    return {"recall": recall, "recall_of": f"the {len(own)} held-out {listed(event_labels(info))} clips of {corpora}"}
