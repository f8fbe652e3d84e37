"""`evaluate`: a stored model file on other labelled audio."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..configs.spelling import key
from ..configs.task import Events, Task
from ..corpora.folds import find_units
from ..corpora.labels import assign_classes, layer_labels
from ..edge.model import Model, warn_if_unfamiliar
from ..hierarchy.models import layers_of
from .comparison import record
from .corpus import Corpus, drop_unmatched
from .crossval import Scores
from .dataset import harder_tests
from .provenance import has_heard
from .results import assess
from .settings import Entry, Settings
from .sources import CLEAN, load


def task_of(model: Model, *, threshold: float | None = None) -> Task:
    """The task that it was trained for, with the event settings that the file now has."""
    events = Events(**{name: getattr(model.info, name) for name in Events.model_fields})
    events = events if threshold is None else events.model_copy(update={"threshold": threshold})
    return Task.model_validate(model.info.task).model_copy(update={"events": events})


def evaluate(model: Model, sources: Sequence[str], settings: Settings, folder: Path) -> dict[str, Any]:
    task, info = settings.task, model.info

    def label(rows: pd.DataFrame) -> pd.DataFrame:
        rows = assign_classes(rows, task, unknown_ok=True)
        rows["class"] = rows["class"].map(key).map({key(name): name for name in info.classes}).fillna("")
        return drop_unmatched(rows, pd.Series(True, rows.index), info.classes)

    rows, tests, skipped = load(sources, None, model, settings, label=label)
    rows = rows.assign(unit=find_units(rows), fold="test")
    corpus = Corpus(
        rows, {}, info.classes, skipped, f"a stored model, tested on {', '.join(rows['corpus'].unique())}", []
    )
    if has_heard(info.trained_on, rows):
        corpus.marks.append("the model was trained on these recordings or speakers")
    tests |= harder_tests(rows, model, settings)
    clean = model.split(tests[CLEAN].values)
    warn_if_unfamiliar(int(np.sum(clean["novelty"] > 1)), len(clean["class"]))
    scores = Scores(
        info.layers | {"class": info.classes},
        {test: model.split(windows.values)["class"].astype(float) for test, windows in tests.items()},
        {name: clean[name] for name in info.layers},
    )
    layers = layer_labels(rows, layers_of(info.trained_on["model"], task)).reindex(columns=list(info.layers))
    result = assess(
        Entry(info.features, info.trained_on["model"]), rows, layers, tests, scores, task, seed=settings.seed
    )
    return record("evaluate", corpus, [result], settings, folder, [info.features])
