"""Every way of describing a window, behind one interface."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..support.cache import fingerprint
from ..support.errors import VoxError, import_extra, listed
from ..support.runtime import open_session
from .embeddings import PREFIX as EMBEDDING_PREFIX
from .embeddings import EmbeddingFeatures

FRONT_END_VERSION = 1
"""Raise it whenever a value of our own sets changes: stored tables and classifiers are checked against it."""
GRAPH_SETS = ("classic", "extended")
SMILE_SETS = {"egemaps": "eGeMAPSv02", "compare": "ComParE_2016", "emobase": "emobase", "is09": "IS09"}
COLUMNS_PREFIX = "columns:"
"""Before a shell pattern: those columns of the manifest are the features."""
SMILE_TERMS = (
    "openSMILE features were used. Its licence forbids using them, or models made with them, "
    "in a product without a commercial licence from audEERING."
)


class FeatureSet(Protocol):
    @property
    def rate(self) -> int: ...

    @property
    def key(self) -> str:
        """Changes whenever the values would."""

    def __call__(self, window: NDArray) -> NDArray: ...


@dataclass(frozen=True)
class GraphFeatures:
    """Our own front end."""

    name: str
    graph: bytes
    groups: Mapping[str, str]
    rate = 16_000

    @cached_property
    def key(self) -> str:
        return fingerprint(self.graph)

    def __call__(self, window: NDArray) -> NDArray:
        return open_session(self.graph).run(None, {"audio": window[None]})[0][0]


@dataclass(frozen=True)
class SmileFeatures:
    """openSMILE's functionals, as a baseline."""

    name: str
    rate = 16_000

    @property
    def groups(self) -> Mapping[str, str]:
        return {name: re.split(r"_sma|\[", name)[0] for name in _smile(self.name).feature_names}

    @cached_property
    def key(self) -> str:
        return fingerprint(self.name, version("opensmile"))

    def __call__(self, window: NDArray) -> NDArray:
        # openSMILE gives NaN for a few frames, and wraps samples beyond full scale.
        window = np.pad(window, (0, max(self.rate // 10 - len(window), 0))) / max(abs(window).max() * 32768 / 32767, 1)
        return np.nan_to_num(_smile(self.name)(window, self.rate).reshape(-1), posinf=0, neginf=0)


@cache
def _smile(name: str) -> Any:
    opensmile = import_extra("opensmile", extra="opensmile", needed_for=f"--features {name}")
    with warnings.catch_warnings(action="ignore"):
        return opensmile.Smile(opensmile.FeatureSet[SMILE_SETS[name]])


@dataclass(frozen=True)
class ColumnFeatures:
    """The user's own features, which come with the rows."""

    name: str
    rate = 16_000

    @property
    def key(self) -> str:
        return self.name

    def __call__(self, window: NDArray) -> NDArray:
        raise VoxError(f"the features {self.name} come from a table, so they cannot be computed from audio.")


def matching_columns(name: str, columns: Iterable[str]) -> list[str]:
    """In name order, so that the order in a table does not matter."""
    pattern = name.removeprefix(COLUMNS_PREFIX).casefold()
    return sorted(column for column in columns if fnmatchcase(column.casefold(), pattern))


def set_name(given: str) -> str:
    """Letter case counts only in a pattern or a model's name, which follow a colon."""
    kind, colon, rest = given.partition(":")
    return kind.lower() + colon + rest


def feature_names(name: str) -> list[str]:
    return list(vector_features(name, {}).groups)


def vector_features(name: str, front_end: Mapping[str, Any]) -> GraphFeatures | SmileFeatures | EmbeddingFeatures:
    """A feature set by name, with a task's `[front_end]` settings."""
    if name.startswith(EMBEDDING_PREFIX):
        return EmbeddingFeatures(name.removeprefix(EMBEDDING_PREFIX))
    if name in SMILE_SETS:
        _smile(name)
        return SmileFeatures(name)
    if name not in GRAPH_SETS:
        choices = listed([*GRAPH_SETS, *SMILE_SETS, f"{EMBEDDING_PREFIX}MODEL"])
        raise VoxError(f'there is no feature set "{name}". Choose from: {choices}.')
    from . import frontend

    options = frontend.Options(name, **{k: v for k, v in front_end.items() if k in frontend.Options._fields})
    return GraphFeatures(name, frontend.build(options), frontend.feature_groups(name))


def feature_set(name: str, front_end: Mapping[str, Any], *, seconds: float | None) -> FeatureSet:
    """A vector set, a spectrogram, or the user's columns."""
    from .spectrograms import KINDS, Spectrogram

    if name.startswith(COLUMNS_PREFIX):
        return ColumnFeatures(name)
    if name in KINDS:
        return Spectrogram(name, seconds or 3.0, front_end.get("loudness_lufs"))
    return vector_features(name, front_end)
