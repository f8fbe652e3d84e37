"""Synthetic voices: for the demo, for tests and for babble. They prove plumbing, never accuracy."""

import csv
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy import fft

RATE = 16_000
VOWELS_HZ = np.array([[730, 1090, 2440], [530, 1840, 2480], [300, 2200, 2900], [570, 840, 2410], [340, 900, 2240]])
"""A man's first three formants in five vowels, near Peterson and Barney's means."""
MOODS = {
    # pitch ratio, pitch spread in octaves, syllables a second, corner of the source's roll-off in Hz
    "anger": (1.55, 0.22, 5.5, 900),
    "happiness": (1.45, 0.30, 4.6, 350),
    "neutral": (1.0, 0.10, 4.0, 180),
    "sadness": (0.9, 0.05, 2.8, 90),
}


def vowel(f0_hz: NDArray, formants_hz: NDArray, *, corner_hz: float = 150) -> NDArray:
    """Pulses that follow `f0_hz`, one value a sample, through a tract with those formants."""
    phase = np.pi * np.cumsum(f0_hz) / RATE + 1e-9
    harmonics = 2 * np.floor(0.47 * RATE / f0_hz.max()) + 1
    pulses = (np.sin(harmonics * phase) / np.sin(phase) - 1).astype(np.float32)
    size = fft.next_fast_len(len(pulses) + 400, real=True)
    hz = fft.rfftfreq(size, 1 / RATE).astype(np.float32)
    turn = 2 * np.pi * hz / RATE
    delay, gain, denominator = np.cos(turn) - 1j * np.sin(turn), 1.0, 1 + 1j * hz / float(corner_hz)
    for formant_hz in [*formants_hz, *(formants_hz[2] + 1000 * np.arange(1, 5))]:
        pole = complex(np.exp(2 * np.pi * (1j * formant_hz - 25 - 0.015 * formant_hz) / RATE))
        gain *= abs(1 - pole) ** 2
        denominator *= 1 + delay * (abs(pole) ** 2 * delay - 2 * pole.real)
    sound = fft.irfft(fft.rfft(pulses, size) * gain / denominator, size)[: len(pulses)]
    return (0.1 * sound / sound.std()).astype(np.float32)


def utterance(rng: np.random.Generator, *, f0_hz: float, tract: float, mood: str, seconds: float) -> NDArray:
    """Syllables of random vowels. `tract` scales the formants: about 1 for men and 1.17 for women."""
    ratio, spread, pace, corner_hz = np.array(MOODS[mood]) * rng.lognormal(0, [0.08, 0.2, 0.1, 0.35])
    parts: list[NDArray] = []
    while sum(map(len, parts)) < seconds * RATE:
        length = int(RATE / pace * rng.uniform(0.5, 1.1))
        contour = f0_hz * ratio * 2 ** np.linspace(rng.normal(0, spread), rng.normal(0, spread), length)
        sound = vowel(contour, rng.choice(VOWELS_HZ) * tract, corner_hz=corner_hz)
        parts.append(sound * np.hanning(length) ** 0.5 * rng.uniform(0.4, 1))
        parts.append(rng.normal(0, rng.choice([0.0005, 0.006]), int(RATE / pace * rng.uniform(0.1, 0.4))))
    speech = np.concatenate(parts)[: int(seconds * RATE)]
    return (speech + rng.normal(0, 3e-4, len(speech))).astype(np.float32)


def write_corpus(folder: Path, *, speakers: int = 6, takes: int = 4, seed: int = 0) -> Path:
    """Write a small labelled corpus, and give the path of its manifest."""
    rng, rows = np.random.default_rng(seed), [["file", "speaker", "gender", "emotion"]]
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(speakers):
        # Another seed gives other voices, so they must not pass for the same people.
        speaker = f"synthetic_{number + 1:02}" + (f"_of_seed_{seed}" if seed else "")
        gender, f0_hz, tract = [("female", 205.0, 1.17), ("male", 115.0, 1.0)][number % 2]
        f0_hz, tract = f0_hz * rng.lognormal(0, 0.08), tract * rng.lognormal(0, 0.03)
        for mood in MOODS:
            for take in range(takes):
                name = f"synthetic_{number + 1:02}_{mood}_{take + 1}.wav"
                speech = utterance(rng, f0_hz=f0_hz, tract=tract, mood=mood, seconds=rng.uniform(1.5, 3.4))
                soundfile.write(folder / name, speech.clip(-1, 1), RATE)
                rows.append([name, speaker, gender, mood])
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"
