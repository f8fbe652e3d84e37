"""The cascade's skl2onnx converter. Importing this module registers it."""

import functools
import operator as operators
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, guess_data_type

from ..support.graph import DOUBLE, FLOAT, Tensor, add_to_container, concat, constant, op, placeholder
from .cascade import Z_LIMIT, CascadeClassifier
from .landmarks import STEP
from .tree import CLASS_LAYER

__all__ = ["CascadeClassifier"]


def _wide(value: Any) -> Tensor:
    """Stored as float32, used as float64: the kernel sums cancel too much for float32 to stay within 1e-4."""
    return constant(value).to(DOUBLE)


def _kernels(queries: Sequence[tuple[Tensor, Mapping[str, Any]]], landmarks: Tensor) -> list[Tensor]:
    """For each (rows, machine): (contexts, batch, landmarks), as products if linear, else as minus squared distances.

    All go through one matrix product, since a single window's time is spent fetching the landmarks.
    With those on its left, onnxruntime does not copy them first.
    """
    weighted = [rows * _wide(machine["metric"]) for rows, machine in queries]
    # The Reshape changes nothing, but without it onnxruntime up to 1.25 fuses this into an operator with no float64.
    columns = op("Flatten", concat(weighted), axis=2).T.reshape(landmarks.length(1), -1)
    products = (landmarks @ columns).T
    products = products.reshape(sum(machine["contexts"] for _, machine in queries), -1, landmarks.length(0))
    first, results = 0, []
    for scaled, (rows, machine) in zip(weighted, queries, strict=True):
        own, first = products[first : first + machine["contexts"]], first + machine["contexts"]
        # The landmarks' own term depends on no input, so onnxruntime folds it when the file loads.
        norms = (scaled * rows).sum(-1) + landmarks.square() @ _wide(machine["metric"])
        results.append(own if machine["kernel"] == "linear" else own + own - norms)
    return results


def _decide(values: Tensor, machine: Mapping[str, Any], *, hard: bool) -> Tensor:
    """(contexts, batch, landmarks) -> (contexts, batch, branches)."""
    coefficients, branch = machine["coefficients"], machine["branch"]
    logits = (values if machine["kernel"] == "linear" else values.exp()) @ _wide(coefficients[:, :-1])
    p = op("Softmax", (logits + _wide(coefficients[:, -1:])).to(FLOAT)) @ np.eye(branch.max() + 1)[branch]
    return op("Hardmax", p) if hard else p


def _outputs(model: CascadeClassifier, features: Tensor) -> list[Tensor]:
    hard, contexts = model.routing == "hard", {"contexts": len(model.centres_)}
    standard = op("Unsqueeze", ((features - model.mean_) / model.scale_).clip(-Z_LIMIT, Z_LIMIT), [0]).to(DOUBLE)
    centred, plain = standard - _wide(model.centres_[:, None]), {"kernel": "rbf", "metric": np.ones(len(model.mean_))}
    queries = [(centred, plain | contexts)]
    for node, machine in zip(model.tree_.nodes, model.machines_, strict=True):
        queries.append((centred, machine | contexts) if node.in_context else (standard, machine | {"contexts": 1}))
    queries += [(standard, model.router_ | {"contexts": 1})] if model.router_ else []
    closeness, *values = _kernels(queries, _wide(constant(model.landmarks_).to(FLOAT) * STEP))
    decisions = [
        _decide(own, machine, hard=hard and node.layer != CLASS_LAYER)
        for own, node, machine in zip(values, model.tree_.nodes, model.machines_, strict=False)
    ]
    decisions = [
        p if node.in_context else concat([p] * len(model.centres_))
        for p, node in zip(decisions, model.tree_.nodes, strict=True)
    ]
    side_by_side = op("Pad", concat(decisions, axis=2), [0, 0, 0, 0, 0, 1], 1.0)
    leaves = functools.reduce(operators.mul, [side_by_side.take(step, axis=2) for step in model.tree_.routes().T])
    if model.router_:
        p_context = _decide(values[-1], model.router_, hard=hard)
        leaves = leaves * p_context.T
    leaves = op("ReduceSum", leaves, [0], keepdims=0)
    layers = [
        op("Squeeze", p_context, [0])
        if name == model.context and model.router_
        else leaves @ model.tree_.totals(name, len(values))
        for name, values in model.layers_.items()
    ]
    p = leaves @ model.tree_.totals(CLASS_LAYER, len(model.classes_))
    if model.silent_class in model.classes_.tolist():
        p = op("Where", abs(features).max(1) > 0.0, p, (model.classes_ == model.silent_class).astype(float))
    nearest = -closeness.to(FLOAT).max(2).max(0)
    label = constant(_labels(model)).take(p.argmax(1).reshape(-1))
    return [label, p, *layers, (nearest / model.usual_distance_).reshape(-1)]


def _labels(model: CascadeClassifier) -> Any:
    return model.classes_.astype(str if model.classes_.dtype.kind in "OUS" else np.int64)


def _parse(scope: Any, model: CascadeClassifier, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    widths = {"probabilities": len(model.classes_)}
    widths |= {f"p_{name}": len(values) for name, values in model.layers_.items()}
    types = {"label": type(guess_data_type(_labels(model))[0][1])([None])}
    types |= {name: FloatTensorType([None, width]) for name, width in widths.items()}
    for name, kind in (types | {"novelty": FloatTensorType([None])}).items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _convert(scope: Any, operator: Any, container: Any) -> None:
    features = placeholder()
    names = [output.full_name for output in operator.outputs]
    outputs = dict(zip(names, _outputs(operator.raw_operator, features.to(FLOAT)), strict=True))
    add_to_container(
        container, scope.get_unique_variable_name("cascade"), {operator.inputs[0].full_name: features}, outputs
    )


update_registered_converter(
    CascadeClassifier,
    "VoxcascadeCascadeClassifier",
    lambda operator: None,
    _convert,
    parser=_parse,
    options={"zipmap": [False]},
)
