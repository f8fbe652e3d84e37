"""The extended set: the classic 240 values and seven groups that describe timbre and movement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..support.graph import FLOAT, INT, Tensor, concat, op
from . import pitch
from .spectra import HOP, SAMPLE_RATE, decibels, smooth
from .statistics import STATISTICS, Block, track_statistics
from .tracks import FLOOR, MEL_BANDS, Tracks, cepstrum, keep_frames, mel_filters

FRAMES_PER_S = SAMPLE_RATE // HOP
BANDS = [f"band{band + 1}" for band in range(MEL_BANDS)]
CEPSTRA = [f"c{number}" for number in range(1, 15)]


def _averaging(weight: Tensor) -> Tensor:
    """Rows of frame weights -> columns that average a track when multiplied on its right."""
    return (weight / (weight.sum(1) + 1e-3)).T


def _runs(count: int, *, of: int) -> NDArray:
    """Rows that each add up a run of neighbours, among `count` values."""
    run = np.arange(count) // of
    return (np.unique(run)[:, None] == run).astype(float)


def _change(rows: Tensor, reach: int = 1) -> Tensor:
    """Each frame's value `reach` frames later, less that `reach` frames earlier."""
    padded = op("Pad", rows, [0, reach, 0, reach], mode="edge")
    return padded[:, 2 * reach :] - padded[:, : -2 * reach]


def _moments(rows: Tensor, names: Sequence[str], over: Mapping[str, Tensor]) -> Block:
    weights = concat([_averaging(weight) for weight in over.values()], axis=1)
    mean = rows @ weights
    deviation = ((rows.square() @ weights - mean.square()).clip(0.0) + 1e-4).sqrt()
    return Block(concat([mean, deviation], axis=1), names, [f"{o}_{m}" for m in ("mean", "sd") for o in over])


class Frames:
    """Tracks that several groups need. Frames are weighted softly, so that none counts all at once."""

    def __init__(self, tracks: Tracks) -> None:
        self.tracks = tracks
        self.energy_db = decibels(tracks.energy + FLOOR)
        self.semitones = tracks.pitch.octaves * 12.0
        self.active = op("Sigmoid", (self.energy_db + 30.0) * 0.3)
        self.voiced = op("Sigmoid", tracks.pitch.voicing * 30.0)
        self.unvoiced = self.active * (1.0 - self.voiced)
        self.loud = tracks.energy.sqrt()
        self.over_voiced = _averaging(self.voiced)

    @cached_property
    def mfcc(self) -> Tensor:
        return cepstrum(self.tracks.mel_db, range(1, len(CEPSTRA) + 1))

    @cached_property
    def loudness(self) -> Tensor:
        """Each band's power to the 0.3, after Stevens's law."""
        return (self.tracks.mel_db * (0.03 * np.log(10))).exp()

    def weights(self, *names: str) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in names}


def mfcc(f: Frames) -> Iterator[Block]:
    """Timbre: the mean and spread of 14 cepstral coefficients, and how fast each moves."""
    yield _moments(f.mfcc, CEPSTRA, f.weights("active", "voiced", "unvoiced"))
    speed, over_active = _change(f.mfcc), _averaging(f.active)
    movement = [abs(speed) @ over_active, abs(_change(f.mfcc, 3)) @ over_active]
    movement += [abs(speed) @ f.over_voiced, abs(_change(speed)) @ f.over_voiced]
    yield Block(concat(movement, axis=1), CEPSTRA, ["speed", "slow_speed", "voiced_speed", "voiced_acceleration"])


def mel(f: Frames) -> Iterator[Block]:
    """The spectrum's outline: each mel band's level in dB against its frame's, and how fast it moves."""
    yield _moments(f.tracks.mel_db - f.energy_db, BANDS, f.weights("voiced", "unvoiced"))
    speed = _change(f.tracks.mel_db)
    movement = [abs(speed) @ f.over_voiced, (speed.square() @ _averaging(f.active) + 1e-4).sqrt()]
    yield Block(concat(movement, axis=1), BANDS, ["voiced_speed", "rms_speed"])


def shape(f: Frames) -> Iterator[Block]:
    """Eight tracks that sum up each frame's spectrum: their moments, and their statistics within 35 dB of the peak."""
    magnitude, band = f.tracks.mel_power.sqrt(), np.arange(MEL_BANDS, dtype=float)[None]
    share, loudness = magnitude / magnitude.sum(0), f.loudness.sum(0)
    centroid = band @ share
    rows = {
        "centroid": centroid,
        "spread": (band**2 @ share - centroid.square()).clip(0.0).sqrt(),
        "entropy": -(share * share.log()).sum(0),
        "flatness": f.tracks.mel_db.mean(0) - f.energy_db,
        "flux": (_change(share).square().sum(0) + 1e-9).sqrt(),
        "harmonicity": f.tracks.pitch.harmonicity,
        "loudness": loudness,
        "loudness_slope": _change(loudness),
    }
    stacked = concat(list(rows.values()))
    yield _moments(stacked, list(rows), f.weights("voiced", "unvoiced", "loud"))
    audible = smooth(keep_frames(stacked, f.energy_db >= f.energy_db.max(1) - 35.0), 3)
    yield Block(track_statistics(audible), list(rows), STATISTICS)


