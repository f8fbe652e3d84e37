"""`detect`'s loop over recordings, and its ways of printing."""

import heapq
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

from numpy.typing import NDArray

from ..audio.decoding import AudioError
from ..edge.detector import Detector
from ..edge.events import Event, EventTracker, PassageTracker
from ..edge.faults import Fault
from ..edge.live import Interruptible, watch_for_stalls
from ..edge.model import Model, warn_if_unfamiliar
from ..support.errors import VoxError, notice
from ..support.parallel import progress
from .rows import RowWriter, complain, probability_cells

COLUMNS = ("file", "start", "end", "label", "score")
INTERRUPTED = 130
LIVE = "-"

Sources = Mapping[str, Callable[..., Iterable[NDArray]]]
"""By name, what gives each recording's blocks at a rate."""


class Detection:
    """`options` go to each recording's `Detector`."""

    def __init__(
        self, model: Model, *, form: str, scores: bool, top: int | None, report: Path | None, **options: Any
    ) -> None:
        self.model, self.form, self.scores, self.top, self.report = model, form, scores, top, report
        self._options: dict[str, Any] = options | {"tracker": PassageTracker if top else EventTracker}
        self._name, self._timeline = "", None
        if report:
            from ..reports.timeline import Timeline

            self._timeline = Timeline(model)

    def run(self, sources: Sources, stream: TextIO | None = None) -> int:
        """Print to `stream`, or else to standard output. Returns the exit status."""
        self._stream = stream or sys.stdout
        self._writer = RowWriter(as_json=self.form == "jsonl", stream=self._stream)
        self._strongest: list[tuple[str, Event]] = []
        self._said_unfamiliar, failed, windows, unfamiliar = False, False, 0, 0
        with Interruptible() as interrupt:
            for self._name, blocks in progress(sources.items(), "recordings") if len(sources) > 1 else sources.items():
                detector = Detector(self.model, on_window=self._window, on_fault=self._fault, **self._options)
                try:
                    self._listen(detector, blocks(rate=self.model.rate), interrupt)
                except AudioError as error:
                    if self._name == LIVE:
                        raise
                    failed = complain(str(error))
                self._events(detector.finish())
                if self._name == LIVE and not (detector.windows or interrupt.stopped):
                    raise VoxError("standard input: holds no audio.")
                windows, unfamiliar = windows + detector.windows, unfamiliar + detector.unfamiliar
                if interrupt.stopped:
                    break
        for name, event in self._strongest:
            self._print(name, event)
        if windows and self.form == "csv" and not self.scores:
            self._writer.header([*COLUMNS, *["kind"] * bool(self.model.info.kinds)])
        if not self._said_unfamiliar:
            warn_if_unfamiliar(unfamiliar, windows)
        if self._timeline and self.report and windows:
            written = self._timeline.write(self._name, self.report, threshold=self._options["threshold"])
            notice(f"the report is {written}")
        return INTERRUPTED if interrupt.stopped and self._name != LIVE else int(failed)

    def _listen(self, detector: Detector, blocks: Iterable[NDArray], interrupt: Interruptible) -> None:
        blocks = interrupt.until_stopped(blocks)
        if self._name == LIVE:
            blocks = watch_for_stalls(blocks, rate=self.model.rate, on_fault=self._fault)
        for block in blocks if self._name == LIVE else progress(blocks, "blocks"):
            if self._timeline:
                self._timeline.hear(block)
            self._events(detector.feed(block))

    def _fault(self, fault: Fault) -> None:
        self._said_unfamiliar |= fault.kind == "unfamiliar"
        notice(f"{'standard input' if self._name == LIVE else self._name}: {fault}")
        if self._name == LIVE and self.form == "jsonl":
            end = None if fault.end is None else round(fault.end, 3)
            cells = (self._name, round(fault.start, 3), end, None, None)
            self._writer.write(dict(zip(COLUMNS, cells, strict=True)) | {"fault": fault.kind})

    def _window(self, start: float, end: float, scores: dict[str, NDArray]) -> None:
        if self._timeline:
            self._timeline.note((start + end) / 2, scores)
        if self.scores:
            best = scores["class"].argmax()
            cells = (
                self._name,
                round(start, 3),
                round(end, 3),
                self.model.info.classes[best],
                round(float(scores["class"][best]), 6),
            )
            self._writer.write(
                dict(zip(COLUMNS, cells, strict=True)) | probability_cells(self.model.info, scores, layers=True)
            )

    def _events(self, events: list[Event]) -> None:
        if self.top:
            found = self._strongest + [(self._name, event) for event in events]
            self._strongest = heapq.nlargest(self.top, found, key=lambda pair: pair[1].score)
            return
        for event in events:
            if self._name == LIVE or not event.ongoing:
                self._print(self._name, event)

    def _print(self, name: str, event: Event) -> None:
        if self._timeline and not event.ongoing:
            self._timeline.events.append(event)
        if self.scores:
            return
        if self.form != "audacity":
            cells = (
                name,
                round(event.start, 3),
                None if event.ongoing else round(event.end, 3),
                event.label,
                round(event.score, 6),
            )
            kind = {"kind": event.kind} if self.model.info.kinds else {}
            self._writer.write(dict(zip(COLUMNS, cells, strict=True)) | kind)
        elif event.ongoing:
            notice(f"{event.label} began at {event.start:.1f} s.")
        else:
            label = " ".join(event.label.split())
            print(f"{event.start:.6f}\t{event.end:.6f}\t{label}", file=self._stream, flush=True)
