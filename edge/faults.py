"""Spells in which the detector cannot be trusted: a dead or clipping microphone, or audio unlike its training."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..audio.windows import Windower
from ..support.errors import notice

DEAD_DB = -80
"""Over the dither of 16-bit audio, and under the hiss of a working microphone."""
CLIPPED_SHARE = 0.02
LASTING_S = 5
BLOCK_S = 0.5
NOVELTY_WINDOWS = 60
MEANINGS = {
    "dead": "the microphone gives no signal",
    "clipping": "the microphone clips heavily",
    "stalled": "no audio arrives",
    "unfamiliar": "most of the audio is unlike the model's training data",
}


@dataclass(frozen=True)
class Fault:
    """Given twice: as it is noticed, with `end` None, and when it is over. Times are seconds of audio."""

    kind: str
    start: float
    end: float | None = None

    def __str__(self) -> str:
        if self.end is None:
            return f"{MEANINGS[self.kind]}, since {self.start:.1f} s. Events may be missed."
        return f'the "{self.kind}" fault that began at {self.start:.1f} s is over at {self.end:.1f} s.'


class _Spell:
    """A fault begins once `LASTING_S` of audio have shown it, and ends after `calm_s` that do not."""

    def __init__(self, kind: str, *, calm_s: float) -> None:
        self.kind, self.calm_s = kind, calm_s
        self._start = self._last_bad = self._bad_s = 0.0

    def feed(self, start: float, end: float, bad: bool) -> Fault | None:
        was_on = self._bad_s >= LASTING_S
        if bad:
            self._start = self._start if self._bad_s else start
            self._last_bad, self._bad_s = end, self._bad_s + end - start
            return Fault(self.kind, self._start) if self._bad_s >= LASTING_S and not was_on else None
        if end - self._last_bad < self.calm_s:
            return None
        self._bad_s = 0
        return Fault(self.kind, self._start, self._last_bad) if was_on else None


def is_clipped(block: NDArray) -> bool:
    """Whether it stays at full scale, or on a flat top below that, from one sample to the next."""
    size = abs(block)
    peak = size.max()
    pinned = size >= min(0.95, 0.9999 * peak)
    return bool(peak > 0.05 and np.count_nonzero(pinned[1:] & pinned[:-1]) > CLIPPED_SHARE * len(block))


class FaultWatch:
    """Hears the audio and each window's novelty. `on_fault` gets every fault as it begins and as it ends."""

    def __init__(self, rate: int, on_fault: Callable[[Fault], None] | None) -> None:
        self.open: dict[str, Fault] = {}
        self._rate, self._on_fault = rate, on_fault or (lambda fault: notice(str(fault)))
        self._blocks = Windower(round(BLOCK_S * rate), round(BLOCK_S * rate))
        # Speech has pauses, in which nothing clips.
        self._dead, self._clipping = _Spell("dead", calm_s=BLOCK_S), _Spell("clipping", calm_s=3)
        self._novel: deque[tuple[float, bool]] = deque(maxlen=NOVELTY_WINDOWS)

    def hear(self, chunk: NDArray) -> None:
        for first, block in self._blocks.feed(chunk):
            start, end = first / self._rate, (first + len(block)) / self._rate
            # The spread, not the level: a converter that is stuck gives a constant.
            dead = bool(block.var() < 10 ** (DEAD_DB / 10))
            self._tell(self._dead.feed(start, end, dead))
            self._tell(self._clipping.feed(start, end, not dead and is_clipped(block)))

    def note(self, start: float, end: float, *, novel: bool) -> None:
        self._novel.append((start, novel))
        novel_starts = [time for time, is_novel in self._novel if is_novel]
        if begun := self.open.get("unfamiliar"):
            if len(novel_starts) < NOVELTY_WINDOWS / 4:
                self._tell(Fault(begun.kind, begun.start, end))
        elif len(novel_starts) > NOVELTY_WINDOWS / 2:
            self._tell(Fault("unfamiliar", novel_starts[0]))

    def _tell(self, fault: Fault | None) -> None:
        if fault is None:
            return
        if fault.end is None:
            self.open[fault.kind] = fault
        else:
            del self.open[fault.kind]
        self._on_fault(fault)
