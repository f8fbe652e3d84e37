"""`compare --across`: a model's score on each corpus, by what it was trained on."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from ..audio.windows import CLEAN
from ..datasets import protocol
from ..datasets.dataset import Dataset
from ..datasets.settings import Settings
from ..hierarchy.models import layers_of
from ..hierarchy.tree import CLASS_LAYER
from ..scoring import metrics
from ..scoring.results import Result, pool_rows
from ..support.errors import VoxError
from ..support.parallel import run_all
from .crossval import training_set, tune_and_fit
from .entries import Entry
from .training import predict


def cross_corpora(entry: Entry, data: Dataset, left_out: Result, settings: Settings) -> list[dict[str, Any]]:
    """The cells of the matrix. `left_out` is the result with each corpus as a fold; there `trained_on` is None.

    A corpus's own cell is cross-validated as it would be alone. Each cell scores the classes that its training had.
    """
    labelled, cells = data.rows[data.rows["class"] != ""], []
    from_others = left_out.predictions.set_axis(data.rows.index)[[f"p_{name}" for name in data.classes]]
    for corpus, own in data.rows.groupby("corpus", sort=False):
        if len(known := set(own["class"]) - {""}) < 2:
            raise VoxError(f"{corpus}: has one class only, so --across cannot train on it.")
        alone = replace(data, rows=protocol.cross_validation(own.assign(fold=own["own_fold"]), settings)[0])
        layers = alone.labels(layers_of(entry.model, data.task))
        work = partial(_answers, entry=entry, alone=alone, layers=layers, data=data, settings=settings)
        jobs = 1 if entry.is_network else settings.reading.jobs
        folds = [None, *protocol.fold_names(alone.rows)]
        p = pd.concat(run_all(work, folds, jobs=jobs, what=f"{entry.model} on {corpus}"))
        for tested, rows in labelled.groupby("corpus", sort=False):
            cells.append({"trained_on": corpus, "tested_on": tested} | _score(rows, p, known, data.classes))
        rows, others = labelled[labelled["corpus"] == corpus], labelled[labelled["corpus"] != corpus]
        cells.append(
            {"trained_on": None, "tested_on": corpus} | _score(rows, from_others, set(others["class"]), data.classes)
        )
    return cells


def _answers(
    fold: str | None, *, entry: Entry, alone: Dataset, layers: pd.DataFrame, data: Dataset, settings: Settings
) -> pd.DataFrame:
    """Probabilities for one fold of the corpus in `alone` or, with None, for all the other corpora."""
    model, _ = tune_and_fit(entry, training_set(entry, alone, layers, without=fold), settings)
    rows = data.rows.drop(alone.rows.index) if fold is None else alone.rows[alone.rows["fold"] == fold]
    windows = data.tests[CLEAN].of(rows.index)
    p = predict(model, windows.values, {CLASS_LAYER: data.classes})[CLASS_LAYER]
    return pd.DataFrame(pool_rows(windows.row, p, rows.index, data.task.window.pool), rows.index)


def _score(rows: pd.DataFrame, p: pd.DataFrame, known: set[str], classes: list[str]) -> dict[str, Any]:
    rows = rows[rows["class"].isin(known)]
    if (shared := rows["class"].nunique()) < 2:
        return {"classes": shared, "count": len(rows), "uar": None, "accuracy": None, "auc": None}
    truth = pd.Index(classes).get_indexer(rows["class"])
    return {"classes": shared} | metrics.brief(truth, p.loc[rows.index].to_numpy())
