"""The run folder: versioned, written whole or not at all, and never replaced unasked."""

import atexit
import json
import platform
import re
import shlex
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from ..support.errors import VoxError
from ..support.pages import files_of_page
from ..support.writing import LEDGER, keep_beside, note_written, replacing, written
from .run import FORMAT, Run, load_run

Reporter = Callable[[Run, Path], object]
"""Writes a run's page."""
_LIBRARIES = "voxcascade numpy scipy pandas scikit-learn onnx onnxruntime skl2onnx soundfile soxr optuna "
_LIBRARIES += "librosa opensmile torch timm transformers"


STUDY, TUNED_TASK, REPORT = "study.db", "task.toml", "report.html"
_SCORES = {"run.json", "predictions.csv", "predictions.parquet", "windows.parquet"}
_FITTED = {"features.parquet", "model.onnx", "frontend.onnx", "state.json", "state.npz"}
_BEFORE_LEDGERS = {"fit": _SCORES | _FITTED, "compare": _SCORES, "evaluate": _SCORES, "tune": {"run.json", TUNED_TASK}}
"""What release 0.1.0 wrote in each kind of run."""


def kind_of(folder: Path) -> str | None:
    """The command that wrote this run folder; None for any other folder."""
    try:
        record = json.loads((folder / "run.json").read_bytes())
        return record["kind"] if {"format", "versions", "protocol", "results"} <= record.keys() else None
    except OSError, ValueError, KeyError, AttributeError:
        return None


def own_files(folder: Path) -> set[str]:
    """The files in it that are as voxcascade wrote them, the report apart."""
    listed_here = written(folder)
    return _BEFORE_LEDGERS.get(kind_of(folder) or "", set()) if listed_here is None else listed_here


def check_free(folder: Path, *, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not kind_of(folder):
        raise VoxError(f"{folder}: exists and is not a run folder. Choose another place.")
    if not overwrite:
        raise VoxError(f"{folder}: already holds a run. Pass --overwrite to replace it.")


@contextmanager
def writing(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """A hidden folder to fill, which takes `folder`'s place only if the block finishes."""
    check_free(folder, overwrite=overwrite)
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.partial")
    old = draft.with_suffix(".replaced")
    try:
        draft.mkdir(parents=True)
        yield draft
        check_free(folder, overwrite=overwrite)
        note_written(draft, [path.name for path in draft.iterdir() if path.is_file() and path.name != REPORT])
        # A search took hours and its task may be in use, so both outlive the run that they were part of.
        ours = [folder / name for name in own_files(folder) - {TUNED_TASK}] + files_of_page(folder / REPORT)
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
    except OSError as error:
        if error.errno and str(error.filename or draft).startswith(str(draft)):
            raise OSError(error.errno, error.strerror, str(folder)) from error
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if old.exists() and not folder.exists():
            old.rename(folder)
    if old.exists():
        for path in ours:
            (old / path.relative_to(folder)).unlink(missing_ok=True)
        _carry_over(old, folder)


def _carry_over(old: Path, new: Path) -> None:
    for path in list(old.iterdir()):
        target = new / path.name
        if path.name == LEDGER:
            path.unlink()
        elif not target.exists():
            path.rename(target)
        elif path.is_dir() and target.is_dir() and not path.is_symlink():
            _carry_over(path, target)
        else:
            keep_beside(path, target)
    old.rmdir()


def to_json(value: Any) -> str:
    return json.dumps(value, indent=1, default=lambda number: number.item(), allow_nan=False, ensure_ascii=False)


def finish(record: Mapping[str, Any], folder: Path, *, name: str, report: Reporter | None) -> None:
    """Write run.json, with the format, the time and the libraries' versions. The report comes first."""
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    stamp = {"format": FORMAT, "created": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions}
    # A database's address may hold a password.
    words = [re.sub(r"(://[^:/]*:).*(?=@)|(password=)[^&]*", r"\1\2***", word) for word in sys.argv[1:]]
    typed = shlex.join(["voxcascade", *words]) if Path(sys.argv[0]).stem in ("voxcascade", "cli") else None
    text = to_json(stamp | dict(record) | {"command": typed or f"voxcascade.experiments.{record['kind']}(...)"})
    if report:
        report(Run(folder, json.loads(text), name), folder / REPORT)
    with replacing(folder / "run.json") as draft:
        draft.write_text(text, encoding="utf-8")


def write_run(
    work: Callable[[Path], Mapping[str, Any]], output: str | Path | None, *, overwrite: bool, report: Reporter | None
) -> Run:
    """`work` fills a folder, and gives the record."""

    def write(folder: Path) -> None:
        with writing(folder, overwrite=overwrite) as draft:
            finish(work(draft), draft, name=folder.resolve().name, report=report)

    return run_at(output, write)


def run_at(output: str | Path | None, write: Callable[[Path], None]) -> Run:
    """Without `output`, in a temporary folder that goes when the program ends."""
    if output is None:
        scratch = tempfile.mkdtemp(prefix="voxcascade-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        output = Path(scratch, "run")
    # The working folder may be the one that is replaced.
    folder = Path(output).absolute()
    write(Path(output))
    return load_run(folder)
