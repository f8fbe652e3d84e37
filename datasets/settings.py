"""Everything that decides a run's result, parsed once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..audio.conditions import Condition, parse_conditions
from ..configs.task import Task, load_task
from ..reference.catalogue import Training
from ..support.errors import VoxError
from .cutting import Cut
from .extraction import Reading

type Source = str | os.PathLike | pd.DataFrame
type Sources = Source | Sequence[Source]


def one_or_more(given: Any) -> list[Any]:
    return [] if given is None else [given] if isinstance(given, str | os.PathLike | pd.DataFrame) else list(given)


def comma_list(given: str | Iterable[str] | None) -> list[str]:
    return [item.strip() for text in one_or_more(given) for item in text.split(",") if item.strip()]


@dataclass(frozen=True)
class Settings:
    task: Task
    seed: int = 0
    reading: Reading = field(default_factory=Reading)
    columns: Mapping[str, str] = field(default_factory=dict)
    augment: bool = True
    noise: Sequence[Path] = ()
    background: Sequence[Source] = ()
    test: Sequence[Source] = ()
    across: bool = False
    conditions: Sequence[Condition] = ()
    layers_from: str | None = None
    trials: int = 0
    random_split: bool = False
    normalise_speakers: bool = False
    allow_overlap: bool = False
    network: Training = field(default_factory=Training)

    @classmethod
    def parse(
        cls,
        *,
        task: str | Path | Task | None = None,
        seed: int = 0,
        jobs: int = -1,
        channel: int | None = None,
        strict: bool = False,
        columns: Mapping[str, str] | None = None,
        augment: bool = True,
        noise: str | Path | Sequence[str | Path] | None = None,
        background: Sources | None = None,
        test: Sources | None = None,
        across: bool = False,
        conditions: str | Sequence[str] = "",
        layers_from: str | Path | None = None,
        trials: int = 0,
        split: str = "speaker",
        normalise: str = "none",
        allow_speaker_overlap: bool = False,
        epochs: int = 30,
        pretrained: bool | None = None,
        weights: str | Path | None = None,
        thesis_image: bool = False,
    ) -> Self:
        """From the commands' options, by their names."""
        if split not in ("speaker", "random") or normalise not in ("none", "speaker"):
            raise VoxError('split must be "speaker" or "random", and normalise "none" or "speaker".')
        if across and (test or background or layers_from or split == "random"):
            raise VoxError("--across goes with none of --test, --background, --layers-from and --split random.")
        return cls(
            task=task if isinstance(task, Task) else load_task(task or "violence"),
            seed=seed,
            reading=Reading(jobs, channel, strict),
            columns=dict(columns or {}),
            augment=augment,
            noise=[Path(source) for source in one_or_more(noise)],
            background=one_or_more(background),
            test=one_or_more(test),
            across=across,
            conditions=parse_conditions(",".join(one_or_more(conditions))),
            layers_from=str(layers_from) if layers_from else None,
            trials=trials,
            random_split=split == "random",
            normalise_speakers=normalise == "speaker",
            allow_overlap=allow_speaker_overlap,
            network=Training(epochs, pretrained, str(weights) if weights else None, thesis_image),
        )

    @property
    def cut(self) -> Cut:
        return Cut.of(self.task.window)

    def as_dict(self) -> dict[str, Any]:
        plain = ("seed", "augment", "layers_from", "trials", "random_split", "normalise_speakers", "allow_overlap")
        return {
            **{name: getattr(self, name) for name in (*plain, "across")},
            **{name: [source_name(item) for item in getattr(self, name)] for name in ("noise", "background", "test")},
            "conditions": [condition.name for condition in self.conditions],
            "columns": dict(self.columns),
            "channel": self.reading.channel,
            "network": self.network._asdict(),
            "task": self.task.as_dict(),
        }


def source_name(source: Source) -> str:
    return "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
