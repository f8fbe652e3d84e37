"""Altered copies of training windows, as a moving car and its microphone would deliver them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft

from . import noise
from .noise import Rng
from .voices import RATE

SNR_DB = {"road": (-15, 15), "engine": (-12, 15), "wind": (-3, 20), "fan": (3, 30), "babble": (5, 25)}
"""Rumble is mostly below the voice, so it is mixed louder."""
RECORDED_SNR_DB = (-10, 20)
CHANCE = {"noise": 0.8, "reverb": 0.4, "band": 0.5, "gain": 1, "clip": 0.1, "shift": 0.7, "speed": 0.6}
CHANCE |= {"pitch_shift": 0.3, "time_stretch": 0.3, "lookalike": 1}


@dataclass(frozen=True)
class Augmenter:
    effects: tuple[str, ...]
    copies: float
    """Per window, on average."""
    seed: int
    noise_files: tuple[tuple[Path, str], ...] = ()
    """The user's own noise, each with the fingerprint of its content."""

    @property
    def key(self) -> list[object]:
        """Raise the first number whenever the sound of a copy changes."""
        return [1, self.effects, self.copies, self.seed, [content for _, content in self.noise_files]]

    def __call__(self, window: NDArray, rng: Rng, *, rate: int, length: int | None) -> list[NDArray]:
        return [self._copy(window, rng, rate, length) for _ in range(int(self.copies + rng.random()))]

    def _copy(self, sound: NDArray, rng: Rng, rate: int, length: int | None) -> NDArray:
        drawn = {effect for effect in self.effects if rng.random() < CHANCE[effect]}
        if len(sound) < rate // 10:
            drawn &= {"noise", "gain"}
        if "lookalike" in drawn:
            sound = _lookalike(sound, rng, rate, length or len(sound))
        if "speed" in drawn:
            sound = soxr.resample(sound, rate * rng.uniform(0.9, 1.1), rate, quality="LQ")
        if drawn & {"pitch_shift", "time_stretch"}:
            sound = _vocode(sound, rng, rate, drawn)
        if "reverb" in drawn:
            sound = _reverberate(sound, rng, rate)
        signal_power = noise.power(sound)
        sound = (_shift(sound, rng, length) if "shift" in drawn else sound)[:length]
        if "noise" in drawn:
            bed, snr_db = self._bed(rng, rate)
            sound = sound + noise.at_snr(noise.excerpt(bed, len(sound), rng), signal_power=signal_power, snr_db=snr_db)
        if "band" in drawn:
            sound = _microphone(sound, rng, rate)
        if "clip" in drawn:
            limit = abs(sound).max() * rng.uniform(0.25, 0.8)
            sound = sound.clip(-limit, limit)
        if "gain" in drawn:
            sound = sound * 10 ** (rng.uniform(-6, 6) / 20)
        return sound.astype(np.float32, copy=False)

    def _bed(self, rng: Rng, rate: int) -> tuple[NDArray, float]:
        if self.noise_files and rng.random() < 0.5:
            path, content = self.noise_files[rng.integers(len(self.noise_files))]
            return noise.recorded(path, content, rate=rate), rng.uniform(*RECORDED_SNR_DB)
        kind = list(SNR_DB)[rng.choice(len(SNR_DB), p=[0.35, 0.2, 0.1, 0.15, 0.2])]
        bed = noise.generated(kind, int(rng.integers(noise.BEDS_PER_KIND)), seed=self.seed, rate=rate)
        return bed, rng.uniform(*SNR_DB[kind])

    def noise_alone(self, rng: Rng, *, rate: int, length: int) -> NDArray:
        """A window in which nobody speaks."""
        sound = noise.excerpt(self._bed(rng, rate)[0], length, rng)
        if (draw := rng.random()) > 0.4:
            event = soxr.resample(noise.clatter(rng, length * RATE // rate + 1), RATE, rate, "LQ")
            event = _reverberate(np.resize(event, length), rng, rate)
            sound = event + noise.at_snr(sound, signal_power=noise.power(event), snr_db=rng.uniform(-8, 35))
        elif draw < 0.15:
            # A crowd is the noise most like speech, so it comes in more forms: any pitch, any room.
            crowd = noise.generated("babble", int(rng.integers(noise.BEDS_PER_KIND)), seed=self.seed, rate=rate)
            crowd = soxr.resample(noise.excerpt(crowd, 2 * length, rng), rate * rng.uniform(0.8, 1.5), rate, "LQ")
            crowd = _microphone(_reverberate(crowd[:length], rng, rate), rng, rate)
            sound = crowd + noise.at_snr(sound, signal_power=noise.power(crowd), snr_db=rng.uniform(0, 30))
        sound = sound * np.float32(10 ** rng.uniform(-3, -0.7) / (sound.std() + 1e-9))
        return _microphone(sound, rng, rate) if rng.random() < 0.5 else sound


def _lookalike(sound: NDArray, rng: Rng, rate: int, length: int) -> NDArray:
    """A harmless sound that resembles anger: a squeal as high as a child's or an animal's, or a crowd of raised voices.

    It is made of one ordinary window alone, so it stays in that window's fold.
    """
    if rng.random() < 0.6:
        return soxr.resample(sound, rate * rng.uniform(1.5, 2.6), rate, "LQ")
    voices = [soxr.resample(sound, rate * rng.uniform(0.9, 1.45), rate, "LQ") for _ in range(5)]
    crowd = np.sum([noise.excerpt(voices[n % 5], length, rng) for n in range(rng.integers(8, 40))], axis=0)
    return crowd / np.float32(4)


def _vocode(sound: NDArray, rng: Rng, rate: int, drawn: set[str]) -> NDArray:
    import librosa

    if "pitch_shift" in drawn:
        sound = librosa.effects.pitch_shift(sound, sr=rate, n_steps=rng.uniform(-2, 2), n_fft=512)
    if "time_stretch" in drawn:
        sound = librosa.effects.time_stretch(sound, rate=rng.uniform(0.8, 1.25), n_fft=512)
    return sound


def _shift(sound: NDArray, rng: Rng, length: int | None) -> NDArray:
    """Lose a little of one end and, where there is room, stand anywhere in a full window."""
    cut = rng.integers(len(sound) // 6 + 1)
    sound = sound[cut:] if rng.random() < 0.5 else sound[: len(sound) - cut]
    room = max((length or 0) - len(sound), 0)
    before = rng.integers(room + 1)
    return np.pad(sound, (before, room - before))


def _reverberate(sound: NDArray, rng: Rng, rate: int) -> NDArray:
    """The direct sound and a decaying tail; a cabin's dies away in 50 to 300 ms."""
    taps = int(rng.uniform(0.05, 0.3) * rate)
    response = rng.standard_normal(taps, np.float32) * np.logspace(0, -3, taps, dtype=np.float32)
    response *= 10 ** (rng.uniform(-15, 0) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = fft.next_fast_len(len(sound) + taps, real=True)
    return fft.irfft(fft.rfft(sound, size) * fft.rfft(response, size), size)[: len(sound)]


def _microphone(sound: NDArray, rng: Rng, rate: int) -> NDArray:
    """An uneven response, often with the bass or the treble cut off."""
    size = fft.next_fast_len(len(sound), real=True)
    hz = fft.rfftfreq(size, 1 / rate)
    gain = noise.bumps(rng, hz, depth_db=3)
    if rng.random() < 0.5:
        top_hz = rng.choice([3500, 3900, rng.uniform(3900, 7500)])
        gain *= np.clip((top_hz - hz) / 300, 0, 1)
    if rng.random() < 0.3:
        gain *= np.clip(hz / rng.uniform(100, 350), 0, 1) ** 3
    return fft.irfft(fft.rfft(sound, size) * gain.astype(np.float32), size)[: len(sound)]
