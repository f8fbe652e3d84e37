"""All that a run needs from its recordings, decided before any is decoded, so that each is decoded once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.augment import Augmenter
from ..audio.decoding import Recording, stated_seconds
from ..audio.finding import find_audio
from ..audio.windows import DEFAULT_WINDOW_S, TIMELINE, Windows
from ..corpora import roles
from ..edge.model import LONGEST_MEAN_S
from ..features.sets import FeatureSet
from ..support.cache import cached, file_fingerprint, fingerprint
from ..support.errors import VoxError, notice
from ..support.parallel import run_all
from .cutting import Cut
from .dataset import COPIES, GENERATED, LOOKALIKES
from .settings import Settings

MOST_COPIES = 60_000
"""A large corpus is varied already, so it gets fewer copies of each window."""
NOISE_BATCH = 50

Cuts = dict[str, tuple[Cut, pd.Series]]
"""By name: a cut, and True for the rows that it is wanted of."""


def recording_seconds(rows: pd.DataFrame) -> pd.Series:
    """As a feature table or the file's header states it."""
    unknown = rows["path"][rows["recording_s"].isna() & (rows["start"].isna() | rows["end"].isna())].unique()
    return rows["recording_s"].fillna(
        rows["path"].map({path: stated_seconds(Path(path)) for path in unknown}).astype(float)
    )


def training_cuts(rows: pd.DataFrame, augmenter: Augmenter, settings: Settings) -> Cuts:
    task, learnt = settings.task, rows["part"].isin([roles.EXAMPLE, roles.BACKGROUND])
    cuts = {COPIES: (replace(settings.cut, augmenter=augmenter), learnt)}
    if task.ordinary and "noise" in augmenter.effects:
        lookalikes = replace(augmenter, effects=("lookalike", *augmenter.effects), copies=augmenter.copies / 4)
        talk = (rows["part"] == roles.EXAMPLE) & (rows["class"] == task.ordinary)
        cuts[LOOKALIKES] = replace(settings.cut, augmenter=lookalikes), talk
    return cuts


def testing_cuts(rows: pd.DataFrame, seconds: pd.Series, scored: pd.Series, settings: Settings) -> Cuts:
    """The rows under each condition and, where labels are timed, their recordings as `detect` hears them."""
    task, background = settings.task, rows["part"] == roles.BACKGROUND
    cuts = {each.name: (replace(settings.cut, condition=each), scored & ~background) for each in settings.conditions}
    # A corpus with any times or long recordings is timed as a whole: its rides without an event count too.
    has_times = rows["start"].notna() | (rows["end"] < seconds - 1) | (seconds > LONGEST_MEAN_S)
    timed = scored & (background | rows["source"].isin(rows["source"][has_times]))
    if timed.any() and task.ordinary:
        if gone(rows[timed]):
            notice("episodes and false alarms are not scored: that needs the recordings, and some are gone.")
        else:
            cuts[TIMELINE] = Cut.timeline(task.window.seconds, task.events.hop_s), timed
    return cuts


def gone(rows: pd.DataFrame) -> list[str]:
    """The recordings that a feature table names, but that are no longer there."""
    return [path for path in rows["path"][rows["recording_s"].notna()].unique() if not Path(path).is_file()]


def make_augmenter(rows: pd.DataFrame, seconds: pd.Series, settings: Settings) -> Augmenter | None:
    wanted, cut = settings.task.augment, settings.cut
    if not (settings.augment and wanted.copies):
        if settings.noise:
            raise VoxError("--noise needs augmentation: drop --no-augment, or set augment.copies in the task.")
        return None
    files = tuple((path.resolve(), file_fingerprint(path)) for source in settings.noise for path in find_audio(source))
    lengths = np.fmin(rows["end"], seconds) - rows["start"].fillna(0)
    windows = len(rows) + (np.ceil((lengths - cut.seconds).clip(lower=0) / cut.hop_s).sum() if cut.seconds else 0)
    return Augmenter(wanted.effects, min(wanted.copies, round(MOST_COPIES / windows, 2)), settings.seed, files)


def noise_digests(augmenter: Augmenter, rows: pd.DataFrame, settings: Settings) -> Sequence[str]:
    """Of the user's noise recordings, none of which may be tested on."""
    digests = {path: _digest(path) for path, _ in augmenter.noise_files}
    tested = {condition.file[0] for condition in settings.conditions if condition.file} if digests else set()
    forbidden = {*rows["digest"], *map(_digest, tested)} - {""}
    for path, digest in digests.items():
        if digest in forbidden:
            raise VoxError(f"{path}: is --noise for training, but is also tested on. Keep the two apart.")
    return list(digests.values())


def _digest(path: Path) -> str:
    recording = Recording(path)
    for _ in recording.native_blocks():
        pass
    return recording.digest


def noise_alone(augmenter: Augmenter, features: FeatureSet, copies: int, settings: Settings) -> Windows:
    length = round((settings.task.window.seconds or DEFAULT_WINDOW_S) * features.rate)
    batches = range(int(np.clip(copies / 3, 100, 2500)) // NOISE_BATCH)
    work = partial(_noise_batch, augmenter=augmenter, features=features, length=length)
    values = np.concatenate(list(run_all(work, batches, jobs=settings.reading.jobs, what="noise")))
    return Windows.timeless(np.full(len(values), GENERATED), values)


def _noise_batch(batch: int, *, augmenter: Augmenter, features: FeatureSet, length: int) -> NDArray:
    def compute() -> dict[str, NDArray]:
        rng = np.random.default_rng([augmenter.seed, batch])
        sounds = (augmenter.noise_alone(rng, rate=features.rate, length=length) for _ in range(NOISE_BATCH))
        return {"values": np.stack([features(sound) for sound in sounds])}

    return cached(fingerprint("noise", 1, batch, augmenter.key, features.key, length), compute)["values"]
