"""A table with one row per clip or segment."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...configs.task import OWN_COLUMNS
from ...support.errors import VoxError
from ...support.spelling import plain
from ..sheets import FRAME, check_order, parse_seconds, read_sheet
from . import Row

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_WHO = "speaker spk spkr actor participant subject talker person speakers client user reader patient"
_OTHER_NAMES = {
    "file": "filename filepath path audio audiofile audiopath wav",
    "start": "starttime timestart starts begin onset",
    "end": "endtime timeend ends stop offset",
    "speaker": " ".join(
        f"{who}{suffix}" for who in _WHO.split() for suffix in ("", "id", "name", "code", "no", "number")
    ),
    "corpus": "dataset",
    "gender": "sex",
    "label": "class",
}
_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?"}


def _column_names(header: Sequence[str], mapping: Mapping[str, str]) -> dict[int, str]:
    """Our name for each column that we keep, by position."""
    given = [plain(re.sub(r"\((s|sec|seconds)\)$", "", cell)) for cell in header]
    mapped = {plain(theirs): plain(ours) for ours, theirs in mapping.items()}
    names = [mapped.get(name, "" if name in mapped.values() else name) for name in given]
    for ours, others in _OTHER_NAMES.items():
        if ours not in names and (found := [name for name in others.split() if name in names]):
            names[names.index(found[0])] = ours
    # A column that is not one of ours keeps its heading, for a layer's name or a pattern to match.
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
    names = _column_names(sheet.header, mapping)
    for ours, theirs in mapping.items():
        if plain(ours) not in names.values():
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
        if "file" not in row:
            raise VoxError(f'{where}: "file" is empty.')
        rows.append(row | {"path": path.parent / row["file"].replace("\\", "/"), "origin": where})
    if not rows:
        raise VoxError(f"{path}: has a header but no rows.")
    _parse_times(rows, decimal_comma=sheet.separator == ";")
    return rows


def _parse_times(rows: list[Row], *, decimal_comma: bool) -> None:
    timed = [(row, name) for row in rows for name in ("start", "end") if name in row]
    decimal_comma |= any(re.search(r",(\d{1,2}|\d{4,})$|^0,", row[name]) for row, name in timed)
    for row, name in timed:
        row[name] = parse_seconds(row[name], where=f'{row["origin"]}, "{name}"', decimal_comma=decimal_comma)
        if name == "end":
            check_order(row.get("start", 0), row["end"], where=row["origin"])
