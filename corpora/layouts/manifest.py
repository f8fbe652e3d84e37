"""A table with one row per clip or segment."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from ...audio.finding import as_on_disk
from ...configs.task import OWN_COLUMNS
from ...support.errors import VoxError
from ...support.spelling import plain
from .. import times
from ..sheets import FRAME, Sheet, read_sheet
from . import Row

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_WHO = "speaker spk spkr actor participant subject talker person speakers client user reader patient"
_OTHER_NAMES = {
    "file": "filename filepath path audio audiofile audiopath audiofilepath wav beginpath beginfile",
    "speaker": " ".join(who + suffix for who in _WHO.split() for suffix in ("", "id", "name", "code", "no", "number")),
    "corpus": "dataset",
    "gender": "sex",
    "label": "class",
}
_LABEL_FOR_WANT_OF_ONE = ("eventlabel", "event", "annotation", "category", "classname", "labels", "scenelabel")
_BLANK = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown", "?"}
IGNORE = "ignore"
"""In `--column`, for headings that are not what they seem: shell patterns, with commas between them."""


def _column_names(header: Sequence[str], mapping: Mapping[str, str]) -> dict[int, str]:
    """Our name for each column that we keep, by position. One that is not ours keeps its heading."""
    mapped = {
        plain(theirs): plain(ours) for ours, theirs in mapping.items() if plain(ours) not in (IGNORE, *times.ROLES)
    }
    names = [mapped.get(name, "" if name in mapped.values() else name) for name in map(plain, header)]
    others = {ours: theirs.split() for ours, theirs in _OTHER_NAMES.items()}
    others["label"] += () if "emotion" in names else _LABEL_FOR_WANT_OF_ONE
    for ours, theirs in others.items():
        if ours not in names and (found := [name for name in theirs if name in names]):
            names[names.index(found[0])] = ours
    known = {*_OTHER_NAMES, "group", "fold", "split", "emotion", *mapped.values()}
    kept = [(place, name) for place, name in enumerate(names) if name and name not in OWN_COLUMNS - {"corpus"}]
    return {place: name if name in known else header[place] for place, name in kept}


def read_manifest(source: Path | pd.DataFrame, mapping: Mapping[str, str]) -> list[Row]:
    """`mapping` gives the table's own name for any of our columns."""
    path = source if isinstance(source, Path) else FRAME
    sheet = read_sheet(
        source,
        is_header=lambda cells: "file" in _column_names(cells, mapping).values(),
        wanted='has no "file" column. Name one with --column file=NAME.',
    )
    if not (rows := _read_rows(sheet, path, mapping)):
        raise VoxError(f"{path}: has a header but no rows.")
    for row in rows:
        if "file" not in row:
            raise VoxError(f'{row["origin"]}: "file" is empty.')
        row["path"] = as_on_disk(path.parent / row["file"].replace("\\", "/"))
    return rows


def read_beside(path: Path, mapping: Mapping[str, str]) -> list[Row] | None:
    """A table of one recording's labels, with a header and times. None if the file is no such table."""

    def is_header(cells: Sequence[str]) -> bool:
        timed = len({times.heading(cell).role for cell in cells} - {None}) > 1 or "start" in mapping
        return timed and bool({"label", "emotion"} & set(_column_names(cells, mapping).values()))

    try:
        sheet = read_sheet(path, is_header=is_header, wanted="")
    except VoxError:
        return None
    return [{name: cell for name, cell in row.items() if name != "file"} for row in _read_rows(sheet, path, mapping)]


def _read_rows(sheet: Sheet, path: Path, mapping: Mapping[str, str]) -> list[Row]:
    names, headings = _column_names(sheet.header, mapping), set(map(plain, sheet.header))
    for ours, theirs in mapping.items():
        if plain(ours) != IGNORE and plain(theirs) not in headings:
            raise VoxError(f'{path}: has no column "{theirs}".')
    uses = Counter(names.values())
    for place, name in names.items():
        if uses[name] > 1:
            raise VoxError(f'{path}: has two columns named "{sheet.header[place]}".')
    rows: list[Row] = []
    for number, cells in sheet.rows:
        where = f"{path}, row {number}"
        if any(cells[len(sheet.header) :]):
            raise VoxError(f"{where}: has more cells than the header. Quote cells that hold the separator.")
        row: Row = {name: cells[place] for place, name in names.items() if place < len(cells)}
        # "None" or "unknown" can be a class, but is never a speaker or a time.
        row = {k: v for k, v in row.items() if v and (k in ("label", "emotion") or v.lower() not in _BLANK)}
        rows.append(row | {"origin": where})
    given = {plain(ours): theirs for ours, theirs in mapping.items()}
    patterns = [pattern.strip().casefold() for pattern in given.pop(IGNORE, "").split(",")]
    others = [name for name in names.values() if not any(fnmatchcase(name.casefold(), own) for own in patterns)]
    columns = times.choose_columns(rows, others, given, where=str(path))
    return times.read_times(rows, columns, decimal_comma=sheet.separator == ";")
