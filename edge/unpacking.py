"""The window model inside a stream's file, so that every command can take the file that a device gets."""

from collections.abc import Iterator

import onnx
from onnx import helper

STREAM_PREFIX = "stream"
"""Begins every name that the stream adds around the window model."""
WINDOW_INPUT = "window"


def rename_input(graph: onnx.GraphProto, name: str) -> onnx.GraphProto:
    old, graph.input[0].name = graph.input[0].name, name
    for node in graph.node:
        node.input[:] = [name if source == old else source for source in node.input]
    return graph


def window_model(stream: bytes) -> onnx.ModelProto:
    """With the stream's metadata."""
    whole = onnx.load_from_string(stream)
    (body,) = [own for own in _graphs_within(whole.graph) if own.value_info]
    nodes = [node for node in body.node if not node.output[0].startswith((STREAM_PREFIX, WINDOW_INPUT))]
    constants = [value for value in whole.graph.initializer if not value.name.startswith(STREAM_PREFIX)]
    inner = helper.make_graph(nodes, "voxcascade", body.value_info[:1], body.value_info[1:], constants)
    whole.graph.CopyFrom(rename_input(inner, "audio"))
    return whole


def _graphs_within(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    for inner in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield inner
        yield from _graphs_within(inner)
