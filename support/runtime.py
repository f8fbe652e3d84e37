"""Running ONNX graphs."""

from functools import lru_cache, partial

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NotImplementedByRuntime


@lru_cache(maxsize=8)
def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """One thread a call, as on a device. Several threads may call one session at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    opened = partial(onnxruntime.InferenceSession, graph, options, providers=["CPUExecutionProvider"])
    try:
        return opened()
    except NotImplementedByRuntime:
        # Up to 1.25, onnxruntime fuses two nodes of release 0.1.0's models into one that it cannot run.
        return opened(disabled_optimizers=["MatmulTransposeFusion"])
