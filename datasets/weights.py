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


def window_weights(source: pd.DataFrame, task: Task, *, is_copy: NDArray, generated: NDArray) -> NDArray:
    """`source` gives each window's `class`, `role` and `corpus`. An original weighs 1 on average."""
    example, background = (
        (source["role"] == role).to_numpy() & ~generated for role in (roles.EXAMPLE, roles.BACKGROUND)
    )
    originals, copies = ((example | background) & ~is_copy).sum(), (is_copy & ~generated).sum()
    weight = np.where(is_copy, min(1, COPIES_WEIGHT * originals / max(copies, 1)), 1.0)
    for own in (example, background):
        weight[own] *= source["corpus"][own].map(_by_corpus(source["corpus"][own & ~is_copy], task)).to_numpy(float)
    if hard := weight[example & (source["class"] == task.ordinary)].sum():
        weight[generated] = NOISE_WEIGHT * hard / max(generated.sum(), 1)
        weight[background] *= min(1, BACKGROUND_WEIGHT * hard / (weight[background].sum() or 1))
    return weight


def _by_corpus(corpus: pd.Series, task: Task) -> pd.Series:
    """A window's weight in each corpus, such that the corpora's totals are as the task has them."""
    counts, stated = corpus.value_counts(), {plain(name): weight for name, weight in task.weights.items()}
    shares = pd.Series([stated.get(plain(name), 1.0) for name in counts.index], counts.index, float)
    return shares / shares.sum() * counts.sum() / counts
