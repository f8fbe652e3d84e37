"""The classic 240 values: 8 tracks x 3 series x 10 statistics."""

import numpy as np

from ..support.graph import FLOAT, concat
from .spectra import smooth
from .statistics import SERIES, STATISTICS, Block, series_statistics
from .tracks import Tracks, keep_frames

VOICE_TRACKS = ("f0", "f1", "f2", "f3")
SOUND_TRACKS = ("energy", "low_energy", "high_energy", "mfcc_norm")
SMOOTHING_FRAMES = 5


def classic(tracks: Tracks) -> list[Block]:
    """F0 and the formants are in octaves above 1 Hz, over voiced frames only; all 0 if none is voiced."""
    f0_hz = keep_frames(tracks.f0_hz, tracks.voiced_or_best)
    octaves = concat([f0_hz, tracks.voiced_formants_hz]).log() * (1 / np.log(2))
    voice = series_statistics(smooth(octaves, SMOOTHING_FRAMES), 4) * tracks.voiced.to(FLOAT).max(1)
    sound = smooth(concat([tracks.energies_db, tracks.mfcc_norm]), SMOOTHING_FRAMES)
    sound = series_statistics(sound, 4)
    columns = [f"{series}_{statistic}" for series in SERIES for statistic in STATISTICS]
    return [Block(voice, VOICE_TRACKS, columns), Block(sound, SOUND_TRACKS, columns)]
