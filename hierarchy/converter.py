"""The cascade's skl2onnx converter. Importing this module registers it."""

import functools
import operator as operators
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from ..support.converting import FloatTensorType, get_model_alias, guess_data_type, update_registered_converter
from ..support.graph import DOUBLE, FLOAT, Tensor, add_to_container, concat, constant, op, placeholder, split
from .cascade import Z_LIMIT, CascadeClassifier
from .landmarks import STEP
from .tree import CLASS_LAYER

__all__ = ["CascadeClassifier"]

BASE, DIGITS = 126.0, 3


def _wide(value: Any) -> Tensor:
    """Stored as float32, used as float64: the sums over landmarks cancel too much for float32 to stay within 1e-4."""
    return constant(value).to(DOUBLE)


def _times_bytes(rows: Tensor, matrix: NDArray) -> Tensor:
    """`rows @ matrix.T` in float64, with the matrix left as bytes: widened, it would be most of a device's memory.

    Each row is written as digits of seven bits, whose products with bytes are exact and overflow on no processor.
    """
    unit = abs(rows).max(1).to(FLOAT) / (BASE / 2) + 1e-30
    places = np.power(BASE, np.arange(DIGITS))[:, None, None]
    rounded = op("Round", rows.to(FLOAT) / unit * places)
    digits = concat([rounded[:1], rounded[1:] - BASE * rounded[:-1]])
    unsigned = op("Flatten", digits + 64.0, axis=2).to(onnx.TensorProto.UINT8)
    products = op("MatMulInteger", unsigned, constant(matrix).T, np.uint8(64)).to(DOUBLE)
    summed = _wide(1 / places.reshape(1, DIGITS)) @ products.reshape(DIGITS, -1)
    return summed.reshape(-1, len(matrix)) * unit.to(DOUBLE)


def _kernels(queries: Sequence[tuple[Tensor, Mapping[str, Any]]], landmarks: NDArray) -> list[Tensor]:
    """For each (rows, machine): (contexts, batch, landmarks), as products if linear, else as minus squared distances.

    All go through one matrix product, since a single window's time is spent fetching the landmarks.
    """
    weighted = [rows * _wide(machine["metric"]) for rows, machine in queries]
    contexts = [machine["contexts"] for _, machine in queries]
    products = _times_bytes(op("Flatten", concat(weighted), axis=2), landmarks) / _wide(1 / STEP)
    by_query = split(products.reshape(sum(contexts), -1, len(landmarks)), contexts)
    results = []
    for own, scaled, (rows, machine) in zip(by_query, weighted, queries, strict=True):
        # Stored, since summing them as the file loads would take more memory than all the rest.
        squares = _wide((landmarks * np.float32(STEP)).astype(float) ** 2 @ machine["metric"])
        results.append(own if machine["kernel"] == "linear" else own + own - squares - (scaled * rows).sum(-1))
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
    closeness, *values = _kernels(queries, model.landmarks_)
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
