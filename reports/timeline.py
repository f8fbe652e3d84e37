"""One recording over time: its spectrogram, each layer's probabilities, and the events."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..audio.windows import Windower
from ..corpora.layouts.sidecars import read_sidecars
from ..edge.events import Event
from ..edge.model import Model
from ..support.errors import VoxError, notice
from ..support.spelling import key
from ..support.text import clock, printable
from ..support.writing import replacing
from . import figures
from .templates import render

FRAME = 256
MOST_COLUMNS = 2000


class Peaks:
    """A series that stays short however long it runs: when full, neighbours merge into their maximum."""

    def __init__(self) -> None:
        self.columns: list[NDArray] = []
        self._span, self._merged = 1, 0

    def add(self, column: NDArray) -> None:
        if self._merged:
            self.columns[-1] = np.maximum(self.columns[-1], column)
        else:
            self.columns.append(column)
        self._merged = (self._merged + 1) % self._span
        if len(self.columns) == MOST_COLUMNS and not self._merged:
            self.columns, self._span = list(np.maximum(self.columns[::2], self.columns[1::2])), 2 * self._span


class Timeline:
    def __init__(self, model: Model) -> None:
        self.model, self.samples = model, 0
        self.events: list[Event] = []
        self._frames, self._spectra, self._scores = Windower(FRAME, FRAME), Peaks(), Peaks()

    def hear(self, block: NDArray) -> None:
        self.samples += len(block)
        if frames := [frame for _, frame in self._frames.feed(block)]:
            for spectrum in abs(np.fft.rfft(np.array(frames) * np.hanning(FRAME))):
                self._spectra.add(spectrum)

    def note(self, middle_s: float, scores: dict[str, NDArray]) -> None:
        self._scores.add(np.concatenate([[middle_s], *scores.values()]))

    def write(self, name: str, path: Path, *, threshold: float | None) -> Path:
        info = self.model.info
        threshold = info.threshold if threshold is None else threshold
        with figures.drawing():
            figure = figures.to_svg(self._draw(threshold, _true_labels(name, self.model)))
        values = {
            "name": name,
            "events": self.events,
            "seconds": self.samples / self.model.rate,
            "threshold": threshold,
        }
        with replacing(path) as draft:
            draft.write_text(
                render("timeline.html", figure=figure, trained_on=info.trained_on, **values), encoding="utf-8"
            )
        return path

    def _draw(self, threshold: float, labelled: list[tuple[float, float]]) -> Figure:
        info, seconds = self.model.info, self.samples / self.model.rate
        layers, series = info.layers | {"class": info.classes}, np.array(self._scores.columns)
        figure = Figure((11, 2.4 + 1.25 * len(layers)), layout="constrained")
        top, *rows = figure.subplots(1 + len(layers), sharex=True, height_ratios=[1.7] + [1] * len(layers))
        level_db = 20 * np.log10(np.transpose(self._spectra.columns or [np.zeros(1)]) + 1e-9)
        extent = (0, seconds, 0, self.model.rate / 2000)
        top.imshow(level_db, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=level_db.max() - 80)
        top.set_ylabel("kHz")
        for axes, (layer, values) in zip(rows, layers.items(), strict=True):
            # Of two values, one says it all.
            shown = [v for v in values if v != info.ordinary] if layer == "class" else values[len(values) == 2 :]
            p = self.model.split(series[:, 1:])[layer][:, [values.index(value) for value in shown]]
            lines = axes.plot(series[:, 0], p, marker="." if len(p) < 30 else None, linewidth=1.2)
            axes.legend(
                lines, map(printable, shown), loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + len(shown) // 7
            )
            axes.set(ylim=(-0.03, 1.03), ylabel=printable(layer))
        for event in self.events:
            rows[-1].axvspan(event.start, event.end, color="#d95f02", alpha=0.22, linewidth=0)
        for start, end in labelled:
            rows[-1].axvspan(start, min(end, seconds), 0, 0.12, color=figures.COLOURS[2], linewidth=0)
        rows[-1].axhline(threshold, color="#888888", linestyle=":", linewidth=1)
        rows[-1].xaxis.set_major_formatter(lambda time_s, _: clock(time_s).removesuffix(".0"))
        rows[-1].set(xlim=(0, seconds), xlabel="time")
        return figure


def _true_labels(name: str, model: Model) -> list[tuple[float, float]]:
    """The episodes in a label file beside the recording, if it has one."""
    try:
        rows = read_sidecars(Path(name).parent, [Path(name)], {}) or []
    except VoxError as error:
        notice(f"its labels are not drawn: {error}")
        return []
    classes = model.info.task["classes"] or dict.fromkeys(model.info.classes, ())
    events = {key(label) for own, labels in classes.items() if own != model.info.ordinary for label in (own, *labels)}
    return [(row.get("start", 0), row.get("end", np.inf)) for row in rows if key(row.get("label", "")) in events]
