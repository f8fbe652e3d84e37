"""From a waveform to frames and their power spectra.

Arrays are (values, frames): onnxruntime slices, reverses and sums quickly along the first axis only.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.graph import FLOAT, Tensor, concat, constant, op, vector

SAMPLE_RATE = 16_000
HOP = 160
WINDOW = 400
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

    The DFT is a matrix product, folded twice to a quarter of the work. About the frame's centre,
    cosines are even and sines odd. About a quarter of the frame, so are every other bin's.
    """
    half, quarter = WINDOW // 2, WINDOW // 4
    ahead = concat([columns[:, 3:-2], columns[: half - HOP + 1, 4:-1]])
    behind = concat([columns[:1, 3:-2], columns[::-1, 2:-3], columns[: HOP - half - 1 : -1, 1:-4]])
    offset, bins, amplitude = np.arange(quarter + 1), np.arange(half + 1), np.sqrt(gain / FULL_SCALE)[:, None]
    taper = half_hann(half)[:, None] * np.where(bins == quarter, 0.5, 1)[:, None]

    def squared(kind: str, folded: Tensor, parities: tuple[int, int]) -> dict[int, Tensor]:
        tapered = folded * taper
        inner, outer = tapered[: quarter + 1], tapered[: quarter - 1 : -1]
        tables = [sinusoids(kind, bins[parity::2], offset, period=WINDOW) * amplitude[parity::2] for parity in parities]
        return {
            parities[0]: (tables[0] @ (inner + outer)).square(),
            parities[1]: (tables[1] @ (inner - outer)).square(),
        }

    real, imaginary = squared("Cos", ahead + behind, (0, 1)), squared("Sin", ahead - behind, (1, 0))
    even_then_odd = concat([real[0] + imaginary[0], real[1] + imaginary[1]])
    return even_then_odd.take(np.argsort(np.r_[bins[::2], bins[1::2]]))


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
