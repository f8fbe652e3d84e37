"""The run folder: versioned, written whole or not at all, and never replaced unasked."""

import json
import platform
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from ..configs.errors import VoxError
from ..configs.pages import files_of_page
from ..configs.writing import LEDGER, keep_beside, note_written, replacing, written
from ..features.tables import write_csv

FORMAT = 1
_LIBRARIES = "voxcascade numpy scipy pandas scikit-learn onnx onnxruntime skl2onnx soundfile soxr optuna "
_LIBRARIES += "librosa opensmile torch timm"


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
    except (OSError, ValueError, KeyError, AttributeError):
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


def stamped(record: Mapping[str, Any]) -> dict[str, Any]:
    """As run.json holds it: plain JSON, with the format, the time and the libraries' versions."""
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    stamp = {"format": FORMAT, "created": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions}
    return json.loads(to_json(stamp | dict(record)))


def save_record(run: "Run") -> None:
    with replacing(run.folder / "run.json") as draft:
        draft.write_text(to_json(run.record), encoding="utf-8")


def save_scores(
    folder: Path,
    predictions: Sequence[pd.DataFrame],
    windows: Sequence[pd.DataFrame],
    timelines: Sequence[pd.DataFrame],
    *,
    marks: Sequence[str],
) -> None:
    table = pd.concat(predictions, ignore_index=True)
    table = table.assign(flattered_by="; ".join(marks)) if marks else table
    table.to_parquet(folder / "predictions.parquet")
    write_csv(table.drop(columns=["path", "counted"]), folder / "predictions.csv")
    pd.concat(windows, ignore_index=True).to_parquet(folder / "windows.parquet")
    if timelines:
        pd.concat(timelines, ignore_index=True).to_parquet(folder / "timeline.parquet")


@dataclass(frozen=True)
class Run:
    folder: Path
    record: dict[str, Any]
    """The content of run.json."""
    name: str

    def scores(self, name: str = "predictions") -> pd.DataFrame:
        """Out-of-fold "predictions" per row, or "windows". Those that are `counted` make the metrics."""
        try:
            return pd.read_parquet(self.folder / f"{name}.parquet")
        except (OSError, ValueError) as error:
            raise VoxError(f"{self.folder}: {name}.parquet is missing or damaged.") from error


def load_run(folder: str | Path) -> Run:
    path = Path(folder, "run.json")
    if not path.is_file():
        raise VoxError(f"{folder}: is not a run folder; it has no run.json.")
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise VoxError(f"{path}: is damaged.") from error
    if newer:
        raise VoxError(f"{folder}: was written by a newer voxcascade. Upgrade to read it.")
    return Run(Path(folder), record, Path(folder).resolve().name)
