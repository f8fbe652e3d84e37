"""The SVMs, by name."""

from collections.abc import Collection
from typing import Any, NamedTuple

from ..configs.task import Layer, Task
from .cascade import CascadeClassifier
from .tree import CLASS_LAYER


class Recipe(NamedTuple):
    layers: str
    """Which of the task's layers it uses: "all", "paper", "gender" or "none"."""
    params: dict[str, Any]


SVMS = {
    "cascade": Recipe("all", {}),
    "cascade-paper": Recipe("paper", {"routing": "hard", "share": 0.0, "weighting": 0.0, "blend": 0.0}),
    "blend": Recipe("all", {"blend": 0.5}),
    "flat": Recipe("none", {"blend": 0.0}),
    "linear": Recipe("none", {"kernel": "linear", "blend": 0.0}),
    "per-gender": Recipe("gender", {"routing": "hard", "share": 0.0, "blend": 0.0}),
}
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
