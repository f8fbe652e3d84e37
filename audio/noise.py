"""Generated cabin noise, and mixing at a stated signal-to-noise ratio."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft

from . import voices
from .decoding import AudioError, read_audio

BED_S = 8
BEDS_PER_KIND = 12
Rng = np.random.Generator


def coloured(rng: Rng, size: int, gain: Callable[[NDArray], NDArray]) -> NDArray:
    """Gaussian noise of unit power, shaped by an amplitude response and by random gentle bumps."""
    hz = np.maximum(fft.rfftfreq(size, 1 / voices.RATE), 1)
    white = rng.normal(size=2 * len(hz)).view(complex)
    noise = fft.irfft(white * (gain(hz) * bumps(rng, hz, depth_db=4)), size)
    return noise / noise.std()


def bumps(rng: Rng, hz: NDArray, *, depth_db: float) -> NDArray:
    """A random amplitude response that turns about once an octave."""
    return np.interp(hz, 30 * 2.0 ** np.arange(10), 10 ** (rng.normal(0, depth_db, 10) / 20))


def drift(rng: Rng, size: int, *, per_second: float) -> NDArray:
    knots = rng.normal(size=int(size / voices.RATE * per_second) + 2)
    return np.interp(np.linspace(0, len(knots) - 1, size), np.arange(len(knots)), knots)


def road(rng: Rng, size: int) -> NDArray:
    corner_hz, order, tyres = rng.uniform(30, 250), rng.uniform(1, 2.5), 10 ** rng.uniform(-3.5, -1.3)
    rumble = coloured(rng, size, lambda hz: 1 / (1 + (hz / corner_hz) ** order) + tyres / (1 + (hz / 1000) ** 2))
    return rumble * np.exp(0.12 * drift(rng, size, per_second=2))


def engine(rng: Rng, size: int) -> NDArray:
    firing_hz = rng.uniform(25, 130) * np.exp(0.08 * drift(rng, size, per_second=0.5))
    phase, slope = 2 * np.pi * np.cumsum(firing_hz) / voices.RATE, rng.uniform(0.8, 2)
    hum = np.sum(
        [rng.uniform(0.2, 1) * k**-slope * np.sin(k * phase + rng.uniform(0, 7)) for k in range(1, 11)], axis=0
    )
    return hum / hum.std() + rng.uniform(0.3, 1.5) * road(rng, size)


def wind(rng: Rng, size: int) -> NDArray:
    corner_hz = rng.uniform(100, 900)
    return coloured(rng, size, lambda hz: 1 / (1 + hz / corner_hz) ** 1.3) * np.exp(
        0.5 * drift(rng, size, per_second=2)
    )


def fan(rng: Rng, size: int) -> NDArray:
    slope, blade_hz = rng.uniform(0, 0.6), rng.uniform(80, 700)
    whine = np.sin(2 * np.pi * blade_hz * np.arange(size) / voices.RATE)
    return coloured(rng, size, lambda hz: (hz + 100) ** -slope) + rng.uniform(0, 0.4) * whine


def babble(rng: Rng, size: int) -> NDArray:
    """Many voices at once. The talkers are synthetic, so no speaker of any corpus can leak."""
    talkers = [
        voices.utterance(rng, f0_hz=f0_hz, tract=0.85 + f0_hz / 700, mood="neutral", seconds=size / voices.RATE / 4)
        for f0_hz in rng.uniform(95, 240, 4)
    ]
    talk = np.resize(np.concatenate(talkers), size)
    crowd = np.sum([np.roll(talk, rng.integers(size)) for _ in range(rng.integers(6, 30))], axis=0)
    return crowd / crowd.std() + 0.4 * coloured(rng, size, lambda hz: hz / (hz + 150) / (1 + (hz / 700) ** 1.5))


def clatter(rng: Rng, size: int) -> NDArray:
    """Everyday sounds that are not speech: one source that whines, yelps, knocks or hisses, once or again and again."""
    f0_hz = rng.choice([60 * 20 ** rng.random(), rng.uniform(220, 650)])
    length = int(0.015 * 130 ** rng.random() * voices.RATE)
    resonances_hz = np.sort(rng.uniform([300, 700, 1500], [1500, 2500, 3400]))
    hiss = 10 ** rng.uniform(-2, 0.7)
    corner_hz = 10 ** rng.uniform(2.3, 3.7)
    decay = rng.choice([0, 1, 5])
    glide = rng.normal(0, rng.choice([0.03, 0.25]), 4)
    sound, start = np.zeros(size + 4 * length), int(rng.integers(size // 2))
    pause_s = 0.08 * 10 ** rng.random()
    while start < size:
        time = np.linspace(0, 1, int(length * rng.uniform(0.7, 1.4)))
        contour = f0_hz * 2 ** np.interp(time, np.linspace(0, 1, 4), glide + rng.normal(0, 0.04, 4))
        tone = voices.vowel(
            contour * np.exp(0.02 * drift(rng, len(time), per_second=40)), resonances_hz, corner_hz=corner_hz
        )
        rasp = coloured(rng, len(time), lambda hz: 1 / (1 + abs(hz - resonances_hz[1]) / corner_hz))
        arch = abs(np.sin(np.pi * time, dtype=np.float32)) ** 0.6
        sound[start : start + len(time)] = (10 * tone + hiss * rasp) * arch * np.exp(-decay * time, dtype=np.float32)
        start += len(time) + int(pause_s * rng.gamma(3, 1 / 3) * voices.RATE)
    return (sound[:size] / (10 * sound.std())).astype(np.float32)


KINDS = {"road": road, "engine": engine, "wind": wind, "fan": fan, "babble": babble}


@lru_cache(maxsize=256)
def generated(kind: str, number: int, *, seed: int, rate: int, for_testing: bool = False) -> NDArray:
    """One bed of noise. Beds for test conditions are never the ones that training hears."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind), number, for_testing])
    bed = KINDS[kind](rng, BED_S * voices.RATE).astype(np.float32)
    return bed if rate == voices.RATE else soxr.resample(bed, voices.RATE, rate)


@lru_cache(maxsize=64)
def recorded(path: Path, content: str, *, rate: int) -> NDArray:
    """The first two minutes of a noise recording. `content` keeps a changed file from being recalled."""
    bed = read_audio(path, rate=rate, most_s=120)
    if not bed.any():
        raise AudioError(f"{path}: is silent, so it cannot serve as noise.")
    return bed


def excerpt(bed: NDArray, size: int, rng: Rng) -> NDArray:
    if len(bed) < size:
        return np.resize(np.roll(bed, rng.integers(len(bed))), size)
    return bed[rng.integers(len(bed) - size + 1) :][:size]


def power(samples: NDArray) -> float:
    return float(samples @ samples) / len(samples)


def at_snr(noise: NDArray, *, signal_power: float, snr_db: float) -> NDArray:
    """The noise scaled so that the plain ratio of mean squares is `snr_db`, with no weighting."""
    return noise * np.float32(np.sqrt(signal_power / (power(noise) + 1e-20) / 10 ** (snr_db / 10)))
