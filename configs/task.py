"""A task: the classes, the layers above them, and how audio is cut, described and learnt."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..support.errors import VoxError, listed
from ..support.limits import MAX_CLIP_S
from ..support.spelling import key, plain
from ..support.text import read_text

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
MAX_LAYERS = 16
OWN_COLUMNS = frozenset("path class corpus origin unit role person digest folder row source".split())
"""Kept by voxcascade itself, so neither a manifest nor a layer can use these names."""
_NOT_LAYERS = OWN_COLUMNS.union("file start end speaker group fold split label emotion novelty".split())

_CAUSES = {
    "extra_forbidden": "no such key",
    "missing": "is needed",
    "too_short": "needs {min_length} or more",
    "too_long": "may have at most {max_length}",
    "string_type": "must be text in quotes, or a number",
    "model_type": "must be a section of keys",
    "dict_type": "must be a section of keys",
    "list_type": "must be a list in square brackets",
    "tuple_type": "must be a list in square brackets",
}

Seconds = Annotated[float, Field(ge=0.05, le=MAX_CLIP_S)]
Share = Annotated[float, Field(ge=0, le=1)]
Groups = Annotated[
    dict[str, list[str]],
    BeforeValidator(lambda names: {str(name): [] for name in names} if isinstance(names, list) else names),
]
"""Names, each with the labels that stand under it. A plain list gives the names alone."""
Effect = Literal["noise", "reverb", "band", "gain", "clip", "agc", "shift", "speed", "pitch_shift", "time_stretch"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )


class Layer(Section):
    name: str
    branches: Groups = Field(min_length=2)
    background: str | None = None
    """The branch under which noise and background stand."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not re.fullmatch(r"\w[\w -]*", self.name):
            raise ValueError(f'the name "{self.name}" may hold only letters, digits, spaces, hyphens and underscores')
        if self.background is not None and self.background not in self.branches:
            raise ValueError(f'background: "{self.background}" is not one of its branches')
        return self


class Window(Section):
    seconds: Seconds | None = None
    """None scores each clip whole."""
    hop_s: Seconds | None = None
    pool: Literal["mean", "vote"] = "mean"
    drop_below_db: float | None = None


class FrontEnd(Section):
    absolute_level: bool = False
    subtract_noise: bool = False
    silence_db: float | None = Field(default=None, le=0)
    full_band: bool = False
    loudness_lufs: float | None = Field(default=None, le=0)


class NodeSettings(Section):
    C: float | None = Field(default=None, gt=0, le=1e6)
    kernel: Literal["rbf", "linear"] | None = None
    gamma: float | None = Field(default=None, gt=0, le=100)
    weighting: float | None = Field(default=None, ge=0, le=4)


class Svm(NodeSettings):
    share: Share | None = None
    blend: Share | None = None
    max_landmarks: int = Field(default=1000, ge=10, le=10_000)
    layers: dict[str, NodeSettings] = {}


class Augment(Section):
    copies: int = Field(default=0, ge=0, le=100)
    screams: int = Field(default=0, ge=0, le=20_000)
    effects: tuple[Effect, ...] = ("noise", "reverb", "band", "gain", "clip", "agc", "shift", "speed")


class EventKind(Section):
    smoothing: int = Field(default=1, ge=1, le=100)
    hold: int | None = Field(default=None, ge=1, le=100)
    strictness: float = Field(default=1, gt=0, le=1e6)
    layer: str | None = None


class Events(Section):
    hop_s: Seconds = 1.0
    threshold: float = Field(default=0.5, gt=0, le=1)
    release: float = Field(default=0.6, gt=0, le=1)
    smoothing: int = Field(default=2, ge=1, le=100)
    min_duration_s: float = Field(default=0, ge=0)
    kinds: dict[str, EventKind] = {}
    doze_below: float = Field(default=0, ge=0, le=0.5)


class Tuned(Section):
    """What a search saw, so that no later run reports an estimate on the same people."""

    speakers: list[str] = []
    recordings: list[str] = []


