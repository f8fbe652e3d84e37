"""Remembering what a model or a search has heard, so that it is not later scored on the same."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ..configs.task import Tuned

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


def abridged(record: Mapping[str, list[str]]) -> dict[str, list[str]]:
    return {"speakers": record["speakers"][:MOST_SPEAKERS], "recordings": record["recordings"][:MOST_RECORDINGS]}


def has_heard(record: Mapping[str, Any], rows: pd.DataFrame) -> bool:
    return any(set(record[kind]) & set(names) for kind, names in heard(rows).items())
