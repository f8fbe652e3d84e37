"""A corpus in one feature set: what may be trained on, and what is only ever tested on."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..configs.cache import cached, file_fingerprint, fingerprint
from ..configs.errors import VoxError, notice
from ..configs.parallel import run_all
from ..configs.task import Task
from ..corpora.audio import Recording, find_audio
from ..corpora.augment import Augmenter
from ..edge.model import LONGEST_MEAN_S
from ..features.cutting import Cut
from ..features.extraction import Windows
from ..features.sets import FeatureSet
from .corpus import BACKGROUND, TRAIN_ONLY, Corpus
from .settings import Settings
from .sources import CLEAN, revisit

AUGMENTED, TIMELINE = "augmented", "timeline"
MOST_COPIES = 60_000
"""A large corpus is varied already, so it gets fewer copies of each window."""
COPIES_WEIGHT = 2
"""However many copies there are, together they weigh at most this multiple of the originals."""
BACKGROUND_WEIGHT, NOISE_WEIGHT = 0.3, 0.5
"""Likewise background, and noise alone, against ordinary speech, which is what is hard to tell from the rest."""
NOISE_BATCH = 50
GENERATED = -1
"""The row of a window that holds generated noise alone."""


class TrainingSet(NamedTuple):
    """Windows to learn from: clean ones, their altered copies and generated noise."""

    values: NDArray
    classes: NDArray
    layers: pd.DataFrame
    units: NDArray
    weight: NDArray
    row: NDArray
    is_copy: NDArray
    is_background: NDArray

    def where(self, wanted: NDArray) -> "TrainingSet":
        return TrainingSet(*(column[wanted] for column in self))


@dataclass
class Dataset:
    corpus: Corpus
    features: FeatureSet
    tests: dict[str, Windows]
    """Clean windows, then each condition's, and the whole timeline of recordings with timed labels."""
    copies: Windows
    noises: Windows
    """Generated noise alone, and ordinary speech made to resemble anger."""
    task: Task

    def training_set(self, layers: pd.DataFrame, *, without: str | None = None) -> TrainingSet:
        """Everything outside one fold. A copy is always on its source's side."""
        rows, clean = self.corpus.rows, self.tests[CLEAN]
        allowed = [GENERATED, *rows.index[(rows["fold"] != without) & (rows["fold"] != "test")]]
        parts = [part.where(np.isin(part.row, allowed)) for part in (clean, self.copies, self.noises)]
        windows = Windows.join(parts)
        source = rows[["class", "unit", "role"]].reindex(windows.row)
        part = np.repeat(range(3), [len(part.row) for part in parts])
        is_copy, generated = part > 0, part == 2
        weight = np.where(is_copy, min(1, COPIES_WEIGHT * len(parts[0].row) / max(len(parts[1].row), 1)), 1.0)
        classes = source["class"].fillna(self.task.ordinary or "").to_numpy(str)
        easy = generated | (source["role"] == BACKGROUND).to_numpy()
        if hard := weight[~easy & (classes == self.task.ordinary)].sum():
            weight[generated] = NOISE_WEIGHT * hard / max(generated.sum(), 1)
            weight[easy & ~generated] *= min(1, BACKGROUND_WEIGHT * hard / (weight[easy & ~generated].sum() or 1))
        units = np.where(windows.row == GENERATED, -1 - np.arange(len(generated)) % 4, source["unit"]).astype(int)
        labels = layers.reindex(windows.row).reset_index(drop=True)
        labels.loc[generated] = None
        # Background stands under the first branch that has ordinary rows: it is calm, but has no gender.
        for layer in self.task.layers:
            if layer.name in labels and layer.name != "gender":
                usual = set(labels[layer.name][classes == self.task.ordinary])
                labels.loc[easy, layer.name] = next((branch for branch in layer.branches if branch in usual), None)
        return TrainingSet(windows.values, classes, labels, units, weight, windows.row, is_copy, easy)


def describe(
    corpus: Corpus, name: str, features: FeatureSet, settings: Settings, *, for_testing: bool = True
) -> Dataset:
    rows, task = corpus.rows, settings.task
    if name not in corpus.clean:
        corpus.clean[name] = revisit(rows, features, {CLEAN: settings.cut}, settings).windows[CLEAN]
    tests = {CLEAN: corpus.clean[name]}
    copies = noises = tests[CLEAN].where(np.zeros(len(tests[CLEAN].row), bool))
    if augmenter := _augmenter(corpus, len(tests[CLEAN].row), settings):
        cuts = {AUGMENTED: replace(settings.cut, augmenter=augmenter)}
        copies = revisit(rows[rows["fold"] != "test"], features, cuts, settings).windows[AUGMENTED]
        if task.ordinary and "noise" in augmenter.effects:
            noises = _noise_alone(augmenter, features, len(copies.row), settings)
            talk = rows[(rows["fold"] != "test") & (rows["class"] == task.ordinary) & (rows["role"] != BACKGROUND)]
            lookalikes = replace(augmenter, effects=("lookalike", *augmenter.effects), copies=augmenter.copies / 4)
            if len(talk):
                cuts = {AUGMENTED: replace(settings.cut, augmenter=lookalikes)}
                noises = Windows.join([noises, revisit(talk, features, cuts, settings).windows[AUGMENTED]])
    if for_testing:
        tests |= harder_tests(rows[rows["fold"] != TRAIN_ONLY], features, settings)
    if settings.normalise_speakers:
        noises = noises.where(noises.row != GENERATED)
        copies, noises = (_per_speaker(part, tests[CLEAN], rows) for part in (copies, noises))
        tests = {cut: _per_speaker(windows, windows, rows) for cut, windows in tests.items() if cut != TIMELINE}
    return Dataset(corpus, features, tests, copies, noises, task)


