"""How much each training window counts."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..configs.task import Task
from ..corpora import roles
from ..support.spelling import plain

COPIES_WEIGHT = 2
"""However many copies there are, together they weigh at most this multiple of the originals."""
BACKGROUND_WEIGHT, NOISE_WEIGHT = 0.3, 0.5
"""Likewise background, and noise alone, against ordinary speech, which is what is hard to tell from the rest."""
SCREAM_WEIGHT = 0.5
"""Generated screams against the corpus's own events."""
LENT_SPEAKERS = 3
"""The rows of `--layers-from` weigh as much as this many of the corpus's speakers, or as all if it has fewer."""


def window_weights(source: pd.DataFrame, task: Task) -> NDArray:
    """`source` gives each window's `class`, `role`, `corpus` and how it was `made`. An original weighs 1 on average."""
    is_clean, is_copy = ((source["made"] == made).to_numpy() for made in ("", "copy"))
    recorded = is_clean | is_copy
    example = recorded & (source["role"] == roles.EXAMPLE).to_numpy()
    background = recorded & (source["role"] == roles.BACKGROUND).to_numpy()
    originals = ((example | background) & is_clean).sum()
    weight = np.where(is_copy, min(1, COPIES_WEIGHT * originals / max(is_copy.sum(), 1)), 1.0)
    for own in (example, background):
        weight[own] *= source["corpus"][own].map(_by_corpus(source["corpus"][own & is_clean], task)).to_numpy(float)
    ordinary = (source["class"] == task.ordinary).to_numpy()
    if talk := weight[example & ordinary].sum():
        weight[background] *= min(1, BACKGROUND_WEIGHT * talk / (weight[background].sum() or 1))
        totals = {("noise", "lookalike"): NOISE_WEIGHT * talk, ("harmless",): NOISE_WEIGHT * talk}
        totals["scream",] = SCREAM_WEIGHT * weight[example & ~ordinary].sum()
        for made, total in totals.items():
            own = source["made"].isin(made).to_numpy()
            weight[own] = total / max(own.sum(), 1)
    return weight


def _by_corpus(corpus: pd.Series, task: Task) -> pd.Series:
    """A window's weight in each corpus, such that the corpora's totals are as the task has them."""
    counts, stated = corpus.value_counts(), {plain(name): weight for name, weight in task.weights.items()}
    shares = pd.Series([stated.get(plain(name), 1.0) for name in counts.index], counts.index, float)
    return shares / shares.sum() * counts.sum() / counts
