"""A network with the same face as the SVMs: fit, predict, store, convert."""

import json
import logging
import time
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from ..corpora.folds import deal
from ..support.cache import cached, file_fingerprint, fingerprint
from ..support.errors import VoxError
from ..support.graph import OPSET
from .catalogue import Training
from .networks import Network
from .training import probabilities, train

VALIDATION_PARTS = 5


def validation_rows(groups: NDArray, classes: NDArray, *, seed: int) -> NDArray:
    """About a fifth of the groups, whole. Generated noise has a negative group, and only trains."""
    real, chosen = groups >= 0, np.zeros(len(groups), bool)
    parts = min(VALIDATION_PARTS, len(np.unique(groups[real])))
    if parts < 2:
        raise VoxError("a network needs two or more speakers or recordings to train on: one chooses its checkpoint.")
    chosen[real] = deal(groups[real], classes[real], folds=parts, seed=seed) == parts - 1
    return chosen


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """`X` is (windows, rows, frames), from the spectrogram `kind`."""

    def __init__(self, architecture: str, kind: str, training: Training = Training(), *, random_state: int = 0) -> None:  # noqa: B008
        self.architecture = architecture
        self.kind = kind
        self.training = training
        self.random_state = random_state

    def fit(
        self, X: NDArray, y: NDArray, *, groups: NDArray, sample_weight: NDArray, is_copy: NDArray, is_dev: NDArray
    ) -> Self:
        """The weights are cached by what made them, so a run that was killed keeps its finished folds."""
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.shape_ = X.shape[1:]
        pretrained = self.training.starts_pretrained(self.kind)

        def learn() -> dict[str, NDArray]:
            torch.manual_seed(self.random_state)
            started, network = time.perf_counter(), self._network(pretrained=pretrained)
            validation = is_dev if is_dev.any() else validation_rows(groups, classes, seed=self.random_state)
            options: dict[str, Any] = {
                "epochs": self.training.epochs,
                "seed": self.random_state,
                "pretrained": pretrained,
            }
            epoch = train(network, X, classes, validation=validation, is_copy=is_copy, weight=sample_weight, **options)
            return _arrays(network) | {"seconds": np.array(time.perf_counter() - started), "epoch": np.array(epoch)}

        start = self.training.weights and file_fingerprint(Path(self.training.weights))
        recipe = [
            2,
            self.architecture,
            self.kind,
            self.training._replace(pretrained=pretrained),
            start,
            self.random_state,
            torch.__version__,
        ]
        state = cached(fingerprint(recipe, X, classes, groups, sample_weight, is_copy, is_dev), learn)
        self.seconds_, self.epoch_ = float(state.pop("seconds")), int(state.pop("epoch"))
        return self._restore(state)

    def _network(self, *, pretrained: bool) -> Network:
        shape, classes = (self.shape_[0], self.shape_[1]), len(self.classes_)
        return Network(self.architecture, self.kind, self.training, shape=shape, classes=classes, pretrained=pretrained)

    def _restore(self, state: dict[str, NDArray]) -> Self:
        self.network_ = self._network(pretrained=False)
        self.network_.load_state_dict({name: torch.from_numpy(array) for name, array in state.items()})
        return self

    def predict_proba(self, X: NDArray) -> NDArray:
        return probabilities(self.network_, X)

    def predict(self, X: NDArray) -> NDArray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @property
    def input_form(self) -> str:
        form = "thesis image" if self.training.thesis_image else "image" if self.network_.channels == 3 else "native"
        return f"{form} {'x'.join(map(str, self.network_.size))}"

    def to_onnx(self) -> onnx.ModelProto:
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                self.network_.cpu().eval(),
                (torch.zeros(2, *self.shape_),),
                input_names=["spectrogram"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},),
                opset_version=OPSET,
                verbose=False,
            )
        assert program is not None
        return program.model_proto

    def save(self, folder: Path) -> None:
        np.savez(folder / "state.npz", allow_pickle=False, **_arrays(self.network_))
        described = self.get_params() | {"classes": self.classes_.tolist(), "shape": self.shape_}
        (folder / "state.json").write_text(json.dumps(described | {"training": self.training._asdict()}, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        described = json.loads((folder / "state.json").read_text())
        classes, shape = described.pop("classes"), described.pop("shape")
        model = cls(**described | {"training": Training(**described["training"])._replace(weights=None)})
        model.classes_, model.shape_ = np.array(classes), shape
        with np.load(folder / "state.npz") as file:
            return model._restore(dict(file))


def _arrays(network: Network) -> dict[str, NDArray]:
    return {name: tensor.cpu().contiguous().numpy() for name, tensor in network.state_dict().items()}
