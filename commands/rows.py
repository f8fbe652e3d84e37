"""Printing rows as they come, as CSV or JSON lines."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from ..configs.text import as_text
from ..edge.model import Metadata


class RowWriter:
    """The header is written with the first row, so that a failure leaves no output."""

    def __init__(self, *, as_json: bool, stream: TextIO | None = None) -> None:
        self._as_json, self._stream, self._started = as_json, stream or sys.stdout, False
        self._csv = csv.writer(self._stream, lineterminator="\n")

    def header(self, names: Sequence[str]) -> None:
        if not (self._started or self._as_json):
            self._csv.writerow(names)
            self._stream.flush()
        self._started = True

    def write(self, row: Mapping[str, Any]) -> None:
        self.header(list(row))
        if self._as_json:
            print(json.dumps(row), file=self._stream)
        else:
            self._csv.writerow(
                [as_text(cell) if isinstance(cell, str) and cell != "-" else cell for cell in row.values()]
            )
        self._stream.flush()


def probability_cells(info: Metadata, scores: Mapping[str, Any], *, layers: bool) -> dict[str, float]:
    names = {"class": [f"p_{name}" for name in info.classes]}
    if layers:
        names |= {layer: [f"p_{layer}_{value}" for value in values] for layer, values in info.layers.items()}
    return {
        name: round(float(p), 6) for layer, own in names.items() for name, p in zip(own, scores[layer], strict=True)
    }


def complain(message: str) -> bool:
    """Report one bad file among many. True, for the caller's exit status."""
    print(f"error: {message}", file=sys.stderr)
    return True
