"""`detect`'s loop over recordings, and its ways of printing."""

import heapq
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..configs.errors import VoxError, notice
from ..configs.parallel import progress
from ..corpora.audio import AudioError
from ..edge.detector import Detector
from ..edge.events import Event, EventTracker, PassageTracker
from ..edge.live import Interruptible
from ..edge.model import Model, warn_if_unfamiliar
from .rows import RowWriter, complain, probability_cells

COLUMNS = ("file", "start", "end", "label", "score")
INTERRUPTED = 130


class Detection:
    def __init__(
        self, model: Model, *, form: str, scores: bool, top: int | None, live: bool, report: Path | None
    ) -> None:
        self.model, self.form, self.scores, self.top, self.live, self.report = model, form, scores, top, live, report
        self._writer = RowWriter(as_json=form == "jsonl")
        self._strongest: list[tuple[str, Event]] = []
        self._name = ""
        self._timeline = None
        if report:
            from ..reports.timeline import Timeline

            self._timeline = Timeline(model)

    def run(self, sources: Mapping[str, Callable[..., Iterable[NDArray]]], **options: Any) -> int:
        """`sources` give each recording's blocks at a rate. Returns the exit status."""
        failed, windows, unfamiliar = False, 0, 0
        with Interruptible() as interrupt:
            for self._name, blocks in progress(sources.items(), "recordings") if len(sources) > 1 else sources.items():
                tracker = PassageTracker if self.top else EventTracker
                detector = Detector(self.model, on_window=self._window, tracker=tracker, **options)
                stream = interrupt.until_stopped(blocks(rate=self.model.rate))
                try:
                    for block in stream if self.live else progress(stream, "blocks"):
                        if self._timeline:
                            self._timeline.hear(block)
                        self._events(detector.feed(block))
                        # A live monitor never ends, so it cannot wait for the end to speak up.
                        if self.live and windows < 60 <= detector.windows:
                            warn_if_unfamiliar(detector.unfamiliar, windows := detector.windows)
                except AudioError as error:
                    failed = complain(str(error))
                self._events(detector.finish())
                if self.live and not (detector.windows or interrupt.stopped):
                    raise VoxError("standard input: holds no audio.")
                windows, unfamiliar = windows + detector.windows, unfamiliar + detector.unfamiliar
                if interrupt.stopped:
                    break
        for name, event in self._strongest:
            self._print(name, event)
        if windows and self.form == "csv" and not self.scores:
            self._writer.header(COLUMNS)
        if not self.live or windows < 60:
            warn_if_unfamiliar(unfamiliar, windows)
        if self._timeline and self.report and windows:
            notice(f"the report is {self._timeline.write(self._name, self.report, threshold=options['threshold'])}")
        return INTERRUPTED if interrupt.stopped and not self.live else int(failed)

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
            if self.live or not event.ongoing:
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
            self._writer.write(dict(zip(COLUMNS, cells, strict=True)))
        elif event.ongoing:
            notice(f"{event.label} began at {event.start:.1f} s.")
        else:
            print(f"{event.start:.6f}\t{event.end:.6f}\t{' '.join(event.label.split())}", flush=True)
