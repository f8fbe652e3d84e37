"""Plots as SVG text. Labels are drawn as text and never parsed as mathematics."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from ..scoring.metrics import reliability
from ..support.text import printable
from .tables import Record, name_of

COLOURS = ["#0b62a4", "#d95f02", "#1b9e77", "#b03a8c", "#6a5acd", "#8c6d31", "#56b4e9", "#555555"]
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "voxcascade",
    "text.parse_math": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@contextmanager
def drawing() -> Iterator[None]:
    # The browser draws the text, so it does not matter that matplotlib's font lacks a script.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return re.sub(r"^.*?(?=<svg)", "", text.getvalue(), flags=re.S)


def to_pdf(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="pdf", metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"]))
    return content.getvalue()


def mark(figure: Figure, marks: Sequence[str]) -> None:
    """A figure from a flattering protocol says so itself, since figures get copied out of reports."""
    width, _ = figure.get_size_inches()
    if lines := [line for text in marks for line in textwrap.wrap(f"Not an estimate: {text}", int(17 * width))]:
        add_room_below(figure, 0.13 * len(lines) + 0.05)
        figure.text(0.01, 0.005, "\n".join(lines), size=7, color="#7a3e00", va="bottom")


def add_room_below(figure: Figure, inches: float) -> None:
    """The axes keep their size. What is drawn there covers no data."""
    width, height = figure.get_size_inches()
    taller = height + inches
    figure.set_size_inches(width, taller)
    for axes in figure.axes:
        left, bottom, across, up = axes.get_position().bounds
        axes.set_position((left, (bottom * height + inches) / taller, across, up * height / taller))


def new_axes(x_label: str, y_label: str, *, width: float = 4.0) -> Axes:
    # Fixed margins: a layout engine would draw everything twice.
    axes = Figure((width, 3.3)).add_axes((0.7 / width, 0.15, 1 - 0.85 / width, 0.81))
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def finish(axes: Axes, names: Sequence[str]) -> Figure:
    """With a legend for its first lines, below the axes."""
    figure, names = axes.figure, [printable(name)[:50] for name in names]
    assert isinstance(figure, Figure)
    width, _ = figure.get_size_inches()
    columns = max(int((width - 0.2) / (0.6 + 0.065 * max(map(len, names)))), 1)
    add_room_below(figure, 0.175 * np.ceil(len(names) / columns) + 0.1)
    corner = (-0.65 / (width - 0.85), -0.18)
    axes.legend(axes.lines[: len(names)], names, loc="upper left", bbox_to_anchor=corner, ncols=columns)
    return figure


def curves(
    results: Sequence[Record], predictions: pd.DataFrame, classes: Sequence[str], ordinary: str | None
) -> dict[str, Figure]:
    """ROC, precision-recall and calibration. With more than two classes, the mean of each against the rest."""
    roc, precision = new_axes("false positive rate", "true positive rate"), new_axes("recall", "precision")
    calibration, grid = new_axes("confidence", "share correct, classes balanced"), np.linspace(0, 1, 201)
    for result in results:
        own = predictions[
            predictions["counted"]
            & (predictions["model"] == result["model"])
            & (predictions["features"] == result["features"])
        ]
        truth, p = pd.Index(classes).get_indexer(own["label"]), own[[f"p_{name}" for name in classes]].to_numpy()
        shown = np.unique(truth) if len(classes) > 2 else [int(classes[1] != ordinary)]
        rates, precisions = [], []
        for column in shown:
            false, true, _ = roc_curve(truth == column, p[:, column])
            right, recall, _ = precision_recall_curve(truth == column, p[:, column])
            rates.append(np.interp(grid, false, true))
            precisions.append(right[np.searchsorted(-recall, -grid[1:], side="right") - 1])
        roc.plot(np.r_[0, grid], np.r_[0, np.mean(rates, axis=0)])
        precision.plot(grid[1:], np.mean(precisions, axis=0))
        calibration.plot(*np.transpose(reliability(truth, p))[:2], marker="o", markersize=3)
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color="#bbbbbb", linestyle=":", linewidth=1)
    names, figures = [name_of(result) for result in results], {}
    for name, axes in (("roc", roc), ("precision-recall", precision), ("calibration", calibration)):
        axes.set(xlim=(-0.01, 1.01), ylim=(0, 1.02))
        figures[name] = finish(axes, names)
    return figures


def trade_off(results: Sequence[Record], names: Sequence[str]) -> dict[str, Figure]:
    """UAR, with its interval, against latency and against size."""
    figures = {}
    for name, label, measure, unit in (
        ("latency", "latency, ms", "latency_ms", 1),
        ("size", "file size, MB", "bytes", 1e6),
    ):
        axes, costs = new_axes(label, "UAR, %", width=5), [result["cost"][measure] / unit for result in results]
        for number, (cost, result) in enumerate(zip(costs, results, strict=True)):
            marker = "os^"[number // len(COLOURS) % 3]
            (point,) = axes.plot(cost, 100 * result["clips"]["uar"], marker=marker, linewidth=0)
            if bounds := result["intervals"]["uar"]:
                axes.vlines(cost, *np.multiply(bounds, 100), color=point.get_color(), alpha=0.45)
        low, high = min(costs) / 2, max(costs) * 2
        ticks = [step * 10.0**power for power in range(-3, 5) for step in ((1, 2, 5) if high / low < 300 else (1,))]
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(low, high)
        figures[name] = finish(axes, names)
    return figures


def search_history(losses: Sequence[float | None]) -> Figure:
    axes, values = new_axes("trial", "Brier loss on the inner folds", width=5), np.array(losses, float)
    trials = np.arange(1, len(values) + 1)
    axes.plot(trials, values, marker="o", markersize=4, linewidth=0)
    axes.step(trials, np.fmin.accumulate(values), where="post")
    axes.plot(
        trials[np.isnan(values)],
        np.full(np.isnan(values).sum(), 0.02),
        "|",
        color="#999999",
        transform=axes.get_xaxis_transform(),
    )
    axes.locator_params("x", integer=True)
    return finish(axes, ["finished", "best so far", "pruned"])
