"""Tables and times as people and spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import pandas as pd

from ..support.errors import VoxError, listed
from ..support.text import from_text, read_text

MAX_ROWS = 2_000_000
MAX_BYTES = 1_000_000_000
TITLE_ROWS = 30
FRAME = Path("the DataFrame")
"""Its name in messages. Files that it names are relative to the working folder."""


class Sheet(NamedTuple):
    header: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with its number in the file. Empty rows are gone."""
    separator: str


def read_sheet(source: Path | pd.DataFrame, *, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Sheet:
    """CSV with any usual separator, xlsx or Parquet, from the first row that `is_header` accepts."""
    path = source if isinstance(source, Path) else FRAME
    if path is source and path.stat().st_size > MAX_BYTES:
        raise VoxError(f"{path}: is over the limit of {MAX_BYTES // 10**9} GB for a manifest.")
    seen: list[str] = []
    try:
        for separator, lines in _readings(path) if isinstance(source, Path) else _frame(source):
            rows = ((number, [_text(cell) for cell in line]) for number, line in enumerate(lines, 1))
            rows = (row for row in rows if any(row[1]))
            for _, cells in itertools.islice(rows, TITLE_ROWS):
                if is_header(cells):
                    body = [row for row in itertools.islice(rows, MAX_ROWS + 1) if row[1] != cells]
                    _check_length(path, len(body))
                    return Sheet(cells, body, separator)
                seen = max(seen, [cell for cell in cells if cell], key=len)
    except csv.Error as error:
        raise VoxError(f"{path}: not a table that can be read: {error}.") from error
    raise VoxError(
        f"{path}: {wanted}" + (f" It has: {listed(cell[:40] for cell in seen)}." if seen else " It is empty.")
    )


def _check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise VoxError(f"{path}: has more than {MAX_ROWS:,} rows, the limit for a manifest.")


def _frame(frame: pd.DataFrame) -> list[tuple[str, Iterable[Iterable[object]]]]:
    frame = frame.reset_index() if any(frame.index.names) else frame
    return [("", [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy()])]


def _readings(path: Path) -> Iterator[tuple[str, Iterable[Iterable[object]]]]:
    """Each way in which the file might hold the table: one per separator or worksheet."""
    if path.suffix.lower() == ".xlsx":
        import openpyxl

        try:
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        except (BadZipFile, KeyError) as error:
            raise VoxError(f"{path}: not an xlsx workbook, or damaged.") from error
        yield from (("", page.iter_rows(values_only=True)) for page in book.worksheets)
    elif path.suffix.lower() == ".parquet":
        import pyarrow
        import pyarrow.parquet

        try:
            _check_length(path, pyarrow.parquet.read_metadata(path).num_rows)
            columns = pyarrow.parquet.read_table(path).to_pydict()
        except pyarrow.ArrowException as error:
            raise VoxError(f"{path}: not a Parquet file, or damaged.") from error
        yield "", [list(columns), *zip(*columns.values(), strict=True)]
    else:
        text = read_text(path)
        _check_length(path, text.count("\n") - TITLE_ROWS)
        for separator in ",;\t|":
            yield separator, csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _text(cell: object) -> str:
    if cell is None or cell != cell:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else from_text(str(cell).strip())
