"""A script in a process of its own, forked from one that has the libraries loaded: that is half a command's time."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

IS_POSSIBLE = sys.platform == "linux"
LIBRARIES = (
    "av bs4 jinja2 matplotlib.backends.backend_pdf matplotlib.backends.backend_svg matplotlib.figure onnx onnxruntime "
    "optuna pandas pyarrow.parquet pydantic scipy.optimize scipy.signal skl2onnx sklearn.metrics soundfile typer"
).split()


def _script(arguments, environment, folder):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(folder / str(descriptor), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


def run(arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    with tempfile.TemporaryDirectory() as name:
        process = context.Process(target=_script, args=(arguments, dict(os.environ), folder := Path(name)))
        process.start()
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *((folder / n).read_bytes() for n in "12"))
