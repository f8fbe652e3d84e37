"""The front end as ONNX graphs: one for a feature set, one for frame-level tracks."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..audio.decoding import as_waveform
from ..support.graph import BOOL, FLOAT, INT, Port, Tensor, concat, for_each_row, placeholder, to_model
from ..support.runtime import open_session
from .classic import SOUND_TRACKS, VOICE_TRACKS, classic
from .extended import extended
from .spectra import HOP, SAMPLE_RATE
from .tracks import Tracks, cepstrum


class Options(NamedTuple):
    name: str = "classic"
    absolute_level: bool = False
    subtract_noise: bool = False
    silence_db: float | None = None


def _describe(audio: Tensor, options: Options) -> tuple[Tensor, dict[str, str]]:
    """One waveform's feature vector, and each feature's group by name."""
    tracks = Tracks(audio, absolute_level=options.absolute_level, subtract_noise=options.subtract_noise)
    blocks = classic(tracks)
    groups = {f"{row}_{column}": row for block in blocks for row in block.rows for column in block.columns}
    further = extended(tracks) if options.name == "extended" else {}
    for group, more in further.items():
        blocks += more
        groups |= {f"{group}_{row}_{column}": group for block in more for row in block.rows for column in block.columns}
    audible = tracks.peak_power > (0.0 if options.silence_db is None else 10 ** (options.silence_db / 10))
    return concat([(block.values * audible.to(FLOAT)).reshape(-1) for block in blocks]), groups


@cache
def feature_groups(name: str) -> dict[str, str]:
    """Every feature's name, in order, with the group that it belongs to."""
    return _describe(placeholder(), Options(name))[1]


def describe_batch(audio: Tensor, options: Options) -> Tensor:
    """(batch, samples) -> (batch, features)."""
    return for_each_row(lambda row: _describe(row, options)[0], audio, width=len(feature_groups(options.name)))


@cache
def build(options: Options) -> bytes:
    audio, width = placeholder(), len(feature_groups(options.name))
    return to_model(
        {"audio": (audio, FLOAT, ["batch", "samples"])},
        {"features": (describe_batch(audio, options), FLOAT, ["batch", width])},
    ).SerializeToString()


@cache
def _tracks_graph(absolute_level: bool, subtract_noise: bool) -> bytes:
    audio = placeholder()
    tracks = Tracks(audio, absolute_level=absolute_level, subtract_noise=subtract_noise)
    rows = concat([tracks.f0_hz, tracks.energies_db, tracks.mfcc_norm, cepstrum(tracks.mel_db, range(1, 11))])
    outputs: dict[str, Port] = {
        "rows": (rows, FLOAT, [None, None]),
        "formants": (tracks.voiced_formants_hz, FLOAT, [3, None]),
    }
    outputs |= {"voiced": (tracks.voiced, BOOL, [1, None]), "first": (tracks.first_sample, INT, [1])}
    return to_model({"audio": (audio, FLOAT, ["samples"])}, outputs).SerializeToString()


def frame_tracks(audio: ArrayLike, *, absolute_level: bool = False, subtract_noise: bool = False) -> dict[str, NDArray]:
    """The classic tracks, frame by frame, before smoothing.

    Parameters
    ----------
    audio : array of shape (samples,)
        Mono, at 16 kHz.
    absolute_level, subtract_noise : bool
        As for `FeatureExtractor`.

    Returns
    -------
    dict of arrays of shape (frames,)
        `time_s` and `voiced`; `f0` to `f3` in Hz, which are NaN in unvoiced frames; `energy`, `low_energy` and
        `high_energy` in dB; `mfcc_norm`; and `mfcc`, of shape (frames, 10). Frames are 10 ms apart.

    Examples
    --------
    >>> frame_tracks(read_audio("ride.wav", most_s=3))["f0"]
    """
    session = open_session(_tracks_graph(absolute_level, subtract_noise))
    rows, formants, (voiced,), first = session.run(None, {"audio": as_waveform(audio)})
    voice = np.full((4, len(voiced)), np.nan, np.float32)
    if voiced.any():
        voice[:, voiced] = np.vstack([rows[0, voiced], formants])
    tracks = dict(zip(VOICE_TRACKS + SOUND_TRACKS, [*voice, *rows[1:5]], strict=True))
    time_s = (first + HOP * np.arange(len(voiced))) / SAMPLE_RATE
    return {"time_s": time_s, "voiced": voiced, **tracks, "mfcc": rows[5:].T}
