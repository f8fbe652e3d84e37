"""Corpora and feature tables, read into one table of rows with their windows' features."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..configs.errors import VoxError, notice
from ..corpora.table import join_tables, read_corpus
from ..features.cutting import Cut
from ..features.extraction import Extracted, Windows, extract
from ..features.sets import FRONT_END_VERSION, FeatureSet
from ..features.tables import FeatureTable, is_table, read_table, recipe, table_settings
from .settings import Settings

CLEAN = "clean"


def follow_tables(sources: Sequence[str], features: str | None, settings: Settings) -> tuple[str, Settings]:
    """Where the user did not say, take the feature set and the channel from the first feature table."""
    made = next((table_settings(Path(source)) for source in sources if is_table(Path(source))), {})
    reading = replace(settings.reading, channel=settings.reading.channel or made.get("channel"))
    return features or made.get("features", "classic"), replace(settings, reading=reading)


def load(
    sources: Sequence[str],
    name: str | None,
    features: FeatureSet,
    settings: Settings,
    *,
    label: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows,
) -> Extracted:
    """Rows and their clean windows, with `source` as each row's place in `sources`.

    `label` may add to the rows or drop some. A feature table must hold the set `name`; None takes
    only its rows, and goes back to the recordings.
    """
    tables = {index: read_table(Path(source)) for index, source in enumerate(sources) if is_table(Path(source))}
    parts = [
        (tables[index].rows if index in tables else read_corpus(source, columns=settings.columns)).assign(source=index)
        for index, source in enumerate(sources)
    ]
    rows = join_tables(parts)
    firsts = {index: rows.index[rows["source"] == index][0] for index in tables}
    rows = pd.concat([label(part) for _, part in rows.groupby("source")])
    done: list[Extracted] = []
    for index, table in tables.items():
        own = rows[rows["source"] == index]
        if name and _suits(
            table, sources[index], recipe(name, settings.task, settings.reading.channel), settings.task.name
        ):
            windows = table.windows._replace(row=table.windows.row + firsts[index])
            done.append(Extracted(own, {CLEAN: windows.where(pd.Index(windows.row).isin(own.index))}, table.skipped))
        else:
            done.append(
                revisit(own, features, {CLEAN: settings.cut}, settings)._replace(rows=own, skipped=table.skipped)
            )
    if len(fresh := rows[~rows["source"].isin(list(tables))]):
        done.append(extract(fresh, features, {CLEAN: settings.cut}, settings.reading))
    if not done:
        raise VoxError(f"{sources[0]}: has no rows that the task uses.")
    windows = Windows.join([part.windows[CLEAN] for part in done])
    rows = pd.concat([part.rows for part in done]).sort_index()
    return Extracted(rows, {CLEAN: windows}, [message for part in done for message in part.skipped])


def _suits(table: FeatureTable, source: str, wanted: dict[str, Any], task: str) -> bool:
    for part in ("features", "window", "front_end", "channel"):
        if table.settings[part] != wanted[part]:
            raise VoxError(
                f"{source}: was extracted with {part} {_spell(table.settings[part])}, but this run of the task "
                f"{task} needs {_spell(wanted[part])}. Extract it again with the same options."
            )
    if current := table.settings["front_end_version"] == FRONT_END_VERSION:
        return current
    notice(f"{source}: was made by another version of the front end, so its recordings are read again.")
    return False


def _spell(setting: Any) -> str:
    if not isinstance(setting, dict):
        return str(setting)
    return "(" + (", ".join(f"{name} = {value}" for name, value in setting.items() if value) or "none set") + ")"


def revisit(rows: pd.DataFrame, features: FeatureSet, cuts: dict[str, Cut], settings: Settings) -> Extracted:
    """More cuts of rows that were read before. Here a recording that fails or has changed stops the run."""
    if gone := [path for path in rows["path"].unique() if not Path(path).is_file()]:
        augmenting = any(cut.augmenter for cut in cuts.values())
        raise VoxError(
            f"{gone[0]}: is gone ({len(gone)} in all), and this run needs the recordings, not only their features. "
            "Put them back" + (", or pass --no-augment for a model that will fail in noise." if augmenting else ".")
        )
    inside = rows.assign(end=rows["end"].mask(rows["end"] > rows["recording_s"]))
    again = extract(inside, features, cuts, replace(settings.reading, strict=True))
    if (changed := again.rows["digest"] != rows["digest"]).any():
        raise VoxError(f"{rows['path'][changed].iloc[0]}: has changed since its features were extracted.")
    return again
