"""A model file: what it says about itself, and running it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from ..audio.decoding import as_waveform
from ..audio.windows import Windower, level_db, pool
from ..features.sets import FRONT_END_VERSION, GRAPH_SETS, FeatureSet, feature_set
from ..support.cache import fingerprint
from ..support.errors import VoxError, notice
from ..support.limits import MAX_CLIP_S
from ..support.runtime import open_session

FORMAT = 2
STARTER = Path(__file__).with_name("starter.onnx")
MAX_FILE_BYTES = 2**31
MOST_ROWS = 64
"""In one call of the graph, whose memory grows with them."""
LONGEST_MEAN_S = 30
"""A model that looks for events is not asked for one verdict on more than this."""


@dataclass(frozen=True)
class Metadata:
    """Each field is one entry of the ONNX file's metadata, as JSON."""

    classes: list[str]
    layers: dict[str, list[str]]
    input: str
    """"audio", "features" or "spectrogram": also the name of the graph's input."""
    sample_rate: int
    features: str
    front_end_version: int
    window_s: float | None
    hop_s: float
    threshold: float
    release: float
    smoothing: int
    min_duration_s: float
    ordinary: str | None
    task: dict[str, Any]
    trained_on: dict[str, Any]
    kinds: dict[str, dict[str, Any]] = field(default_factory=dict)
    doze_below: float = 0
    format_version: int = FORMAT

    @property
    def names(self) -> dict[str, list[str]]:
        """The columns of each output: the layers', then "class"."""
        return self.layers | {"class": self.classes}

    def entries(self) -> dict[str, str]:
        return {name: json.dumps(value, separators=(",", ":")) for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Model:
    """A model file, as `load_model` gives it.

    Attributes
    ----------
    graph : bytes
        The ONNX model.
    info : Metadata
        The file's metadata, such as `classes`, `layers`, `sample_rate` and `threshold`.
    """

    graph: bytes
    info: Metadata

    @property
    def rate(self) -> int:
        return self.info.sample_rate

    @cached_property
    def key(self) -> str:
        return fingerprint(self.graph, self.front_end and self.front_end.key)

    @cached_property
    def front_end(self) -> FeatureSet | None:
        """What must be computed outside the file."""
        info = self.info
        if info.input == "audio":
            return None
        if info.features in GRAPH_SETS and info.front_end_version != FRONT_END_VERSION:
            raise VoxError("this classifier takes an older front end's features. Export its run whole instead.")
        return feature_set(info.features, info.task["front_end"], seconds=info.window_s)

    def __call__(self, window: NDArray) -> NDArray:
        """One window's vector: the classes' probabilities, each layer's, then novelty."""
        return self.run((self.front_end(window) if self.front_end else window)[None])[0]

    def run(self, batch: NDArray) -> NDArray:
        """The file alone, on a batch of its own input."""
        if len(batch) > MOST_ROWS:
            return np.concatenate([self.run(batch[at : at + MOST_ROWS]) for at in range(0, len(batch), MOST_ROWS)])
        _, *outputs = open_session(self.graph).run(None, {self.info.input: batch.astype(np.float32, copy=False)})
        return np.column_stack(outputs)

    def split(self, scores: NDArray) -> dict[str, NDArray]:
        """Rows of such vectors, by "class", by layer and, if the file has it, as "novelty"."""
        widths = [len(self.info.classes), *map(len, self.info.layers.values())]
        parts = np.split(scores, np.cumsum(widths), axis=-1)
        return dict(zip(["class", *self.info.layers, "novelty"], parts, strict=True))

    @property
    def longest_clip_s(self) -> int:
        return LONGEST_MEAN_S if self.info.ordinary and self.info.task["window"]["pool"] == "mean" else MAX_CLIP_S

    def score_clip(self, samples: ArrayLike) -> dict[str, NDArray]:
        """Score one short clip. For a long recording, use `Detector`.

        Parameters
        ----------
        samples : array of shape (samples,)
            Mono, at `info.sample_rate`. Floats from -1 to 1, or integers at their type's full scale.

        Returns
        -------
        dict of arrays
            Under "class", the probability of each of `info.classes`; under each layer's name, that of each of its
            branches. "novelty" has a value for each window, which is over 1 if it is unlike the training data.

        Examples
        --------
        >>> load_model("starter").score_clip(read_audio("ride.wav", most_s=3))["class"]
        """
        clip, rule = as_waveform(samples), self.info.task["window"]
        if not len(clip):
            raise VoxError("the clip is empty.")
        if len(clip) > self.longest_clip_s * self.rate:
            raise VoxError(f"lasts over {self.longest_clip_s} s, and one verdict could hide a short event. Use detect.")
        length = round(rule["seconds"] * self.rate) if "seconds" in rule else len(clip)
        hop = round(rule["hop_s"] * self.rate) if "hop_s" in rule else length
        windows = [window for _, window in Windower(length, hop).cut(clip)]
        if "drop_below_db" in rule:
            windows = [w for w in windows if level_db(w) >= rule["drop_below_db"]] or [max(windows, key=level_db)]
        scores = self.split(np.stack([self(window) for window in windows]))
        novelty = scores.pop("novelty").reshape(-1)
        return {name: pool(p, rule["pool"]) for name, p in scores.items()} | {"novelty": novelty}


def load_model(source: str | Path) -> Model:
    """Open a trained model. No code from the file is run.

    Parameters
    ----------
    source : str or Path
        A run folder, an ONNX file that voxcascade wrote, or "starter".

    Returns
    -------
    Model

    Examples
    --------
    >>> load_model("starter").info.classes
    """
    path = STARTER if source == "starter" and not Path(source).exists() else Path(source)
    if path.is_dir():
        if not (path / "model.onnx").is_file():
            raise VoxError(f"{path}: holds no model.onnx. Only fit and demo train a model to keep.")
        path /= "model.onnx"
    if not path.is_file():
        raise VoxError(f"{path}: no such model. Give a run folder, an .onnx file or starter.")
    return read_model(path.read_bytes() if path.stat().st_size < MAX_FILE_BYTES else b"", name=str(path))


def is_model_file(path: Path) -> bool:
    """Whether voxcascade wrote it. The producer's name is an ONNX file's first text."""
    with path.open("rb") as file:
        return b"\x12\nvoxcascade" in file.read(32)


def read_model(graph: bytes, *, name: str) -> Model:
    try:
        entries: Mapping[str, str] = open_session(graph).get_modelmeta().custom_metadata_map
    except Exception as error:  # onnxruntime's errors share no base class
        reason = " ".join(str(error).split()).rpartition(" : ")[2][:300]
        problem = "not an ONNX model, or damaged" if "protobuf" in reason.lower() or not graph else "cannot be loaded"
        raise VoxError(f"{name}: {problem}. onnxruntime {onnxruntime.__version__} says: {reason}") from error
    if "format_version" not in entries:
        raise VoxError(f"{name}: is an ONNX model, but not one that voxcascade wrote.")
    if entries["format_version"].isdigit() and int(entries["format_version"]) > FORMAT:
        raise VoxError(f"{name}: was written by a newer voxcascade. Upgrade to read it.")
    try:
        info = Metadata(**{own.name: json.loads(entries[own.name]) for own in fields(Metadata) if own.name in entries})
    except (TypeError, ValueError) as error:
        raise VoxError(f"{name}: its metadata is damaged.") from error
    if "checksum" in entries and entries["checksum"] != checksum(graph, entries["checksum"]):
        raise VoxError(f"{name}: is damaged or was edited; its checksum differs. Export it again.")
    if len(open_session(graph).get_inputs()) > 1:
        from .unpacking import window_model

        graph = window_model(graph).SerializeToString()
    return Model(graph, info)


def checksum(graph: bytes, stated: str) -> str:
    """Of a file, with zeros in place of the checksum that it states."""
    return fingerprint(graph.replace(stated.encode(), b"0" * len(stated)))


def warn_if_unfamiliar(unfamiliar: int, windows: int) -> None:
    if unfamiliar > windows / 2:
        notice(
            f"{unfamiliar / windows:.0%} of this audio is unlike the model's training data, so its scores may "
            "mean little. Train on audio like it, or set a threshold with export --calibrate-on."
        )
