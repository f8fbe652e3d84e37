"""The first three formants, from linear prediction."""

import numpy as np

from ..support.graph import FLOAT, INT, Tensor, concat, op
from .spectra import BIN_HZ, sinusoids, vertex

ORDER = 10
TOP_BIN = 125  # 5 kHz
GRID = 100
RADIUS = 0.97
"""The model is read inside the unit circle, nearer its poles, which parts formants that merge."""


def autocorrelation_weights() -> Tensor:
    """(lags, bins): gives lags 0 to ORDER of a spectrum's pre-emphasised band under 5 kHz, as if sampled at 10 kHz."""
    bins = np.arange(TOP_BIN + 1)
    emphasis = 1 + 0.95**2 - 2 * 0.95 * np.cos(np.pi * bins / TOP_BIN)
    emphasis[[0, -1]] /= 2
    weights = sinusoids("Cos", np.arange(ORDER + 1), bins, period=2 * TOP_BIN) * emphasis
    return op("Pad", weights, [0, 0, 0, len(BIN_HZ) - len(bins)])


def levinson(lags: Tensor) -> Tensor:
    """Prediction polynomials, (ORDER + 1, frames), from autocorrelations of the same shape."""
    index, first = np.arange(ORDER + 1), np.eye(ORDER + 1, 1)
    # A trace of white noise keeps the recursion stable on pure tones and on silence.
    lags = lags / (lags[:1] + 1e-30) * (1 - first) + (1 + 1e-4) * first
    polynomial = op("Expand", first, op("Shape", lags))
    for step in range(1, ORDER + 1):
        mirrored = polynomial.take(np.where(index <= step, step - index, index))
        reflection = (mirrored * lags).sum(0) / (polynomial * lags).sum(0)
        polynomial = polynomial - reflection * mirrored
    return polynomial


def formants_hz(lags: Tensor) -> Tensor:
    """Autocorrelations -> (3, frames). A formant that is not found reads as the top of the band."""
    polynomial = levinson(lags)
    grid, taps = np.arange(GRID + 1), np.arange(ORDER + 1)
    real, imaginary = (
        (sinusoids(kind, grid, taps, period=2 * GRID) * RADIUS**-taps) @ polynomial for kind in ("Cos", "Sin")
    )
    inverse = real.square() + imaginary.square()
    # Formants are the dips of the inverse filter. One under 200 Hz is the voice source.
    lowest = 4
    inner = inverse[lowest:-1]
    dips = ((inner < inverse[lowest - 1 : -2]) & (inner <= inverse[lowest + 1 :])).to(FLOAT).cumsum(0)
    before = concat([(dips < float(number)).to(FLOAT).sum(0) for number in (1, 2, 3)])
    index = (before.to(INT) + lowest).clip(lowest, GRID - 1)
    return vertex(inverse, index) * (BIN_HZ[TOP_BIN] / GRID)
