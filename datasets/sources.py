"""Corpora and feature tables, read into one table of labelled rows. No audio is opened here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..audio.windows import Windows
from ..configs.task import Task
from ..corpora import roles
from ..corpora.labels import PICKED_BY, assign_classes, layer_labels, settle_timeline, source_of
from ..corpora.layouts import TIER
from ..corpora.layouts.manifest import IGNORE
from ..corpora.people import name_people
from ..corpora.splits import OTHER_COLUMNS
from ..corpora.table import NUMBERS, TEXT, join_tables, read_corpus
from ..features.sets import COLUMNS_PREFIX, FRONT_END_VERSION, matching_columns
from ..support.errors import VoxError, listed, notice
from ..support.spelling import key, plain
from .settings import Settings, Source
from .tables import FeatureTable, is_table, read_table, recipe, table_settings

_NOT_FEATURES = (*TEXT, *NUMBERS, "class", "person", "source", "part", TIER, PICKED_BY)


class Gathered(NamedTuple):
    rows: pd.DataFrame
    """With `class`, `person`, `source` as a number, and `part`: the role that its source gives it."""
    tables: dict[str, FeatureTable]
    """By path, their windows numbered as in `rows`."""
    agreement: list[dict[str, Any]]


def follow_tables(sources: Sequence[Source], features: Sequence[str], settings: Settings) -> tuple[list[str], Settings]:
    """Where the user did not say, take the feature set and the channel from the first feature table."""
    made = next((table_settings(path) for source in sources if (path := _table_path(source))), {})
    reading = replace(settings.reading, channel=settings.reading.channel or made.get("channel"))
    return list(features) or [made.get("features", "classic")], replace(settings, reading=reading)


def _table_path(source: Source) -> Path | None:
    return None if isinstance(source, pd.DataFrame) or not is_table(Path(source)) else Path(source)


def read_sources(
    sources: Sequence[Source], task: Task, columns: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, FeatureTable]]:
    parts: list[pd.DataFrame] = []
    tables = {}
    for number, source in enumerate(sources):
        if path := _table_path(source):
            table, first = read_table(path), sum(map(len, parts))
            tables[str(path)] = table._replace(windows=table.windows._replace(row=table.windows.row + first))
        rows = read_corpus(table.rows) if path else settle_timeline(read_corpus(source, columns=columns), task)
        parts.append(rows.assign(source=number, person=name_people(rows)))
    return join_tables(parts), tables


def gather(sources: Sequence[Source], settings: Settings, sets: Iterable[str]) -> Gathered:
    """`sources` are learnt from; the test and background corpora are in `settings`."""
    task, agreement, labelled = settings.task, [], []
    if settings.background and not task.ordinary:
        raise VoxError(f'--background needs a task with an "ordinary" class; {task.name} has none.')
    # A feature may be named like a time.
    patterns = [name.removeprefix(COLUMNS_PREFIX) for name in sets if name.startswith(COLUMNS_PREFIX)]
    columns = {**settings.columns, IGNORE: ",".join([settings.columns.get(IGNORE, ""), *patterns])}
    given = {roles.EXAMPLE: sources, roles.TEST: settings.test, roles.BACKGROUND: settings.background}
    parts = [part for part, own in given.items() for _ in own]
    rows, tables = read_sources([source for own in given.values() for source in own], task, columns)
    rows["part"] = [parts[source] for source in rows["source"]]
    # The table of an earlier run knows its own background.
    rows.loc[(rows["role"] == roles.BACKGROUND) & bool(task.ordinary), "part"] = roles.BACKGROUND
    for (_, part), own in rows.groupby(["source", "part"], sort=False):
        if part == roles.BACKGROUND:
            blank = dict.fromkeys(["label", "emotion", "fold", "split"], "")
            labelled.append(own.assign(**blank, **{"class": task.ordinary}))
            continue
        own, agreed = assign_classes(own, task, unknown_ok=part == roles.TEST)
        layer_labels(own, task.layers)  # a misspelt branch is refused before any audio is read
        labelled.append(own)
        agreement += [agreed] if agreed else []
    origin, rows = source_of(rows), pd.concat(labelled).sort_index()
    if not len(rows):
        raise VoxError(f"{origin}: has no rows that the task uses.")
    rows["class"] = rows["class"].groupby(rows["class"].map(key)).transform("first")
    return Gathered(rows, tables, agreement)


def stored_windows(gathered: Gathered, name: str, settings: Settings) -> list[Windows]:
    """The clean windows of the set `name` that the feature tables hold."""
    found, wanted = [], recipe(name, settings.task, settings.reading.channel)
    for path, table in gathered.tables.items():
        for part in ("features", "window", "front_end", "channel"):
            if table.settings[part] != wanted[part]:
                raise VoxError(
                    f"{path}: was extracted with {part} {_spell(table.settings[part])}, but this run of the task "
                    f"{settings.task.name} needs {_spell(wanted[part])}. Extract it again with the same options."
                )
        if table.settings["front_end_version"] == FRONT_END_VERSION:
            found.append(table.windows)
        else:
            notice(f"{path}: was made by another version of the front end, so its recordings are read again.")
    return found


def _spell(setting: Any) -> str:
    if not isinstance(setting, dict):
        return str(setting)
    return "(" + (", ".join(f"{name} = {value}" for name, value in setting.items() if value) or "none set") + ")"


def own_columns(gathered: Gathered, name: str, wanted: Sequence[str] = ()) -> tuple[Windows, list[str]]:
    """The user's features, as one window a row, and their names. A stored model says which are `wanted`."""
    rows = gathered.rows
    for table in gathered.tables.values():
        stored = pd.DataFrame(table.windows.values, table.windows.row, table.names).groupby(level=0).mean()
        rows = rows.combine_first(stored[matching_columns(name, stored)].reindex(rows.index))
    others = rows.columns.difference(_NOT_FEATURES, sort=False)
    names = list(wanted) or matching_columns(name, others)
    missing = [column for column in names if column not in rows] if names else [name.removeprefix(COLUMNS_PREFIX)]
    if missing:
        source = source_of(rows)
        raise VoxError(
            f"{source}: has no column {listed(missing, 3)}. Its other columns are: {listed(others) or 'none'}."
        )
    values = np.column_stack([_numbers(rows[column]) for column in names]).astype(np.float32)
    if len(unreadable := np.argwhere(~np.isfinite(values))):
        place, column = unreadable[0]
        row = rows.iloc[place]
        raise VoxError(f'{row["origin"]}: "{names[column]}" must be a number, not "{row[names[column]]}".')
    return Windows.timeless(rows.index.to_numpy(), values), names


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce")


def note_unused_columns(rows: pd.DataFrame, used: Sequence[str]) -> None:
    """`used` names layers and features."""
    known = {*map(plain, (*used, *_NOT_FEATURES, *OTHER_COLUMNS[:1]))}
    if unused := [name for name in rows if plain(name) not in known and (rows[name] != "").any()]:
        hint = " To learn from them, pass --features 'columns:PATTERN'." if len(unused) > 5 else ""
        notice(f"columns that are not used: {listed(unused, 6)}.{hint}")