class Task(Section):
    name: str
    column: Literal["label", "emotion"] = "label"
    classes: Groups = {}
    ignore: list[str] = []
    ordinary: str | None = None
    max_bytes: int | None = Field(default=None, ge=300_000)
    layers: list[Layer] = Field(default=[], max_length=MAX_LAYERS)
    paper_layers: list[Layer] = Field(default=[], max_length=MAX_LAYERS)
    window: Window = Field(default_factory=Window)
    front_end: FrontEnd = Field(default_factory=FrontEnd)
    svm: Svm = Field(default_factory=Svm)
    augment: Augment = Field(default_factory=Augment)
    events: Events = Field(default_factory=Events)
    weights: dict[str, Annotated[float, Field(gt=0, le=1000)]] = {}
    """By corpus; 1 for those that are not named."""
    tuned: Tuned | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [layer.name for layer in self.layers]
        if len(self.classes) == 1:
            raise ValueError("classes: a task needs two or more")
        if self.ordinary and self.ordinary not in self.classes:
            raise ValueError(f'ordinary: "{self.ordinary}" is not one of the classes')
        if self.front_end.silence_db is not None and not self.ordinary:
            raise ValueError('front_end.silence_db: needs "ordinary", the class that silence gets')
        owners: dict[str, str] = {}
        for name, labels in self.classes.items():
            for label in (name, *labels):
                if owners.setdefault(key(label), name) != name:
                    raise ValueError(f'classes.{name}: "{label}" is already under "{owners[key(label)]}"')
        for index, name in enumerate(names):
            if plain(name) in _NOT_LAYERS or name in names[:index]:
                raise ValueError(f'layers.{index}.name: "{name}" is taken')
        if unknown := self.svm.layers.keys() - {*names, "class"}:
            raise ValueError(f"svm.layers.{min(unknown)}: no such layer; there are {listed([*names, 'class'])}")
        if self.window.hop_s and self.window.hop_s > (self.window.seconds or 0):
            raise ValueError("window.hop_s: needs window.seconds, and may not exceed it")
        if self.augment.screams and not (self.ordinary and "scream" in owners):
            raise ValueError('augment.screams: needs "ordinary", and a class with the label "scream"')
        self._check_kinds()
        return self

    def _check_kinds(self) -> None:
        kinds, branches = self.events.kinds, {layer.name: layer.branches for layer in self.layers}
        if kinds and (
            len(self.classes) != 2 or not self.ordinary or [own.layer for own in kinds.values()].count(None) != 1
        ):
            raise ValueError(
                'events.kinds: needs two classes, one of them "ordinary", and just one kind with no "layer"'
            )
        for name, kind in kinds.items():
            if kind.layer and name not in branches.get(kind.layer, ()):
                raise ValueError(f'events.kinds.{name}: the layer "{kind.layer}" has no branch "{name}"')
            if (kind.hold or 0) > kind.smoothing:
                raise ValueError(f'events.kinds.{name}: "hold" may not exceed "smoothing"')

    def class_of(self) -> dict[str, str]:
        """The class of every label that the task knows, by the label's key."""
        return {key(label): name for name, labels in self.classes.items() for label in (name, *labels)}

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def load_task(source: str | Path) -> Task:
    """Read a task: the classes, the layers above them, and how audio is cut and learnt.

    Parameters
    ----------
    source : str or Path
        A preset's name, or a TOML file, which may begin with `extends = "PRESET"`.

    Returns
    -------
    Task
        It has the file's keys as attributes, and can be given as `task=` to `fit`, `compare` and `tune`.

    Examples
    --------
    >>> load_task("violence").window.seconds
    """
    path = PRESETS.get(str(source).lower(), Path(source))
    if not path.is_file():
        raise VoxError(f'there is no task "{source}". Give a TOML file or one of: {listed(PRESETS)}.')
    try:
        settings = {"name": path.stem} | tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise VoxError(f"{path}: not valid TOML: {error}.") from error
    if not path.stat().st_size:
        raise VoxError(f"{path}: is empty.")
    if (parent := settings.pop("extends", None)) is not None:
        if str(parent).lower() not in PRESETS:
            raise VoxError(f"{path}: extends: must be one of {listed(PRESETS)}.")
        settings = _merge(load_task(parent).as_dict(), settings)
    try:
        task = Task.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        cause = _CAUSES.get(first["type"], first["msg"]).removeprefix("Value error, ").replace("Input should", "must")
        cause = cause.format(**first.get("ctx", {})) if first["type"] in _CAUSES else cause
        where = ".".join(map(str, first["loc"]))
        raise VoxError(f"{path}: {where + ': ' if where else ''}{cause}.") from error
    if parent is None and task.classes:
        _check_branches(task, path)
    return task


def _check_branches(task: Task, path: Path) -> None:
    known = task.class_of()
    for index, layer in enumerate(task.layers):
        for branch, labels in layer.branches.items():
            if unknown := [label for label in labels if key(label) not in known]:
                raise VoxError(f'{path}: layers.{index}.branches.{branch}: "{unknown[0]}" is not under "classes".')


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A section's keys are replaced one by one; lists are replaced whole."""
    return base | {
        name: base[name] | value if isinstance(value, dict) and isinstance(base.get(name), dict) else value
        for name, value in changes.items()
    }
