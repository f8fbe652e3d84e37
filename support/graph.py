"""Array-style expressions that become an ONNX graph.

Each operator here is exactly one ONNX node. The front end is a few hundred small operations on
300 frames, so stray nodes cost as much as arithmetic, and it is rebuilt in milliseconds.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18
IR_VERSION = 8
FLOAT, INT, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
DOUBLE = onnx.TensorProto.DOUBLE
_FAR = 2**62

type Port = tuple[Tensor, int, Sequence[int | str | None]]
"""A graph's input or output: the tensor, its element type and its shape."""


@dataclass(eq=False)
class Node:
    kind: str
    inputs: Sequence[Tensor] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    seen_inside: Sequence[Tensor] = ()
    """What its `Body` attributes use from the graph around them."""


class Body(NamedTuple):
    """A graph inside a node. It is written out with the graph around it, whose tensors it may use."""

    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]


def _binary(kind: str, *, swap: bool = False) -> Callable[[Tensor, Any], Tensor]:
    return lambda left, right: op(kind, right, left) if swap else op(kind, left, right)


@dataclass(frozen=True)
class Tensor:
    """One output of a node. Python floats become float32 constants and ints int64 ones."""

    node: Node
    port: int = 0

    __array_ufunc__ = None  # makes `array @ tensor` call the tensor's operator
    __add__, __radd__ = _binary("Add"), _binary("Add", swap=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swap=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swap=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swap=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swap=True)
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __and__, __or__, __mod__ = _binary("And"), _binary("Or"), _binary("Mod")

    def __neg__(self) -> Tensor:
        return op("Neg", self)

    def __abs__(self) -> Tensor:
        return op("Abs", self)

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Tensor:
        """Slices only; a bound may be a tensor of one element."""
        spans = dict(enumerate(key if isinstance(key, tuple) else (key,)))
        spans = {axis: span for axis, span in spans.items() if span != slice(None)}
        steps = [span.step or 1 for span in spans.values()]
        starts, stops = [], []
        for span, step in zip(spans.values(), steps, strict=True):
            starts.append(span.start if span.start is not None else 0 if step > 0 else -1)
            stops.append(span.stop if span.stop is not None else _FAR if step > 0 else -_FAR)
        return op("Slice", self, vector(*starts), vector(*stops), list(spans), steps)

    @property
    def T(self) -> Tensor:
        return op("Transpose", self)

    def to(self, element_type: int) -> Tensor:
        return op("Cast", self, to=element_type)

    def length(self, axis: int) -> Tensor:
        return op("Shape", self, start=axis, end=axis + 1)

    def reshape(self, *shape: int | Tensor) -> Tensor:
        return op("Reshape", self, vector(*shape) if shape else np.zeros(0, int))

    def take(self, indices: Any, axis: int = 0) -> Tensor:
        return op("Gather", self, indices, axis=axis)

    def pick(self, indices: Tensor, axis: int) -> Tensor:
        """NumPy's `take_along_axis`."""
        return op("GatherElements", self, indices, axis=axis)

    def where(self, yes: Any, no: Any) -> Tensor:
        return op("Where", self, yes, no)

    def count(self) -> Tensor:
        return self.to(FLOAT).sum(0)

    def clip(self, low: Any, high: Any = None) -> Tensor:
        return op("Clip", self, low) if high is None else op("Clip", self, low, high)

    # Reductions keep their axis, so that the result broadcasts against the input.
    def sum(self, axis: int) -> Tensor:
        return op("ReduceSum", self, [axis])

    def mean(self, axis: int) -> Tensor:
        return op("ReduceMean", self, [axis])

    def max(self, axis: int) -> Tensor:
        return op("ReduceMax", self, [axis])

    def min(self, axis: int) -> Tensor:
        return op("ReduceMin", self, [axis])

    def argmax(self, axis: int) -> Tensor:
        return op("ArgMax", self, axis=axis)

    def cumsum(self, axis: int) -> Tensor:
        return op("CumSum", self, axis)

    def square(self) -> Tensor:
        return self * self

    def sqrt(self) -> Tensor:
        return op("Sqrt", self)

    def log(self) -> Tensor:
        return op("Log", self)

    def exp(self) -> Tensor:
        return op("Exp", self)


