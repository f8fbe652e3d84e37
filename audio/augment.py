"""Altered copies of training windows, as a moving car and its microphone would deliver them."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft

from ..support.errors import import_extra
from . import noise
from .noise import Rng
from .voices import RATE

SNR_DB = {"road": (-15, 15), "engine": (-12, 15), "wind": (-3, 20), "fan": (3, 30), "babble": (5, 25)}
"""Rumble is mostly below the voice, so it is mixed louder."""
RECORDED_SNR_DB = (-10, 20)
CHANCE = {"noise": 0.8, "reverb": 0.4, "band": 0.5, "gain": 1, "clip": 0.3, "agc": 0.2, "shift": 0.7, "speed": 0.6}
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
        return [4, self.effects, self.copies, self.seed, [content for _, content in self.noise_files]]

    def __call__(self, window: NDArray, rng: Rng, *, rate: int, length: int | None) -> list[NDArray]:
        return [self.copy(window, rng, rate, length) for _ in range(int(self.copies + rng.random()))]

    def copy(self, sound: NDArray, rng: Rng, rate: int, length: int | None, *, louder_db: float = 0) -> NDArray:
        """`louder_db` is how far above talk the sound stands against the noise."""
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
            sound = reverberate(sound, rng, rate)
        signal_power = noise.power(sound)
        sound = (_shift(sound, rng, length) if "shift" in drawn else sound)[:length]
        if "noise" in drawn:
            bed, snr_db = self._bed(rng, rate)
            snr_db += louder_db
            sound = sound + noise.at_snr(noise.excerpt(bed, len(sound), rng), signal_power=signal_power, snr_db=snr_db)
        if "band" in drawn:
            sound = _microphone(sound, rng, rate)
        if "clip" in drawn:
            limit = np.quantile(abs(sound[sound != 0][::4]), 1 - rng.uniform(0.005, 0.3)) if sound.any() else 0
            sound = sound.clip(-limit, limit)
        if "agc" in drawn:
            sound = _automatic_gain(sound, rng, rate)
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
            event = reverberate(np.resize(event, length), rng, rate)
            sound = event + noise.at_snr(sound, signal_power=noise.power(event), snr_db=rng.uniform(-8, 35))
        elif draw < 0.15:
            # A crowd is the noise most like speech, so it comes in more forms: any pitch, any room.
            crowd = noise.generated("babble", int(rng.integers(noise.BEDS_PER_KIND)), seed=self.seed, rate=rate)
            crowd = soxr.resample(noise.excerpt(crowd, 2 * length, rng), rate * rng.uniform(0.8, 1.5), rate, "LQ")
            crowd = _microphone(reverberate(crowd[:length], rng, rate), rng, rate)
            sound = crowd + noise.at_snr(sound, signal_power=noise.power(crowd), snr_db=rng.uniform(0, 30))
        sound = sound * np.float32(10 ** rng.uniform(-3, -0.7) / (sound.std() + 1e-9))
        return _microphone(sound, rng, rate) if rng.random() < 0.5 else sound


def _lookalike(sound: NDArray, rng: Rng, rate: int, length: int) -> NDArray:
    """A harmless sound that resembles anger: a squeal as high as a child's, a crowd of raised voices, or a laugh.

    It is made of one ordinary window alone, so it stays in that window's fold.
    """
    if (draw := rng.random()) < 0.25:
        return _laugh(sound, rng, rate)
    if draw < 0.7:
        return soxr.resample(sound, rate * rng.uniform(1.5, 2.6), rate, "LQ")
    voices = [soxr.resample(sound, rate * rng.uniform(0.9, 1.45), rate, "LQ") for _ in range(5)]
    crowd = np.sum([noise.excerpt(voices[n % 5], length, rng) for n in range(rng.integers(8, 40))], axis=0)
    return crowd / np.float32(4)


def _laugh(sound: NDArray, rng: Rng, rate: int) -> NDArray:
    """The loudest syllable, again and again, sinking and fading."""
    half = int(rng.uniform(0.05, 0.11) * rate)
    middle = int(abs(sound).argmax())
    call, height, calls = sound[max(middle - half, 0) : middle + half], rng.uniform(0.9, 1.5), []
    for number in range(rng.integers(4, 14)):
        one = soxr.resample(call, rate * height * 0.98**number * rng.lognormal(0, 0.05), rate, "LQ")
        one = one + rng.uniform(0, 0.5) * one.std() * rng.standard_normal(len(one))
        calls += [
            one * np.hanning(len(one)) ** 0.6 * 0.93**number * rng.uniform(0.6, 1),
            np.zeros(int(rng.uniform(0.03, 0.12) * rate)),
        ]
    return np.concatenate(calls).astype(np.float32)


def _vocode(sound: NDArray, rng: Rng, rate: int, drawn: set[str]) -> NDArray:
    librosa = import_extra("librosa", extra="librosa", needed_for="augmenting with pitch_shift or time_stretch")
    if "pitch_shift" in drawn:
        sound = librosa.effects.pitch_shift(sound, sr=rate, n_steps=rng.uniform(-2, 2), n_fft=512)
    if "time_stretch" in drawn:
        sound = librosa.effects.time_stretch(sound, rate=rng.uniform(0.8, 1.25), n_fft=512)
    return sound


def _shift(sound: NDArray, rng: Rng, length: int | None) -> NDArray:
    """Lose a little of one end and, where there is room, stand anywhere in a full window, or go on talking."""
    cut = rng.integers(len(sound) // 6 + 1)
    sound = sound[cut:] if rng.random() < 0.5 else sound[: len(sound) - cut]
    room = max((length or 0) - len(sound), 0)
    if room and rng.random() < 0.4:
        again = np.pad(sound, (0, int(rng.uniform(0.02, 0.15) * (len(sound) + room))))
        return np.resize(np.roll(again, rng.integers(len(again))), len(sound) + room)
    before = rng.integers(room + 1)
    return np.pad(sound, (before, room - before))


def _fft_size(least: int) -> int:
    """A multiple of 1,024, which is nearly twice as fast as the next length that SciPy calls fast."""
    return 1024 * fft.next_fast_len(math.ceil(least / 1024), real=True)


def reverberate(
    sound: NDArray,
    rng: Rng,
    rate: int,
    *,
    decay_s: tuple[float, float] = (0.05, 0.3),
    tail_db: tuple[float, float] = (-15, 0),
) -> NDArray:
    """The direct sound and a decaying tail; a cabin's dies away in 50 to 300 ms."""
    taps = int(rng.uniform(*decay_s) * rate)
    response = rng.standard_normal(taps, np.float32) * np.logspace(0, -3, taps, dtype=np.float32)
    response *= 10 ** (rng.uniform(*tail_db) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = _fft_size(len(sound) + taps)
    return fft.irfft(fft.rfft(sound, size) * fft.rfft(response, size), size)[: len(sound)]


def _automatic_gain(sound: NDArray, rng: Rng, rate: int) -> NDArray:
    """Even out the level, as phones do: partly or wholly, within 20 to 500 ms."""
    from scipy import signal  # here, since importing it takes longer than most commands do

    decay, mean = np.exp(-1 / (0.02 * 25 ** rng.random() * rate)), noise.power(sound) + 1e-20
    power = signal.lfilter([1 - decay], [1, -decay], sound**2 / mean, zi=[decay * rng.random()])[0]
    return sound * (power + 10 ** rng.uniform(-4, -2)) ** -rng.uniform(0.3, 0.55)


def _microphone(sound: NDArray, rng: Rng, rate: int) -> NDArray:
    """An uneven response, often with the bass or the treble cut off."""
    size = _fft_size(len(sound))
    hz = fft.rfftfreq(size, 1 / rate)
    gain = noise.bumps(rng, hz, depth_db=3)
    if rng.random() < 0.5:
        top_hz = rng.choice([3500, 3900, rng.uniform(3900, 7500)])
        gain *= np.clip((top_hz - hz) / 300, 0, 1)
    if rng.random() < 0.3:
        gain *= np.clip(hz / rng.uniform(100, 350), 0, 1) ** 3
    return fft.irfft(fft.rfft(sound, size) * gain.astype(np.float32), size)[: len(sound)]
