"""Folds that keep each speaker, group, recording and duplicate on one side."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..configs.errors import VoxError, notice
from ..configs.spelling import plain

MIN_UNITS = 3
"""One to test on, and two to calibrate with."""
ONE_OUT_UP_TO = 12
FOLDS = 5


def connect(ties: Sequence[Iterable[Hashable]]) -> list[int]:
    """Number the rows so that two that share a tie, however indirectly, share a number."""
    knots: dict[Hashable, int] = {}
    edges = [(row, len(ties) + knots.setdefault(tie, len(knots))) for row, held in enumerate(ties) for tie in held]
    size = len(ties) + len(knots)
    graph = coo_array((np.ones(len(edges)), tuple(np.transpose(edges))), shape=(size, size))
    return connected_components(graph, directed=False)[1][: len(ties)].tolist()


def person(rows: pd.DataFrame) -> pd.Series:
    """The speaker, else the group, however spelt: a spreadsheet turns `03` into `3`."""
    named = rows["speaker"].where(rows["speaker"] != "", rows["group"])
    return named.map(lambda name: plain(name).lstrip("0") or name[:1])


def find_units(rows: pd.DataFrame, *, by_person: bool = True) -> NDArray:
    """The sets of rows that may never be parted. Silent recordings have no digest, and tie nothing."""
    ties = {"path": rows["path"], "digest": rows["digest"]} | ({"person": person(rows)} if by_person else {})
    cells = zip(*ties.values(), strict=True)
    return np.array(connect([[tie for tie in zip(ties, row, strict=True) if tie[1]] for row in cells]))


def unit_name(rows: pd.DataFrame) -> str:
    return next((name for name in ("speaker", "group") if (rows[name] != "").any()), "recording")


def deal(units: NDArray, classes: NDArray, *, folds: int, seed: int) -> NDArray:
    """A fold for each row: whole units, largest first, each to the fold that most lacks its classes."""
    unit, kind = np.unique(units, return_inverse=True)[1], np.unique(classes, return_inverse=True)[1]
    shares = np.zeros((unit.max() + 1, kind.max() + 1))
    np.add.at(shares, (unit, kind), 1 / np.bincount(kind)[kind])
    order = np.random.default_rng(seed).permutation(len(shares))
    loads, chosen = np.zeros((folds, shares.shape[1])), np.zeros(len(shares), int)
    for index in order[np.argsort(-shares[order].sum(axis=1).round(12), kind="stable")]:
        chosen[index] = np.argmin(loads @ (shares[index] + 1e-9))
        loads[chosen[index]] += shares[index]
    return chosen[unit]


def make_folds(
    rows: pd.DataFrame, *, seed: int, random: bool = False, allow_overlap: bool = False
) -> tuple[NDArray, str]:
    """Each row's fold as text, and the protocol in words. `rows` has `unit` and `class`."""
    classes, name = rows["class"].to_numpy(str), unit_name(rows)
    if random:
        numbers = deal(find_units(rows, by_person=False), classes, folds=FOLDS, seed=seed)
        return (numbers + 1).astype(str), f"{FOLDS} random folds of recordings"
    given = rows["fold"] != ""
    if given.all():
        return _given_folds(rows, allow_overlap=allow_overlap)
    if len(partial := rows[~given & rows["corpus"].isin(rows["corpus"][given])]):
        raise VoxError(f'{partial["origin"].iloc[0]}: "fold" is empty, though other rows have one.')
    if given.any():
        notice('not every corpus has a "fold" column, so it is not used.')
    count = rows["unit"].nunique()
    if count < MIN_UNITS:
        raise VoxError(
            f"{rows['corpus'].iloc[0]}: an honest estimate needs {MIN_UNITS} or more {name}s that share no "
            f"recording, but there {'is' if count == 1 else 'are'} only {count}."
        )
    if name != "speaker":
        notice(f"no speakers are named, so folds are by {name}. Scores flatter if one person is in several.")
    elif (person(rows) == "").any():
        notice("some rows name no speaker; those are held out by recording.")
    if count <= ONE_OUT_UP_TO:
        return (pd.factorize(rows["unit"])[0] + 1).astype(str), f"one {name} out, {count} folds"
    numbers = deal(rows["unit"].to_numpy(), classes, folds=FOLDS, seed=seed)
    return (numbers + 1).astype(str), f"{FOLDS} folds disjoint by {name}"


def split_people(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of speakers or groups that stand in more than one fold."""
    who = person(rows)
    return rows[(who != "") & (rows["fold"].groupby(who).transform("nunique") > 1)]


def _given_folds(rows: pd.DataFrame, *, allow_overlap: bool) -> tuple[NDArray, str]:
    name = unit_name(rows)
    if len(split := rows[rows.groupby("path")["fold"].transform("nunique") > 1]):
        raise VoxError(f'{split["origin"].iloc[0]}: "fold" puts parts of {split["file"].iloc[0]} in different folds.')
    if len(split := split_people(rows)) and not allow_overlap:
        first = split.iloc[0]
        raise VoxError(
            f'{first["origin"]}: "fold" puts {name} {first["speaker"] or first["group"]} in several folds, which '
            "flatters the scores. Remove the column, or pass --allow-speaker-overlap."
        )
    units = find_units(rows, by_person=not len(split))
    folds = rows["fold"].groupby(units).transform("first")
    if moved := (folds != rows["fold"]).sum():
        notice(f"{moved} rows change fold, so that duplicate recordings stay on one side.")
    if folds.nunique() < 2:
        raise VoxError(f'{rows["corpus"].iloc[0]}: the "fold" column gives only one fold.')
    disjoint = "" if len(split) else f", disjoint by {name}"
    return folds.to_numpy(str), f"the corpus's {folds.nunique()} folds{disjoint}"
