"""Where noise and background stand in a task's tree."""

import pandas as pd
from numpy.typing import NDArray

from ..configs.task import Layer, Task
from ..support.spelling import key, plain

_NAMES_FOR_NOISE = ("other", "others", "othersound", "othersounds", "noise", "background", "nonspeech", "none")


def place_background(layers: pd.DataFrame, classes: pd.Series, is_background: NDArray, task: Task) -> pd.DataFrame:
    """Give those rows a branch in each layer, from the root down. They have no gender."""
    layers, beside = layers.copy(), pd.Series(~is_background, layers.index)
    for layer in task.layers:
        if layer.name not in layers or layer.name == "gender" or not is_background.any():
            continue
        # A layer that no example on the same path has a label in, as excitement under "other", is not theirs either.
        labels = layers[layer.name][beside].dropna()
        branch = layer.background or (_calmest(layer, labels, classes[labels.index], task) if len(labels) else None)
        layers.loc[is_background, layer.name] = branch
        if branch:
            beside &= layers[layer.name] == branch
    return layers


def _calmest(layer: Layer, labels: pd.Series, classes: pd.Series, task: Task) -> str:
    """The branch that is named for noise, or else the one whose rows are most often ordinary."""
    for branch, listed_labels in layer.branches.items():
        if any(plain(name) in _NAMES_FOR_NOISE for name in (branch, *listed_labels)):
            return branch
    ordinary = (classes.map(key) == key(task.ordinary or "")).groupby(labels).mean()
    return max(layer.branches, key=lambda branch: ordinary.get(branch, -1))
