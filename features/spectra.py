"""From a waveform to frames and their power spectra.

Arrays are (values, frames): onnxruntime slices, reverses and sums quickly along the first axis only.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.graph import FLOAT, Tensor, concat, constant, op, vector

SAMPLE_RATE = 16_000
HOP = 160
WINDOW = 400
_ROWS, _COLUMNS = 25, 16
BIN_HZ = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
FULL_SCALE = 3 * WINDOW**2 / 16
"""The summed one-sided Hann spectrum of a signal whose mean square is 1."""

MARGIN = 3
"""Hops of zeros at each end, enough for the longest analysis window and its filter."""


def hops(audio: Tensor) -> tuple[Tensor, Tensor]:
    """(samples,) -> (HOP, frames + 2 * MARGIN - 1), and the index of the first frame's centre.

    One frame is centred on the loudest sample, so a sound is framed alike wherever it starts. Hops of
    digital silence at either end are dropped.
    """
    lead = (MARGIN + 1) * HOP - abs(audio).argmax(0) % HOP
    tail = MARGIN * HOP - (lead + audio.length(0)) % HOP
    blocks = op("Pad", audio, vector(lead, tail)).reshape(-1, HOP)
    sounding = (abs(blocks).max(1) > 0.0).to(FLOAT).reshape(-1)
    first, last = sounding.argmax(0).clip(MARGIN), op("ArgMax", sounding, select_last_index=1)
    return blocks[first - MARGIN : last + MARGIN].T, first * HOP - lead


def sinusoids(kind: str, rows: ArrayLike, columns: ArrayLike, *, period: int) -> Tensor:
    """Cos or Sin of 2 pi row column / period, computed when the file loads rather than stored."""
    # Reducing the integer product first keeps float32 accurate.
    turns = constant(np.asarray(rows)[:, None]) * np.asarray(columns)[None, :] % period
    return op(kind, turns.to(FLOAT) * (2 * np.pi / period))


def half_hann(half: int) -> NDArray:
    """From the centre outward. The centre counts half, as both sides of a folded frame hold it."""
    return np.r_[0.5, np.cos(np.pi / 2 * np.arange(1, half + 1) / half) ** 2]


def power_spectrum(columns: Tensor, *, gain: NDArray) -> Tensor:
    """25 ms Hann spectra centred on every hop, times `gain`: (len(BIN_HZ), frames).

    The DFT is two small matrix products, as Cooley and Tukey split it. With a frame laid out as 25 rows of 16 samples,
    the first transforms each column. The second takes each row of that result to every 25th bin.
    """
    overhang = WINDOW // 2 - HOP
    frames = concat([columns[-overhang:, 1:-4], columns[:, 2:-3], columns[:, 3:-2], columns[:overhang, 4:-1]])
    hann = np.hanning(WINDOW + 1)[:-1, None]
    # The input is real, so the later rows would only mirror these.
    rows = np.arange(_ROWS // 2 + 1)
    down = concat([sinusoids(kind, rows, range(_ROWS), period=_ROWS) for kind in ("Cos", "Sin")], axis=1)
    by_row = (down.reshape(-1, _ROWS) @ (frames * hann).reshape(_ROWS, -1)).reshape(len(rows), 2 * _COLUMNS, -1)

    bins = (rows[:, None] + _ROWS * np.arange(_COLUMNS)).reshape(-1)
    mirrored = np.minimum(bins, WINDOW - bins)
    amplitude = np.sqrt(gain[mirrored] / FULL_SCALE)[:, None]
    cosines, sines = (sinusoids(kind, bins, range(_COLUMNS), period=WINDOW) * amplitude for kind in ("Cos", "Sin"))
    real, imaginary = (
        concat(halves, axis=1).reshape(len(rows), _COLUMNS, -1) @ by_row
        for halves in ([cosines, -sines], [sines, cosines])
    )
    _, in_order = np.unique(mirrored, return_index=True)
    return (real.square() + imaginary.square()).reshape(len(bins), -1).take(in_order)


def high_pass(hz: NDArray[np.floating], *, corner_hz: float) -> NDArray[np.floating]:
    """Power gain of a fourth-order Butterworth high-pass filter."""
    return hz**8 / (hz**8 + corner_hz**8)


def decibels(power: Tensor) -> Tensor:
    return power.log() * (10 / np.log(10))


def smooth(rows: Tensor, taps: int) -> Tensor:
    """Hann-weighted average of `taps` frames, the end values repeated outward."""
    weights = np.hanning(taps + 2)[1:-1]
    padded = op("Pad", rows, [0, taps // 2, 0, taps // 2], mode="edge")
    return op("Squeeze", op("Conv", op("Unsqueeze", padded, [1]), [[weights / weights.sum()]]), [1])


def vertex(curve: Tensor, index: Tensor) -> Tensor:
    """Refine each frame's extremum at `index` by the parabola through it and its neighbours."""
    before, at, after = (curve.pick(place, 0) for place in (index - 1, index, index + 1))
    bend = before + after - 2.0 * at
    return index.to(FLOAT) + ((before - after) * bend / (2.0 * bend.square() + 1e-30)).clip(-0.5, 0.5)
