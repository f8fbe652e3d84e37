"""Printing rows as they come, as CSV or JSON lines."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from ..edge.model import Metadata
from ..support.text import as_text, printable


class RowWriter:
    """The header is written with the first row, so that a failure leaves no output."""

    def __init__(self, *, as_json: bool, stream: TextIO | None = None) -> None:
        self._as_json, self._stream, self._started = as_json, stream or sys.stdout, False

    def header(self, names: Sequence[str]) -> None:
        if not (self._started or self._as_json):
            self._write_csv(names)
        self._started = True

    def write(self, row: Mapping[str, Any]) -> None:
        self.header(list(row))
        if self._as_json:
            print(json.dumps(row), file=self._stream, flush=True)
        else:
            self._write_csv(row.values())

    def _write_csv(self, cells: Iterable[Any]) -> None:
        # With its own line ending, which is then cut off, the writer quotes carriage returns as well as line feeds.
        line = io.StringIO()
        csv.writer(line).writerow(as_text(cell) if isinstance(cell, str) and cell != "-" else cell for cell in cells)
        print(line.getvalue().removesuffix("\r\n"), file=self._stream, flush=True)


def probability_cells(info: Metadata, scores: Mapping[str, Any], *, layers: bool) -> dict[str, float]:
    names = {"class": [f"p_{name}" for name in info.classes]}
    if layers:
        names |= {layer: [f"p_{layer}_{value}" for value in values] for layer, values in info.layers.items()}
    return {
        name: round(float(p), 6) for layer, own in names.items() for name, p in zip(own, scores[layer], strict=True)
    }


def complain(message: str) -> bool:
    """Report one bad file among many. True, for the caller's exit status."""
    print(f"error: {printable(message)}", file=sys.stderr)
    return True
