"""Frame-level analysis of one waveform, shared by every feature set."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..support.graph import FLOAT, Tensor, concat, constant, op, sort, split
from . import spectra
from .formants import ORDER, autocorrelation_weights, formants_hz
from .pitch import LOWEST_HZ, Pitch, low_band_power, track_pitch
from .spectra import BIN_HZ, decibels, high_pass

RUMBLE_HZ = 90.0
LOW_BAND_HZ = 300.0
HIGH_BAND_HZ = 1000.0
MEL_BANDS = 26
FLOOR = 1e-5
"""Added to every power, relative to the clip's level, before its logarithm is taken."""


def mel_filters() -> NDArray[np.floating]:
    """(MEL_BANDS, bins): triangles of height 1 on the HTK mel scale, from 0 Hz to 8 kHz."""
    edges_hz = 700 * np.expm1(np.linspace(0, np.log1p(BIN_HZ[-1] / 700), MEL_BANDS + 2))
    return np.stack([np.interp(BIN_HZ, edges_hz[band : band + 3], [0, 1, 0]) for band in range(MEL_BANDS)])


def cepstrum(mel_db: Tensor, numbers: range) -> Tensor:
    """Those coefficients, other than c0, of the orthonormal DCT-II."""
    basis = spectra.sinusoids("Cos", numbers, 2 * np.arange(MEL_BANDS) + 1, period=4 * MEL_BANDS)
    return (basis * np.sqrt(2 / MEL_BANDS)) @ mel_db


def keep_frames(rows: Tensor, wanted: Tensor) -> Tensor:
    return op("Compress", rows.T, wanted.reshape(-1), axis=0).T


class Tracks:
    """Tracks are (values, frames), one frame every 10 ms; the first is centred on `first_sample`."""

    def __init__(self, audio: Tensor, *, absolute_level: bool, subtract_noise: bool) -> None:
        columns, self.first_sample = spectra.hops(audio)
        power = spectra.power_spectrum(columns, gain=high_pass(BIN_HZ, corner_hz=RUMBLE_HZ))
        energy = power.sum(0)
        self.low_band = low_band_power(columns)
        self.peak_power = energy.max(1)
        if subtract_noise:
            quiet = _quietest_frames(energy)
            power = _subtract(power, quiet)
            self.low_band = _subtract(self.low_band, quiet)
        # One product reads the spectra once for every sum over their bins.
        bands = constant(np.stack([BIN_HZ >= 0, BIN_HZ < LOW_BAND_HZ, BIN_HZ >= HIGH_BAND_HZ])).to(FLOAT)
        sums = concat([bands, mel_filters(), autocorrelation_weights()]) @ power
        self._bands, self._mel, self._lags = split(sums, [3, MEL_BANDS, ORDER + 1])
        energy = self._bands[:1]
        # Weighting frames by their amplitude keeps pauses from lowering the level.
        amplitude = energy.sqrt()
        self.level = (energy * amplitude).sum(1) / (amplitude.sum(1) + 1e-20) + 1e-30
        self.power, self._absolute_level = power, absolute_level
        """Not divided by `level`, as the tracks are."""
        self.energy = energy / self.level

    @cached_property
    def pitch(self) -> Pitch:
        return track_pitch(self.low_band)

    @cached_property
    def f0_hz(self) -> Tensor:
        return (self.pitch.octaves * np.log(2)).exp() * LOWEST_HZ

    @cached_property
    def voiced(self) -> Tensor:
        return self.pitch.voicing > 0.0

    @cached_property
    def voiced_or_best(self) -> Tensor:
        """Voiced frames or, where there are none, the nearest to it, so that no series is empty."""
        return self.pitch.voicing >= op("Min", self.pitch.voicing.max(1), 0.0)

    @cached_property
    def voiced_formants_hz(self) -> Tensor:
        return formants_hz(keep_frames(self._lags, self.voiced_or_best))

    @cached_property
    def energies_db(self) -> Tensor:
        """The whole band, the low band and the high band."""
        relative = decibels(self._bands / self.level + FLOOR)
        return relative + decibels(self.level) if self._absolute_level else relative

    @cached_property
    def unfloored_mel(self) -> Tensor:
        return self._mel / self.level

    @cached_property
    def mel_power(self) -> Tensor:
        return self.unfloored_mel + FLOOR / 10

    @cached_property
    def mel_db(self) -> Tensor:
        return decibels(self.mel_power)

    @cached_property
    def mfcc_norm(self) -> Tensor:
        return cepstrum(self.mel_db, range(1, 11)).square().sum(0).sqrt()


def _quietest_frames(energy: Tensor) -> Tensor:
    """Weights that give twice the mean of the quietest eighth of the frames."""
    lowest, _ = sort(energy, first=energy.length(1) / 8 + 1)
    quiet = (energy <= lowest[:, -1:]).to(FLOAT)
    return (quiet / (0.5 * quiet.sum(1))).reshape(-1, 1)


def _subtract(power: Tensor, quiet: Tensor) -> Tensor:
    """Take off twice the noise, which fluctuates, but leave a twentieth of every bin."""
    return op("Relu", power - power @ quiet) + 0.05 * power
