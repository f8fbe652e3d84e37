"""Generated screams, and the harmless sounds most like them: song, laughter, breath and machines.

Each takes a generator and gives one sound at `voices.RATE`. They teach a model where no recordings may ship.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from .noise import Rng, coloured, drift
from .voices import RATE, VOWELS_HZ, vowel

OPEN_VOWELS_HZ = np.array(
    [[850, 1300, 2700], [750, 1150, 2600], [750, 1650, 2600], [650, 1000, 2600], [600, 1900, 2700]]
)


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _harmonics(f0_hz: NDArray, *, slope: float) -> tuple[NDArray, NDArray]:
    """A source whose k-th harmonic has the amplitude k ** -slope, and its phase."""
    phase, source = (2 * np.pi * np.cumsum(f0_hz) / RATE % (12 * np.pi)).astype(np.float32), np.zeros(len(f0_hz))
    for k in range(1, min(int(0.48 * RATE / np.median(f0_hz)), 30) + 1):
        source += k**-slope * np.sin(k * phase) * (k * f0_hz < 0.49 * RATE)
    return source / source.std(), phase


def _tract(source: NDArray, formants_hz: NDArray, *, width_hz: float, rng: Rng) -> NDArray:
    """Resonances side by side, each at a level of its own, as a wide-open mouth gives."""
    size = fft.next_fast_len(len(source) + 400, real=True)
    hz, gain = fft.rfftfreq(size, 1 / RATE), 0.01
    for formant_hz, level_db in zip([*formants_hz, formants_hz[2] + 900], (0, 0, -7, -12), strict=True):
        detuning = (hz - formant_hz) / (width_hz * (0.6 + formant_hz / 3000))
        gain = gain + 10 ** ((level_db + rng.normal(0, 5)) / 20) / (1 + detuning**2)
    gain = gain / (1 + (hz / _log_uniform(rng, 1800, 10_000)) ** 4) / (1 + (rng.uniform(50, 600) / (hz + 1)) ** 2)
    return fft.irfft(fft.rfft(source, size) * gain, size)[: len(source)]


def _swell(size: int, *, attack_s: float, release_s: float) -> NDArray:
    time = np.arange(size) / RATE
    return np.minimum(time / attack_s, 1) * np.minimum(time[::-1] / release_s, 1) ** 1.5


def scream(rng: Rng) -> NDArray:
    """A held, strained cry or a few of them, from a man's roar to a shriek, and from a clear note to a rasp."""
    is_shriek = rng.random() < 0.5
    f0_hz = _log_uniform(rng, 600, 2000) if is_shriek else _log_uniform(rng, 230, 600)
    # A low, clear note would be song.
    strain, cries = rng.uniform(0 if f0_hz > 400 else 0.4, 1), []
    for _ in range(count := rng.choice([1, 2, 3], p=[0.85, 0.1, 0.05])):
        size = int(rng.uniform(0.45, 3.6 / count) * RATE)
        cries.append(_cry(rng, size, f0_hz * rng.lognormal(0, 0.08), strain=strain, is_shriek=is_shriek))
        cries.append(np.zeros(int(rng.uniform(0.1, 0.4) * RATE), np.float32))
    return np.concatenate(cries[:-1])


def _cry(rng: Rng, size: int, f0_hz: float, *, strain: float, is_shriek: bool) -> NDArray:
    time = np.arange(size) / RATE
    octaves = rng.normal(-0.04, 0.1) * time / time[-1] + _log_uniform(rng, 0.007, 0.07) * drift(rng, size, per_second=3)
    octaves -= rng.uniform(0.05, 0.7) * np.exp(-time / _log_uniform(rng, 0.02, 0.2))
    octaves -= rng.uniform(0, 0.9) * np.exp(-time[::-1] / _log_uniform(rng, 0.03, 0.4))
    octaves += _log_uniform(rng, 0.003, 0.02) * drift(rng, size, per_second=30)
    octaves += 0.002 * 110**strain * drift(rng, size, per_second=rng.uniform(150, 500))
    source, phase = _harmonics(f0_hz * 2**octaves, slope=rng.uniform(0, 1.5))
    # Roughness is modulation at 30 to 150 Hz. Subharmonics come and go as the folds lose their regular beat.
    roughness = 0.03 * 20**strain * drift(rng, size, per_second=2 * rng.uniform(30, 150))
    doubling = (drift(rng, size, per_second=4) + rng.normal(2 * strain - 1.8, 0.6)).clip(0, 1) * rng.uniform(0.2, 0.9)
    source *= (1 + roughness) * (1 + doubling * np.cos(phase / rng.choice([2, 2, 3])))
    source += _log_uniform(rng, 0.01, 0.4) * rng.standard_normal(size)
    formants_hz = (
        rng.choice(OPEN_VOWELS_HZ)
        * rng.lognormal(0, 0.07, 3)
        * rng.uniform(*((1.1, 1.35) if is_shriek else (0.9, 1.2)))
    )
    sound = _tract(source, formants_hz, width_hz=rng.uniform(100, 300), rng=rng)
    sound *= _swell(
        size, attack_s=_log_uniform(rng, 0.015, 0.2), release_s=_log_uniform(rng, 0.04, 0.5) * min(time[-1], 1.5)
    )
    sound *= np.exp(rng.uniform(0.05, 0.3) * drift(rng, size, per_second=6) - rng.normal(0.5, 0.8) * time / time[-1])
    # A scream often overloads the microphone.
    return np.tanh(sound / sound.std() * _log_uniform(rng, 0.1, 1.2)).astype(np.float32)


