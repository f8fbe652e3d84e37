"""`tune`: a stored study that can be resumed or shared, and the task file that it leads to."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import tomli_w
from filelock import FileLock, Timeout
from optuna.trial import FixedTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from ..configs.cache import fingerprint
from ..configs.errors import VoxError, notice
from ..configs.pages import check_page_path, files_of_page
from ..configs.parallel import progress
from ..configs.task import Task
from ..configs.writing import keep_beside, note_written, replacing
from ..hierarchy.models import SVMS, layers_of
from .comparison import open_corpus, record
from .corpus import usable_layers
from .dataset import describe
from .provenance import heard
from .run_folder import REPORT, STUDY, TUNED_TASK, check_free, kind_of, own_files
from .search import FINISHED, Objective, finished, open_study, run_trial
from .settings import Entry, Settings

_LOCK = ".tune.lock"


@contextmanager
def study_folder(folder: Path, *, overwrite: bool, task: str) -> Iterator[None]:
    """Hold the folder for one search, which may go on from an earlier one. `task` is the one that it starts from."""
    unfinished = not (folder / "run.json").exists() and any((folder / name).exists() for name in (STUDY, _LOCK))
    if not (unfinished or kind_of(folder) == "tune"):
        check_free(folder, overwrite=overwrite)
    if Path(task).resolve() == (folder / TUNED_TASK).resolve():
        raise VoxError(f"{task}: is where this search would write its result. Choose another folder for -o.")
    check_page_path(folder / REPORT)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / _LOCK, timeout=0):
            yield
            note_written(folder, ["run.json", TUNED_TASK])
    except Timeout as error:
        raise VoxError(f"{folder}: another tune is using it. To share a study, see --storage.") from error
    except VoxError:
        if [path.name for path in folder.iterdir()] in ([], [_LOCK]):
            shutil.rmtree(folder)
        raise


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
    data = describe(corpus, entry.features, sets[entry.features], settings, for_testing=False)
    train = data.training_set(layers)
    objective = Objective(entry, train, settings, mapper=mapper)
    audio = [*corpus.rows["digest"], *corpus.noise_digests, *corpus.rows[["start", "end"]].to_numpy().tolist()]
    labels = [train.classes, train.units, train.weight, train.layers.to_json()]
    name = (
        "voxcascade-"
        + fingerprint(entry, settings.task.as_dict(), settings.seed, data.features.key, audio, *labels)[:12]
    )

    if fresh:
        _clear(folder)
    try:
        url = storage or URL.create("sqlite", database=str((folder / STUDY).resolve())).render_as_string()
        if not storage:
            _check_resumable(url, name, folder)
        study = open_study(storage=url, study_name=name)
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
    _write_task(settings.task, params, heard(corpus.rows, tuned=settings.task.tuned), folder / TUNED_TASK)
    corpus.protocol = f"{objective.folds.max() + 1} inner folds, disjoint by speaker or recording"
    corpus.withheld = "the best of many trials flatters itself. For an estimate, run compare --trials N."
    search = {"trials": finished(study), "best": study.best_params, **entry._asdict(), **_history(study)}
    return record("tune", corpus, [], settings, folder, [entry.features]) | {"search": search}


def _clear(folder: Path) -> None:
    for path in [folder / STUDY, *(folder / name for name in own_files(folder)), *files_of_page(folder / REPORT)]:
        path.unlink(missing_ok=True)


def _check_resumable(url: str, name: str, folder: Path) -> None:
    studies = set(optuna.get_all_study_names(url))
    if studies - {name, "voxcascade"}:
        raise VoxError(f"{folder}: holds a search with other data or settings. Pass --overwrite to start anew.")
    if studies == {"voxcascade"}:
        notice(
            f"{folder}: its trials are of release 0.1.0's models. They are kept, and a new study begins beside them."
        )


def _write_task(task: Task, params: dict[str, Any], seen: dict[str, list[str]], path: Path) -> None:
    settings = task.as_dict()
    settings["svm"] |= {"layers": params.pop("layer_params")} | params
    settings["tuned"] = seen
    text = tomli_w.dumps(settings)
    if path.exists() and path.name not in own_files(path.parent) and path.read_bytes() != text.encode():
        keep_beside(path, path)
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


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
