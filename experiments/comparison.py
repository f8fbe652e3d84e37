"""`fit` and `compare`: cross-validate, and fill a run folder."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..configs.errors import VoxError
from ..configs.parallel import run_all
from ..configs.task import Task
from ..features.sets import SMILE_SETS, SMILE_TERMS, FeatureSet, GraphFeatures, feature_set
from ..features.tables import FeatureTable, recipe, write_table
from ..hierarchy import CascadeClassifier
from ..hierarchy.models import RIVALS, layers_of
from ..hierarchy.state import save_state
from ..reference.catalogue import check_available
from . import export, provenance
from .corpus import Corpus, prepare, usable_layers
from .crossval import cross_validate
from .dataset import Dataset, describe
from .guard import check_training
from .results import Result, assess, pair_up
from .run_folder import save_scores
from .settings import Entry, Settings
from .sources import CLEAN
from .training import fit_model


def open_corpus(
    sources: Sequence[str], entries: Sequence[Entry], settings: Settings
) -> tuple[Corpus, dict[str, FeatureSet]]:
    """Checks first all that can fail before any audio is read."""
    task = settings.task
    for entry in entries:
        if entry.is_network:
            if settings.trials or settings.normalise_speakers:
                raise VoxError(
                    f"{entry.model} cannot be tuned or normalised per speaker, so the comparison would be uneven."
                )
            check_available(entry.architecture, entry.features, settings.network)
    front_end = task.front_end.model_dump()
    sets = {entry.features: feature_set(entry.features, front_end, seconds=task.window.seconds) for entry in entries}
    first = min(entries, key=lambda entry: entry.is_network)
    return prepare(sources, first.features, sets[first.features], settings, from_tables=not first.is_network), sets


def compare(sources: Sequence[str], entries: Sequence[Entry], settings: Settings, folder: Path) -> dict[str, Any]:
    corpus, sets = open_corpus(sources, entries, settings)
    if corpus.withheld:
        raise VoxError(f"there is nothing honest to compare: {corpus.withheld}")
    layers = {entry: usable_layers(corpus, layers_of(entry.model, settings.task)) for entry in entries}
    results = {}
    for name, features in sets.items():
        data = describe(corpus, name, features, settings)
        for entry in (entry for entry in entries if entry.features == name):
            results[entry], model = _cross_validate(entry, data, layers[entry], settings)
            if entry.model == "majority":  # a constant has no file
                del results[entry].summary["cost"]
                continue
            info = export.describe_model(model, name, features, settings.task, {})
            results[entry].summary["cost"] |= _cost(export.build(model, features, info), model, settings.task)
        corpus.clean.pop(name)
    return record("compare", corpus, [results[entry] for entry in entries], settings, folder, list(sets))


def fit(sources: Sequence[str], entry: Entry, settings: Settings, folder: Path) -> dict[str, Any]:
    if entry.model in RIVALS:
        raise VoxError(f"{entry.model} is a yardstick for compare; fit trains the SVMs and the networks.")
    corpus, sets = open_corpus(sources, [entry], settings)
    features, task = sets[entry.features], settings.task
    layers = usable_layers(corpus, layers_of(entry.model, task))
    data = describe(corpus, entry.features, features, settings, for_testing=not corpus.withheld)
    (estimator,) = run_all(
        partial(fit_model, entry, settings=settings), [data.training_set(layers)], jobs=1, what="training"
    )

    heard = provenance.heard(corpus.rows, tuned=task.tuned, noise=corpus.noise_digests)
    trained_on = corpus.summary() | heard | {"model": entry.model}
    if entry.features in SMILE_SETS:
        trained_on["licence"] = SMILE_TERMS
    info, clean = export.describe_model(estimator, entry.features, features, task, trained_on), data.tests[CLEAN]
    info = provenance.anonymous(info)
    model, difference = export.checked_export(estimator, features, info, rows=corpus.rows, values=clean.values)
    if task.ordinary:
        episodes = clean.where(np.isin(clean.row, corpus.rows.index[corpus.rows["class"] != task.ordinary]))
        check_training(info, corpus.rows["class"], episodes, estimator.predict_proba(episodes.values))
    results = [] if corpus.withheld else [_cross_validate(entry, data, layers, settings, final=estimator)[0]]
    (folder / "model.onnx").write_bytes(model.graph)
    if isinstance(estimator, CascadeClassifier):
        save_state(estimator, folder)
        rows = corpus.rows.drop(columns=["class", "unit", "source"])
        table = FeatureTable(
            rows,
            clean,
            list(getattr(features, "groups", ())),
            recipe(entry.features, task, settings.reading.channel),
            corpus.skipped,
        )
        write_table(table, folder / "features.parquet")
    else:
        estimator.save(folder)
    if isinstance(features, GraphFeatures):
        (folder / "frontend.onnx").write_bytes(features.graph)
    for result in results:
        result.summary["cost"] |= _cost(model, estimator, task)
    shipped = entry._asdict() | {
        "metadata": asdict(info),
        "parity": difference,
        "heard": heard,
        "bytes": len(model.graph),
    }
    shipped["checked_on"] = corpus.rows["path"].unique()[:: len(corpus.rows) // export.CHECKED_CLIPS + 1].tolist()
    return record("fit", corpus, results, settings, folder, [entry.features]) | {"model": shipped}


def _cross_validate(
    entry: Entry, data: Dataset, layers: pd.DataFrame, settings: Settings, *, final: Any = None
) -> tuple[Result, Any]:
    """The result, and the first fold's model. The tree that is drawn is `final`'s, or else that model's."""
    scores, folds = cross_validate(entry, data, layers, settings)
    drawn = final or folds[0].model
    outline = drawn.outline() if isinstance(drawn, CascadeClassifier) else []
    result = assess(
        entry, data.corpus.rows, layers, data.tests, scores, settings.task, seed=settings.seed, outline=outline
    )
    result.summary["cost"] = {"training_s": float(np.mean([fold.seconds for fold in folds]))}
    if leanings := [fold.leaning for fold in folds if fold.leaning is not None]:
        result.summary["leaning"] = pd.concat(leanings).groupby(level=0, sort=False).mean().fillna(0).to_dict()
    if settings.trials:
        result.summary["tuned"] = [fold.tuned for fold in folds]
    return result, folds[0].model