def song(rng: Rng) -> NDArray:
    """Syllables on the steady notes of a scale, with vibrato."""
    key_hz, tract, corner_hz = _log_uniform(rng, 100, 420), rng.uniform(0.95, 1.25), _log_uniform(rng, 80, 700)
    beat_s, vibrato = rng.uniform(0.2, 0.6), rng.uniform(0, 0.04)
    notes: list[NDArray] = []
    while sum(map(len, notes)) < 3 * RATE:
        time = np.arange(int(beat_s * rng.choice([1, 1, 2, 3]) * RATE)) / RATE
        octaves = rng.choice([0, 2, 4, 5, 7, 9, 12]) / 12 - rng.uniform(0, 0.12) * np.exp(-time / 0.04)
        octaves += vibrato * np.sin(2 * np.pi * 5.7 * time) + 0.005 * drift(rng, len(time), per_second=30)
        note = vowel(key_hz * 2**octaves, rng.choice(VOWELS_HZ) * tract, corner_hz=corner_hz)
        notes.append(note * _swell(len(time), attack_s=0.04, release_s=0.06) * rng.uniform(0.5, 1))
        notes.append(rng.normal(0, rng.choice([0.0005, 0.008]), int(rng.uniform(0.01, 0.1) * RATE)))
    return np.concatenate(notes).astype(np.float32)


def laughter(rng: Rng) -> NDArray:
    """Bouts of short breathy calls, about five a second, which sink and fade."""
    f0_hz, formants_hz = _log_uniform(rng, 150, 650), rng.choice(OPEN_VOWELS_HZ) * rng.uniform(0.9, 1.25)
    period_s, breath, slope = rng.uniform(0.14, 0.28), _log_uniform(rng, 0.1, 3), rng.uniform(0.5, 2)
    calls: list[NDArray] = []
    while sum(map(len, calls)) < 3 * RATE:
        for number in range(rng.integers(3, 10)):
            time = np.linspace(0, 1, int(period_s * rng.uniform(0.85, 1.15) * RATE))
            octaves = rng.normal(-0.04 * number, 0.1) - rng.uniform(0, 1.5) * (time - 0.25) ** 2
            voiced = np.exp(-(((time - 0.3) / rng.uniform(0.1, 0.25)) ** 2))
            source, _ = _harmonics(f0_hz * 2 ** (octaves + 0.02 * drift(rng, len(time), per_second=200)), slope=slope)
            hiss = breath * rng.standard_normal(len(time)) * (0.15 + 0.4 * voiced)
            calls.append((source * voiced + hiss) * 0.88**number * rng.uniform(0.6, 1))
        calls.append(np.zeros(int(rng.uniform(0.1, 0.9) * RATE)))
    return _tract(np.concatenate(calls), formants_hz, width_hz=rng.uniform(100, 250), rng=rng).astype(np.float32)


def breath(rng: Rng) -> NDArray:
    """Panting, a sigh, a cough or a sneeze: air through the mouth, with little or no voice."""
    formants_hz, is_sudden, parts = rng.choice(VOWELS_HZ) * rng.uniform(0.9, 1.4), rng.random() < 0.6, []
    for _ in range(rng.integers(1, 4)):
        size = int(_log_uniform(rng, 0.2, 0.7 if is_sudden else 1.8) * RATE)
        time = np.linspace(0, 1, size)
        voice, _ = _harmonics(
            _log_uniform(rng, 140, 550) * 2 ** (-rng.uniform(0, 0.8) * time + 0.04 * drift(rng, size, per_second=200)),
            slope=1,
        )
        voiced = rng.choice([0, 0.5, 2]) * np.exp(-(((time - rng.uniform(0.1, 0.8)) / 0.15) ** 2))
        envelope = (
            np.minimum(time * 30, 1) * np.exp(-rng.uniform(1, 5) * time) if is_sudden else np.hanning(size) ** 0.7
        )
        source = (rng.standard_normal(size) + voiced * voice) * envelope
        parts.append(
            _tract(source, formants_hz * rng.lognormal(0, 0.1, 3), width_hz=_log_uniform(rng, 120, 900), rng=rng)
        )
        parts.append(np.zeros(int(rng.uniform(0.05, 0.6) * RATE)))
    return np.concatenate(parts).astype(np.float32)


