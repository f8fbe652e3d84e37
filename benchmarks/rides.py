"""Six hours of rides made of voices, sounds and noises that no shipped model may learn from.

A ride has two or three people of one corpus, with calm and lively talk, song, household sounds and pauses, over real car
and street noise. Calm talk is near -30 dBFS, and each person's other emotions keep their recorded level against it. An
episode is 8 s or more of acted anger, or one scream. Settings are chosen on the first half; the second is only reported.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from common import CAR, DATA, manifest
from scipy import signal

from voxcascade.corpora import read_audio
from voxcascade.support.cache import cache_folder, file_fingerprint

RATE = 16_000
RIDES_EACH, MINUTES = 6, 15
HALVES = {"ravdess": "first", "nemo": "first", "ased": "second", "aesdd": "second"}
CALM, LIVELY = ["neutral", "calm", "sadness"], ["happiness", "surprise", "fear", "disgust"]
CHANCES = {"calm talk": 0.55, "lively talk": 0.2, "song": 0.03, "sound": 0.08, "pause": 0.14}
MICROPHONES = ("plain", "clipped", "automatic gain")


@cache
def sound(path):
    return read_audio(path)


def at_level(samples, dbfs):
    return samples * 10 ** (dbfs / 20) / (samples.std() + 1e-9)


@cache
def sounds_of(half):
    """Screams, and other sounds. Each half has every second speaker of one set, and every second clip of the other."""
    household, vocal = (manifest(DATA / name / "manifest.csv") for name in ("household", "vocal_events"))
    parity = int(half == "second")
    own = pd.concat([household[parity::2], vocal[pd.factorize(vocal["speaker"])[0] % 2 == parity]])
    is_scream = own["label"].str.contains("scream")
    return own[is_scream], own[~is_scream]


class Cast:
    """The people of one ride."""

    def __init__(self, corpus, rng):
        rows = manifest(DATA / corpus / "manifest.csv")
        moods = rows.groupby("speaker")["emotion"].agg(set)
        able = [name for name, own in moods.items() if "anger" in own and own & set(CALM) and own & set(LIVELY)]
        self.rng, self.people = rng, list(rng.choice(able, rng.integers(2, 4), replace=False))
        self.rows, self.gains = rows[rows["speaker"].isin(self.people)], {}
        for name, calm in self.rows[self.rows["emotion"].isin(CALM)].groupby("speaker"):
            usual = np.median([sound(path).std() for path in calm["file"]])
            self.gains[name] = 10 ** (rng.uniform(-33, -27) / 20) / usual

    def talk(self, moods, seconds):
        """One person's clips, for at least that long, and the mood of the first."""
        name = self.rng.choice(self.people)
        own, parts = self.rows[(self.rows["speaker"] == name) & self.rows["emotion"].isin(moods)], []
        own = own[own["emotion"] == (mood := self.rng.choice(own["emotion"]))]
        while sum(map(len, parts)) < seconds * RATE:
            parts += [self.gains[name] * sound(self.rng.choice(own["file"])), np.zeros(self.rng.integers(RATE // 2))]
        return np.concatenate(parts[:-1] if len(parts[-1]) < sum(map(len, parts)) - seconds * RATE else parts), mood


def assemble(corpus, number):
    """The ride, and what happens in it as (start, end, what)."""
    rng = np.random.default_rng([list(HALVES).index(corpus), number])
    cast, (screams, others) = Cast(corpus, rng), sounds_of(HALVES[corpus])
    songs, parts, spans, now, due = manifest(DATA / "song/manifest.csv"), [], [], 0.0, rng.uniform(20, 60)
    while now < 60 * MINUTES:
        what = rng.choice(list(CHANCES), p=list(CHANCES.values()))
        if now > due:
            what, due = rng.choice(["anger", "scream"]), now + rng.uniform(45, 90)
        if what == "anger":
            part, _ = cast.talk(["anger"], rng.uniform(8, 12))
        elif what == "scream":
            part = at_level(sound(rng.choice(screams["file"])), rng.uniform(-22, -12))
        elif what == "song":
            part = at_level(sound(rng.choice(songs["file"])), rng.uniform(-32, -22))
        elif what == "sound":
            row = others.iloc[rng.integers(len(others))]
            part, what = at_level(sound(row["file"])[: 10 * RATE], rng.uniform(-38, -20)), row["label"]
        elif what == "pause":
            part = np.zeros(int(rng.uniform(1, 8) * RATE))
        else:
            part, what = cast.talk(CALM if what == "calm talk" else LIVELY, rng.uniform(1, 5))
        spans.append((now, now + len(part) / RATE, str(what)))
        parts += [part, np.zeros(rng.integers(RATE // 10, RATE // 2))]
        now += (len(parts[-2]) + len(parts[-1])) / RATE
    ride, street = np.concatenate(parts), manifest(DATA / "street/manifest.csv")["file"][number % 6]
    for noise, dbfs in ((CAR, rng.uniform(-38, -26)), (street, rng.uniform(-50, -40))):
        ride += at_level(np.resize(sound(noise), len(ride)), dbfs)
    return ride, spans


def through(microphone, ride, spans):
    if microphone == "clipped":
        ride = ride.copy()
        for part in (ride[int(a * RATE) : int(b * RATE)] for a, b, what in spans if what in ("anger", "scream")):
            part /= np.quantile(abs(part), 1 - 0.16)
    elif microphone == "automatic gain":
        decay = np.exp(-1 / (0.05 * RATE))
        ride = 0.1 * ride / np.sqrt(signal.lfilter([1 - decay], [1, -decay], ride**2) + 1e-6)
    return ride.clip(-1, 1)


def rides(microphone="plain"):
    """A row for all that happens in every ride. The audio is kept in the cache until this file changes."""
    folder = cache_folder() / "rides" / file_fingerprint(Path(__file__))[:12] / microphone
    if not (folder / "rides.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = []
        for corpus, half in HALVES.items():
            for number in range(RIDES_EACH):
                ride, spans = assemble(corpus, number)
                soundfile.write(path := folder / f"{corpus}{number}.wav", through(microphone, ride, spans), RATE)
                rows += [(str(path), corpus, half, *span) for span in spans]
        pd.DataFrame(rows, columns=["path", "corpus", "half", "start", "end", "what"]).to_csv(
            folder / "rides.csv", index=False
        )
    return pd.read_csv(folder / "rides.csv")
