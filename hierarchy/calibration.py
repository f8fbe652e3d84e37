"""Turning SVM scores into probabilities, from held-out speakers who may be few and lopsided."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

TYPICAL_SCALE = 6.0
LEAST_SCALE = 0.01
SCALE_STIFFNESS, BIAS_STIFFNESS = 1.0, 10.0
"""How firmly the priors hold, against the evidence of one speaker in one branch."""
_IMPOSSIBLE = -1e3


def fit_temperature(scores: NDArray, target: NDArray, weight: NDArray, group: NDArray) -> tuple[float, NDArray]:
    """The scale and per-branch bias whose softmax best explains held-out `scores`, (rows, branches).

    A score is NaN where the model that gave it had not learnt that branch. With no evidence, the scale is
    typical and the bias is each branch's share of `weight`. One speaker's rows err together, so evidence is
    counted in speakers (`group`): a few of them move the answer a little, and many decide it.
    """
    mass = np.bincount(target, weight, scores.shape[1])
    bias = np.log(np.maximum(mass / mass.sum(), 1e-9))
    scored = ~np.isnan(scores[np.arange(len(target)), target])
    # A branch that is never the right answer here would be taught that it is never right at all.
    judged, target = np.unique(target[scored], return_inverse=True)
    if len(judged) < 2:
        return TYPICAL_SCALE, bias
    scores, weight, group = scores[scored][:, judged], weight[scored], group[scored]
    weight = weight * (mass[judged] / np.bincount(target, weight))[target]
    truth = np.eye(len(judged))[target] * weight[:, None]
    ruled_out, scores = np.isnan(scores) * _IMPOSSIBLE, np.nan_to_num(scores)

    speakers = np.array([len(np.unique(group[target == branch])) for branch in range(len(judged))])
    one_speaker = mass[judged] / speakers
    prior = np.r_[TYPICAL_SCALE, bias[judged]]
    stiffness = np.r_[SCALE_STIFFNESS * one_speaker.mean(), BIAS_STIFFNESS * one_speaker]

    def loss(parameters: NDArray) -> tuple[float, NDArray]:
        log_p = log_softmax(parameters[0] * scores + parameters[1:] + ruled_out, axis=1)
        residual = np.exp(log_p) * weight[:, None] - truth
        gradient = np.r_[(residual * scores).sum(), residual.sum(axis=0)] + stiffness * (parameters - prior)
        return stiffness @ (parameters - prior) ** 2 / 2 - (truth * log_p).sum(), gradient

    bounds = [(LEAST_SCALE, None)] + [(None, None)] * len(judged)
    best = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    bias[judged] = best[1:]
    return float(best[0]), bias
