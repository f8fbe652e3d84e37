"""Time-frequency inputs for the CNN references."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from ..support.cache import fingerprint
from ..support.errors import import_extra

THESIS_KINDS = ("mel", "cqt", "chroma", "mfcc", "stft")
SCALES: dict[str, Callable[[NDArray], NDArray]] = {
    "melscale": lambda hz: 2595 * np.log10(1 + hz / 700),
    "erb": lambda hz: 21.4 * np.log10(1 + 0.00437 * hz),  # Glasberg and Moore
    "bark": lambda hz: 26.81 * hz / (1960 + hz) - 0.53,  # Traunmüller
    "log": np.log10,
}
"""The crowd-sound method's frequency axes."""
KINDS = (*THESIS_KINDS, *SCALES)
CROWD_RATE, CROWD_WINDOW, CROWD_HOP_S, CROWD_ROWS = 44_100, 400, 0.0045, 227
COLOURS = 64
CROWD_FLOOR_DB, CROWD_RANGE_DB = -110, 90


@dataclass(frozen=True)
class Spectrogram:
    """A window -> (rows, frames), lowest frequency first."""

    name: str
    seconds: float
    loudness_lufs: float | None = None

    @property
    def rate(self) -> int:
        return CROWD_RATE if self.name in SCALES else 16_000

    @property
    def key(self) -> str:
        return fingerprint(1, astuple(self), _library("librosa").__version__)

    def __call__(self, window: NDArray) -> NDArray:
        # A short clip is repeated: padding would tell the network how long it is.
        window = np.resize(window, round(self.seconds * self.rate))
        lufs = -23.0 if self.loudness_lufs is None and self.name in SCALES else self.loudness_lufs
        if lufs is None:
            window = window * np.float32(0.1 / (window.std() + 1e-9))
        else:
            window = normalise_loudness(window, rate=self.rate, lufs=lufs)
        return _crowd(window, self.name) if self.name in SCALES else _thesis(window, self.name).astype(np.float16)


def _library(name: str) -> ModuleType:
    return import_extra(name, extra="cnn", needed_for="a spectrogram")


def normalise_loudness(sound: NDArray, *, rate: int, lufs: float) -> NDArray:
    """Scale to an integrated loudness (ITU-R BS.1770). Sound under the meter's gate stays as it is."""
    pyloudnorm = _library("pyloudnorm")
    measured = pyloudnorm.Meter(rate).integrated_loudness(np.resize(sound, max(len(sound), rate // 2)))
    return sound * np.float32(10 ** ((lufs - measured) / 20)) if np.isfinite(measured) else sound


def _thesis(window: NDArray, kind: str) -> NDArray:
    librosa = _library("librosa")
    if kind == "cqt":
        return librosa.amplitude_to_db(abs(librosa.cqt(window, sr=16_000, fmin=55, n_bins=84)))
    power = abs(librosa.stft(window, n_fft=512 if kind == "stft" else 1024, hop_length=512)) ** 2
    if kind == "stft":
        return librosa.power_to_db(power)
    if kind == "chroma":
        return librosa.feature.chroma_stft(S=power, sr=16_000, tuning=0)
    mel_db = librosa.power_to_db(librosa.feature.melspectrogram(S=power, sr=16_000, n_mels=64))
    return mel_db if kind == "mel" else librosa.feature.mfcc(S=mel_db, n_mfcc=40)


@cache
def row_hz(scale: str) -> NDArray:
    """The frequency of each image row: even steps on the scale from 20 Hz to 20 kHz."""
    hz = np.geomspace(20, 20_000, 8192)
    warped = SCALES[scale](hz)
    return np.interp(np.linspace(warped[0], warped[-1], CROWD_ROWS), warped, hz)


@cache
def _fourier_rows(scale: str) -> NDArray:
    window = np.hamming(CROWD_WINDOW)
    phase = 2 * np.pi * np.outer(row_hz(scale), np.arange(CROWD_WINDOW)) / CROWD_RATE
    return (np.stack([np.cos(phase), np.sin(phase)]) * window / window.sum()).astype(np.float32)


def _crowd(window: NDArray, scale: str) -> NDArray:
    """Indices into the colour map. The transform is taken at each row's own frequency."""
    frames = np.lib.stride_tricks.sliding_window_view(window, CROWD_WINDOW)[:: round(CROWD_HOP_S * CROWD_RATE)]
    level_db = 10 * np.log10(((_fourier_rows(scale) @ np.ascontiguousarray(frames).T) ** 2).sum(axis=0) + 1e-20)
    return ((level_db - CROWD_FLOOR_DB) / CROWD_RANGE_DB * COLOURS).clip(0, COLOURS - 1).astype(np.uint8)
