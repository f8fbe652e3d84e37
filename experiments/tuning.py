"""`tune`: a stored study that can be resumed or shared, and the task file that it leads to."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import tomli_w
from filelock import FileLock, Timeout
from optuna.importance import FanovaImportanceEvaluator, get_param_importances
from optuna.trial import FixedTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError
from threadpoolctl import threadpool_limits

from ..configs.task import Task
from ..corpora import roles
from ..corpora.provenance import heard
from ..datasets.settings import Sources
from ..hierarchy.models import SVMS, layers_of
from ..support.cache import fingerprint
from ..support.errors import VoxError, notice
from ..support.pages import check_page_path, files_of_page
from ..support.parallel import progress, threads
from ..support.writing import keep_beside, note_written, replacing
from .entries import Plan, plan
from .records import record
from .run import Run
from .run_folder import REPORT, STUDY, TUNED_TASK, Reporter, check_free, finish, kind_of, own_files, run_at
from .search import FINISHED, Objective, finished, open_study, run_trial

_LOCK = ".tune.lock"


@contextmanager
def _study_folder(folder: Path, *, overwrite: bool, task: str) -> Iterator[None]:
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
    corpus: Sources,
    output: str | Path | None = None,
    *,
    trials: int = 50,
    model: str = "cascade",
    features: str | None = None,
    storage: str | None = None,
    overwrite: bool = False,
    report: Reporter | None = None,
    **options: Any,
) -> Run:
    """Search each layer's settings, and write them as `task.toml`. Called again on one `output`, it resumes.

    Parameters
    ----------
    corpus, output, model, features, overwrite, report, **options
        As for `fit`.
    trials : int
        Go on until the study has this many, whoever made them.
    storage : str, optional
        The URL of a database that several processes share.

    Returns
    -------
    Run
        `run.record["search"]` has the best settings. Their score is no estimate, so it has no metrics.

    Examples
    --------
    >>> search = tune("corpus/", "runs/search", task="emotion", trials=20)
    >>> fit("other/", task=search.folder / "task.toml")
    """
    planned = plan(corpus, model, features, **options)
    if planned.only_entry("tune").model not in SVMS or trials < 1:
        raise VoxError(f"tune needs one trial or more, and a model that fit can take a task for: {', '.join(SVMS)}.")

    def write(folder: Path) -> None:
        held = _study_folder(folder, overwrite=overwrite, task=str(options.get("task")))
        with held, threads(planned.settings.reading.jobs) as mapper, threadpool_limits(1, "blas"):
            found = _search(planned, folder, trials=trials, storage=storage, fresh=overwrite, mapper=mapper)
            finish(found, folder, name=folder.resolve().name, report=report)

    return run_at(output, write)


def _search(
    planned: Plan, folder: Path, *, trials: int, storage: str | None, fresh: bool, mapper: Callable[..., Any]
) -> dict[str, Any]:
    (entry,), settings = planned.entries, planned.settings
    data = planned.datasets(tuning=True)[entry.features]
    train = data.training_set(data.labels(layers_of(entry.model, data.task)))
    objective = Objective(entry, train, settings, mapper=mapper)
    name = "voxcascade-" + fingerprint(entry, settings.seed, data.fingerprint)[:12]
    if fresh:
        _clear(folder)
    try:
        url = storage or URL.create("sqlite", database=str((folder / STUDY).resolve())).render_as_string()
        if not storage:
            _check_resumable(url, name, folder)
        study = open_study(storage=url, study_name=name)
        if not storage:  # nobody else can be running a trial, so any that seems to was cut off
            for orphan in study.get_trials(states=[TrialState.RUNNING]):
                study.tell(orphan.number, state=TrialState.FAIL)
        for _ in progress(range(finished(study), trials), "trials"):
            if finished(study) < trials:
                # Processes that share a study must not draw the same trial.
                number = len(study.get_trials(deepcopy=False)) if storage else finished(study)
                run_trial(study, objective, number=number)
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError, ImportError, RuntimeError) as error:
        cause = str(getattr(error, "orig", None) or error).splitlines()[0]
        raise VoxError(f"{'--storage' if storage else folder / STUDY}: the study cannot be used: {cause}") from error

    params = objective.params(FixedTrial(study.best_params))
    seen = heard(data.rows[data.rows["role"] != roles.TEST], tuned=data.task.tuned)
    _write_task(data.task, params, seen, folder / TUNED_TASK)
    return record("tune", data, [], settings, folder, [entry.features]) | {
        "protocol": objective.protocol,
        "withheld": "the best of many trials flatters itself. For an estimate, run compare --trials N.",
        "search": {"trials": finished(study), "best": study.best_params, **entry._asdict(), **_history(study)},
    }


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
    """Each trial's loss, and each setting's importance as Optuna estimates it from the trials that were not pruned."""
    trials = study.get_trials(deepcopy=False, states=FINISHED)
    history = [trial.value if trial.state == TrialState.COMPLETE else None for trial in trials]
    importance = dict.fromkeys(study.best_params, 0.0)
    if len(set(history) - {None}) > 1:
        importance |= get_param_importances(study, evaluator=FanovaImportanceEvaluator(seed=0))
    return {"history": history, "importance": importance}
