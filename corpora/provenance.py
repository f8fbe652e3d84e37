"""Remembering what a model or a search has heard, so that it is not later scored on the same."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from ..configs.task import Tuned
from .people import identity, name_groups, possible_identity

MOST_RECORDINGS = 2000
MOST_HASHES = 1000
"""A file keeps this many. Hashes are as good as random, so the first few thousand still reveal a corpus."""
_LISTS = {"recordings": MOST_RECORDINGS, "speaker_hashes": MOST_HASHES}


def short_digests(digests: Iterable[str]) -> list[str]:
    return sorted({digest[:12] for digest in digests if digest})


def heard(rows: pd.DataFrame, *, tuned: Tuned | None = None, noise: Iterable[str] = ()) -> dict[str, list[str]]:
    """`speakers` holds people and groups, as `corpus/name`."""
    earlier = tuned or Tuned()
    return {
        "speakers": sorted({*rows["person"], *name_groups(rows), *earlier.speakers} - {""}),
        "recordings": short_digests([*rows["digest"], *noise, *earlier.recordings]),
    }


def without_names(record: Mapping[str, Any]) -> dict[str, Any]:
    """For a file that leaves the user's hands: hashes in place of speakers, and no folder's name."""
    kept = {name: value for name, value in record.items() if name not in ("corpora", "speakers")}
    kept["recordings"] = record["recordings"][:MOST_RECORDINGS]
    if "speakers" in record:
        names = {spell(person) for person in record["speakers"] for spell in (identity, possible_identity)}
        kept["speaker_hashes"] = sorted(_hashes(names, kept))[:MOST_HASHES]
    return kept


def _hashes(names: Iterable[str], record: Mapping[str, Any]) -> set[str]:
    """Salted with the recordings, so that two files do not show that they share a person."""
    return {hashlib.sha256((_salt(record) + name).encode()).hexdigest()[:8] for name in names}


def _salt(record: Mapping[str, Any]) -> str:
    return record.get("salt") or "".join(record["recordings"][:100])


def with_more(record: Mapping[str, Any], more: Mapping[str, list[str]], summary: Mapping[str, Any]) -> dict[str, Any]:
    """A file's record after it has also learnt from a corpus. `more` is what `heard` gives of that."""
    earlier = without_names(record) | {"salt": _salt(record)}
    later = without_names({**more, "salt": earlier["salt"]})
    joined = {name: list(dict.fromkeys([*later[name], *earlier.get(name, ())])) for name in _LISTS}
    return earlier | {
        **{name: joined[name][:most] for name, most in _LISTS.items()},
        "unnamed_speakers": bool(record.get("unnamed_speakers") or summary["unnamed_speakers"]),
        "adapted_on": [*record.get("adapted_on", ()), {name: summary[name] for name in ("hours", "classes")}],
    }


def has_heard(record: Mapping[str, Any], rows: pd.DataFrame, *, match: Callable[[str], str] = identity) -> bool:
    """`record` names its speakers, as a run does, or holds their hashes, as a model file does."""
    found = heard(rows)
    people = set(map(match, found["speakers"]))
    return bool(
        set(record["recordings"]) & set(found["recordings"])
        or people & set(map(match, record.get("speakers", ())))
        or _hashes(people, record) & set(record.get("speaker_hashes", ()))
    )