def constant(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    array = array.astype(np.float32) if array.dtype == np.float64 else array
    return Tensor(Node("constant", attributes={"value": array}))


def placeholder() -> Tensor:
    return Tensor(Node("input"))


def op(kind: str, *inputs: Any, **attributes: Any) -> Tensor:
    return Tensor(Node(kind, [constant(value) for value in inputs], attributes))


def concat(parts: Sequence[Any], axis: int = 0) -> Tensor:
    return constant(parts[0]) if len(parts) == 1 else op("Concat", *parts, axis=axis)


def vector(*items: int | Tensor) -> Tensor:
    if not any(isinstance(item, Tensor) for item in items):
        return constant(items)
    return concat([item if isinstance(item, Tensor) else [item] for item in items])


def sort(rows: Tensor, *, first: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each row of a matrix in rising order, or only its `first` few, and the positions that they came from."""
    node = Node("TopK", [rows, first or rows.length(1)], {"largest": 0}, outputs=2)
    return Tensor(node, 0), Tensor(node, 1)


def for_each_row(function: Callable[[Tensor], Tensor], batch: Tensor, *, width: int) -> Tensor:
    """Apply a vector-to-vector function to each row, so that no row can affect another."""
    row = placeholder()
    body = to_graph({"row": (row, FLOAT, [None])}, {"values": (function(row), FLOAT, [width])}, prefix="f")
    return op("Scan", batch, body=body, num_scan_inputs=1)


def split(whole: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    node = Node("Split", [whole, constant(sizes)], outputs=len(sizes))
    return [Tensor(node, port) for port in range(len(sizes))]


def repeat(times: Tensor, step: Callable[[Tensor, Tensor], Tensor], first: Tensor, *, uses: Sequence[Tensor]) -> Tensor:
    """`value = step(turn, value)` for each turn from 0. `uses` lists the other tensors that `step` reads."""
    turn, going, value = placeholder(), placeholder(), placeholder()
    inputs: dict[str, Port] = {"turn": (turn, INT, []), "going": (going, BOOL, []), "value": (value, FLOAT, [None])}
    body = Body(inputs, {"goes_on": (going, BOOL, []), "next": (step(turn, value), FLOAT, [None])})
    return Tensor(Node("Loop", [times.reshape(), constant(True), first], {"body": body}, seen_inside=uses))


def either(condition: Tensor, yes: Tensor, no: Tensor, *, uses: Sequence[Tensor]) -> Tensor:
    """One of two vectors; the other is never computed. `uses` lists the tensors that they are computed from."""
    then_branch, else_branch = (Body({}, {"result": (side, FLOAT, [None])}) for side in (yes, no))
    return Tensor(Node("If", [condition], {"then_branch": then_branch, "else_branch": else_branch}, seen_inside=uses))


def inline(graph: onnx.GraphProto, source: Tensor) -> dict[str, Tensor]:
    """The outputs of a finished graph, which is fed `source`. It keeps its names, and its ports as `value_info`.

    The caller adds its initializers to the outermost graph.
    """
    node = Node("inline", [source], {"graph": graph}, outputs=len(graph.output))
    return {output.name: Tensor(node, port) for port, output in enumerate(graph.output)}


def to_graph(
    inputs: Mapping[str, Port], outputs: Mapping[str, Port], *, prefix: str, outer: Mapping[Tensor, str] | None = None
) -> onnx.GraphProto:
    """Write out every node that the outputs need. `prefix` keeps the names apart from other graphs'."""
    names = {tensor: name for name, (tensor, _, _) in inputs.items()} | dict(outer or {})
    inlined_ports: list[onnx.ValueInfoProto] = []
    constants: dict[tuple[Any, ...], str] = {}
    nodes, initializers = [], []
    pending = [tensor for tensor, _, _ in outputs.values()]
    while pending:
        tensor = pending[-1]
        node, name = tensor.node, f"{prefix}{len(names)}"
        if tensor in names:
            pending.pop()
        elif unwritten := [source for source in (*node.inputs, *node.seen_inside) if source not in names]:
            pending += reversed(unwritten)
        elif node.kind == "constant":
            value = node.attributes["value"]
            names[tensor] = constants.setdefault((value.dtype, value.shape, value.tobytes()), name)
            if names[tensor] == name:
                initializers.append(numpy_helper.from_array(value, name))
        elif node.kind == "inline":
            inner = node.attributes["graph"]
            nodes += [helper.make_node("Identity", [names[node.inputs[0]]], [inner.input[0].name]), *inner.node]
            inlined_ports += [*inner.input, *inner.output]
            names |= {Tensor(node, port): output.name for port, output in enumerate(inner.output)}
        else:
            results = {Tensor(node, port): f"{name}_{port}" for port in range(node.outputs)}
            sources = [names[source] for source in node.inputs]
            visible = {source: names[source] for source in node.seen_inside}
            attributes = {
                key: _write_body(value, prefix=f"{name}{key[0]}", outer=visible) if isinstance(value, Body) else value
                for key, value in node.attributes.items()
            }
            nodes.append(helper.make_node(node.kind, sources, list(results.values()), **attributes))
            names |= results
    nodes += [helper.make_node("Identity", [names[port[0]]], [name]) for name, port in outputs.items()]
    sides = [
        [helper.make_tensor_value_info(name, kind, shape) for name, (_, kind, shape) in side.items()]
        for side in (inputs, outputs)
    ]
    return helper.make_graph(nodes, prefix, sides[0], sides[1], initializers, value_info=inlined_ports)


def _write_body(body: Body, *, prefix: str, outer: Mapping[Tensor, str]) -> onnx.GraphProto:
    inputs, outputs = ({f"{prefix}_{name}": port for name, port in side.items()} for side in body)
    return to_graph(inputs, outputs, prefix=prefix, outer=outer)


def add_to_container(container: Any, prefix: str, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
    """Write an expression into the graph that skl2onnx is building."""
    sides: list[dict[str, Port]] = [
        {name: (tensor, FLOAT, []) for name, tensor in side.items()} for side in (inputs, outputs)
    ]
    graph = to_graph(sides[0], sides[1], prefix=prefix)
    for value in graph.initializer:
        container.add_initializer(value.name, value.data_type, list(value.dims), list(value.string_data) or value)
    for node in graph.node:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_version=OPSET,
            name=node.output[0] + "_op",
            **attributes,
        )


def to_model(inputs: Mapping[str, Port], outputs: Mapping[str, Port], *, prefix: str = "g") -> onnx.ModelProto:
    graph = to_graph(inputs, outputs, prefix=prefix)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
