"""From a corpus's own labels to a task's classes and layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..configs.task import Layer, Task
from ..support.errors import VoxError, listed, notice
from ..support.spelling import key, plain
from .gaps import with_gaps
from .layouts import TIER
from .roles import GAP
from .votes import vote

PICKED_BY = "picked_by"


def source_labels(rows: pd.DataFrame, task: Task) -> pd.Series:
    """Each row's label in the corpus's own words."""
    other = "emotion" if task.column == "label" else "label"
    labels = rows[task.column].where(rows[task.column] != "", rows[other])
    known = {*task.class_of(), *map(key, task.ignore)}
    # A folder's name is the label where there is no other, and outranks a file's name if the task knows it.
    return labels.mask((rows["folder"] != "") & ((labels == "") | rows["folder"].map(key).isin(known)), rows["folder"])


def picked(rows: pd.DataFrame) -> pd.Series:
    """True for rows that `review` chose. They are no fair sample, and say nothing of the time between them."""
    return (rows[columns_named(rows, PICKED_BY)] != "").any(axis=1)


def source_of(rows: pd.DataFrame) -> str:
    return rows["origin"].iloc[0].split(", row")[0]


def settle_timeline(rows: pd.DataFrame, task: Task) -> pd.DataFrame:
    """One corpus, as read, with only the tiers that hold the task's labels, and gaps where it lists only events."""
    keys, known = source_labels(rows, task).map(key), {*task.class_of(), *map(key, task.ignore)}
    if TIER in rows and keys.isin(known).any():
        wanted = (rows[TIER] == "") | keys.isin(known).groupby(rows[TIER]).transform("any")
        if not wanted.all():
            notice(f"tiers that hold none of the task's labels are not used: {listed(rows[TIER][~wanted].unique())}.")
            return with_gaps(rows[wanted], rows["path"])
    timed, classes = rows["start"].notna(), keys.map(task.class_of())
    from_table = rows["origin"].str.contains(", row ", regex=False).all() and not (rows["role"] == GAP).any()
    lists_events = from_table and not picked(rows).any()
    if task.ordinary and lists_events and classes[timed].notna().any() and not (classes == task.ordinary).any():
        # DCASE lists a recording in which nothing happens with no times and no label.
        eventless = ~timed & rows["end"].isna() & (keys == "")
        return with_gaps(rows.assign(role=rows["role"].mask(eventless, GAP)), rows["path"][timed | eventless])
    return rows


def assign_classes(
    rows: pd.DataFrame, task: Task, *, unknown_ok: bool = False
) -> tuple[pd.DataFrame, dict[str, Any] | None]:
    """Adds `class`, joins annotators' rows and drops those that the task ignores; also gives their agreement.

    `label` becomes the label that was used.
    """
    labels = source_labels(rows, task)
    if not ((labels != "") | (rows["role"] == GAP)).any():
        raise VoxError(
            f'{source_of(rows)}: has no labels. A manifest needs a "label" or "emotion" '
            "column (name yours with --column label=NAME); a folder needs one folder per class."
        )
    keys = labels.map(key)
    class_of = task.class_of() or {key(label): label for label in labels.unique()[::-1] if label}
    rows = rows.assign(**{"label": labels, "class": keys.map(class_of).fillna("")})
    ignored = keys.isin([key(label) for label in task.ignore])
    unknown = rows[(rows["class"] == "") & (rows["label"] != "") & ~ignored]
    if len(unknown) and not unknown_ok:
        names = listed((f'"{label}"' for label in unknown["label"].unique()), 6)
        raise VoxError(
            f"{unknown['origin'].iloc[0]}: the task {task.name} does not know the label {names}. "
            f'Its classes are {listed(task.classes)}. Put yours under "classes" or "ignore" in a task file.'
        )
    choices = rows["class"].where((rows["class"] != "") & ~ignored, keys)
    rows, agreement = vote(rows, choices, [name for layer in task.layers for name in columns_named(rows, layer.name)])
    return _fill_gaps(rows[~ignored[rows.index]], task.ordinary), agreement


def columns_named(rows: pd.DataFrame, name: str) -> list[str]:
    return [column for column in rows if plain(column) == plain(name)]


def _fill_gaps(rows: pd.DataFrame, ordinary: str | None) -> pd.DataFrame:
    """Unlabelled time in a label file is ordinary, unless the corpus marks ordinary time itself."""
    gaps = rows["role"] == GAP
    if not gaps.any():
        return rows
    if ordinary is None or (rows["class"][rows["path"].isin(rows["path"][gaps])] == ordinary).any():
        notice("time outside the labels is left out.")
        return rows[~gaps]
    notice(f"time outside the labels counts as {ordinary}.")
    return rows.assign(**{name: rows[name].mask(gaps, ordinary) for name in ("class", "label")})


def layer_labels(rows: pd.DataFrame, layers: list[Layer]) -> pd.DataFrame:
    """A column per layer, None where unknown: the corpus's column of that name, else the label's one branch."""
    return pd.DataFrame({layer.name: _branch(rows, layer) for layer in layers}, index=rows.index, dtype=object)


def _branch(rows: pd.DataFrame, layer: Layer) -> np.ndarray:
    under: dict[str, set[str]] = {}
    for branch, labels in layer.branches.items():
        for label in labels:
            under.setdefault(key(label), set()).add(branch)
    only = {label: next(iter(branches)) for label, branches in under.items() if len(branches) == 1}
    found = _stated(rows, layer)
    for column in ("label", "emotion", "class"):
        found = found.where(found.notna(), _look_up(rows[column], only))
    return found.to_numpy(object, na_value=None)


def _stated(rows: pd.DataFrame, layer: Layer) -> pd.Series:
    column = pd.Series("", rows.index, object)
    for name in columns_named(rows, layer.name):
        column = column.where(column != "", rows[name])
    stated = _look_up(column, {key(branch): branch for branch in layer.branches})
    if (odd := stated.isna() & (column != "")).any():
        raise VoxError(
            f'{rows["origin"][odd].iloc[0]}: {layer.name} "{column[odd].iloc[0]}" is not one of '
            f"{listed(layer.branches)}. Correct it, or leave the cell empty."
        )
    return stated


def _look_up(column: pd.Series, table: Mapping[str, str]) -> pd.Series:
    return column.map({label: table.get(key(label)) for label in column.unique()}).astype(object)
