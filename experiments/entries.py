"""The lines of a comparison, and the datasets that they need."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..datasets.building import build
from ..datasets.dataset import Dataset
from ..datasets.settings import Settings, Sources, comma_list, one_or_more
from ..datasets.sources import follow_tables
from ..features.sets import feature_set, set_name
from ..features.spectrograms import SCALES, THESIS_KINDS
from ..hierarchy.models import OTHER_NAMES, SVMS
from ..hierarchy.rivals import RIVALS
from ..reference.catalogue import ARCHITECTURES, BEST_DEFAULT
from ..reference.loading import check_available
from ..support.errors import VoxError, listed


class Entry(NamedTuple):
    features: str
    model: str

    @property
    def is_network(self) -> bool:
        return self.model not in (*SVMS, *RIVALS)

    @property
    def architecture(self) -> str:
        return (BEST_DEFAULT if self.model == "cnn" else self.model).partition(":")[0]


class Plan(NamedTuple):
    sources: list[Any]
    entries: list[Entry]
    settings: Settings

    def datasets(self, *, tuning: bool = False) -> dict[str, Dataset]:
        task = self.settings.task
        front_end, seconds = task.front_end.model_dump(), task.window.seconds
        sets = {entry.features: feature_set(entry.features, front_end, seconds=seconds) for entry in self.entries}
        return build(self.sources, sets, self.settings, tuning=tuning)

    def only_entry(self, verb: str) -> Entry:
        if self.settings.across:
            raise VoxError(f"across is for compare, not {verb}.")
        if len(self.entries) > 1:
            raise VoxError(f"{verb} takes one model and one feature set. For several, use compare.")
        return self.entries[0]


def plan(corpus: Sources, models: str | Sequence[str], features: str | Sequence[str] | None, **options: Any) -> Plan:
    """Every vector model on every feature set, and each network on its own input. No audio is read."""
    sources, entries = one_or_more(corpus), []
    sets = [set_name(name) for name in comma_list(features)]
    sets, settings = follow_tables(sources, sets, Settings.parse(**options))
    for given in comma_list(models):
        name = OTHER_NAMES.get(given.lower(), given.lower())
        architecture, _, kind = (BEST_DEFAULT if name == "cnn" else name).partition(":")
        if name in (*SVMS, *RIVALS):
            entries += [Entry(feature_set, name) for feature_set in sets]
        elif architecture in ARCHITECTURES and kind in (*THESIS_KINDS, *SCALES):
            if settings.trials or settings.normalise_speakers:
                raise VoxError(f"{name} cannot be tuned or normalised per speaker, so the comparison would be uneven.")
            entries.append(Entry("melscale" if kind == "mel" and settings.task.front_end.full_band else kind, name))
            check_available(architecture, entries[-1].features, settings.network)
        else:
            raise VoxError(
                f'there is no model "{given}". Choose from {listed([*SVMS, *RIVALS, "cnn"], 20)}, or '
                f"NETWORK:INPUT with {listed(ARCHITECTURES)} and {listed([*THESIS_KINDS, 'erb', 'bark', 'log'])}."
            )
    if not (entries and sources):
        raise VoxError("name at least one corpus and one model.")
    return Plan(sources, list(dict.fromkeys(entries)), settings)
