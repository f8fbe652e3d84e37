"""`tune`: a stored study that can be resumed or shared, and the task file that it leads to."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import tomli_w
from optuna.trial import FixedTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from ..configs.cache import fingerprint
from ..configs.errors import VoxError
from ..configs.parallel import progress
from ..configs.task import Task
from ..configs.writing import replacing
from ..hierarchy.models import SVMS, layers_of
from .comparison import open_corpus, record
from .corpus import usable_layers
from .dataset import describe
from .provenance import heard
from .run_folder import OWN_FILES, load_run
from .search import FINISHED, Objective, finished, open_study, run_trial
from .settings import Entry, Settings

STUDY = "study.db"


def can_resume(folder: Path) -> bool:
    finished_search = (folder / "run.json").is_file() and load_run(folder).record["kind"] == "tune"
    return finished_search or ((folder / STUDY).is_file() and not (folder / "run.json").exists())


def tune(
    sources: Sequence[str],
    entry: Entry,
    settings: Settings,
    folder: Path,
    *,
    storage: str | None,
    fresh: bool,
    mapper: Callable[..., Any],
) -> dict[str, Any]:
    """Runs until the study has `settings.trials` trials, whoever made them."""
    if entry.model not in SVMS:
        raise VoxError(f"tune writes a task for fit, so the model must be one of: {', '.join(SVMS)}.")
    corpus, sets = open_corpus(sources, [entry], settings)
    layers = usable_layers(corpus, layers_of(entry.model, settings.task))
    train = describe(corpus, entry.features, sets[entry.features], settings, for_testing=False).training_set(layers)
    objective = Objective(entry, train, settings, mapper=mapper)
    problem = fingerprint(
        entry, settings.task.as_dict(), settings.seed, heard(corpus.rows)["recordings"], train.classes, train.units
    )

    folder.mkdir(parents=True, exist_ok=True)
    if fresh:
        for name in OWN_FILES - {"report-files"}:
            (folder / name).unlink(missing_ok=True)
    try:
        url = storage or URL.create("sqlite", database=str((folder / STUDY).resolve())).render_as_string()
        study = open_study(storage=url, study_name=f"voxcascade-{problem[:12]}" if storage else "voxcascade")
        if study.user_attrs.get("problem", problem) != problem:
            raise VoxError(f"{folder}: holds a search with other data or settings. Pass --overwrite to start anew.")
        study.set_user_attr("problem", problem)
        for orphan in () if storage else study.get_trials(states=[TrialState.RUNNING]):
            study.tell(orphan.number, state=TrialState.FAIL)
        for _ in progress(range(finished(study), settings.trials), "trials"):
            if finished(study) < settings.trials:
                # Processes that share a study must not draw the same trial.
                run_trial(
                    study, objective, number=len(study.get_trials(deepcopy=False)) if storage else finished(study)
                )
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError, ImportError, RuntimeError) as error:
        cause = str(getattr(error, "orig", None) or error).splitlines()[0]
        raise VoxError(f"{'--storage' if storage else folder / STUDY}: the study cannot be used: {cause}") from error

    params = objective.params(FixedTrial(study.best_params))
    _write_task(settings.task, params, heard(corpus.rows, tuned=settings.task.tuned), folder / "task.toml")
    corpus.protocol = f"{objective.folds.max() + 1} inner folds, disjoint by speaker or recording"
    corpus.withheld = "the best of many trials flatters itself. For an estimate, run compare --trials N."
    search = {"trials": finished(study), "best": study.best_params, **entry._asdict(), **_history(study)}
    return record("tune", corpus, [], settings, folder, [entry.features]) | {"search": search}


def _write_task(task: Task, params: dict[str, Any], seen: dict[str, list[str]], path: Path) -> None:
    settings = task.as_dict()
    settings["svm"] |= {"layers": params.pop("layer_params")} | params
    settings["tuned"] = seen
    with replacing(path) as draft:
        draft.write_text(tomli_w.dumps(settings), encoding="utf-8")


def _history(study: optuna.Study) -> dict[str, Any]:
    """Each trial's loss, and the share of the first step's variance that each setting explains alone."""
    trials = study.get_trials(deepcopy=False, states=FINISHED)
    losses = np.array([trial.intermediate_values[0] for trial in trials])
    importance = {}
    for name in study.best_params:
        group = np.unique([json.dumps(trial.params[name]) for trial in trials], return_inverse=True)[1]
        importance[name] = (np.bincount(group, losses) / np.bincount(group))[group].var() / (losses.var() or 1)
    history = [trial.value if trial.state == TrialState.COMPLETE else None for trial in trials]
    return {"history": history, "importance": importance}
