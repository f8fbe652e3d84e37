"""The feature table that `extract` writes and `fit` reads: a row per window, as Parquet or CSV."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from ..audio.windows import Windows
from ..configs.task import Task
from ..corpora.table import NUMBERS, TEXT, join_tables
from ..features.sets import COLUMNS_PREFIX, FRONT_END_VERSION, feature_names, matching_columns
from ..support.errors import VoxError, listed
from ..support.text import as_text, from_text
from ..support.writing import replacing
from .cutting import Cut

FORMAT = 1
SUFFIXES = (".parquet", ".csv")
_MARK = "voxcascade_settings"
_OWN = (_MARK, "row", "window_start", "window_end", "skipped_files")


class FeatureTable(NamedTuple):
    rows: pd.DataFrame
    windows: Windows
    names: list[str]
    settings: dict[str, Any]
    """The feature set, front end, window and channel that made it."""
    skipped: list[str]


def recipe(features: str, task: Task, channel: int | None) -> dict[str, Any]:
    """What a table records of how it was made."""
    cut = Cut.of(task.window)
    return {
        "features": features,
        "front_end_version": FRONT_END_VERSION,
        "front_end": task.front_end.model_dump(include={"absolute_level", "subtract_noise", "silence_db"}),
        "window": {"seconds": cut.seconds, "hop_s": cut.hop_s, "drop_below_db": cut.drop_below_db},
        "channel": channel,
    }


def write_csv(frame: pd.DataFrame, path: Path, *, float_format: str = "%.9g") -> None:
    """Text that a spreadsheet would take for a formula is guarded."""
    text = frame.columns[[not pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]]
    guarded = frame.assign(**{name: frame[name].map(as_text, na_action="ignore") for name in text})
    guarded.rename(columns=as_text).to_csv(path, index=False, float_format=float_format)


def write_table(table: FeatureTable, path: Path) -> None:
    windows = table.windows
    frame = table.rows.drop(columns=table.names, errors="ignore").loc[windows.row].reset_index(drop=True)
    frame = frame.assign(row=windows.row, window_start=windows.start, window_end=windows.end, skipped_files="")
    frame.loc[0, "skipped_files"] = "\n".join(table.skipped)
    frame[_MARK] = json.dumps({"format": FORMAT} | table.settings)
    frame = pd.concat([frame, pd.DataFrame(windows.values, columns=table.names)], axis=1)
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            write_csv(frame, draft, float_format="%.12g")
        else:
            frame.to_parquet(draft, index=False, use_dictionary=list(frame.columns[: -len(table.names)]))


def is_table(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    if path.suffix.lower() == ".csv":
        with path.open("rb") as file:
            return _MARK.encode() in file.readline(2**22)
    try:
        return _MARK in pyarrow.parquet.read_schema(path).names
    except pyarrow.ArrowException:
        return False


def table_settings(path: Path) -> dict[str, Any]:
    """How a table was made, without reading all of it. Empty if it is damaged."""
    try:
        is_csv = path.suffix.lower() == ".csv"
        column = pd.read_csv(path, usecols=[_MARK], nrows=1) if is_csv else pd.read_parquet(path, columns=[_MARK])
        return dict(json.loads(column[_MARK].iloc[0]))
    except ValueError, IndexError, OSError, TypeError:
        return {}


def read_table(path: Path) -> FeatureTable:
    try:
        frame = _read_csv(path) if path.suffix.lower() == ".csv" else pd.read_parquet(path)
        if frame[_MARK].nunique() != 1:
            raise ValueError("its rows were not made with one set of settings")
        settings = json.loads(frame[_MARK].iloc[0])
        if settings.pop("format") > FORMAT:
            raise VoxError(f"{path}: was written by a newer voxcascade. Upgrade to read it.")
        names = _feature_columns(settings, frame.columns)
        values = frame[names].to_numpy(np.float32)
        if not np.isfinite(values).all():
            raise ValueError("some values are missing")
        # Tables that were stacked repeat row numbers, but not in the same recording.
        row = frame.groupby(["row", "path"], sort=False).ngroup().to_numpy()
        start, end = frame[["window_start", "window_end"]].to_numpy(float).T
        windows = Windows.timeless(row, values)._replace(start=start, end=end)
        skipped = [line for cell in frame["skipped_files"].unique() for line in cell.splitlines()]
    except VoxError:
        raise
    except (ValueError, KeyError, OSError) as error:
        raise VoxError(
            f"{path}: the feature table is damaged ({str(error).splitlines()[0]}). Extract it again."
        ) from error
    rows = frame.drop(columns=[*names, *_OWN]).iloc[np.unique(row, return_index=True)[1]]
    return FeatureTable(join_tables([rows]), windows, names, settings, skipped)


def _feature_columns(settings: Mapping[str, Any], columns: pd.Index) -> list[str]:
    """By name and in the set's own order, wherever they stand in the table."""
    if settings["features"].startswith(COLUMNS_PREFIX):
        return matching_columns(settings["features"], columns.difference([*TEXT, *NUMBERS, *_OWN]))
    names = feature_names(settings["features"])
    if missing := [name for name in names if name not in columns]:
        raise ValueError(f"it lacks the feature {listed(missing, 3)}")
    return names


def _read_csv(path: Path) -> pd.DataFrame:
    columns = pd.read_csv(path, nrows=0).columns
    made = table_settings(path)
    text = columns.difference(
        [*NUMBERS, "window_start", "window_end", *(_feature_columns(made, columns) if made else ())]
    )
    blanks = {name: [""] for name in columns.difference(text)}
    frame = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=blanks)
    frame[text] = frame[text].map(from_text)
    return frame
