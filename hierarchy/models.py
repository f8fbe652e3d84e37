"""The models that work on feature vectors, by name."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..configs.task import Layer, Task
from .cascade import CascadeClassifier
from .tree import CLASS_LAYER


class Recipe(NamedTuple):
    layers: str
    """Which of the task's layers it uses: "all", "paper", "gender" or "none"."""
    params: dict[str, Any]


SVMS = {
    "cascade": Recipe("all", {}),
    "cascade-paper": Recipe("paper", {"routing": "hard", "share": 0.0, "weighting": 0.0}),
    "blend": Recipe("all", {"blend": 0.5}),
    "flat": Recipe("none", {}),
    "linear": Recipe("none", {"kernel": "linear"}),
    "per-gender": Recipe("gender", {"routing": "hard", "share": 0.0}),
}
RIVALS = ("knn", "bayes", "forest", "majority")
COUNTING_RIVALS = ("knn", "forest")
"""Their probabilities are shares of training rows, so they are divided by each class's base rate."""
OTHER_NAMES = {"rbf": "flat", "naive-bayes": "bayes", "random-forest": "forest"}


def layers_of(name: str, task: Task) -> list[Layer]:
    return {
        "all": task.layers,
        "paper": [*(layer for layer in task.layers if layer.name == "gender"), *task.paper_layers]
        if task.paper_layers
        else task.layers,
        "gender": [layer for layer in task.layers if layer.name == "gender"],
        "none": [],
    }[SVMS[name].layers if name in SVMS else "none"]


def make_svm(name: str, task: Task, layers: Collection[str], *, seed: int, max_landmarks: int) -> CascadeClassifier:
    """`layers` are those that it will be given. The task's settings for any others are left out."""
    settings = task.svm.model_dump(exclude_none=True)
    fixed = SVMS[name].params
    per_layer = {
        layer: {setting: value for setting, value in own.items() if setting not in fixed}
        for layer, own in settings.pop("layers").items()
        if layer in (*layers, CLASS_LAYER)
    }
    silent = task.ordinary if task.front_end.silence_db is not None else None
    settings |= {
        "layer_params": per_layer,
        "max_landmarks": max_landmarks,
        "silent_class": silent,
        "random_state": seed,
    }
    return CascadeClassifier(**settings | fixed)


def make_rival(name: str, *, seed: int, classes: int, rows: int) -> BaseEstimator:
    """Plain scikit-learn, with equal class priors where the learner takes any."""
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    learners = {
        "knn": KNeighborsClassifier(min(9, rows)),
        "bayes": GaussianNB(priors=np.full(classes, 1 / classes), var_smoothing=1e-2),
        "forest": RandomForestClassifier(150, min_samples_leaf=2, random_state=seed),
        "majority": DummyClassifier(),
    }
    return Pipeline([("scale", StandardScaler()), ("learn", learners[name])])