def siren(rng: Rng) -> NDArray:
    """A wail, a yelp or two tones from a horn loudspeaker, with the echoes of a street."""
    size, period_s = 5 * RATE, _log_uniform(rng, 2, 7) if rng.random() < 0.6 else _log_uniform(rng, 0.15, 2)
    turn = (np.arange(size) / RATE / period_s + rng.random()) % 1
    height = np.interp(turn, [0, rng.uniform(0.25, 0.6), 1], [0, 1, 0]) ** rng.uniform(0.5, 1.5)
    height = np.rint(height) if rng.random() < 0.2 else height
    source, _ = _harmonics(
        _log_uniform(rng, 450, 900) * 2 ** (rng.uniform(0.4, 1.4) * height), slope=rng.uniform(0.5, 2.5)
    )
    sound = _tract(source, np.sort(rng.uniform(900, 3000, 3)), width_hz=rng.uniform(100, 700), rng=rng)
    for _ in range(rng.integers(6)):
        sound = sound + rng.uniform(0.1, 0.7) * np.roll(sound, rng.integers(RATE // 50, RATE * 2 // 3))
    return (sound * np.exp(0.3 * drift(rng, size, per_second=2)))[RATE:].astype(np.float32)


def machine(rng: Rng) -> NDArray:
    """A horn, a beep or a motor: as high as a scream, but dead steady, and often endless."""
    size = int((4 if rng.random() < 0.65 else rng.uniform(0.4, 3)) * RATE)
    source, _ = _harmonics(np.full(size, _log_uniform(rng, 80, 2500)), slope=rng.uniform(0, 2.5))
    source += _log_uniform(rng, 0.03, 30) * coloured(rng, size, lambda hz: (hz + 200) ** -0.2)
    sound = _tract(source, np.sort(rng.uniform(300, 4500, 3)), width_hz=rng.uniform(200, 1500), rng=rng)
    return (sound * _swell(size, attack_s=0.005, release_s=_log_uniform(rng, 0.005, 0.3))).astype(np.float32)


def squeak(rng: Rng) -> NDArray:
    """A hinge, a wiper or a brake: thin, sliding tones, with a knock or two."""
    f0_hz, sound = _log_uniform(rng, 600, 3000), np.zeros(4 * RATE)
    for start in rng.integers(5 * RATE // 2, size=rng.integers(1, 5)):
        size = int(_log_uniform(rng, 0.08, 0.9) * RATE)
        arch = -rng.uniform(0, 4) * (np.linspace(0, 1, size) - rng.random()) ** 2
        tone, _ = _harmonics(f0_hz * 2 ** (rng.normal(0, 0.2) + arch.clip(-1.5)), slope=rng.uniform(0.3, 2))
        sound[start : start + size] += tone * np.hanning(size) * np.exp(0.6 * drift(rng, size, per_second=25))
    for start in rng.integers(3 * RATE, size=rng.integers(4)):
        knock = coloured(rng, RATE // 4, lambda hz: 1 / (1 + hz / 300) ** rng.uniform(0, 1.5))
        sound[start : start + len(knock)] += (
            _log_uniform(rng, 0.3, 6) * knock * np.logspace(0, -rng.uniform(2, 8), len(knock))
        )
    return sound[: 3 * RATE].astype(np.float32)


def crying(rng: Rng) -> NDArray:
    """A baby or someone sobbing: short nasal arches, again and again, with a gasp between them."""
    f0_hz, formants_hz = rng.uniform(300, 560), rng.choice(VOWELS_HZ) * rng.uniform(1.15, 1.8)
    usual_s, slope = _log_uniform(rng, 0.2, 1.2), rng.uniform(0.3, 1.6)
    sobs: list[NDArray] = []
    while sum(map(len, sobs)) < 3 * RATE:
        size = int(usual_s * rng.uniform(0.5, 1.5) * RATE)
        octaves = rng.normal(0, 0.1) - rng.uniform(0.3, 2) * (np.linspace(0, 1, size) - rng.uniform(0.2, 0.5)) ** 2
        source, _ = _harmonics(f0_hz * 2 ** (octaves + 0.04 * drift(rng, size, per_second=14)), slope=slope)
        sobs.append((source + 0.05 * rng.standard_normal(size)) * np.hanning(size) ** 0.4 * rng.uniform(0.4, 1))
        sobs.append(rng.normal(0, rng.choice([0.003, 0.08]), int(rng.uniform(0.08, 0.5) * RATE)))
    return _tract(np.concatenate(sobs), formants_hz, width_hz=rng.uniform(150, 500), rng=rng).astype(np.float32)
