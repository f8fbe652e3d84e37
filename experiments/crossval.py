"""The one evaluation path: every model sees the same folds, and is scored only on what it did not hear."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..configs.parallel import run_all
from ..hierarchy import CascadeClassifier
from ..hierarchy.tree import CLASS_LAYER
from .dataset import Dataset, TrainingSet
from .importance import leaning
from .settings import Entry, Settings
from .sources import CLEAN
from .training import fit_model, predict


@dataclass
class Scores:
    """Out-of-fold probabilities, a row per window of the matching test. NaN where a row is never tested."""

    names: dict[str, list[str]]
    """The columns of each layer, "class" last."""
    tests: dict[str, NDArray]
    layers: dict[str, NDArray]
    """On clean windows."""
    told: dict[str, NDArray] = field(default_factory=dict)
    """Class probabilities when the true labels of this layer and those above it are given."""
    guided: dict[str, NDArray] = field(default_factory=dict)
    """A layer's own probabilities when the true labels above it are given."""


@dataclass
class FoldResult:
    model: Any
    seconds: float
    tuned: dict[str, Any]
    scores: Scores
    leaning: pd.DataFrame | None = None


def cross_validate(
    entry: Entry, data: Dataset, layers: pd.DataFrame, settings: Settings
) -> tuple[Scores, list[FoldResult]]:
    work = partial(_fold, entry=entry, data=data, layers=layers, settings=settings)
    # A network uses every core by itself.
    jobs = 1 if entry.is_network else settings.reading.jobs
    folds = data.corpus.folds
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
    return Scores(first.names, tests, *on_clean), results


def _in_fold(data: Dataset, test: str, fold: str) -> NDArray:
    rows = data.corpus.rows
    return np.isin(data.tests[test].row, rows.index[rows["fold"] == fold])


def _fold(fold: str, *, entry: Entry, data: Dataset, layers: pd.DataFrame, settings: Settings) -> FoldResult:
    # Chance is one answer for all folds. Each fold's own majority would be the class that its test rows most lack.
    train = data.training_set(layers, without=None if entry.model == "majority" else fold)
    started = time.perf_counter()
    tuned = _tune(entry, train, settings)
    model = fit_model(entry, train, settings, tuned)
    seconds = getattr(model, "seconds_", time.perf_counter() - started)

    classes = {CLASS_LAYER: data.corpus.classes}
    names = {name: sorted(layers[name].dropna().unique()) for name in layers} | classes
    held_out = {test: windows.where(_in_fold(data, test, fold)) for test, windows in data.tests.items()}
    clean = held_out.pop(CLEAN)
    by_layer = predict(model, clean.values, names)
    tests = {CLEAN: by_layer.pop(CLASS_LAYER)}
    tests |= {test: predict(model, windows.values, classes)[CLASS_LAYER] for test, windows in held_out.items()}
    truth = layers.loc[clean.row]
    scores, answers = Scores(names, tests, by_layer), by_layer
    for depth, name in enumerate(layers):
        scores.guided[name] = answers[name]
        answers = predict(model, clean.values, names, given=truth.iloc[:, : depth + 1].to_dict("series"))
        scores.told[name] = scores.guided[CLASS_LAYER] = answers[CLASS_LAYER]
    result = FoldResult(model if fold == data.corpus.folds[0] else None, seconds, tuned, scores)
    if isinstance(model, CascadeClassifier):
        truth = truth.assign(**{CLASS_LAYER: data.corpus.rows["class"][clean.row].to_numpy()})
        result.leaning = leaning(
            model, clean.values, truth, train.values[~train.is_copy], getattr(data.features, "groups", {})
        )
    return result


def _tune(entry: Entry, train: TrainingSet, settings: Settings) -> dict[str, Any]:
    if not settings.trials:
        return {}
    from .search import nested_search

    return nested_search(entry, train, settings)
