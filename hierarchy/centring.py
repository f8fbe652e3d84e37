"""Taking out what differs between contexts, such as the genders, and leaving what differs between classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .tree import UNKNOWN

PRIOR_SPEAKERS = 2.0
"""Each context's centre is drawn towards zero as if this many more speakers had shown no difference."""


class Centred(NamedTuple):
    """Training rows under each context. A row whose context is unknown stands under every one."""

    centres: NDArray
    source: NDArray
    context: NDArray
    features: NDArray

    def spread(self, weight: NDArray) -> NDArray:
        """Each source row's weight, shared among its places here."""
        return weight[self.source] / np.bincount(self.source)[self.source]


def centre(standard: NDArray, context: NDArray, classes: NDArray, group: NDArray, weight: NDArray) -> Centred:
    count = context.max() + 1
    if count == 1:
        return Centred(np.zeros_like(standard[:1]), np.arange(len(context)), np.zeros_like(context), standard)
    centres = _centres(standard, context, classes, group, weight)
    contexts, source = np.nonzero((context == np.arange(count)[:, None]) | (context == UNKNOWN))
    centred = standard[source]
    for index, own in enumerate(centres):
        centred[slice(*np.searchsorted(contexts, [index, index + 1]))] -= own
    return Centred(centres, source, contexts, centred)


def _centres(standard: NDArray, context: NDArray, classes: NDArray, group: NDArray, weight: NDArray) -> NDArray:
    """Each speaker's mean in each class, regressed on context and class.

    A plain mean per context would take anger itself away where the angry speakers happen to be men.
    """
    known = np.flatnonzero(context != UNKNOWN)
    cells, cell = np.unique(np.column_stack([context, classes, group])[known], axis=0, return_inverse=True)
    share = weight[known] / np.bincount(cell, weight[known])[cell]
    means = csr_array((share.astype(np.float32), (cell, known)), shape=(len(cells), len(context))) @ standard
    in_context, in_class = (codes[:, None] == np.unique(codes) for codes in cells.T[:2])
    design = np.hstack([in_context, in_class]).astype(float)
    ridge = np.r_[np.full(in_context.shape[1], PRIOR_SPEAKERS), np.zeros(in_class.shape[1])]
    effects = np.linalg.solve(design.T @ design + np.diag(ridge), design.T @ means)
    return effects[: in_context.shape[1]].astype(np.float32)
