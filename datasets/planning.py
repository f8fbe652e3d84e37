"""All that a run needs from its recordings, decided before any is decoded, so that each is decoded once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..audio.augment import Augmenter
from ..audio.decoding import Recording, stated_seconds
from ..audio.finding import find_audio
from ..audio.staging import AMID_TALK, PER_SCREAM, Interrupter
from ..audio.windows import TIMELINE
from ..corpora import roles
from ..corpora.labels import picked
from ..edge.model import LONGEST_MEAN_S
from ..support.cache import file_fingerprint
from ..support.errors import VoxError, notice
from .cutting import Cut
from .dataset import COPIES, LOOKALIKE
from .settings import Settings

MOST_COPIES = 60_000
"""A large corpus is varied already, so it gets fewer copies of each window."""

Cuts = dict[str, tuple[Cut, pd.Series]]
"""By name: a cut, and True for the rows that it is wanted of."""


def recording_seconds(rows: pd.DataFrame) -> pd.Series:
    """As a feature table or the file's header states it."""
    unknown = rows["path"][rows["recording_s"].isna() & (rows["start"].isna() | rows["end"].isna())].unique()
    return rows["recording_s"].fillna(
        rows["path"].map({path: stated_seconds(Path(path)) for path in unknown}).astype(float)
    )


def training_cuts(rows: pd.DataFrame, seconds: pd.Series, augmenter: Augmenter, settings: Settings) -> Cuts:
    task, learnt = settings.task, rows["part"].isin([roles.EXAMPLE, roles.BACKGROUND])
    cuts = {COPIES: (replace(settings.cut, augmenter=augmenter), learnt)}
    if task.ordinary and "noise" in augmenter.effects:
        lookalikes = replace(augmenter, effects=("lookalike", *augmenter.effects), copies=augmenter.copies / 4)
        talk = (rows["part"] == roles.EXAMPLE) & (rows["class"] == task.ordinary)
        cuts[LOOKALIKE] = replace(settings.cut, augmenter=lookalikes), talk
        if not (task.augment.screams and talk.any()):
            return cuts
        for what, each in PER_SCREAM.items():
            copies = AMID_TALK * each * task.augment.screams / _count_windows(rows[talk], seconds[talk], settings.cut)
            interrupter = Interrupter(augmenter.effects, copies, augmenter.seed, augmenter.noise_files, what)
            cuts[what] = replace(settings.cut, augmenter=interrupter), talk
    return cuts


def _count_windows(rows: pd.DataFrame, seconds: pd.Series, cut: Cut) -> float:
    lengths = np.fmin(rows["end"], seconds) - rows["start"].fillna(0)
    return len(rows) + (np.ceil((lengths - cut.seconds).clip(lower=0) / cut.hop_s).sum() if cut.seconds else 0)


def testing_cuts(rows: pd.DataFrame, seconds: pd.Series, scored: pd.Series, settings: Settings) -> Cuts:
    """The rows under each condition and, where labels are timed, their recordings as `detect` hears them."""
    task, background = settings.task, rows["part"] == roles.BACKGROUND
    cuts = {each.name: (replace(settings.cut, condition=each), scored & ~background) for each in settings.conditions}
    # A corpus with any times or long recordings is timed as a whole: its rides without an event count too.
    has_times = rows["start"].notna() | (rows["end"] < seconds - 1) | (seconds > LONGEST_MEAN_S)
    timed = scored & (background | rows["source"].isin(rows["source"][has_times])) & ~picked(rows)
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
    wanted = settings.task.augment
    if not (settings.augment and wanted.copies):
        if settings.noise:
            raise VoxError("--noise needs augmentation: drop --no-augment, or set augment.copies in the task.")
        return None
    files = tuple((path.resolve(), file_fingerprint(path)) for source in settings.noise for path in find_audio(source))
    copies = min(wanted.copies, round(MOST_COPIES / _count_windows(rows, seconds, settings.cut), 2))
    return Augmenter(wanted.effects, copies, settings.seed, files)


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
