"""`detect`'s loop over recordings, and its ways of printing."""

import heapq
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from numpy.typing import NDArray

from ..audio.decoding import AudioError, Recording
from ..edge.detector import Detector
from ..edge.events import Event, EventTracker, PassageTracker
from ..edge.faults import Fault
from ..edge.live import Interruptible, watch_for_stalls
from ..edge.model import Model, warn_if_unfamiliar
from ..support.errors import VoxError, notice
from ..support.limits import BRIEF_BYTES
from ..support.parallel import progress
from .rows import RowWriter, complain, probability_cells

COLUMNS = ("file", "start", "end", "label", "score")
INTERRUPTED = 130
LIVE = "-"
AHEAD = 256
"""No more recordings than this wait to be printed."""

Blocks = Callable[..., Iterable[NDArray]]
"""Gives a recording's blocks at a rate."""


class Source(NamedTuple):
    name: str
    blocks: Blocks
    findings: list[Callable[[], None]] | None = None
    """Of a recording that another thread has heard already: what is to be printed and counted, in order."""


class Detection:
    """`options` go to each recording's `Detector`."""

    def __init__(
        self, model: Model, *, form: str, scores: bool, top: int | None, report: Path | None, **options: Any
    ) -> None:
        self.model, self.form, self.scores, self.top, self.report = model, form, scores, top, report
        self._options: dict[str, Any] = options | {"tracker": PassageTracker if top else EventTracker}
        self._map = self._options.pop("mapper")
        self._name, self._timeline = "", None
        if report:
            from ..reports.timeline import Timeline

            self._timeline = Timeline(model)

    def sources(self, paths: Sequence[Path], *, channel: int | None) -> Iterator[Source]:
        """Short recordings are heard ahead, each on one core. A long one's windows are spread over them all."""

        def prepare(path: Path) -> Source:
            source = Source(str(path), Recording(path, channel).blocks)
            if len(paths) == 1 or not path.is_file() or path.stat().st_size > BRIEF_BYTES:
                return source
            findings: list[Callable[[], None]] = []

            def tell_later(method: Callable[..., None], *arguments: object) -> None:
                findings.append(partial(method, *arguments))

            self._listen(source.blocks(rate=self.model.rate), tell_later, map)
            return source._replace(findings=findings)

        groups = (paths[first : first + AHEAD] for first in range(0, len(paths), AHEAD))
        prepared = chain.from_iterable(self._map(prepare, group) for group in groups)
        return iter(progress(prepared, "recordings", total=len(paths)) if len(paths) > 1 else prepared)

    def run(self, sources: Iterable[Source], stream: TextIO | None = None) -> int:
        """Print to `stream`, or else to standard output. Returns the exit status."""
        self._stream = stream or sys.stdout
        self._writer = RowWriter(as_json=self.form == "jsonl", stream=self._stream)
        self._strongest: list[tuple[str, Event]] = []
        self._said_unfamiliar, self._failed, self._windows, self._unfamiliar = False, False, 0, 0
        with Interruptible() as interrupt:
            for self._name, blocks, findings in sources:
                if findings is None:
                    self._listen(self._watched(blocks, interrupt), operator.call, self._map)
                for tell in findings or ():
                    tell()
                if interrupt.stopped:
                    break
        windows = self._windows
        if self._name == LIVE and not (windows or interrupt.stopped):
            raise VoxError("standard input: holds no audio.")
        for name, event in self._strongest:
            self._print(name, event)
        if windows and self.form == "csv" and not self.scores:
            self._writer.header([*COLUMNS, "kind"] if self.model.info.kinds else list(COLUMNS))
        if not self._said_unfamiliar:
            warn_if_unfamiliar(self._unfamiliar, windows)
        if self._timeline and self.report and windows:
            written = self._timeline.write(self._name, self.report, threshold=self._options["threshold"])
            notice(f"the report is {written}")
        return INTERRUPTED if interrupt.stopped and self._name != LIVE else int(self._failed)

    def _watched(self, source: Blocks, interrupt: Interruptible) -> Iterator[NDArray]:
        blocks = interrupt.until_stopped(source(rate=self.model.rate))
        if self._name == LIVE:
            blocks = watch_for_stalls(blocks, rate=self.model.rate, on_fault=self._fault)
        for block in blocks if self._name == LIVE else progress(blocks, "blocks"):
            if self._timeline:
                self._timeline.hear(block)
            yield block

    def _listen(self, blocks: Iterable[NDArray], tell: Callable[..., None], mapper: Callable[..., Any]) -> None:
        """`tell(method, *arguments)` calls that method of ours, now or later."""
        on_window, on_fault = partial(tell, self._window), partial(tell, self._fault)
        detector = Detector(self.model, on_window=on_window, on_fault=on_fault, mapper=mapper, **self._options)
        try:
            for block in blocks:
                tell(self._events, detector.feed(block))
        except AudioError as error:
            tell(self._fail, error)
        tell(self._events, detector.finish())
        tell(self._count, detector.windows, detector.unfamiliar)

    def _fail(self, error: AudioError) -> None:
        if self._name == LIVE:
            raise error
        self._failed = complain(str(error))

    def _count(self, windows: int, unfamiliar: int) -> None:
        self._windows += windows
        self._unfamiliar += unfamiliar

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
            end = None if event.ongoing else round(event.end, 3)
            cells = (name, round(event.start, 3), end, event.label, round(event.score, 6))
            kind = {"kind": event.kind} if self.model.info.kinds else {}
            self._writer.write(dict(zip(COLUMNS, cells, strict=True)) | kind)
        elif event.ongoing:
            notice(f"{event.label} began at {event.start:.1f} s.")
        else:
            label = " ".join(event.label.split())
            print(f"{event.start:.6f}\t{event.end:.6f}\t{label}", file=self._stream, flush=True)
