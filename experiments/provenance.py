"""Remembering what a model or a search has heard, so that it is not later scored on the same."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..configs.task import PRESETS, Tuned
from ..edge.model import Metadata

MOST_RECORDINGS = 2000
MOST_SPEAKERS = 300
"""A file keeps this many. Digests are as good as random, so the first few thousand still reveal a corpus."""


def short_digests(digests: Iterable[str]) -> list[str]:
    return sorted({digest[:12] for digest in digests if digest})


def heard(rows: pd.DataFrame, *, tuned: Tuned | None = None, noise: Iterable[str] = ()) -> dict[str, list[str]]:
    """Speakers are named with their corpus: `03` of Emo-DB is not `03` of RAVDESS."""
    named = rows[rows["speaker"] != ""]
    earlier = tuned or Tuned()
    return {
        "speakers": sorted({*(named["corpus"] + "/" + named["speaker"]), *earlier.speakers}),
        "recordings": short_digests([*rows["digest"], *noise, *earlier.recordings]),
    }


def anonymous(info: Metadata) -> Metadata:
    """The metadata for a file that leaves the user's hands: no name of a speaker, a folder or a task file."""
    record = {name: value for name, value in info.trained_on.items() if name not in ("corpora", "speakers")}
    record["recordings"] = record["recordings"][:MOST_RECORDINGS]
    if "speakers" in info.trained_on:
        record["speaker_hashes"] = _hashes(info.trained_on["speakers"], record)[:MOST_SPEAKERS]
    task = info.task | {"name": info.task["name"] if info.task["name"] in PRESETS else "custom"}
    return replace(info, task=task, trained_on=record)


def _hashes(names: Iterable[str], record: Mapping[str, Any]) -> list[str]:
    """Salted with the recordings, so that two files do not show that they share a person."""
    salt = "".join(record["recordings"][:100])
    return sorted(hashlib.sha256((salt + name).encode()).hexdigest()[:12] for name in names)


def has_heard(record: Mapping[str, Any], rows: pd.DataFrame) -> bool:
    """`record` names its speakers, as a run does, or holds their hashes, as a model file does."""
    found = heard(rows)
    found["speaker_hashes"] = _hashes(found["speakers"], record)
    return any(set(record.get(kind, ())) & set(names) for kind, names in found.items())
