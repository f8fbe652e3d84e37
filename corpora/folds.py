"""Folds that keep each speaker, group, recording and duplicate on one side."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..support.errors import VoxError, notice
from .people import find_units, straddling, unit_name

MIN_UNITS = 3
"""One to test on, and two to calibrate with."""
ONE_OUT_UP_TO = 12
FOLDS = 5


def deal(units: NDArray, classes: NDArray, *, folds: int, seed: int) -> NDArray:
    """A fold for each row: whole units, largest first, each to the fold that most lacks its classes.

    scikit-learn's StratifiedGroupKFold does the like, but measured 20 times slower, and every fit deals its rows.
    """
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
            f"speaker or recording, but there {'is' if count == 1 else 'are'} only {count}."
        )
    if count <= ONE_OUT_UP_TO:
        return (pd.factorize(rows["unit"])[0] + 1).astype(str), f"one {name} out, {count} folds"
    numbers = deal(rows["unit"].to_numpy(), classes, folds=FOLDS, seed=seed)
    return (numbers + 1).astype(str), f"{FOLDS} folds disjoint by {name}"


def check_apart(rows: pd.DataFrame, column: str, *, allow_overlap: bool) -> bool:
    """Refuse a column that parts a recording, or a speaker unless that is allowed. Says whether it parts a speaker."""
    if len(parted := rows[rows.groupby("path")[column].transform("nunique") > 1]):
        first = parted.iloc[0]
        raise VoxError(f'{first["origin"]}: "{column}" puts parts of {first["file"]} in different {column}s.')
    if len(parted := rows[straddling(rows, rows[column])]) and not allow_overlap:
        first = parted.iloc[0]
        who = "speaker" if first["speaker"] and straddling(parted.assign(group=""), parted[column]).iloc[0] else "group"
        raise VoxError(
            f'{first["origin"]}: "{column}" puts {who} {first[who]} in several {column}s, which flatters the '
            "scores. Remove the column, or pass --allow-speaker-overlap."
        )
    return bool(len(parted))


def _given_folds(rows: pd.DataFrame, *, allow_overlap: bool) -> tuple[NDArray, str]:
    overlaps = check_apart(rows, "fold", allow_overlap=allow_overlap)
    units = find_units(rows, by_person=False)
    folds = rows["fold"].groupby(units).transform("first")
    if moved := (folds != rows["fold"]).sum():
        notice(f"{moved} rows change fold, so that duplicate recordings stay on one side.")
    if folds.nunique() < 2:
        raise VoxError(f'{rows["corpus"].iloc[0]}: the "fold" column gives only one fold.')
    disjoint = "" if overlaps else f", disjoint by {unit_name(rows)}"
    return folds.to_numpy(str), f"the corpus's {folds.nunique()} folds{disjoint}"
