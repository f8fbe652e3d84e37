"""Any named model, fitted on a training set and asked about windows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..datasets.dataset import TrainingSet
from ..datasets.settings import Settings
from ..features.sets import GRAPH_SETS
from ..hierarchy import CascadeClassifier
from ..hierarchy.models import SVMS, make_svm
from ..hierarchy.rivals import Rival
from ..hierarchy.tree import CLASS_LAYER
from .entries import Entry

FIXED_BYTES = 200_000
"""What a file needs besides its landmarks and nodes: the front end and the metadata."""


def landmark_budget(entry: Entry, train: TrainingSet, settings: Settings) -> int:
    """As many as keep the file within the task's bound. Baselines that cannot ship are not bound."""
    task, width = settings.task, train.values.shape[1]
    if task.max_bytes is None or entry.features not in GRAPH_SETS:
        return task.svm.max_landmarks
    # The same for every model, so that a comparison is even: two genders' weights for each output.
    outputs = 2 * (len(task.layers) + 2) * len(np.unique(train.classes))
    room = task.max_bytes - FIXED_BYTES - 4 * width * (4 + outputs // 2)
    return max(min(task.svm.max_landmarks, room // (width + 4 * outputs)), 10)


def fit_model(
    entry: Entry, train: TrainingSet, settings: Settings, params: Mapping[str, Any] = {}, **extra: Any
) -> Any:
    """`params` override the task's; `extra` goes to an SVM's `fit`."""
    train = train if entry.is_network else train.where(~train.is_dev)
    if entry.model in SVMS:
        most = landmark_budget(entry, train, settings)
        svm = make_svm(entry.model, settings.task, list(train.layers), seed=settings.seed, max_landmarks=most)
        return svm.set_params(**params).fit(
            train.values,
            train.classes,
            layers=train.layers,
            groups=train.units,
            sample_weight=train.weight,
            kinds=train.is_background,
            **extra,
        )
    train = train.where(train.classes != "")
    if entry.is_network:
        from ..reference.classifier import NetworkClassifier

        network = NetworkClassifier(entry.architecture, entry.features, settings.network, random_state=settings.seed)
        marks = {"is_copy": train.is_copy, "is_dev": train.is_dev}
        return network.fit(train.values, train.classes, groups=train.units, sample_weight=train.weight, **marks)
    if entry.model == "svc":  # it starts from the settings that were chosen for ours
        ours = make_svm("flat", settings.task, [], seed=settings.seed, max_landmarks=1)
        params = {"learn__C": ours.C, "learn__gamma": ours.gamma, **params}
    return Rival(entry.model, params, seed=settings.seed).fit(train.values, train.classes, sample_weight=train.weight)


def predict(model: Any, values: NDArray, names: Mapping[str, list[str]], **extra: Any) -> dict[str, NDArray]:
    """Probabilities by layer, with columns as in `names`, whatever this fold's model has seen of them."""
    if not len(values):
        return {layer: np.zeros((0, len(columns))) for layer, columns in names.items()}
    is_cascade = isinstance(model, CascadeClassifier)
    found = model.predict_layers(values, **extra) if is_cascade else {CLASS_LAYER: model.predict_proba(values)}
    own = (model.layers_ if is_cascade else {}) | {CLASS_LAYER: list(model.classes_)}
    return {
        layer: pd.DataFrame(found.get(layer), range(len(values)), own.get(layer))
        .reindex(columns=columns, fill_value=0)
        .to_numpy(float)
        for layer, columns in names.items()
    }
