"""One decision of the tree: a calibrated least-squares SVM on landmarks that all nodes share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve
from scipy.linalg.blas import daxpy

from .calibration import fit_temperature

BLOCK_ROWS = 4096
CALIBRATION_ROWS = 12_000
RIDGE = 0.02
"""Keeps the equations solvable where landmarks nearly coincide, or the kernel is linear."""


def kernel_matrix(rows: NDArray, landmarks: NDArray, *, kernel: str, metric: NDArray) -> NDArray:
    """(rows, landmarks). `metric` is each feature's weight, with gamma folded in."""
    weighted = rows * metric
    products = weighted @ landmarks.T
    if kernel == "linear":
        return products
    products *= 2
    products -= (weighted * rows).sum(axis=1, keepdims=True)
    products -= landmarks**2 @ metric
    return np.exp(products, out=products)


@dataclass(frozen=True)
class Examples:
    """What a node learns from. `rows` index `features`; the other arrays run along `rows`."""

    features: NDArray
    rows: NDArray
    target: NDArray
    weight: NDArray
    context: NDArray
    fold: NDArray
    group: NDArray

    def blocks(self, among: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        for start in range(0, len(among), BLOCK_ROWS):
            block = among[start : start + BLOCK_ROWS]
            yield block, self.features[self.rows[block]]

    def balanced_weight(self) -> NDArray:
        mass = np.bincount(self.target, self.weight)
        return self.weight * mass.mean() / mass[self.target]


def relevance(examples: Examples) -> tuple[NDArray, NDArray]:
    """The share of each feature's variance that lies between the node's branches, and that variance."""
    weight = examples.balanced_weight() / examples.weight.sum()
    branches = np.eye(examples.target.max() + 1)
    sums = squares = 0
    for block, features in examples.blocks(np.arange(len(weight))):
        sums += (branches[examples.target[block]].T * weight[block]) @ features
        squares += weight[block] @ features**2
    means = np.asarray(sums) * len(branches)
    variance = squares - means.mean(axis=0) ** 2
    return means.var(axis=0) / (variance + 1e-6), variance


class NormalEquations:
    """A node's training rows, summed per context and inner fold, so that any C is one solve away.

    Memory depends on the number of landmarks and not on the number of rows.
    """

    def __init__(self, examples: Examples, landmarks: NDArray, *, kernel: str, metric: NDArray) -> None:
        def design(features: NDArray) -> NDArray:
            values = kernel_matrix(features, landmarks, kernel=kernel, metric=metric.astype(np.float32))
            return np.column_stack([values, np.ones(len(values), np.float32)])

        self.examples, self.branches = examples, int(examples.target.max()) + 1
        size = len(landmarks) + 1
        root_weight = np.sqrt(examples.balanced_weight())[:, None]
        self.sample = np.sort(np.random.default_rng(0).permutation(len(examples.rows))[:CALIBRATION_ROWS])
        self.sample_design = np.empty((len(self.sample), size), np.float32)
        in_sample = np.isin(np.arange(len(examples.rows)), self.sample)
        self.cells: dict[tuple[int, int], tuple[NDArray, NDArray]] = {}
        for context, fold in np.unique(np.column_stack([examples.context, examples.fold]), axis=0):
            gram, moments = np.zeros((size, size)), np.zeros((size, self.branches))
            among = np.flatnonzero((examples.context == context) & (examples.fold == fold))
            for block, features in examples.blocks(among):
                values, sampled = design(features), in_sample[block]
                self.sample_design[np.searchsorted(self.sample, block[sampled])] = values[sampled]
                weighted = values * root_weight[block]
                gram += weighted.T @ weighted
                moments += weighted.T @ (np.eye(self.branches)[examples.target[block]] * root_weight[block])
            self.cells[context, fold] = gram, moments

        exact = kernel_matrix(landmarks.astype(float), landmarks, kernel=kernel, metric=metric)
        self.penalty = np.pad(exact, (0, 1))
        self.penalty[np.diag_indices(size)] += RIDGE

    @property
    def nbytes(self) -> int:
        return self.penalty.nbytes * (len(self.cells) + 1) + self.sample_design.nbytes

    def solve(self, *, C: float, share: float, contexts: int) -> NDArray:
        """Coefficients that give logits, (contexts, landmarks + 1, branches); the last row is the bias.

        Each context's model counts the other contexts' rows at the weight `share`.
        """
        known = self.examples
        target, fold, context = known.target[self.sample], known.fold[self.sample], known.context[self.sample]
        scores = np.full((len(target), self.branches), np.nan)
        solutions = []
        for own in range(1 if share == 1 else contexts):
            weights = {cell: 1.0 if cell[0] == own else share for cell in self.cells}
            weights = {cell: weight for cell, weight in weights.items() if weight}
            gram, moments = self._add(weights, self.penalty / C, np.zeros((len(self.penalty), self.branches)))
            for held_out in np.unique(fold):
                removed = {cell: -weight for cell, weight in weights.items() if cell[1] == held_out}
                tested = (fold == held_out) & ((context == own) | (share == 1))
                inner = self._add(removed, gram.copy(), moments.copy())
                scores[tested] = _held_out_scores(self.sample_design[tested], *inner, full_mass=moments[-1])
            solutions.append(_solve(gram, moments))
        scale, bias = fit_temperature(scores, target, known.weight[self.sample], known.group[self.sample])
        coefficients = scale * np.stack(solutions)
        coefficients[:, -1] += bias
        return coefficients

    def _add(self, weights: dict[tuple[int, int], float], gram: NDArray, moments: NDArray) -> tuple[NDArray, NDArray]:
        for cell, weight in weights.items():
            daxpy(self.cells[cell][0].ravel(), gram.ravel(), a=weight)  # in place, with no array between
            moments += weight * self.cells[cell][1]
        return gram, moments


def _held_out_scores(design: NDArray, gram: NDArray, moments: NDArray, *, full_mass: NDArray) -> NDArray:
    """Scores from the equations that lack one fold; NaN for a branch that went with it."""
    mass = moments[-1]
    learnt = mass > 1e-6 * full_mass
    if learnt.sum() < 2:
        return np.full((len(design), len(mass)), np.nan)
    # A fold that takes much of a branch away lowers just that branch's scores, so each loses its base rate.
    return np.where(learnt, design @ _solve(gram, moments) - mass / mass.sum(), np.nan)


def _solve(gram: NDArray, moments: NDArray) -> NDArray:
    # SciPy's own factoring holds the interpreter's lock, so folds would wait for each other.
    # Transposes are in LAPACK's order, which saves copies. The factor's is the upper triangle.
    return cho_solve((np.linalg.cholesky(gram.T).T, False), moments, check_finite=False)
