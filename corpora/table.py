"""Any corpus as the one table: a row per clip or segment."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from ..configs.errors import VoxError
from . import audio
from .download import fetch_emodb
from .layouts import Row, manifest
from .layouts.audacity import read_audacity
from .layouts.folders import read_folders
from .layouts.scenes import read_scenes

NUMBERS = ["start", "end", "recording_s", "sample_rate"]
"""NaN in `start` or `end` stands for the recording's own. Every other column is text, "" if unknown."""
TEXT = "file path corpus origin role digest folder speaker group gender fold label emotion".split()


def read_corpus(source: str | Path, *, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A manifest, a folder in any known layout, one recording, or the name `emodb`."""
    path = fetch_emodb() if source == "emodb" and not Path(source).exists() else Path(source)
    if not path.exists():
        raise VoxError(f"{path}: no such file or folder.")
    if path.is_dir():
        inside = [
            p for p in sorted(path.iterdir()) if p.stem.lower() == "manifest" and p.suffix.lower() in manifest.SUFFIXES
        ]
        path = inside[0] if inside else path
    folder = path if path.is_dir() else path.parent
    if path.is_dir() or path.suffix.lower() in audio.SUFFIXES:
        files = audio.find_audio(path)
        rows = read_scenes(folder, files) or read_audacity(folder, files) or read_folders(folder, files)
        rows = [{"file": row["path"].relative_to(folder).as_posix(), "origin": str(row["path"])} | row for row in rows]
    else:
        rows = manifest.read_manifest(path, columns or {})
    return to_table(rows).assign(corpus=folder.resolve().name)


def to_table(rows: list[Row]) -> pd.DataFrame:
    resolved = {path: str(path.resolve()) for path in {row["path"] for row in rows}}
    table = join_tables([pd.DataFrame([row | {"path": resolved[row["path"]]} for row in rows])])
    for path in table["path"].unique():
        if not path.isprintable() and path != path.encode(errors="replace").decode():
            raise VoxError(f"{path!r}: the name is not valid UTF-8. Rename the file.")
    return table


def join_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table with every column that any of them has."""
    table = pd.concat(tables, ignore_index=True)
    text = list(dict.fromkeys([*TEXT, *table.columns.difference(NUMBERS, sort=False)]))
    numbers = table.reindex(columns=NUMBERS).astype(float)
    return pd.concat([table.reindex(columns=text).astype(object).fillna(""), numbers], axis=1)
