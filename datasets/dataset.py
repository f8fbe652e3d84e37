"""A corpus in one feature set: what may be trained on, and what is only ever tested on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
from .weights import window_weights

COPIES, LOOKALIKES = "copies", "lookalikes"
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

    def where(self, wanted: NDArray) -> "TrainingSet":
        return self if wanted.all() else TrainingSet(*(column[wanted] for column in self))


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
    generated: Windows
    """Noise alone, and ordinary speech made to resemble anger."""
    skipped: Sequence[str] = ()
    agreement: Sequence[Mapping[str, Any]] = ()
    noise_digests: Sequence[str] = ()
    """Of the user's noise recordings, which training hears too."""

    def __post_init__(self) -> None:
        for windows in (*self.tests.values(), self.copies, self.generated):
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
        parts = (self.copies.row, self.generated.row, rows["corpus"].factorize()[0], list(self.noise_digests))
        return fingerprint(self.task.as_dict(), self.features.key, labels.to_json(), given, *parts)

    def labels(self, layers: Sequence[Layer]) -> pd.DataFrame:
        """Each row's label in every one of these layers that can be learnt. Says which cannot."""
        labels = layer_labels(self.rows, list(layers))
        index = [*self.learnt.index, *[GENERATED] * bool(len(self.generated.row))]
        rows = self.rows.reindex(index)
        learnt = place_background(
            labels.reindex(index), rows["class"].fillna(""), rows["role"] != roles.EXAMPLE, self.task
        )
        for name in list(labels):
            if len(values := learnt[name].dropna().unique()) < 2:
                cause = f"every row is {values[0]}" if len(values) else "the corpus has no labels for it"
                hint = " --layers-from starter can supply it." * (not len(values) and name in ("gender", "excitement"))
                notice(f"the {name} layer is left out: {cause}.{hint}")
                del labels[name]
        return labels

    def training_set(self, labels: pd.DataFrame, *, without: str | None = None) -> TrainingSet:
        """Everything outside one fold, the dev rows included. A copy is always on its source's side."""
        allowed = self.rows.index[(self.rows["fold"] != without) & (self.rows["role"] != roles.TEST)]
        parts = [part.of([GENERATED, *allowed]) for part in (self.tests[CLEAN], self.copies, self.generated)]
        windows, part = Windows.join(parts), np.repeat(range(3), [len(part.row) for part in parts])
        source = self.rows[["class", "unit", "role", "corpus"]].reindex(windows.row).reset_index(drop=True)
        source["class"] = source["class"].fillna(self.task.ordinary or "")
        is_copy, generated = part > 0, part == 2
        easy = generated | (source["role"] == roles.BACKGROUND).to_numpy()
        weight = window_weights(source, self.task, is_copy=is_copy, generated=generated)
        units = np.where(windows.row == GENERATED, -1 - np.arange(len(part)) % 4, source["unit"]).astype(int)
        layers = labels.reindex(windows.row).reset_index(drop=True)
        layers.loc[generated] = None
        layers = place_background(layers, source["class"], easy, self.task)
        is_dev = (source["role"] == roles.DEV).to_numpy()
        return TrainingSet(windows.values, source["class"].to_numpy(str), layers, units, weight, is_copy, easy, is_dev)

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
