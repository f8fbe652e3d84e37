"""Plain scikit-learn learners as yardsticks, with the same row weights and equal class priors as the SVMs."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

RIVALS = ("svc", "knn", "bayes", "forest", "majority")


class Rival:
    """`params` are those of `pipeline_`, such as `learn__n_neighbors`."""

    def __init__(self, name: str, params: Mapping[str, Any], *, seed: int) -> None:
        self.name, self.params, self.seed = name, params, seed

    def fit(self, X: NDArray, y: NDArray, *, sample_weight: NDArray) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.pipeline_ = Pipeline([("scale", StandardScaler()), ("learn", self._learner(len(y)))])
        self.pipeline_.set_params(**self.params)
        weight = sample_weight
        if self.name == "svc":
            # A row's weight multiplies C, and `gamma` is given per feature, as for our SVMs.
            share_of_class = sample_weight / np.bincount(codes, sample_weight)[codes]
            weight = share_of_class * len(y) / len(self.classes_)
            self.pipeline_["learn"].gamma /= X.shape[1]
        self.pipeline_.fit(X, y, **({} if self.name == "knn" else {"learn__sample_weight": weight}))
        self.n_features_in_ = X.shape[1]
        self._votes = np.eye(len(self.classes_))[codes] * sample_weight[:, None]
        return self

    def _learner(self, rows: int) -> Any:
        if self.name == "svc":
            from sklearn.svm import SVC

            return SVC(C=10, gamma=1.0)
        if self.name == "knn":
            from sklearn.neighbors import KNeighborsClassifier

            return KNeighborsClassifier(min(9, rows))
        if self.name == "forest":
            from sklearn.ensemble import RandomForestClassifier

            return RandomForestClassifier(150, min_samples_leaf=2, random_state=self.seed)
        equal = np.full(len(self.classes_), 1 / len(self.classes_))
        return GaussianNB(priors=equal, var_smoothing=1e-2) if self.name == "bayes" else DummyClassifier()

    def predict_proba(self, X: NDArray) -> NDArray:
        if self.name == "knn":
            # scikit-learn's neighbours take no weights, so they are counted here.
            learner = self.pipeline_["learn"]
            distances, nearest = learner.kneighbors(self.pipeline_["scale"].transform(X))
            closeness = 1 / (distances + 1e-9) if learner.weights == "distance" else np.ones_like(distances)
            p = (self._votes[nearest] * closeness[..., None]).sum(axis=1)
        elif self.name == "svc":
            # SVC's own probabilities come from folds that split speakers, and can contradict its answer.
            margins = self.pipeline_.decision_function(X)
            p = softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
        else:
            p = self.pipeline_.predict_proba(X)
        if self.name in ("knn", "forest"):  # their answers are shares of the training rows
            p = p / self._votes.sum(axis=0)
        return p / p.sum(axis=1, keepdims=True)
