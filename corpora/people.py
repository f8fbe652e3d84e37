"""Who is speaking: the one answer, for folds, counts, intervals, tuning and what a model has heard.

A name is the same person in every corpus, however it is spelt. A bare number belongs to its own corpus; those of
Emo-DB, RAVDESS and CREMA-D are known by their file names, in any folder. Where two other corpora share a number,
nobody can tell, so it counts as two people who are kept in one fold.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..support.spelling import plain
from .layouts.named import PUBLIC_CORPORA, labels_in_name

GROUP = "group:"


def name_people(rows: pd.DataFrame) -> pd.Series:
    """Each row's speaker as `corpus/name`, or "". `rows` are of one source."""
    scope = rows["corpus"].map(lambda name: name.replace("/", " "))
    named = [labels_in_name(PurePath(path).stem) for path in rows["path"]]
    pairs = zip(named, rows["speaker"], strict=True)
    if all(own and _spelling(own["speaker"]) == _spelling(speaker) for own, speaker in pairs):
        scope = pd.Series([own["public"] for own in named], rows.index)
    return (scope + "/" + rows["speaker"]).where(rows["speaker"] != "", "").astype(object)


def name_groups(rows: pd.DataFrame) -> pd.Series:
    return (GROUP + rows["corpus"].str.replace("/", " ") + "/" + rows["group"]).where(rows["group"] != "", "")


@lru_cache(maxsize=2**16)
def _spelling(name: str) -> str:
    """A spreadsheet turns `03` into `3`, and pandas into `3.0`."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", plain(re.sub(r"^(\d+)\.0$", r"\1", name)))


def identity(person: str) -> str:
    """The same string for all `corpus/name`s that are surely one person, or one group."""
    scope, _, name = person.partition("/")
    if _spelling(name).isdigit():
        return f"{scope}/{_spelling(name)}"
    return GROUP * scope.startswith(GROUP) + _spelling(name)


def possible_identity(person: str) -> str:
    """The same string for all that may be one person."""
    scope, _, name = person.partition("/")
    return identity(person) if scope in PUBLIC_CORPORA or scope.startswith(GROUP) else _spelling(name)


def count_people(rows: pd.DataFrame) -> int:
    return len({identity(person) for person in rows["person"].unique() if person})


def display_names(rows: pd.DataFrame) -> pd.Series:
    """One spelling for each person, with the corpus where two people are spelt alike."""
    who = rows["person"].map(identity)
    names, scoped = (rows[column].groupby(who).transform("first") for column in ("speaker", "person"))
    return names.where(who.groupby(names).transform("nunique") == 1, scoped)


def connect(ties: Sequence[Iterable[Hashable]]) -> list[int]:
    """Number the rows so that two that share a tie, however indirectly, share a number."""
    knots: dict[Hashable, int] = {}
    edges = [(row, len(ties) + knots.setdefault(tie, len(knots))) for row, held in enumerate(ties) for tie in held]
    size = len(ties) + len(knots)
    graph = coo_array((np.ones(len(edges)), tuple(np.transpose(edges))), shape=(size, size))
    return connected_components(graph, directed=False)[1][: len(ties)].tolist()


def find_units(rows: pd.DataFrame, *, by_person: bool = True) -> NDArray:
    """The sets of rows that may never be parted: by recording, identical samples, speaker and group.

    Silent recordings have no digest, and tie nothing.
    """
    ties = {"path": rows["path"], "digest": rows["digest"]}
    if by_person:
        ties |= {"person": rows["person"].map(possible_identity), "group": name_groups(rows).map(identity)}
    cells = zip(*ties.values(), strict=True)
    return np.array(connect([[tie for tie in zip(ties, row, strict=True) if tie[1]] for row in cells]))


def unit_name(rows: pd.DataFrame) -> str:
    """What the rows' units are, in a word."""
    if (rows["speaker"] == "").all():
        return "group" if (rows["group"] != "").any() else "recording"
    joins_people = rows["person"].map(identity).groupby(name_groups(rows)).nunique().drop("", errors="ignore") > 1
    return "group" if joins_people.any() else "speaker"


def unnamed(rows: pd.DataFrame) -> pd.Series:
    """The rows that nothing ties to a named speaker."""
    return ~(rows["speaker"] != "").groupby(find_units(rows)).transform("any")


def straddling(rows: pd.DataFrame, side: pd.Series) -> pd.Series:
    """The rows of speakers or groups that stand on more than one side."""
    found = pd.Series(False, rows.index)
    for who in (rows["person"].map(identity), name_groups(rows).map(identity)):
        found |= (who != "") & (side.groupby(who).transform("nunique") > 1)
    return found