def prosody(f: Frames) -> Iterator[Block]:
    """Melody and pace: how pitch and energy move, their course over six stages of the clip, and changes a frame."""
    for reach in (1, 2, 4):
        # The clip keeps an octave error from counting as a leap.
        glide, swell = _change(f.semitones, reach).clip(-2.0 * reach, 2.0 * reach), _change(f.energy_db, reach)
        rows = {"f0_slope": glide, "f0_speed": abs(glide), "f0_rise": op("Relu", glide)}
        rows |= {"f0_root_speed": abs(glide).sqrt(), "f0_bend": abs(_change(glide)), "f0_with_energy": glide * swell}
        rows |= {"energy_slope": swell, "energy_speed": abs(swell), "energy_rise": op("Relu", swell)}
        around = op("Pad", f.voiced, [0, reach, 0, reach])
        throughout = f.voiced * around[:, 2 * reach :] * around[:, : -2 * reach]
        yield _moments(concat(list(rows.values())), list(rows), {f"{20 * reach}ms": throughout})

    progress = f.voiced.cumsum(1) / (f.voiced.sum(1) + 1e-3)
    near_stage = ((progress - np.linspace(0, 1, 6)[:, None]).square() * -30.0).exp()
    stages = _averaging(near_stage * f.voiced)
    contours = concat([f.semitones, f.energy_db, f.mfcc[:1], f.tracks.pitch.harmonicity])
    names = ["f0", "energy", "c1", "harmonicity"]
    yield Block(contours @ (stages - f.over_voiced), names, [f"stage{stage}" for stage in range(1, 7)])

    pace = concat([f.voiced, abs(_change(concat([f.voiced, f.active, smooth(f.loudness.sum(0), 7)])))])
    names = ["voicing", "voicing_changes", "pauses", "syllables"]
    yield Block(pace.sum(1) / (f.active.sum(1) + 1e-3), names, ["rate"])


def modulation(f: Frames) -> Iterator[Block]:
    """Rhythm: the share of six envelopes' fluctuation that lies in each of eight bands from 1 to 32 Hz."""
    quarters = _runs(MEL_BANDS, of=7)
    envelopes = concat([quarters @ f.loudness, f.voiced, (f.semitones - f.semitones @ f.over_voiced) * f.voiced])
    envelopes = envelopes - envelopes.mean(1)
    hz = np.geomspace(1, 32, 24)
    frame_number = op("Range", 0, f.voiced.length(1).reshape(), 1).to(FLOAT).reshape(-1, 1)
    phase = frame_number * (2 * np.pi * hz / FRAMES_PER_S)
    power = (envelopes @ op("Cos", phase)).square() + (envelopes @ op("Sin", phase)).square()
    power = power @ _runs(len(hz), of=3).T
    names = ["quarter1", "quarter2", "quarter3", "quarter4", "voicing", "f0"]
    yield Block((power / (power.sum(1) + 1e-6) + 1e-5).log(), names, [f"{rate:.1f}hz" for rate in hz[1::3]])


def voice(f: Frames) -> Iterator[Block]:
    """Breathy or pressed: the first four harmonics against each other and the gaps between, and noisiness by band."""
    f0_bin = (f.tracks.pitch.octaves * np.log(2)).exp() * (pitch.LOWEST_HZ / pitch.BIN_HZ[1])
    harmonics_then_gaps = np.array([1, 2, 3, 4, 1.5, 2.5, 3.5])[:, None]
    bins = (f0_bin * harmonics_then_gaps + 0.5).to(INT).clip(0, len(pitch.BIN_HZ) - 1)
    level_db = decibels(f.tracks.low_band.pick(bins, 0) / (f.tracks.low_band.sum(0) + 1e-20) + 1e-6)
    h1, h2, h3, h4, gap1, gap2, gap3 = np.eye(7)
    rows = {"h1": h1, "h1_h2": h1 - h2, "h2_h4": h2 - h4, "h1_h3": h1 - h3}
    rows |= {"depth1": (h1 + h2) / 2 - gap1, "depth2": (h2 + h3) / 2 - gap2, "depth3": (h3 + h4) / 2 - gap3}
    yield _moments(np.stack(list(rows.values())) @ level_db, list(rows), f.weights("voiced", "loud"))

    # The squared mean of a band's magnitudes over their mean square: near 1 for noise, and less for harmonics.
    in_fours = _runs(MEL_BANDS, of=4)
    bands = in_fours @ mel_filters()
    squared_sum = (bands @ f.tracks.power.sqrt()).square() / f.tracks.level
    evenness = squared_sum / ((in_fours * bands.sum(1)[:, None]) @ f.tracks.unfloored_mel + 1e-12)
    names = [f"noisiness{band}" for band in range(1, 8)]
    yield _moments(decibels(evenness + 1e-3), names, f.weights("voiced", "unvoiced", "loud"))


def coupling(f: Frames) -> Iterator[Block]:
    """What moves together: the correlation of each pair of seven tracks, over the voiced frames."""
    names = ["f0", "energy", *CEPSTRA[:4], "harmonicity"]
    rows = concat([f.semitones, f.energy_db, f.mfcc[:4], f.tracks.pitch.harmonicity])
    rows = rows - rows @ f.over_voiced
    rows = rows / (rows.square() @ f.over_voiced + 1e-4).sqrt()
    first, second = np.triu_indices(len(names), 1)
    correlations = ((rows * f.over_voiced.T) @ rows.T).reshape(-1).take(first * len(names) + second)
    yield Block(correlations, [f"{names[a]}_{names[b]}" for a, b in zip(first, second, strict=True)], ["r"])


GROUPS: tuple[Callable[[Frames], Iterator[Block]], ...] = (mfcc, mel, shape, prosody, modulation, voice, coupling)


def extended(tracks: Tracks) -> dict[str, list[Block]]:
    frames = Frames(tracks)
    return {group.__name__: list(group(frames)) for group in GROUPS}
