"""The front end as a scikit-learn transformer that skl2onnx can convert."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from ..audio.decoding import as_waveform
from ..support.converting import FloatTensorType, update_registered_converter
from ..support.errors import VoxError
from ..support.graph import FLOAT, add_to_container, placeholder
from ..support.limits import MAX_CLIP_S
from ..support.parallel import run_all
from . import frontend
from .sets import GRAPH_SETS, vector_features


class FeatureExtractor(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from waveforms to one feature vector each. It needs no fitting.

    Parameters
    ----------
    features : str
        A feature set, such as "classic" or "extended".
    absolute_level : bool
        Keep the energies' level. By default they are relative to the clip's own, so gain does not matter.
    subtract_noise : bool
        Take the spectrum of the quietest frames off every frame.
    silence_db : float, optional
        A clip whose loudest frame is under this level, in dBFS, gives all zeros.
    n_jobs : int, optional
        Threads; -1 uses every core.

    Examples
    --------
    >>> FeatureExtractor("extended").transform([read_audio("ride.wav", most_s=3)]).shape
    """

    def __init__(
        self,
        features: str = "classic",
        *,
        absolute_level: bool = False,
        subtract_noise: bool = False,
        silence_db: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.features = features
        self.absolute_level = absolute_level
        self.subtract_noise = subtract_noise
        self.silence_db = silence_db
        self.n_jobs = n_jobs

    def fit(self, X: object = None, y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[ArrayLike]) -> NDArray:
        """Describe each clip.

        Parameters
        ----------
        X : array of shape (clips, samples), or a list of arrays of any lengths
            Mono, at 16 kHz, and at most 60 s each.

        Returns
        -------
        float32 array of shape (clips, features)
        """
        features = vector_features(self.features, self.get_params())

        def describe(samples: ArrayLike) -> NDArray:
            waveform = as_waveform(samples)
            if not 0 < len(waveform) <= MAX_CLIP_S * features.rate:
                raise VoxError(f"a clip must last from one sample to {MAX_CLIP_S} s, not {len(waveform)} samples.")
            return features(waveform)

        clips = list(X)
        rows = (
            map(describe, clips)
            if self.n_jobs in (None, 1)
            else run_all(describe, clips, jobs=self.n_jobs, what="clips")
        )
        return np.array(list(rows), np.float32).reshape(len(clips), len(features.groups))

    def get_feature_names_out(self, input_features: object = None) -> NDArray:
        return np.array(list(vector_features(self.features, self.get_params()).groups), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _shape(operator: Any) -> None:
    extractor = operator.raw_operator
    if extractor.features not in GRAPH_SETS:
        raise VoxError(f"{extractor.features} features are computed by another library, so they cannot become ONNX.")
    operator.outputs[0].type = FloatTensorType([None, len(extractor.get_feature_names_out())])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    extractor, audio = operator.raw_operator, placeholder()
    options = frontend.Options(
        extractor.features, extractor.absolute_level, extractor.subtract_noise, extractor.silence_db
    )
    outputs = {operator.outputs[0].full_name: frontend.describe_batch(audio.to(FLOAT), options)}
    add_to_container(
        container, scope.get_unique_variable_name("front_end"), {operator.inputs[0].full_name: audio}, outputs
    )


update_registered_converter(FeatureExtractor, "VoxcascadeFeatureExtractor", _shape, _convert)
