"""Checking a model's file against the Python estimator, and against the task's bound on size."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio.decoding import AudioError, read_audio, resample
from ..audio.voices import MOODS, RATE, utterance
from ..audio.windows import DEFAULT_WINDOW_S, level_db
from ..edge.detector import event_labels, rule_of
from ..edge.model import Metadata, Model
from ..edge.rules import at_rest, evidence, step
from ..features.sets import GRAPH_SETS, ColumnFeatures, FeatureSet
from ..hierarchy import CascadeClassifier
from ..support.errors import VoxError
from ..support.runtime import open_session
from .joining import build
from .stream import stream_file

FEATURE_TOLERANCE = 1e-4
AUDIO_TOLERANCE = 1e-3
CHECKED_ROWS = 2000
CHECKED_CLIPS = 16


def checked_export(
    estimator: Any, features: FeatureSet, info: Metadata, *, values: NDArray | None, recordings: Sequence[str] = ()
) -> tuple[Model, float]:
    """The model, and its largest difference from Python on `values`, synthetic voices and `recordings`."""
    model, worst = build(estimator, features, info), 0.0
    if values is not None and info.input != "spectrogram":
        classifier = build(estimator, features, replace(info, input="features"))
        sample = values[:: len(values) // CHECKED_ROWS + 1]
        worst = _agree(estimator, sample, classifier.split(classifier.run(sample)), FEATURE_TOLERANCE)
    if not isinstance(features, ColumnFeatures):
        windows = [synthetic_window(info, mood) for mood in MOODS]
        for path in recordings:
            with suppress(AudioError):
                windows.append(read_audio(Path(path), rate=features.rate, most_s=info.window_s or DEFAULT_WINDOW_S))
        described = np.stack([features(window) for window in windows])
        found = np.stack([model(window) for window in windows]) if info.input == "audio" else model.run(described)
        worst = max(worst, _agree(estimator, described, model.split(found), AUDIO_TOLERANCE))
    check_size(model.graph, info)
    return model, worst


def checked_stream(model: Model) -> bytes:
    """The stream's file, once it has given the window model's score for a synthetic voice."""
    graph, window, rule = stream_file(model), synthetic_window(model.info), rule_of(model.info)
    check_size(graph, model.info)
    session, p = open_session(graph), model.split(model(window))
    (score,) = session.run(["score"], {"audio": window, "state": np.zeros(session.get_inputs()[1].shape, np.float32)})
    level = {"level_db": level_db(window), "drop_below_db": model.info.task["window"].get("drop_below_db")}
    expected = 0.0
    for label in event_labels(model.info):
        shares = evidence(rule, p["class"][model.info.classes.index(label)], p, model.info.layers, **level).tolist()
        after = step(rule, at_rest(rule), shares, length=0.0, advance=0.0)
        expected = max(expected, *(own.smoothed for own in after.kinds))
    if not abs(score - expected) <= AUDIO_TOLERANCE:
        raise VoxError(f"the stream scores {score:.4f} where the model gives {expected:.4f}. Nothing was written.")
    return graph


def check_size(graph: bytes, info: Metadata) -> None:
    limit = info.task.get("max_bytes")
    if limit and info.features in GRAPH_SETS and len(graph) > limit:
        raise VoxError(f"the model needs {len(graph):,} bytes, over the task's max_bytes of {limit:,}.")


def _agree(estimator: Any, values: NDArray, found: Mapping[str, NDArray], tolerance: float) -> float:
    is_cascade = isinstance(estimator, CascadeClassifier)
    expected = estimator.predict_layers(values) if is_cascade else {"class": estimator.predict_proba(values)}
    worst = np.max([abs(found[layer] - p).max() for layer, p in expected.items()])
    if not worst <= tolerance:
        raise VoxError(
            f"the ONNX model differs from the Python one by {worst:.2g} (limit {tolerance:g}). Nothing was written."
        )
    return float(worst)


def synthetic_window(info: Metadata, mood: str = "anger") -> NDArray:
    voice = utterance(
        np.random.default_rng(0), f0_hz=140, tract=1, mood=mood, seconds=info.window_s or DEFAULT_WINDOW_S
    )
    return np.concatenate(list(resample([voice], source_rate=RATE, rate=info.sample_rate)))
