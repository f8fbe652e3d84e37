"""Any corpus as the one table: a row per clip or segment."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from ..audio.finding import SUFFIXES, find_audio
from ..support.errors import VoxError
from .download import fetch_emodb
from .gaps import with_gaps
from .layouts import Row, manifest
from .layouts.folders import read_folders
from .layouts.scenes import read_scenes
from .layouts.sidecars import note_unread, read_sidecars
from .roles import GAP
from .splits import with_split

NUMBERS = ["start", "end", "recording_s", "sample_rate"]
"""NaN in `start` or `end` stands for the recording's own. Every other column is text, "" if unknown."""
TEXT = "file path corpus origin role digest folder speaker group gender fold split label emotion".split()


def read_corpus(source: str | Path | pd.DataFrame, *, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read a corpus's labels. No audio is decoded.

    Parameters
    ----------
    source : path or DataFrame
        A manifest or a DataFrame like one, a folder in any known layout, one recording, or the name "emodb".
    columns : dict, optional
        A manifest's own headings, by our names for them, such as `{"label": "Verdict"}`.

    Returns
    -------
    DataFrame
        A row for each clip or labelled stretch, with `path`, `start`, `end` (seconds), `label`, `emotion`,
        `speaker`, `gender` and the manifest's other columns.

    Examples
    --------
    >>> read_corpus("corpus/manifest.csv")["speaker"].nunique()
    """
    if isinstance(source, pd.DataFrame):
        already_read = {"path", "origin", "corpus"} <= set(source.columns)
        table = join_tables([source]) if already_read else to_table(manifest.read_manifest(source, columns or {}))
        return _named(table, "table")
    path = fetch_emodb() if source == "emodb" and not Path(source).exists() else Path(source)
    if not path.exists():
        raise VoxError(f"{path}: no such file or folder.")
    if path.is_dir():
        inside = [
            p for p in sorted(path.iterdir()) if p.stem.lower() == "manifest" and p.suffix.lower() in manifest.SUFFIXES
        ]
        path = inside[0] if inside else path
    folder = path if path.is_dir() else path.parent
    if path.is_dir() or path.suffix.lower() in SUFFIXES:
        files = find_audio(path)
        rows = read_scenes(folder, files) or read_sidecars(folder, files, columns or {})
        if not rows:
            rows = read_folders(folder, files)
            note_unread(files, labelled=any(row["folder"] or "emotion" in row for row in rows))
        rows = [{"file": row["path"].relative_to(folder).as_posix(), "origin": str(row["path"])} | row for row in rows]
    else:
        rows = manifest.read_manifest(path, columns or {})
    table = _named(to_table(rows), folder.resolve().name)
    return with_gaps(table, table["path"][table["role"] == GAP])


def _named(rows: pd.DataFrame, corpus: str) -> pd.DataFrame:
    return with_split(rows.assign(corpus=rows["corpus"].mask(rows["corpus"] == "", corpus)))


def to_table(rows: list[Row]) -> pd.DataFrame:
    real_folder = cache(Path.resolve)

    def resolve(path: Path) -> Path:
        """As `path.resolve()`, but each folder's links are followed only once."""
        return path.resolve() if path.name == ".." or path.is_symlink() else real_folder(path.parent) / path.name

    resolved = {path: str(resolve(path)) for path in {row["path"] for row in rows}}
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
