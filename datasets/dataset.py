"""A corpus in one feature set: what may be trained on, and what is only ever tested on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..audio.windows import CLEAN, Windows
from ..configs.task import Layer, Task
from ..corpora import roles
from ..corpora.labels import layer_labels
from ..corpora.people import count_people, unit_name, unnamed
from ..features.sets import FeatureSet
from ..support.cache import fingerprint
from ..support.errors import notice
from ..support.spelling import key
from .background import place_background
from .protocol import Protocol
from .weights import LENT_SPEAKERS, window_weights

COPIES, LOOKALIKE = "copies", "lookalike"
GENERATED = -1
"""The row of a window that was made from nothing."""


class TrainingSet(NamedTuple):
    """Windows to learn from: clean ones, their altered copies and generated sounds."""

    values: NDArray
    classes: NDArray
    layers: pd.DataFrame
    units: NDArray
    weight: NDArray
    is_copy: NDArray
    is_background: NDArray
    is_dev: NDArray
    is_lent: NDArray
    corpus: NDArray
    """"" for a window that is of none."""

    def where(self, wanted: NDArray) -> TrainingSet:
        return self if wanted.all() else TrainingSet(*(column[wanted] for column in self))


class Lent(NamedTuple):
    """Another run's windows, which have no class here and so teach only the layers."""

    values: NDArray
    layers: pd.DataFrame
    units: NDArray


