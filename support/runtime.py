"""Running ONNX graphs."""

from functools import lru_cache

import onnxruntime


@lru_cache(maxsize=8)
def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """One thread a call, as on a device. Several threads may call one session at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
