"""`evaluate`: a stored model file on other labelled audio."""

from pathlib import Path
from typing import Any

import numpy as np

from ..audio.windows import CLEAN, TIMELINE
from ..configs.task import Events, Task
from ..corpora.labels import layer_labels
from ..datasets.building import build_for_model
from ..datasets.settings import Settings, Sources
from ..edge.model import Model, load_model, warn_if_unfamiliar
from ..hierarchy.models import layers_of
from ..scoring.results import Scores, assess
from ..support.errors import VoxError
from .records import record
from .run import Run
from .run_folder import Reporter, write_run


def evaluate(
    model: str | Path | Model | Run,
    corpus: Sources,
    output: str | Path | None = None,
    *,
    threshold: float | None = None,
    overwrite: bool = False,
    report: Reporter | None = None,
    **options: Any,
) -> Run:
    """Score a trained model's file on other labelled audio.

    Parameters
    ----------
    model : path, Model or Run
        A run folder, an ONNX file, "starter", or the result of `fit`.
    corpus, output, overwrite, report, **options
        As for `fit`. The task is the model's own.
    threshold : float from 0 to 1, optional
        The score at which an event begins, if not the model's own.

    Returns
    -------
    Run

    Examples
    --------
    >>> evaluate("starter", "rides/", threshold=0.9).events
    """
    loaded = as_model(model)
    settings = Settings.parse(task=task_of(loaded, threshold), test=corpus, **options)
    info, name = loaded.info, loaded.info.trained_on["model"]

    def work(folder: Path) -> dict[str, Any]:
        data = build_for_model(loaded, settings)
        clean = loaded.split(data.tests[CLEAN].values)
        warn_if_unfamiliar(int(np.sum(clean["novelty"] > 1)), len(clean["class"]))
        scores = Scores(
            info.layers | {"class": info.classes},
            {test: loaded.split(windows.values)["class"].astype(float) for test, windows in data.tests.items()},
            {layer: clean[layer] for layer in info.layers},
        )
        if TIMELINE in data.tests:
            scores.timeline_layers = loaded.split(data.tests[TIMELINE].values)
        labels = layer_labels(data.rows, layers_of(name, data.task)).reindex(columns=list(info.layers))
        entry = {"features": info.features, "model": name}
        result = assess(entry, data.rows, labels, data.tests, scores, data.task, seed=settings.seed)
        return record("evaluate", data, [result], settings, folder, [info.features])

    return write_run(work, output, overwrite=overwrite, report=report)


def as_model(model: str | Path | Model | Run) -> Model:
    return model if isinstance(model, Model) else load_model(model.folder if isinstance(model, Run) else model)


def task_of(model: Model, threshold: float | None = None) -> Task:
    """The task that it was trained for, with the event settings that the file now has."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise VoxError(f"the threshold must be from 0 to 1, not {threshold}.")
    stated = {name: getattr(model.info, name) for name in Events.model_fields}
    events = Events(**stated).model_copy(update={} if threshold is None else {"threshold": threshold})
    return Task.model_validate(model.info.task).model_copy(update={"events": events})