@dataclass(frozen=True)
class Dataset:
    """Built once by `building.build`, and never changed. Nothing that uses it opens audio."""

    task: Task
    features: FeatureSet
    names: Mapping[str, str]
    """Of the values, each with its group. Empty for spectrograms and for a stored model's scores."""
    rows: pd.DataFrame
    """With `class`, `person`, `role`, `unit` and `fold`."""
    classes: list[str]
    protocol: Protocol
    tests: Mapping[str, Windows]
    """Clean windows, then each condition's, and the whole timeline of recordings with timed labels."""
    copies: Windows
    generated: Mapping[str, Windows]
    """By what they are: "noise", "harmless", "scream", or "lookalike" for ordinary speech made to resemble anger."""
    skipped: Sequence[str] = ()
    agreement: Sequence[Mapping[str, Any]] = ()
    noise_digests: Sequence[str] = ()
    """Of the user's noise recordings, which training hears too."""
    lent: Lent | None = None
    borrowed: Mapping[str, Any] = field(default_factory=dict)
    """What the lending model was trained on."""

    def __post_init__(self) -> None:
        for windows in (*self.tests.values(), self.copies, *self.generated.values()):
            windows.values.setflags(write=False)

    @property
    def learnt(self) -> pd.DataFrame:
        """The rows that the final model learns from."""
        return self.rows[self.rows["role"].isin([roles.EXAMPLE, roles.BACKGROUND])]

    @cached_property
    def fingerprint(self) -> str:
        """Of all that training depends on. Computed values are left out, since they differ a little between CPUs."""
        rows = self.rows[self.rows["role"] != roles.TEST]
        labels = layer_labels(rows, [*self.task.layers]).assign(
            **rows[["digest", "start", "end", "class", "role", "unit"]]
        )
        clean = self.tests[CLEAN]
        given = clean.values if np.isnan(clean.start).all() else None
        parts = (
            self.copies.row,
            *(own.row for own in self.generated.values()),
            rows["corpus"].factorize()[0],
            list(self.noise_digests),
            self.borrowed,
        )
        return fingerprint(self.task.as_dict(), self.features.key, labels.to_json(), given, *parts)

    def labels(self, layers: Sequence[Layer]) -> pd.DataFrame:
        """Each row's label in every one of these layers that can be learnt. Says which cannot."""
        labels = layer_labels(self.rows, list(layers))
        # One window of each generated sound stands for all of its kind.
        rows = list(self.learnt.index) + [GENERATED] * len(self.generated)
        made = [""] * len(self.learnt) + list(self.generated)
        _, learnt = self._describe(labels, rows, made)
        if self.lent:
            learnt = pd.concat([learnt, self.lent.layers.reindex(columns=labels.columns)])
        for name in list(labels):
            if len(values := learnt[name].dropna().unique()) < 2:
                cause = f"every row is {values[0]}" if len(values) else "the corpus has no labels for it"
                can_borrow = not len(values) and name in ("gender", "excitement")
                hint = " --layers-from starter can supply it." if can_borrow else ""
                notice(f"the {name} layer is left out: {cause}.{hint}")
                del labels[name]
        return labels

    def training_set(self, labels: pd.DataFrame, *, without: str | None = None) -> TrainingSet:
        """Everything outside one fold, the dev rows included. A copy is always on its source's side."""
        allowed = self.rows.index[(self.rows["fold"] != without) & (self.rows["role"] != roles.TEST)]
        parts = {"": self.tests[CLEAN], "copy": self.copies, **self.generated}
        parts = {what: own.of([GENERATED, *allowed]) for what, own in parts.items()}
        windows = Windows.join(list(parts.values()))
        made = np.repeat(list(parts), [len(own.row) for own in parts.values()])
        source, layers = self._describe(labels, windows.row, made)
        # Generated windows are dealt among some speakers of their own, so that every inner fold gets some.
        made_up_speaker = -1 - np.arange(len(made)) % 40
        train = TrainingSet(
            values=windows.values,
            classes=source["class"].to_numpy(str),
            layers=layers,
            units=np.where(windows.row == GENERATED, made_up_speaker, source["unit"]).astype(int),
            weight=window_weights(source, self.task),
            is_copy=made != "",
            is_background=source["is_background"].to_numpy(),
            is_dev=(source["role"] == roles.DEV).to_numpy(),
            is_lent=np.zeros(len(made), bool),
            corpus=source["corpus"].fillna("").to_numpy(str),
        )
        return _with_lent(train, self.lent) if self.lent and len(layers.columns) else train

    def _describe(self, labels: pd.DataFrame, row: ArrayLike, made: ArrayLike) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each window's source, and its labels by layer. `made` is "" if clean, "copy", or what was generated."""
        source = self.rows[["class", "unit", "role", "corpus"]].reindex(row).reset_index(drop=True).assign(made=made)
        layers = labels.reindex(row).reset_index(drop=True)
        generated, scream = ~source["made"].isin(["", "copy"]), source["made"] == "scream"
        source["class"], layers.loc[generated] = source["class"].mask(generated, self.task.ordinary), None
        if scream.any():
            as_row = pd.DataFrame({"label": "scream", "emotion": "", "class": self.task.class_of()["scream"]}, [0])
            source.loc[scream, "class"] = as_row["class"][0]
            for name, branch in layer_labels(as_row, self.task.layers).filter(list(layers)).iloc[0].items():
                layers.loc[scream, name] = branch
        source["is_background"] = (generated & ~scream) | (source["role"] == roles.BACKGROUND)
        return source, place_background(layers, source["class"], source["is_background"].to_numpy(), self.task)

    def summary(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Of some of its rows, in numbers."""
        main = rows[rows["role"] != roles.BACKGROUND]
        seconds = np.fmin(main["end"], main["recording_s"]) - main["start"].fillna(0)
        acted = main["label"].map(key).eq("anger") & main["class"].eq("violent")
        return {
            "corpora": list(rows["corpus"].unique()),
            "rows": len(main),
            "recordings": main["path"].nunique(),
            "hours": seconds.sum() / 3600,
            "speakers": count_people(main),
            "unnamed_speakers": bool(unnamed(main).any()),
            "unit": unit_name(main),
            "classes": {name: int((main["class"] == name).sum()) for name in self.classes},
            "background_rows": len(rows) - len(main),
            "anger_as_violence": bool(acted.any()),
            "synthetic": bool(main["speaker"].str.startswith("synthetic_").any()),
        }


def _with_lent(train: TrainingSet, lent: Lent) -> TrainingSet:
    """They count as a few more speakers, so they matter where the corpus has few of its own."""
    count, own = len(lent.units), ~(train.is_background | train.is_dev)
    total = train.weight[own].sum() * min(1, LENT_SPEAKERS / len(np.unique(train.units[own])))
    yes, no, blank = np.ones(count, bool), np.zeros(count, bool), np.full(count, "")
    more = TrainingSet(
        values=lent.values,
        classes=blank,
        layers=lent.layers.reindex(columns=train.layers.columns),
        units=-100 - lent.units,
        weight=np.full(count, total / count),
        is_copy=yes,
        is_background=no,
        is_dev=no,
        is_lent=yes,
        corpus=blank,
    )
    columns = (
        pd.concat(pair, ignore_index=True) if isinstance(pair[0], pd.DataFrame) else np.concatenate(pair)
        for pair in zip(train, more, strict=True)
    )
    return TrainingSet(*columns)
