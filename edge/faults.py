"""Spells in which the detector cannot be trusted: a dead or clipping microphone, or audio unlike its training."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import NDArray

from ..audio.windows import Windower
from ..support.errors import notice
from .dual import Value, count, smaller, where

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


class Spell(NamedTuple):
    """Seconds that showed a fault, and that have not since. Each is counted only as far as it matters."""

    bad_s: Value = 0.0
    calm_s: Value = 0.0

    @property
    def is_fault(self) -> Value:
        return self.bad_s >= float(LASTING_S)

    def after(self, bad: Value, *, needs_calm_s: float) -> Spell:
        calm_s = where(bad, 0.0, smaller(self.calm_s + BLOCK_S, needs_calm_s))
        bad_s = smaller(self.bad_s + where(bad, BLOCK_S, 0.0), float(LASTING_S))
        return Spell(where(calm_s >= needs_calm_s, 0.0, bad_s), calm_s)


class Microphone(NamedTuple):
    """The check of the microphone, which `detect` and the device's file both run; see `dual`."""

    dead: Spell = Spell()
    clipping: Spell = Spell()

    def after(self, block: Value, samples: int) -> Microphone:
        """`block` holds the next `BLOCK_S` of audio, which is that many `samples`."""
        # The spread, not the level: a converter that is stuck gives a constant.
        centred = block - block.mean(0)
        energy, least = (centred * centred).sum(0), samples * 10 ** (DEAD_DB / 10)
        # Clipped audio stays at full scale, or on a flat top below that, from one sample to the next.
        size = abs(block)
        peak = size.max(0)
        pinned = size >= smaller(0.9999 * peak, 0.95)
        is_flat = count(pinned[1:] & pinned[:-1]) > CLIPPED_SHARE * float(samples)
        return Microphone(
            self.dead.after(energy < least, needs_calm_s=BLOCK_S),
            # Speech has pauses, in which nothing clips.
            self.clipping.after(is_flat & (peak > 0.05) & (energy >= least), needs_calm_s=3.0),
        )


class FaultWatch:
    """Hears the audio and each window's novelty. `on_fault` gets every fault as it begins and as it ends."""

    def __init__(self, rate: int, on_fault: Callable[[Fault], None] | None) -> None:
        self.open: dict[str, Fault] = {}
        self._rate, self._on_fault = rate, on_fault or (lambda fault: notice(str(fault)))
        self._blocks = Windower(round(BLOCK_S * rate), round(BLOCK_S * rate))
        self._microphone = Microphone()
        self._began: dict[str, float] = {}
        self._novel: deque[tuple[float, bool]] = deque(maxlen=NOVELTY_WINDOWS)

    def hear(self, chunk: NDArray) -> None:
        for first, block in self._blocks.feed(chunk):
            start, end = first / self._rate, (first + len(block)) / self._rate
            before, self._microphone = self._microphone, self._microphone.after(block, len(block))
            for kind, old, new in zip(Microphone._fields, before, self._microphone, strict=True):
                if not old.bad_s:
                    self._began[kind] = start
                if new.is_fault != old.is_fault:
                    self._tell(Fault(kind, self._began[kind], None if new.is_fault else end - float(new.calm_s)))

    def note(self, start: float, end: float, *, novel: bool) -> None:
        self._novel.append((start, novel))
        novel_starts = [time for time, is_novel in self._novel if is_novel]
        if begun := self.open.get("unfamiliar"):
            if len(novel_starts) < NOVELTY_WINDOWS / 4:
                self._tell(Fault(begun.kind, begun.start, end))
        elif len(novel_starts) > NOVELTY_WINDOWS / 2:
            self._tell(Fault("unfamiliar", novel_starts[0]))

    def _tell(self, fault: Fault) -> None:
        if fault.end is None:
            self.open[fault.kind] = fault
        else:
            del self.open[fault.kind]
        self._on_fault(fault)
