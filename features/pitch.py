"""Fundamental frequency and voicing, by matching harmonic combs to a compressed low-band spectrum.

The combs follow Camacho's SWIPE': teeth at the first and the prime harmonics only, so that half
the true pitch explains little. One window serves all candidates, and smoothing stands in for a
Viterbi search.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.graph import FLOAT, Tensor, concat, constant, op
from .spectra import HOP, SAMPLE_RATE, decibels, half_hann, high_pass, sinusoids, smooth, vertex

DECIMATION = 4
WINDOW = 160  # 40 ms at the decimated rate
PERIOD = 240
BIN_HZ = np.arange(96) * SAMPLE_RATE / DECIMATION / PERIOD
LOWEST_HZ = 55.0
STEPS_PER_OCTAVE = 24
OCTAVES = np.arange(4 * STEPS_PER_OCTAVE + 1) / STEPS_PER_OCTAVE
VOICING_THRESHOLD = 0.13


class Pitch(NamedTuple):
    octaves: Tensor
    """Height above LOWEST_HZ, (1, frames); meaningless in unvoiced frames."""
    voicing: Tensor
    """Positive in voiced frames, (1, frames)."""
    harmonicity: Tensor
    """How well the best comb fits, from 0 to 1, (1, frames)."""


def low_band_power(columns: Tensor) -> Tensor:
    """40 ms spectra up to 1.6 kHz, centred on every hop."""
    reach = 24
    lag = np.arange(-reach, HOP + reach) - DECIMATION * np.arange(HOP // DECIMATION)[:, None]
    low_pass = np.sinc(lag / DECIMATION) * np.cos(np.pi / 2 * lag / reach) ** 2 * (abs(lag) < reach)
    context = concat([columns[-reach:, :-2], columns[:, 1:-1], columns[:reach, 2:]])
    slow = constant(low_pass.astype(np.float16)).to(FLOAT) @ context
    ahead = concat([slow[:, 2:-1], slow[:, 3:]])
    behind = concat([slow[:1, 2:-1], slow[::-1, 1:-2], slow[:0:-1, :-3]])
    taper, gain = half_hann(WINDOW // 2)[:-1], np.sqrt(high_pass(BIN_HZ, corner_hz=60))[:, None]
    cosines, sines = (
        sinusoids(kind, range(len(gain)), range(len(taper)), period=PERIOD) * taper * gain for kind in ("Cos", "Sin")
    )
    return (cosines @ (ahead + behind)).square() + (sines @ (ahead - behind)).square()


def combs() -> NDArray[np.floating]:
    """(candidates, bins): positive on a candidate's harmonics and negative between them."""
    candidates_hz = LOWEST_HZ * 2 ** OCTAVES[:, None]
    harmonic = BIN_HZ / candidates_hz
    distance = abs(harmonic[..., None] - np.array([1, 2, 3, 5, 7, 11, 13, 17, 19, 23]))
    teeth = np.cos(2 * np.pi * harmonic) * ((distance < 0.25) * 0.5 + (distance < 0.75) * 0.5).sum(-1)
    teeth *= np.maximum(BIN_HZ, 100) ** -0.5 * np.clip((1600 - BIN_HZ) / 400, 0, 1)
    teeth /= np.linalg.norm(np.maximum(teeth, 0), axis=1, keepdims=True)
    # Compression flatters combs with few teeth, so high candidates (from 200 Hz) are marked down a little.
    return teeth * (candidates_hz / 200) ** -0.15


def track_pitch(power: Tensor) -> Pitch:
    """Pitch of every frame of `low_band_power`, whose level does not matter."""
    magnitude = power.sqrt()
    salience = constant(combs().astype(np.float16)).to(FLOAT) @ magnitude.sqrt()
    steady = _triangular_mean(salience)
    # Leaning towards the clip's typical pitch removes most octave jumps.
    guess = steady.argmax(0)
    weight = op("Relu", steady.pick(guess, 0)).square()
    typical = (guess.to(FLOAT) * weight).sum(1) / (weight.sum(1) + 1e-20) / float(STEPS_PER_OCTAVE)
    leaning = steady * (1.0 / (1.0 + 0.7 * (OCTAVES[:, None] - typical).square()))
    best = leaning.argmax(0).clip(1, len(OCTAVES) - 2)

    harmonicity = salience.pick(best, 0) / (magnitude.sum(0).sqrt() + 1e-10)
    level_db = decibels(power.sum(0) + 1e-20)
    evidence = harmonicity + 0.01 * (level_db - level_db.max(1))
    voicing = smooth(evidence, 5) - VOICING_THRESHOLD
    return Pitch(vertex(steady, best) / float(STEPS_PER_OCTAVE), voicing, harmonicity)


def _triangular_mean(rows: Tensor) -> Tensor:
    """Of five frames, with zeros beyond the ends: twice the mean of three."""
    image = op("Unsqueeze", rows, [0, 1])
    wider = op("AveragePool", image, kernel_shape=[1, 3], pads=[0, 2, 0, 2], count_include_pad=1)
    return op("Squeeze", op("AveragePool", wider, kernel_shape=[1, 3]), [0, 1])
