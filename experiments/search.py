"""Optuna's search for one model's settings, on speaker-disjoint folds of one training set."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import optuna
import pandas as pd
from numpy.typing import NDArray
from optuna.trial import BaseTrial, FixedTrial, TrialState

from ..corpora.folds import MIN_UNITS, deal
from ..datasets.dataset import TrainingSet
from ..datasets.settings import Settings
from ..hierarchy.models import SVMS, make_svm
from ..hierarchy.tree import CLASS_LAYER
from ..support.errors import VoxError
from .entries import Entry
from .training import fit_model, predict

FOLDS = 4
FOLDS_PER_STEP = 2
"""A trial may be pruned after each step. Fixed, so that the search does not depend on --jobs."""
MEMO_BYTES = 1_500_000_000
FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
# Grids rather than ranges: a layer whose settings recur is not trained again.
GRIDS: dict[str, tuple[Any, ...]] = {
    "kernel": ("rbf", "linear"),
    "C": (0.3, 1.0, 3.0, 10.0, 30.0, 100.0),
    "gamma": (0.05, 0.1, 0.2, 0.3, 0.6, 1.2),
    "weighting": (0.0, 0.5, 0.75, 1.0),
    "share": (0.0, 0.25, 0.5, 1.0),
    "blend": (0.0, 0.25, 0.5, 0.75),
}
RIVAL_GRIDS: dict[str, dict[str, tuple[Any, ...]]] = {
    "svc": {"C": GRIDS["C"], "gamma": GRIDS["gamma"]},
    "knn": {"n_neighbors": (1, 3, 5, 9, 15, 25), "weights": ("uniform", "distance")},
    "bayes": {"var_smoothing": (1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0)},
    "forest": {"min_samples_leaf": (1, 2, 4, 8), "max_features": (0.02, 0.05, 0.1, 0.2)},
    "majority": {},
}


class Memo:
    """Scalings, landmarks, kernel sums and solved layers from earlier trials; the stalest go first."""

    def __init__(self, most_bytes: int) -> None:
        self._room, self._lock = most_bytes, threading.Lock()
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def __call__(self, fold: int, key: Hashable, compute: Callable[[], Any]) -> Any:
        with self._lock:
            if (fold, key) in self._entries:
                self._entries.move_to_end((fold, key))
                return self._entries[fold, key]
        value = compute()
        with self._lock:
            self._entries[fold, key] = value
            self._room -= _bytes(value)
            while self._room < 0:
                self._room += _bytes(self._entries.popitem(last=False)[1])
        return value


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def held_out_corpora(train: TrainingSet) -> list[str]:
    """Those that can be scored alone, having two classes or more. The rows of others are dealt among them."""
    own = (train.corpus != "") & ~train.is_background & (train.classes != "")
    classes = pd.Series(train.classes[own]).groupby(train.corpus[own], sort=False).nunique()
    return list(classes.index[classes > 1])


def _folds(train: TrainingSet, seed: int) -> tuple[NDArray, str]:
    """The dev rows as one fold; else a fold for each corpus; else folds of speakers. -1 is never held out."""
    if train.is_dev.any():
        return np.where(train.is_dev, 0, -1), "trained on the train rows, tuned on the dev rows"
    real, folds = train.units >= 0, np.full(len(train.units), -1)
    if len(corpora := held_out_corpora(train)) > 1:
        # Settings that are best within a corpus are too sharp for the next one.
        folds[real] = deal(train.units[real], train.classes[real], folds=len(corpora), seed=seed)
        own = pd.Series(pd.Index(corpora).get_indexer(train.corpus))
        # A speaker who is in several corpora goes with the first, so as not to be on both sides.
        own = own.where(own >= 0).groupby(train.units).transform("first").to_numpy()
        folds[~np.isnan(own)] = own[~np.isnan(own)]
        if len(np.unique(own[~np.isnan(own)])) == len(corpora):
            return folds, f"one corpus out, {len(corpora)} inner folds"
    if (units := len(np.unique(train.units[real]))) < MIN_UNITS:
        raise VoxError(f"tuning needs {MIN_UNITS} or more speakers to train on, but there are only {units}.")
    folds[real] = deal(train.units[real], train.classes[real], folds=min(FOLDS, units), seed=seed)
    return folds, f"{min(FOLDS, units)} inner folds, disjoint by speaker, group and recording"


class Objective:
    """The class-balanced Brier score on held-out speakers, which is steadier than UAR. Lower is better."""

    def __init__(
        self, entry: Entry, train: TrainingSet, settings: Settings, *, mapper: Callable[..., Any] = map
    ) -> None:
        self.entry, self.train, self.settings, self._map = entry, train, settings, mapper
        self.folds, self.protocol = _folds(train, settings.seed)
        self.memo = Memo(MEMO_BYTES)
        self.classes = {CLASS_LAYER: sorted(set(train.classes[~train.is_dev]) - {""})}
        self.grids = self._grids()

    def _grids(self) -> dict[str, tuple[Any, ...]]:
        if self.entry.model not in SVMS:
            return {f"learn__{name}": grid for name, grid in RIVAL_GRIDS[self.entry.model].items()}
        free = {name: grid for name, grid in GRIDS.items() if name not in SVMS[self.entry.model].params}
        whole = {name: free.pop(name) for name in ("share", "blend") if name in free}
        applies = {"share": "gender" in self.train.layers, "blend": len(self.train.layers.columns) > 0}
        grids = {f"{layer}.{name}": grid for layer in [*self.train.layers, CLASS_LAYER] for name, grid in free.items()}
        return grids | {name: grid for name, grid in whole.items() if applies[name]}

    def starting_point(self) -> dict[str, Any]:
        """The task's own settings, as near as the grids come."""
        if self.entry.model not in SVMS:
            return {}
        own = make_svm(
            self.entry.model, self.settings.task, list(self.train.layers), seed=0, max_landmarks=1
        ).get_params()
        point = {}
        for name, grid in self.grids.items():
            layer, _, setting = name.rpartition(".")
            value = own["layer_params"].get(layer, {}).get(setting, own[setting])
            point[name] = value if value in grid else grid[np.argmin(abs(np.array(grid) - value))]
        return point

    def params(self, trial: BaseTrial) -> dict[str, Any]:
        """A trial as the estimator's parameters."""
        params: dict[str, Any] = {}
        for name, grid in self.grids.items():
            layer, _, setting = name.rpartition(".")
            into = params.setdefault("layer_params", {}).setdefault(layer, {}) if layer else params
            into[setting] = trial.suggest_categorical(name, grid)
        if "learn__n_neighbors" in params:
            largest_fold = int(np.bincount(self.folds[self.folds >= 0]).max())
            params["learn__n_neighbors"] = min(params["learn__n_neighbors"], len(self.folds) - largest_fold)
        return params

    def __call__(self, trial: optuna.Trial) -> float:
        work, errors = partial(self._errors, params=self.params(trial)), []
        for step in range(0, self.folds.max() + 1, FOLDS_PER_STEP):
            if step and trial.should_prune():
                raise optuna.TrialPruned
            folds = range(step, min(step + FOLDS_PER_STEP, self.folds.max() + 1))
            errors += list(self._map(work, folds))
            squared, mass = np.sum(errors, axis=0)
            trial.report(loss := float(np.mean(squared[mass > 0] / mass[mass > 0])), step // FOLDS_PER_STEP)
        return loss

    def _errors(self, fold: int, *, params: Mapping[str, Any]) -> tuple[Any, Any]:
        """Per class: the weighted sum of squared errors, and the weight."""
        train, test = self.memo(
            fold, "split", lambda: (self.train.where(self.folds != fold), self.train.where(self.folds == fold))
        )
        reuse = {"memo": partial(self.memo, fold)} if self.entry.model in SVMS else {}
        model = fit_model(self.entry, train, self.settings, params, **reuse)
        p = predict(model, test.values, self.classes)[CLASS_LAYER]
        truth = test.classes[:, None] == np.array(self.classes[CLASS_LAYER])
        return (test.weight * ((p - truth) ** 2).sum(axis=1)) @ truth, test.weight @ truth


def open_study(**where: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.PercentilePruner(25, n_startup_trials=3)
    return optuna.create_study(direction="minimize", pruner=pruner, load_if_exists=True, **where)


def finished(study: optuna.Study) -> int:
    return len(study.get_trials(deepcopy=False, states=FINISHED))


def run_trial(study: optuna.Study, objective: Objective, *, number: int) -> None:
    """Each trial has its own seed, so a search that is resumed goes on as if it had never stopped."""
    if number == 0 and not study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
        study.enqueue_trial(objective.starting_point())
    study.sampler = optuna.samplers.TPESampler(
        seed=(objective.settings.seed * 100_003 + number) % 2**32, n_startup_trials=5
    )
    study.optimize(objective, n_trials=1)


def nested_search(entry: Entry, train: TrainingSet, settings: Settings) -> dict[str, Any]:
    objective, study = Objective(entry, train, settings), open_study()
    for number in range(settings.trials if objective.grids else 1):
        run_trial(study, objective, number=number)
    return objective.params(FixedTrial(study.best_params))
