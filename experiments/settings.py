"""Everything that decides a run's result, parsed once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..configs.errors import VoxError, listed
from ..configs.task import Task
from ..corpora.conditions import Condition
from ..features.cutting import Cut
from ..features.extraction import Reading
from ..features.spectrograms import SCALES, THESIS_KINDS
from ..hierarchy.models import OTHER_NAMES, RIVALS, SVMS
from ..reference.catalogue import ARCHITECTURES, BEST_DEFAULT, Training


class Entry(NamedTuple):
    """One line of a comparison."""

    features: str
    model: str

    @property
    def is_network(self) -> bool:
        return self.model not in (*SVMS, *RIVALS)

    @property
    def architecture(self) -> str:
        return (BEST_DEFAULT if self.model == "cnn" else self.model).partition(":")[0]


@dataclass(frozen=True)
class Settings:
    task: Task
    seed: int = 0
    reading: Reading = field(default_factory=Reading)
    columns: Mapping[str, str] = field(default_factory=dict)
    augment: bool = True
    noise: Sequence[Path] = ()
    background: Sequence[str] = ()
    test: Sequence[str] = ()
    conditions: Sequence[Condition] = ()
    layers_from: str | None = None
    trials: int = 0
    random_split: bool = False
    normalise_speakers: bool = False
    allow_overlap: bool = False
    network: Training = field(default_factory=Training)

    @property
    def cut(self) -> Cut:
        return Cut.of(self.task.window)

    def as_dict(self) -> dict[str, Any]:
        plain = ("seed", "augment", "layers_from", "trials", "random_split", "normalise_speakers", "allow_overlap")
        listed_here = {name: [str(item) for item in getattr(self, name)] for name in ("noise", "background", "test")}
        return (
            {name: getattr(self, name) for name in plain}
            | listed_here
            | {
                "conditions": [condition.name for condition in self.conditions],
                "columns": dict(self.columns),
                "channel": self.reading.channel,
                "network": self.network._asdict(),
                "task": self.task.as_dict(),
            }
        )


def plan(models: Sequence[str], features: Sequence[str], task: Task) -> list[Entry]:
    """Every vector model on every feature set, and each network on its own input."""
    entries = []
    for given in models:
        name = OTHER_NAMES.get(given.lower(), given.lower())
        architecture, _, kind = (BEST_DEFAULT if name == "cnn" else name).partition(":")
        if name in (*SVMS, *RIVALS):
            entries += [Entry(feature_set.lower(), name) for feature_set in features]
        elif architecture in ARCHITECTURES and kind in (*THESIS_KINDS, *SCALES):
            entries.append(Entry("melscale" if kind == "mel" and task.front_end.full_band else kind, name))
        else:
            raise VoxError(
                f'there is no model "{given}". Choose from {listed([*SVMS, *RIVALS, "cnn"])}, or NETWORK:INPUT with '
                f"{listed(ARCHITECTURES)} and {listed([*THESIS_KINDS, 'erb', 'bark', 'log'])}."
            )
    if not entries:
        raise VoxError("name at least one model and one feature set.")
    return list(dict.fromkeys(entries))
