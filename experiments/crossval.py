"""The one evaluation path: every model sees the same folds, and is scored only on what it did not hear."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.windows import CLEAN, TIMELINE
from ..datasets.dataset import Dataset, TrainingSet
from ..datasets.protocol import fold_names
from ..datasets.settings import Settings
from ..hierarchy import CascadeClassifier
from ..hierarchy.importance import leaning
from ..hierarchy.tree import CLASS_LAYER
from ..scoring.results import Result, Scores, assess
from ..support.parallel import run_all
from .entries import Entry
from .training import fit_model, predict


@dataclass
class FoldResult:
    model: Any
    seconds: float
    tuned: dict[str, Any]
    scores: Scores
    leaning: pd.DataFrame | None = None


def cross_validate(
    entry: Entry, data: Dataset, layers: pd.DataFrame, settings: Settings, *, final: Any = None
) -> tuple[Result, Any]:
    """The result, and the first fold's model. The tree that is drawn is `final`'s, or else that model's."""
    work = partial(_fold, entry=entry, data=data, layers=layers, settings=settings)
    # A network uses every core by itself.
    jobs = 1 if entry.is_network else settings.reading.jobs
    folds = fold_names(data.rows)
    results = list(run_all(work, folds, jobs=jobs, what=f"{entry.model} folds"))

    def merge(part: str, key: str, test: str) -> NDArray:
        pieces = [getattr(result.scores, part)[key] for result in results]
        merged = np.full((len(data.tests[test].row), pieces[0].shape[1]), np.nan)
        for fold, piece in zip(folds, pieces, strict=True):
            merged[_in_fold(data, test, fold)] = piece
        return merged

    first = results[0].scores
    tests = {test: merge("tests", test, test) for test in first.tests}
    on_clean = [{key: merge(part, key, CLEAN) for key in getattr(first, part)} for part in ("layers", "told", "guided")]
    drawn = final or results[0].model
    outline = drawn.outline() if isinstance(drawn, CascadeClassifier) else []
    scores = Scores(first.names, tests, *on_clean)
    scores.timeline_layers = {key: merge("timeline_layers", key, TIMELINE) for key in first.timeline_layers}
    result = assess(
        entry._asdict(), data.rows, layers, data.tests, scores, data.task, seed=settings.seed, outline=outline
    )
    result.summary["cost"] = {"training_s": float(np.mean([fold.seconds for fold in results]))}
    if leanings := [fold.leaning for fold in results if fold.leaning is not None]:
        result.summary["leaning"] = pd.concat(leanings).groupby(level=0, sort=False).mean().fillna(0).to_dict()
    if settings.trials:
        result.summary["tuned"] = [fold.tuned for fold in results]
    return result, results[0].model


def _in_fold(data: Dataset, test: str, fold: str) -> NDArray:
    rows = data.rows
    return np.isin(data.tests[test].row, rows.index[rows["fold"] == fold])


def training_set(entry: Entry, data: Dataset, layers: pd.DataFrame, *, without: str | None) -> TrainingSet:
    # Chance is one answer for all folds. Each fold's own majority would be the class that its test rows most lack.
    return data.training_set(layers, without=None if entry.model == "majority" else without)


def tune_and_fit(entry: Entry, train: TrainingSet, settings: Settings) -> tuple[Any, dict[str, Any]]:
    """The model, and what a search inside this training set chose for it, if the run has trials."""
    tuned = {}
    if settings.trials:
        from .search import nested_search

        tuned = nested_search(entry, train, settings)
    return fit_model(entry, train, settings, tuned), tuned


def _fold(fold: str, *, entry: Entry, data: Dataset, layers: pd.DataFrame, settings: Settings) -> FoldResult:
    train, started = training_set(entry, data, layers, without=fold), time.perf_counter()
    model, tuned = tune_and_fit(entry, train, settings)
    seconds = getattr(model, "seconds_", time.perf_counter() - started)

    classes = {CLASS_LAYER: data.classes}
    # Noise may stand under a branch that no row has.
    branches = {layer.name: layer.branches for layer in data.task.layers}
    names = {name: sorted({*layers[name].dropna(), *branches.get(name, ())}) for name in layers} | classes
    held_out = {test: windows.where(_in_fold(data, test, fold)) for test, windows in data.tests.items()}
    clean = held_out.pop(CLEAN)
    by_layer = predict(model, clean.values, names)
    tests = {CLEAN: by_layer.pop(CLASS_LAYER)}
    others = {test: predict(model, windows.values, names) for test, windows in held_out.items()}
    tests |= {test: own.pop(CLASS_LAYER) for test, own in others.items()}
    truth = layers.loc[clean.row]
    scores, answers = Scores(names, tests, by_layer, timeline_layers=others.get(TIMELINE, {})), by_layer
    for depth, name in enumerate(layers):
        scores.guided[name] = answers[name]
        answers = predict(model, clean.values, names, given=truth.iloc[:, : depth + 1].to_dict("series"))
        scores.told[name] = scores.guided[CLASS_LAYER] = answers[CLASS_LAYER]
    result = FoldResult(model if fold == fold_names(data.rows)[0] else None, seconds, tuned, scores)
    if isinstance(model, CascadeClassifier):
        truth = truth.assign(**{CLASS_LAYER: data.rows["class"][clean.row].to_numpy()})
        result.leaning = leaning(model, clean.values, truth, train.values[~train.is_copy], data.names)
    return result