def harder_tests(rows: pd.DataFrame, features: FeatureSet, settings: Settings) -> dict[str, Windows]:
    """The rows under each condition and, where labels are timed, their recordings as `detect` hears them."""
    task = settings.task
    tests: dict[str, Windows] = {}
    background = rows["role"] == BACKGROUND
    if cuts := {condition.name: replace(settings.cut, condition=condition) for condition in settings.conditions}:
        tests |= revisit(rows[~background], features, cuts, settings).windows
    # A corpus with any times or long recordings is timed as a whole: its rides without an event count too.
    has_times = rows["start"].notna() | rows["end"].notna() | (rows["recording_s"] > LONGEST_MEAN_S)
    timed = rows[background | rows["source"].isin(rows["source"][has_times])]
    if len(timed) and task.ordinary:
        if all(Path(path).is_file() for path in timed["path"].unique()):
            timeline = Cut.timeline(task.window.seconds, task.events.hop_s)
            tests |= revisit(timed, features, {TIMELINE: timeline}, settings).windows
        else:
            notice("episodes and false alarms are not scored: that needs the recordings, and some are gone.")
    return tests


def _augmenter(corpus: Corpus, windows: int, settings: Settings) -> Augmenter | None:
    wanted = settings.task.augment
    if not (settings.augment and wanted.copies):
        if settings.noise:
            raise VoxError("--noise needs augmentation: drop --no-augment, or set augment.copies in the task.")
        return None
    files = tuple((path.resolve(), file_fingerprint(path)) for source in settings.noise for path in find_audio(source))
    tested = {condition.file[0] for condition in settings.conditions if condition.file} if files else set()
    forbidden = {*corpus.rows["digest"], *map(_digest, tested)}
    corpus.noise_digests = [_digest(path) for path, _ in files]
    for (path, _), digest in zip(files, corpus.noise_digests, strict=True):
        if digest in forbidden - {""}:
            raise VoxError(f"{path}: is --noise for training, but is also tested on. Keep the two apart.")
    return Augmenter(wanted.effects, min(wanted.copies, round(MOST_COPIES / windows, 2)), settings.seed, files)


def _digest(path: Path) -> str:
    recording = Recording(path)
    for _ in recording.native_blocks():
        pass
    return recording.digest


def _noise_alone(augmenter: Augmenter, features: FeatureSet, copies: int, settings: Settings) -> Windows:
    length = round((settings.task.window.seconds or 3) * features.rate)
    batches = range(int(np.clip(copies / 3, 100, 2500)) // NOISE_BATCH)
    work = partial(_noise_batch, augmenter=augmenter, features=features, length=length)
    values = np.concatenate(list(run_all(work, batches, jobs=settings.reading.jobs, what="noise")))
    zeros = np.zeros(len(values))
    return Windows(np.full(len(values), GENERATED), zeros, zeros, values, zeros + np.nan)


def _noise_batch(batch: int, *, augmenter: Augmenter, features: FeatureSet, length: int) -> NDArray:
    def compute() -> dict[str, NDArray]:
        rng = np.random.default_rng([augmenter.seed, batch])
        sounds = (augmenter.noise_alone(rng, rate=features.rate, length=length) for _ in range(NOISE_BATCH))
        return {"values": np.stack([features(sound) for sound in sounds])}

    return cached(fingerprint("noise", 1, batch, augmenter.key, features.key, length), compute)["values"]


def _per_speaker(windows: Windows, reference: Windows, rows: pd.DataFrame) -> Windows:
    """Z-scores by each speaker's own statistics, as much of the literature does."""
    by_speaker = pd.DataFrame(reference.values).groupby(rows["speaker"][reference.row].to_numpy())
    speakers = rows["speaker"][windows.row].to_numpy()
    mean, deviation = by_speaker.mean().loc[speakers].to_numpy(), by_speaker.std(ddof=0).loc[speakers].to_numpy()
    return windows._replace(values=((windows.values - mean) / (deviation + 1e-6)).astype(np.float32))