def _cost(model: export.Model, estimator: Any, task: Task) -> dict[str, Any]:
    return export.cost(model, seconds=task.window.seconds or 3) | {"input": getattr(estimator, "input_form", None)}


def record(
    kind: str, corpus: Corpus, results: Sequence[Result], settings: Settings, folder: Path, sets: Sequence[str]
) -> dict[str, Any]:
    """Saves the scores, and gives what goes into run.json."""
    if results:
        save_scores(
            folder,
            [result.predictions for result in results],
            [result.windows for result in results],
            [result.timeline for result in results if result.timeline is not None],
            marks=corpus.marks,
        )
    summary = corpus.summary()
    notes = {
        "These voices are synthetic: the scores prove the plumbing, not accuracy.": summary["synthetic"],
        "Acted anger stands in for violence here; real violence was not heard.": summary["anger_as_violence"],
        f"Model-labelled layers: {', '.join(corpus.model_labelled)}.": corpus.model_labelled,
        SMILE_TERMS: set(sets) & set(SMILE_SETS),
    }
    reasons = [reason for result in results for reason in result.summary.pop("reasons")]
    tuning = (
        f"; each model tuned with {settings.trials} trials inside every fold"
        if settings.trials and kind == "compare"
        else ""
    )
    return {
        "kind": kind,
        "settings": settings.as_dict(),
        "protocol": corpus.protocol + tuning,
        "marks": corpus.marks,
        "notes": [*(note for note, applies in notes.items() if applies), *dict.fromkeys(reasons)],
        "withheld": corpus.withheld,
        "classes": corpus.classes,
        "corpus": summary,
        "skipped": corpus.skipped,
        "results": [result.summary for result in results],
        "pairs": pair_up(results),
    }
