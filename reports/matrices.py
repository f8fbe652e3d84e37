"""Shaded matrices: the confusion of classes, and scores across corpora."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..support.text import printable
from .tables import Record, Table, name_of

CELL_INCHES, LETTER_INCHES = 0.42, 0.075
MOST_NUMBERED = 20
"""A matrix with more rows is too fine for numbers in its cells."""


def confusion(table: Table, name: str) -> Figure:
    """Each cell has its count, and is shaded by its share of the true class."""
    counts = np.array([row[1:] for row in table.rows], int)
    shares, classes = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), table.header[1:]
    return _matrix(shares, counts.astype(str), classes, classes, labels=(name, "true", "predicted"))


def across(result: Record) -> Figure:
    uar = {(cell["trained_on"], cell["tested_on"]): cell["uar"] for cell in result["across"]}
    corpora = list(dict.fromkeys(tested for _, tested in uar))
    scores = np.array([[uar[trained, tested] for tested in corpora] for trained in [*corpora, None]], float)
    texts = np.where(np.isnan(scores), "-", np.char.mod("%.0f", 100 * scores))
    labels = (f"UAR of {name_of(result)}", "trained on", "tested on")
    return _matrix(scores, texts, [*corpora, "all others"], corpora, labels=labels)


def _matrix(
    shade: NDArray, texts: NDArray, rows: Sequence[str], columns: Sequence[str], *, labels: tuple[str, str, str]
) -> Figure:
    """`shade` runs from 0 to 1. `labels` are the title, and what the rows and the columns are."""
    rows, columns = ([printable(name)[:24] for name in names] for names in (rows, columns))
    title, cell = printable(labels[0])[:60], np.clip(2.6 / len(columns), CELL_INCHES, 0.7)
    cell = cell if len(rows) <= MOST_NUMBERED else 0.16
    left, below = (0.45 + LETTER_INCHES * max(map(len, names)) for names in (rows, columns))
    width = max(left + cell * len(columns) + 0.1, 0.1 + LETTER_INCHES * len(title))
    figure = Figure((width, height := below + cell * len(rows) + 0.35))
    axes = figure.add_axes((left / width, below / height, cell * len(columns) / width, cell * len(rows) / height))
    axes.pcolormesh(shade, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    if len(rows) <= MOST_NUMBERED:
        for (row, column), text in np.ndenumerate(texts):
            colour = "white" if shade[row, column] > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=9, color=colour)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90, size=9)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=9)
    axes.set(ylabel=labels[1], xlabel=labels[2], ylim=(len(rows), 0), frame_on=False)
    axes.tick_params(length=0)
    axes.set_title(title, x=(0.05 - left) / (cell * len(columns)), ha="left", size=9)
    return figure
