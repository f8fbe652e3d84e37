"""Which groups of features each layer leans on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .cascade import CascadeClassifier
from .tree import CLASS_LAYER

MOST_WINDOWS = 100
MOST_GROUPS = 20


def leaning(
    model: CascadeClassifier, held_out: NDArray, truth: pd.DataFrame, donors: NDArray, groups: Mapping[str, str]
) -> pd.DataFrame | None:
    """(groups, layers): how much probability the true label loses when a group's values are replaced.

    The replacements come from training windows. Shuffling within a fold of one speaker would leave
    gender untouched.
    """
    member, names = pd.factorize(np.array(list(groups.values()), object))
    if len(names) > MOST_GROUPS:
        return None
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(held_out))[:MOST_WINDOWS]
    replaced = (np.arange(-1, len(names))[:, None] == member)[:, None]
    trials = np.where(replaced, donors[rng.integers(len(donors), size=len(chosen))], held_out[chosen])
    outputs = model.predict_layers(trials.reshape(-1, len(member)))
    losses = {}
    for layer, values in (model.layers_ | {CLASS_LAYER: list(model.classes_)}).items():
        right = truth[layer].to_numpy(object)[chosen, None] == np.array(values, object)
        mean = (outputs[layer].reshape(len(trials), *right.shape) * right).sum(axis=(1, 2)) / max(right.sum(), 1)
        losses[layer] = mean[0] - mean[1:]
    return pd.DataFrame(losses, index=names)
