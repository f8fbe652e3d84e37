"""A fitted model to one ONNX file."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx
from onnx import helper

from ..configs.task import PRESETS, Task
from ..corpora.provenance import without_names
from ..edge.model import FORMAT, Metadata, Model, checksum, read_model
from ..features.sets import FRONT_END_VERSION, FeatureSet, GraphFeatures
from ..features.spectrograms import Spectrogram
from ..support import graph


def describe_model(
    estimator: Any, name: str, features: FeatureSet, task: Task, trained_on: Mapping[str, Any]
) -> Metadata:
    kind = {GraphFeatures: "audio", Spectrogram: "spectrogram"}.get(type(features), "features")
    info = Metadata(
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
    return anonymous(info) if trained_on else info


def anonymous(info: Metadata) -> Metadata:
    """With no name of a speaker, a folder or a task file."""
    task: dict[str, Any] = info.task | {
        "name": info.task["name"] if info.task["name"] in PRESETS else "custom",
        "weights": {},
    }
    return replace(info, task=task, trained_on=without_names(info.trained_on))


def build(estimator: Any, features: FeatureSet, info: Metadata) -> Model:
    """The classifier's graph, behind the front end's if `info` says that it takes audio."""
    if info.input == "spectrogram":
        classifier = estimator.to_onnx()
    else:
        from ..support.converting import FloatTensorType, convert_sklearn

        inputs = [("features", FloatTensorType([None, estimator.n_features_in_]))]
        estimator = getattr(estimator, "pipeline_", estimator)
        options = {id(estimator): {"zipmap": False}}
        # skl2onnx reads attributes of SVC that scikit-learn has deprecated.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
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
    return sealed(model, info)


def seal(model: onnx.ModelProto, info: Metadata) -> bytes:
    """With this metadata, and the checksum of it all."""
    blank = "0" * 32
    helper.set_model_props(model, info.entries() | {"checksum": blank})
    helper.set_model_props(model, info.entries() | {"checksum": checksum(model.SerializeToString(), blank)})
    return model.SerializeToString()


def sealed(model: onnx.ModelProto, info: Metadata) -> Model:
    return read_model(seal(model, info), name="the exported model")


def restated(model: Model, **changes: Any) -> Model:
    """The same graph, in today's format, with `changes` to its metadata."""
    return sealed(onnx.load_from_string(model.graph), anonymous(replace(model.info, **changes, format_version=FORMAT)))


def features_port(whole: onnx.ModelProto) -> onnx.ValueInfoProto:
    """Where front end and classifier meet. The front end is one Scan over the batch, which states the width."""
    (row,) = helper.get_node_attr_value(whole.graph.node[0], "body").output
    return helper.make_tensor_value_info(
        "features", graph.FLOAT, ["batch", row.type.tensor_type.shape.dim[0].dim_value]
    )


def without_front_end(model: Model) -> Model:
    """A file that takes audio, as one that takes features."""
    if model.info.input != "audio":
        return model
    whole = onnx.load_from_string(model.graph)
    last = next(place for place, node in enumerate(whole.graph.node) if "features" in node.output)
    whole.graph.input[0].CopyFrom(features_port(whole))
    del whole.graph.node[: last + 1]
    return sealed(whole, replace(model.info, input="features"))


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
