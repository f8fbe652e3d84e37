"""A fitted model to one ONNX file, checked against the Python estimator."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from numpy.typing import NDArray
from onnx import helper

from ..configs.errors import VoxError
from ..configs.task import Task
from ..corpora.audio import AudioError, read_audio, resample
from ..corpora.voices import RATE, utterance
from ..edge.model import Metadata, Model, checksum, read_model
from ..features import graph
from ..features.sets import FRONT_END_VERSION, FeatureSet, GraphFeatures
from ..features.spectrograms import Spectrogram
from ..hierarchy import CascadeClassifier

FEATURE_TOLERANCE = 1e-4
AUDIO_TOLERANCE = 1e-3
CHECKED_ROWS = 2000
CHECKED_CLIPS = 16


def describe_model(
    estimator: Any, name: str, features: FeatureSet, task: Task, trained_on: Mapping[str, Any]
) -> Metadata:
    kind = (
        "audio"
        if isinstance(features, GraphFeatures)
        else "spectrogram"
        if isinstance(features, Spectrogram)
        else "features"
    )
    return Metadata(
        classes=estimator.classes_.tolist(),
        layers=getattr(estimator, "layers_", {}),
        input=kind,
        sample_rate=features.rate,
        features=name,
        front_end_version=FRONT_END_VERSION,
        window_s=task.window.seconds,
        ordinary=task.ordinary,
        task=task.model_copy(update={"tuned": None}).as_dict(),
        trained_on=dict(trained_on),
        **task.events.model_dump(),
    )


def build(estimator: Any, features: FeatureSet, info: Metadata) -> Model:
    """The classifier's graph, behind the front end's if `info` says that it takes audio."""
    if info.input == "spectrogram":
        classifier = estimator.to_onnx()
    else:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType

        inputs = [("features", FloatTensorType([None, estimator.n_features_in_]))]
        options = {id(estimator): {"zipmap": False}}
        classifier = convert_sklearn(estimator, "classifier", inputs, target_opset=graph.OPSET, options=options)
    parts = [classifier.graph]
    if info.input == "audio":
        assert isinstance(features, GraphFeatures)
        parts.insert(0, onnx.load_from_string(features.graph).graph)
    # skl2onnx's label is the class itself; a device wants its index.
    nodes = [node for part in parts for node in part.node if "label" not in node.output or len(node.output) > 1]
    for node in nodes:
        node.output[:] = ["class_name" if name == "label" else name for name in node.output]
    nodes.append(helper.make_node("ArgMax", ["probabilities"], ["label"], axis=1, keepdims=0))
    outputs = [helper.make_tensor_value_info("label", graph.INT, ["batch"])]
    outputs += [output for output in classifier.graph.output if output.name != "label"]
    for port in (*outputs, *parts[0].input):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    initializers = [value for part in parts for value in part.initializer]
    joined = helper.make_graph(_needed(nodes, outputs), "voxcascade", parts[0].input, outputs)
    used = {name for node in joined.node for name in node.input}
    joined.initializer.extend(value for value in initializers if value.name in used)
    for value in (*joined.input, *joined.output, *joined.initializer):
        value.ClearField("metadata_props")
    opsets = {entry.domain: entry.version for entry in classifier.opset_import} | {"": graph.OPSET}
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    model = helper.make_model(joined, opset_imports=imports, ir_version=graph.IR_VERSION, producer_name="voxcascade")
    blank = "0" * 32
    helper.set_model_props(model, info.entries() | {"checksum": blank})
    helper.set_model_props(model, info.entries() | {"checksum": checksum(model.SerializeToString(), blank)})
    return read_model(model.SerializeToString(), name="the exported model")


def _needed(nodes: list[onnx.NodeProto], outputs: Sequence[onnx.ValueInfoProto]) -> list[onnx.NodeProto]:
    wanted, kept = {output.name for output in outputs}, []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            # torch notes on each node the source file that it came from, by its path.
            for note in ("name", "doc_string", "metadata_props"):
                node.ClearField(note)
            kept.append(node)
    return kept[::-1]


def checked_export(
    estimator: Any, features: FeatureSet, info: Metadata, *, rows: pd.DataFrame, values: NDArray | None
) -> tuple[Model, float]:
    """The model, and the largest difference from Python: on stored features, and from audio."""
    model, worst = build(estimator, features, info), 0.0
    if values is not None and info.input != "spectrogram":
        classifier = build(estimator, features, replace(info, input="features"))
        sample = values[:: len(values) // CHECKED_ROWS + 1]
        worst = _agree(estimator, sample, classifier.split(classifier.run(sample)), FEATURE_TOLERANCE)
    windows = sample_windows(rows, rate=features.rate, seconds=info.window_s or 3)
    described = np.stack([features(window) for window in windows])
    found = np.stack([model(window) for window in windows]) if info.input == "audio" else model.run(described)
    worst = max(worst, _agree(estimator, described, model.split(found), AUDIO_TOLERANCE))
    limit = info.task.get("max_bytes")
    if limit and isinstance(features, GraphFeatures) and len(model.graph) > limit:
        raise VoxError(f"the model needs {len(model.graph):,} bytes, over the task's max_bytes of {limit:,}.")
    return model, worst


def _agree(estimator: Any, values: NDArray, found: Mapping[str, NDArray], tolerance: float) -> float:
    is_cascade = isinstance(estimator, CascadeClassifier)
    expected = estimator.predict_layers(values) if is_cascade else {"class": estimator.predict_proba(values)}
    worst = np.max([abs(found[layer] - p).max() for layer, p in expected.items()])
    if not worst <= tolerance:
        raise VoxError(
            f"the ONNX model differs from the Python one by {worst:.2g} (limit {tolerance:g}). Nothing was written."
        )
    return float(worst)


def sample_windows(rows: pd.DataFrame, *, rate: int, seconds: float) -> list[NDArray]:
    """The start of some of the recordings, as far as they still exist, and always one synthetic voice."""
    voice = utterance(np.random.default_rng(0), f0_hz=140, tract=1, mood="anger", seconds=seconds)
    windows, paths = [np.concatenate(list(resample([voice], source_rate=RATE, rate=rate)))], rows["path"].unique()
    for path in paths[:: len(paths) // CHECKED_CLIPS + 1]:
        with suppress(AudioError):
            windows.append(read_audio(Path(path), rate=rate, most_s=seconds))
    return windows


def cost(model: Model, *, seconds: float) -> dict[str, Any]:
    """File size, and one thread's median time from a window's waveform to its verdict."""
    window = sample_windows(pd.DataFrame({"path": []}), rate=model.rate, seconds=seconds)[0]
    times = []
    for _ in range(15):
        started = time.perf_counter()
        model(window)
        times.append(time.perf_counter() - started)
    return {"bytes": len(model.graph), "latency_ms": 1000 * float(np.median(times)), "window_s": seconds}
