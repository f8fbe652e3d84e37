"""Turning SVM scores into probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

TYPICAL_SCALE = 4.0


def fit_temperature(scores: NDArray, target: NDArray, weight: NDArray) -> tuple[float, NDArray]:
    """The scale and per-branch bias whose softmax best explains held-out `scores`.

    A weak prior keeps both finite where the branches separate perfectly or rows are few.
    """
    truth = np.eye(scores.shape[1])[target] * weight[:, None]
    prior = np.r_[TYPICAL_SCALE, np.zeros(scores.shape[1])]
    stiffness = np.r_[0.05, np.full(scores.shape[1], 0.5)]

    def loss(parameters: NDArray) -> tuple[float, NDArray]:
        log_p = log_softmax(parameters[0] * scores + parameters[1:], axis=1)
        residual = np.exp(log_p) * weight[:, None] - truth
        gradient = np.r_[(residual * scores).sum(), residual.sum(axis=0)] + stiffness * (parameters - prior)
        return stiffness @ (parameters - prior) ** 2 / 2 - (truth * log_p).sum(), gradient

    bounds = [(0.01, None)] + [(None, None)] * scores.shape[1]
    best = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), best[1:]
