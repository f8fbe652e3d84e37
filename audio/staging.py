"""A generated scream or harmless sound as a window of a ride: in a room, amid talk, over noise."""

from dataclasses import dataclass, replace

import numpy as np
import soxr
from numpy.typing import NDArray

from . import noise, vocal
from .augment import Augmenter, reverberate
from .noise import Rng
from .voices import RATE

LOUDER_DB = {vocal.scream: 14, vocal.siren: -6}
"""Against the noise, compared with talk. A scream in the cabin towers over it; a siren comes from outside."""
USUALLY_LOUDER_DB = 4
HARMLESS = (vocal.song, vocal.laughter, vocal.crying, vocal.breath, vocal.siren, vocal.machine, vocal.squeak)
PER_SCREAM = {"scream": 1, "harmless": 1.6}
"""How many windows of each are made."""
AMID_TALK = 0.35
"""The share of them that interrupt a window of real talk. Synthetic talk does not teach the same."""


@dataclass(frozen=True)
class Interrupter(Augmenter):
    """Its copies of a window of talk are broken into by a generated sound."""

    what: str = "scream"

    @property
    def key(self) -> list[object]:
        return [*super().key, self.what]

    def __call__(self, window: NDArray, rng: Rng, *, rate: int, length: int | None) -> list[NDArray]:
        # The copies and the lookalikes of this window start from the same seed.
        rng = np.random.default_rng([rng.integers(2**32), *self.what.encode()])
        count = int(self.copies + rng.random())
        return [stage(self, self.what, rng, rate=rate, length=length or len(window), talk=window) for _ in range(count)]


def stage(augmenter: Augmenter, what: str, rng: Rng, *, rate: int, length: int, talk: NDArray | None = None) -> NDArray:
    """`what` is "scream" or "harmless"."""
    source = vocal.scream if what == "scream" else HARMLESS[rng.integers(len(HARMLESS))]
    sound = source(rng)
    if rng.random() < 0.3:
        sound = reverberate(np.pad(sound, (0, RATE // 4)), rng, RATE, decay_s=(0.3, 1.2), tail_db=(-12, 5))
    sound = sound if rate == RATE else soxr.resample(sound, RATE, rate)
    window = 0.05 * _place(sound / sound.std(), talk, rng, rate=rate, length=length)
    in_place = replace(augmenter, effects=tuple(effect for effect in augmenter.effects if effect != "shift"))
    louder_db = LOUDER_DB.get(source, USUALLY_LOUDER_DB)
    return in_place.copy(window.astype(np.float32), rng, rate, length, louder_db=louder_db)


def _place(sound: NDArray, talk: NDArray | None, rng: Rng, *, rate: int, length: int) -> NDArray:
    """Anywhere in a window, or in a shorter clip, as `predict` meets them."""
    if len(sound) >= length:
        return noise.excerpt(sound, length, rng)
    size = int(rng.integers(len(sound), length + 1)) if rng.random() < 0.4 else length
    first = int(rng.integers(size - len(sound) + 1))
    window = np.pad(sound, (first, size - len(sound) - first))
    if talk is not None:
        talk = noise.excerpt(talk, size, rng) / (talk.std() + 1e-9) * 10 ** (-rng.uniform(4, 20) / 20)
        pause = int(rng.integers(rate // 4))
        talk[max(first - pause, 0) : first + len(sound) + pause] = 0
        window = window + talk
    return window + 10 ** (-rng.uniform(30, 65) / 20) * noise.coloured(rng, size, lambda hz: (hz + 50) ** -0.5)
