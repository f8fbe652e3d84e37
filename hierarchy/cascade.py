"""The cascade as a scikit-learn estimator."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..corpora.folds import deal
from .centring import Centred, centre
from .encoding import columns_for, combined_codes, encode
from .landmarks import STEP, choose_landmarks, squared_distances, usual_distance
from .parameters import check_parameters
from .svm import BLOCK_ROWS, Examples, NormalEquations, kernel_matrix, relevance
from .tree import CLASS_LAYER, UNKNOWN, Node, Tree

Z_LIMIT = 4.0
LEAST_VARIANCE = 0.05
INNER_FOLDS = 4
USUAL_SAMPLE = 1000
SPEAKERS_FOR_CENTRES = 20

Memo = Callable[[Hashable, Callable[[], Any]], Any]
"""Gives the value stored under a key, or computes it. One memo serves one training set."""


class CascadeClassifier(ClassifierMixin, BaseEstimator):
    """Calibrated SVMs in a tree, their probabilities multiplied from the root down.

    `fit` grows the tree from the columns of `layers`, root first, with `y` last. Without them it is one flat SVM.

    Parameters
    ----------
    C : float
        How closely each node follows its training rows. Less is smoother.
    kernel : "rbf" or "linear"
    gamma : float
        The sharpness of the RBF kernel, per standardised feature.
    weighting : float
        A feature is weighted by its relevance to the node, raised to this power. 0 weighs all alike.
    layer_params : dict, optional
        Those four for single layers, such as `{"gender": {"C": 1}}`. The last layer is "class".
    context : str
        The layer that says who speaks rather than what is heard. Below it, features lose each value's offset.
    share : float from 0 to 1
        The weight at which each context's models count the other contexts' rows.
    routing : "soft" or "hard"
        Multiply probabilities, or follow only the likeliest branch.
    blend : float from 0 to 1
        The weight of a flat SVM averaged in.
    max_landmarks : int or None
        Bounds the model's size and training time; None keeps every row.
    silent_class : optional
        The class of an all-zero row, which is what the front end makes of silence.
    random_state : int
        Seeds the landmarks and the inner folds.

    Examples
    --------
    >>> CascadeClassifier().fit(X, y, layers={"gender": genders}, groups=speakers).predict_proba(X)
    """

    def __init__(
        self,
        *,
        C: float = 10.0,
        kernel: str = "rbf",
        gamma: float = 0.3,
        weighting: float = 0.5,
        layer_params: Mapping[str, Mapping[str, Any]] | None = None,
        context: str | None = "gender",
        share: float = 1.0,
        routing: str = "soft",
        blend: float = 0.0,
        max_landmarks: int | None = 1000,
        silent_class: Any = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.weighting = weighting
        self.layer_params = layer_params
        self.context = context
        self.share = share
        self.routing = routing
        self.blend = blend
        self.max_landmarks = max_landmarks
        self.silent_class = silent_class
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        layers: Mapping[str, ArrayLike] | pd.DataFrame | None = None,
        groups: ArrayLike | None = None,
        kinds: ArrayLike | None = None,
        memo: Memo = lambda key, compute: compute(),
    ) -> Self:
        """Grow the tree and train its nodes.

        Parameters
        ----------
        X : array of shape (rows, features)
        y : array of shape (rows,)
            The classes. A row whose class is "" trains only the layers.
        sample_weight : array of shape (rows,), optional
            Within each class; the classes always weigh the same.
        layers : DataFrame, or dict of arrays of shape (rows,), optional
            Each layer's labels, root first. A row whose label is None trains the other layers.
        groups : array of shape (rows,), optional
            Speakers. Calibration never splits one.
        kinds : array of shape (rows,), optional
            Finer labels within a class, such as speech and noise, which each node scores apart and adds up.
        memo : callable, optional
            Lets a search reuse work between fits on the same rows.
        """
        features, names = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(names)
        columns = columns_for(layers, len(names), like=(y, X, groups))
        check_parameters(self.get_params(), [*columns, CLASS_LAYER])
        rows = memo("rows", lambda: encode(features, names, columns, groups, sample_weight, kinds))
        self.classes_, self.layers_ = rows.classes, rows.layers
        features, labels, group, weight = rows.features, dict(rows.labels), rows.group, rows.weight
        classes = labels[CLASS_LAYER]

        self.mean_, self.scale_ = memo("scaling", lambda: _scaling(features))
        standard = memo("standard", lambda: self._standardise(features))
        above = list(labels)[: list(labels).index(self.context)] if self.context in labels else []
        context = labels.pop(self.context) if self.context in labels else np.zeros(len(classes), int)
        self.inner_folds_ = memo(
            "folds", lambda: deal(group, combined_codes(classes, context), folds=INNER_FOLDS, seed=self.random_state)
        )
        self.tree_, self.router_ = Tree(), {}
        claims = self.tree_.grow(labels, weight=1 - self.blend)
        context = self.tree_.place_context(str(self.context), context, above, claims)
        if self.blend:
            claims += self.tree_.grow({CLASS_LAYER: classes}, weight=self.blend)
            # Centres from a few speakers can mislead, and then the flat model is the fallback from them too.
            is_sure = len(np.unique(group[context != UNKNOWN])) >= SPEAKERS_FOR_CENTRES
            self.tree_.nodes[-1].in_context = bool(is_sure and not above)
        centred = memo("centred", lambda: centre(standard, context, classes, group, weight))
        all_alike = np.zeros_like(classes)
        plain = Centred(centred.centres[:1], np.arange(len(classes)), all_alike, standard)
        self.centres_ = centred.centres
        # Added noise is scattered so widely that, measured by it, nothing would seem new.
        usual = np.flatnonzero(rows.kind[centred.source] == np.bincount(rows.kind, weight).argmax())
        self.landmarks_, self.usual_distance_ = memo(
            "landmarks", lambda: self._place(centred.features, centred.spread(weight), group[centred.source], usual)
        )

        def examples(under: Centred, claim: NDArray, target: NDArray) -> Examples:
            own = np.flatnonzero(claim[under.source])
            source = under.source[own]
            return Examples(
                features=under.features,
                rows=own,
                target=np.unique(target[source], return_inverse=True)[1],
                weight=under.spread(claim * weight)[own],
                context=under.context[own],
                fold=self.inner_folds_[source],
                group=group[source],
            )

        # A branch such as "excited" is several clusters, so its classes are scored apart and added up.
        cluster = combined_codes(classes, rows.kind) if self.routing == "soft" else all_alike
        self.machines_ = []
        for index, (node, claim) in enumerate(zip(self.tree_.nodes, claims, strict=True)):
            under, clusters = centred if node.in_context else plain, cluster.max() + 1
            output = np.searchsorted(node.branches, labels[node.layer]) * clusters + cluster
            machine = self._train(node.layer, index, examples(under, claim, output), len(under.centres), memo)
            self.machines_.append(machine | {"branch": np.unique(output[claim > 0]) // clusters})
        if len(self.centres_) > 1:
            self.router_ = self._train(str(self.context), -1, examples(plain, context != UNKNOWN, context), 1, memo)
            self.router_["branch"] = np.arange(len(self.centres_))
        return self

    def _place(self, centred: NDArray, weight: NDArray, group: NDArray, usual: NDArray) -> tuple[NDArray, float]:
        rng = np.random.default_rng(self.random_state)
        landmarks = choose_landmarks(centred, weight, most=self.max_landmarks, rng=rng)
        sample = rng.permutation(usual)[:USUAL_SAMPLE]
        return landmarks, usual_distance(centred[sample], group[sample])

    def _train(self, layer: str, index: int, examples: Examples, contexts: int, memo: Memo) -> dict[str, Any]:
        chosen = self.get_params() | dict((self.layer_params or {}).get(layer, {}))
        kernel, gamma, weighting = chosen["kernel"], chosen["gamma"], chosen["weighting"]
        between, variance = memo(("relevance", index), lambda: relevance(examples))
        importance = (between + 1e-3) ** weighting
        # A node measures by the spread of its own rows: speech varies far less than all sound does.
        metric = (gamma * importance / importance.sum() / np.maximum(variance, LEAST_VARIANCE)).astype(np.float32)
        share = self.share if contexts > 1 else 1.0

        def solve() -> NDArray:
            equations = memo(key, lambda: NormalEquations(examples, self._landmarks(), kernel=kernel, metric=metric))
            return equations.solve(C=chosen["C"], share=share, contexts=contexts).astype(np.float32)

        key = (index, kernel, gamma, weighting)
        return {"kernel": kernel, "metric": metric, "coefficients": memo((*key, chosen["C"], share), solve)}

    def _landmarks(self) -> NDArray:
        return self.landmarks_ * np.float32(STEP)

    def _standardise(self, features: NDArray) -> NDArray:
        standard = features - self.mean_
        standard /= self.scale_
        return np.clip(standard, -Z_LIMIT, Z_LIMIT, out=standard)

    def predict(self, X: ArrayLike) -> NDArray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> NDArray:
        return self.predict_layers(X)[CLASS_LAYER]

    def predict_layers(self, X: ArrayLike, *, given: Mapping[str, ArrayLike] | None = None) -> dict[str, NDArray]:
        """Each layer's probabilities, in the order of `layers_`, and the classes' under "class".

        Parameters
        ----------
        X : array of shape (rows, features)
        given : dict of arrays of shape (rows,), optional
            True labels by layer. They replace those layers' own decisions, which shows where errors arise.

        Returns
        -------
        dict of arrays of shape (rows, branches)
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float32, reset=False)
        known = {
            name: pd.Index(self.layers_[name]).get_indexer(np.asarray(column, object))
            for name, column in (given or {}).items()
            if name in self.layers_
        }
        blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(features), BLOCK_ROWS)]
        parts = [self._predict(features[b], {name: codes[b] for name, codes in known.items()}) for b in blocks]
        return {name: np.concatenate([part[name] for part in parts]) for name in [*self.layers_, CLASS_LAYER]}

    def _predict(self, features: NDArray, known: Mapping[str, NDArray]) -> dict[str, NDArray]:
        standard, landmarks = self._standardise(features).astype(float), self._landmarks().astype(float)

        def decide(node: Node, machine: Mapping[str, Any], rows: NDArray, context: int) -> NDArray:
            values = kernel_matrix(rows, landmarks, kernel=machine["kernel"], metric=machine["metric"])
            coefficients = machine["coefficients"][context % len(machine["coefficients"])]
            by_cluster = softmax(values @ coefficients[:-1] + coefficients[-1], axis=1)
            p = by_cluster @ np.eye(len(node.branches))[machine["branch"]]
            if self.routing == "hard" and node.layer != CLASS_LAYER:
                p = np.eye(p.shape[1])[p.argmax(axis=1)]
            if node.layer in known:
                told = known[node.layer][:, None] == node.branches
                p = np.where(told.any(axis=1, keepdims=True), told, p)
            return p

        ones = np.ones((len(features), 1))
        p_context = decide(self.tree_.contexts[0], self.router_, standard, 0) if self.router_ else ones
        leaves = np.zeros((len(features), len(self.tree_.leaves)))
        for context, own in enumerate(self.centres_):
            pairs = zip(self.tree_.nodes, self.machines_, strict=True)
            by_node = [decide(node, machine, standard - own * node.in_context, context) for node, machine in pairs]
            decisions = np.hstack([*by_node, ones])
            leaves += p_context[:, [context]] * decisions[:, self.tree_.routes()].prod(axis=2)
        outputs = {
            name: p_context if name == self.context else leaves @ self.tree_.totals(name, len(values))
            for name, values in {**self.layers_, CLASS_LAYER: self.classes_}.items()
        }
        if self.silent_class in self.classes_.tolist():
            outputs[CLASS_LAYER][~features.any(axis=1)] = self.classes_ == self.silent_class
        return outputs

    def outline(self) -> list[dict[str, Any]]:
        """Each decision, root first: its layer, the branches that lead to it, its own, and its training rows."""
        names = {**self.layers_, CLASS_LAYER: self.classes_.tolist()}
        return [
            {
                "layer": node.layer,
                "path": {layer: names[layer][code] for layer, code in node.path.items()},
                "branches": [names[node.layer][code] for code in node.branches],
                "rows": node.rows,
            }
            for node in self.tree_.in_order()
        ]

    def novelty(self, X: ArrayLike) -> NDArray:
        """For each row of `X`: over 1 where it is further from the training data than unseen speakers were."""
        standard = self._standardise(validate_data(self, X, dtype=np.float32, reset=False))
        nearest = [squared_distances(standard - c, self._landmarks()).min(axis=1) for c in self.centres_]
        return np.min(nearest, axis=0) / self.usual_distance_


def _scaling(features: NDArray) -> tuple[NDArray, NDArray]:
    mean, scale = features.mean(axis=0, dtype=float), features.std(axis=0)
    return mean.astype(np.float32), np.where(scale > 1e-6 + 1e-5 * abs(mean), scale, np.float32(1))
