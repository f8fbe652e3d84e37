"""What a model's file costs a device: bytes, time and memory."""

import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..edge.model import Model
from ..features.embeddings import EmbeddingFeatures
from ..features.sets import ColumnFeatures
from ..support.runtime import open_session
from .parity import synthetic_window


def cost(model: Model, estimator: Any) -> dict[str, Any]:
    """File size, and one thread's median time from a window's waveform to its verdict."""
    window, form = synthetic_window(model.info), getattr(estimator, "input_form", None)
    verdict = partial(model, window)
    if isinstance(model.front_end, ColumnFeatures):
        width = open_session(model.graph).get_inputs()[0].shape[1]
        verdict, form = partial(model.run, np.ones((1, width))), "your columns, whose own time is not counted"
    latency_ms = 1000 * float(np.median(timeit.repeat(verdict, number=1, repeat=15)))
    size = len(model.graph)
    if isinstance(model.front_end, EmbeddingFeatures):
        size, form = size + model.front_end.weight_bytes, "encoder included"
    return {"bytes": size, "latency_ms": latency_ms, "window_s": len(window) / model.rate, "input": form}


_MEMORY_PROBE = """
import resource, sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
port, *states = session.get_inputs()
shape = [size if isinstance(size, int) else 1 if size == "batch" else int(sys.argv[2]) for size in port.shape]
inputs = {port.name: numpy.random.rand(*shape), **{state.name: numpy.zeros(state.shape) for state in states}}
session.run(None, {name: value.astype("float32") for name, value in inputs.items()})
try:
    print(next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM")))
except OSError:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def peak_memory(model: Model, path: Path) -> int | None:
    """Bytes that a fresh Python process needs to load the file and score a window; None on Windows."""
    command = [sys.executable, "-P", "-c", _MEMORY_PROBE, str(path), str(len(synthetic_window(model.info)))]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return int(done.stdout) if done.returncode == 0 else None
