"""A model file taken apart, so that it can be explained or taught more without the run that made it."""

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ..edge.model import Model
from ..features.sets import GRAPH_SETS, FeatureSet, GraphFeatures, vector_features
from ..hierarchy.cascade import Z_LIMIT
from ..hierarchy.landmarks import STEP
from ..support import graph
from ..support.errors import VoxError
from .joining import features_port, without_front_end


class Opened(NamedTuple):
    model: Model
    front_end: FeatureSet
    classifier: Model
    """Takes the front end's values."""
    mean: NDArray
    scale: NDArray
    remembered: NDArray
    """The landmarks, as feature values: all that the file keeps of what it was trained on."""
    standard: str
    """The graph's name for the standardised features."""

    def standardise(self, values: NDArray) -> NDArray:
        return ((values - self.mean) / self.scale).clip(-Z_LIMIT, Z_LIMIT)


def is_svm(model: Model) -> bool:
    return any(
        value.data_type == onnx.TensorProto.INT8 for value in onnx.load_from_string(model.graph).graph.initializer
    )


def open_model(model: Model, *, needed_for: str) -> Opened:
    """Every SVM's graph begins by standardising its features, and holds its landmarks as its only bytes."""
    if not is_svm(model):
        raise VoxError(f"{needed_for} needs an SVM, and this model is {model.info.trained_on['model']}.")
    whole = onnx.load_from_string(model.graph)
    constants = {value.name: numpy_helper.to_array(value) for value in whole.graph.initializer}
    subtract, divide, clip = (
        next(node for node in whole.graph.node if node.op_type == kind) for kind in ("Sub", "Div", "Clip")
    )
    mean, scale = constants[subtract.input[1]], constants[divide.input[1]]
    landmarks = next(value for value in constants.values() if value.dtype == np.int8)
    front_end = model.front_end or _front_end(whole, model, width=len(mean))
    remembered = landmarks * np.float32(STEP) * scale + mean
    return Opened(model, front_end, without_front_end(model), mean, scale, remembered, clip.output[0])


def _front_end(whole: onnx.ModelProto, model: Model, *, width: int) -> GraphFeatures:
    """The file's own, which may be older than today's."""
    last = next(place for place, node in enumerate(whole.graph.node) if "features" in node.output)
    part = helper.make_graph(whole.graph.node[: last + 1], "front_end", whole.graph.input, [features_port(whole)])
    alone = helper.make_model(part, opset_imports=[helper.make_opsetid("", graph.OPSET)], ir_version=graph.IR_VERSION)
    name = model.info.features
    groups = vector_features(name, {}).groups if name in GRAPH_SETS else {}
    return GraphFeatures(name, alone.SerializeToString(), groups if len(groups) == width else {})
