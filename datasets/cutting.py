"""One recording's segments to described windows, in a single pass over its blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..audio.augment import Augmenter
from ..audio.conditions import Condition
from ..audio.decoding import Recording
from ..audio.windows import DEFAULT_WINDOW_S, Windower, joined, level_db, treble
from ..configs.task import Window
from ..features.sets import FeatureSet
from ..support.errors import VoxError
from ..support.limits import MAX_CLIP_S


@dataclass(frozen=True)
class Cut:
    """How segments become windows, and what is done to them on the way."""

    seconds: float | None = None
    hop_s: float | None = None
    drop_below_db: float | None = None
    condition: Condition | None = None
    augmenter: Augmenter | None = None
    whole_recording: bool = False

    @classmethod
    def timeline(cls, window_s: float | None, hop_s: float) -> Self:
        """Every window that `detect` would score."""
        window_s = window_s or DEFAULT_WINDOW_S
        return cls(window_s, min(hop_s, window_s), whole_recording=True)

    @classmethod
    def of(cls, window: Window) -> Self:
        return cls(window.seconds, window.hop_s or window.seconds, window.drop_below_db)

    @property
    def key(self) -> list[object]:
        treatments = [treatment and treatment.key for treatment in (self.condition, self.augmenter)]
        return [self.seconds, self.hop_s, self.drop_below_db, self.whole_recording, *treatments]


class _Segment:
    """A segment that the stream has reached."""

    def __init__(self, cutter: Cutter, index: int) -> None:
        self.cutter, self.index = cutter, index
        self.first, self.stop = cutter.bounds[index]
        self.windower = Windower(cutter.length or cutter.longest + 1, cutter.hop)
        self.parts: list[NDArray] = []
        self.kept = False
        self.loudest_dropped: list[tuple[int, NDArray]] = []

    @cached_property
    def rng(self) -> np.random.Generator:
        augmenter = self.cutter.cut.augmenter
        return np.random.default_rng([augmenter.seed if augmenter else 0, self.cutter.seed, self.first])

    def feed(self, part: NDArray, *, last: bool) -> None:
        cutter = self.cutter
        self.parts.append(part)
        held = sum(map(len, self.parts))
        if cutter.length is None and held > cutter.longest:
            raise VoxError(
                f"{cutter.name}: a clip scored whole may last {MAX_CLIP_S} s at most. "
                'Give "start" and "end" in a manifest, or a task with window.seconds.'
            )
        # A condition hears a whole clip at once, so that its SNR is the clip's.
        if not last and (cutter.length is None or (cutter.cut.condition and held < cutter.longest)):
            return
        clip, self.parts = joined(self.parts), []
        if cutter.cut.condition and len(clip):
            clip = cutter.cut.condition(clip, self.rng, rate=cutter.features.rate)
        for window in self.windower.cut(clip) if last else self.windower.feed(clip):
            if cutter.cut.drop_below_db is None or level_db(window[1]) >= cutter.cut.drop_below_db:
                self._describe(*window)
            else:
                self.loudest_dropped = [max([*self.loudest_dropped, window], key=lambda pair: level_db(pair[1]))]
        if last and not self.kept and self.loudest_dropped:
            self._describe(*self.loudest_dropped[0])

    def _describe(self, offset: int, window: NDArray) -> None:
        cutter, augment = self.cutter, self.cutter.cut.augmenter
        self.kept, found = True, cutter.found[self.index]
        levels = level_db(window), treble(window) if cutter.cut.whole_recording else np.nan
        sounds = augment(window, self.rng, rate=cutter.features.rate, length=cutter.length) if augment else [window]
        for sound in sounds:
            found["spans"].append((self.first + offset, self.first + offset + len(window)))
            found["levels"].append(levels)
            found["values"].append(cutter.features(sound))


class Cutter:
    def __init__(
        self, name: str, segments: Sequence[Sequence[float]], cut: Cut, features: FeatureSet, seed: int
    ) -> None:
        """`segments` are (start, end) in seconds, with infinity for the recording's end."""
        self.name, self.cut, self.features, self.seed = name, cut, features, seed
        rate = features.rate
        self.length = round(cut.seconds * rate) if cut.seconds else None
        self.longest = MAX_CLIP_S * rate
        self.hop = round((cut.hop_s or 1) * rate)

        def samples(seconds: float) -> int:
            return round(min(seconds, 1e9) * rate)  # infinity cannot be rounded

        self.bounds = [(samples(start), samples(start) + samples(end - start)) for start, end in segments]
        self.found: list[dict[str, list]] = [{"spans": [], "levels": [], "values": []} for _ in segments]
        self._waiting = sorted(range(len(self.bounds)), key=self.bounds.__getitem__, reverse=True)
        self._open: list[_Segment] = []
        self._reached = 0

    def feed(self, block: NDArray) -> None:
        start, self._reached = self._reached, self._reached + len(block)
        while self._waiting and self.bounds[self._waiting[-1]][0] < self._reached:
            self._open.append(_Segment(self, self._waiting.pop()))
        for segment in self._open:
            part = block[max(segment.first - start, 0) : segment.stop - start]
            segment.feed(part, last=segment.stop <= self._reached)
        self._open = [segment for segment in self._open if segment.stop > self._reached]

    def finish(self) -> list[dict[str, NDArray]]:
        """For each segment, a row a window: `spans` (first sample, end), `levels` (level, treble) and `values`."""
        for segment in self._open:
            segment.feed(np.zeros(0, np.float32), last=True)
        return [{name: np.array(column) for name, column in own.items()} for own in self.found]


def cut_all(recording: Recording, cutters: Sequence[Cutter]) -> list[list[dict[str, NDArray]]]:
    """Decodes once, whatever rates the cutters need."""
    rates = list({cutter.features.rate for cutter in cutters})
    for blocks in recording.blocks_at(rates):
        for cutter in cutters:
            cutter.feed(blocks[rates.index(cutter.features.rate)])
    return [cutter.finish() for cutter in cutters]
