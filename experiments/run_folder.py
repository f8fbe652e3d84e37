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
from ..configs.writing import replacing
from ..features.tables import write_csv

FORMAT = 1
_LIBRARIES = "voxcascade numpy scipy pandas scikit-learn onnx onnxruntime skl2onnx soundfile soxr optuna "
_LIBRARIES += "librosa opensmile torch timm"


def check_free(folder: Path, *, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / "run.json").is_file():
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
    # What the user put there is not ours to delete.
    for path in old.glob("*"):
        if path.name not in OWN_FILES and not (folder / path.name).exists():
            path.rename(folder / path.name)
    shutil.rmtree(old, ignore_errors=True)


OWN_FILES = frozenset(
    (
        "run.json report.html report-files predictions.csv predictions.parquet windows.parquet "
        "features.parquet model.onnx frontend.onnx state.json state.npz study.db task.toml"
    ).split()
)


def to_json(value: Any) -> str:
    return json.dumps(value, indent=1, default=lambda number: number.item(), allow_nan=False, ensure_ascii=False)


def save_record(folder: Path, record: Mapping[str, Any]) -> None:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    stamp = {"format": FORMAT, "created": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions}
    with replacing(folder / "run.json") as draft:
        draft.write_text(to_json(stamp | dict(record)), encoding="utf-8")


def save_scores(
    folder: Path, predictions: Sequence[pd.DataFrame], windows: Sequence[pd.DataFrame], *, marks: Sequence[str]
) -> None:
    table = pd.concat(predictions, ignore_index=True)
    table = table.assign(flattered_by="; ".join(marks)) if marks else table
    table.to_parquet(folder / "predictions.parquet")
    write_csv(table.drop(columns=["path", "counted"]), folder / "predictions.csv")
    pd.concat(windows, ignore_index=True).to_parquet(folder / "windows.parquet")


@dataclass(frozen=True)
class Run:
    folder: Path
    record: dict[str, Any]
    """The content of run.json."""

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
    return Run(Path(folder), record)
