"""`--layers-from`: gender and excitement as another model learnt them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..audio.windows import Windows
from ..corpora import roles
from ..corpora.labels import layer_labels
from ..corpora.people import find_units, name_people
from ..edge.model import Model, load_model
from ..support.errors import listed, notice
from ..support.spelling import plain
from .dataset import Lent
from .settings import Settings
from .tables import read_table, recipe

MOST_LENT = 800


class Teacher(NamedTuple):
    model: Model
    missing: list[str]
    """Its layers that the corpus has no labels for."""
    lent: dict[str, Lent]
    """By feature set: some of its own training windows, where it is a run that kept them."""


def find_teacher(rows: pd.DataFrame, sets: list[str], settings: Settings) -> Teacher | None:
    if not (source := settings.layers_from):
        return None
    model, known = load_model(source), layer_labels(rows[rows["part"] != roles.BACKGROUND], settings.task.layers)
    missing = [name for name in known if known[name].isna().all() and name in model.info.layers]
    if missing:
        notice(f"the {listed(missing)} labels are model-labelled, by {Path(source).name}.")
    lent = _lend(Path(source, "features.parquet"), sets, settings)
    if not (missing or lent):
        notice(f"{source} is not used: it has no layer that the corpus lacks, and is no run with the same features.")
        return None
    return Teacher(model, missing, lent)


def _lend(path: Path, sets: list[str], settings: Settings) -> dict[str, Lent]:
    if not path.is_file():
        return {}
    table = read_table(path)
    wanted = recipe(name := table.settings["features"], settings.task, None)
    if name not in sets or any(table.settings[part] != wanted[part] for part in ("front_end", "front_end_version")):
        return {}
    rows = table.rows[~table.rows["role"].isin([roles.BACKGROUND, roles.DEV, roles.TEST])]
    rows, windows = rows.assign(**{"class": rows["label"], "person": name_people(rows)}), table.windows.of(rows.index)
    chosen = np.sort(np.random.default_rng(settings.seed).permutation(len(windows.row))[:MOST_LENT])
    units = pd.Series(find_units(rows), rows.index)[windows.row[chosen]].to_numpy()
    return {
        name: Lent(windows.values[chosen], layer_labels(rows, settings.task.layers).loc[windows.row[chosen]], units)
    }


def label_missing(rows: pd.DataFrame, teacher: Teacher, answers: Windows) -> pd.DataFrame:
    for name in teacher.missing:
        scores = pd.DataFrame(teacher.model.split(answers.values)[name], columns=teacher.model.info.layers[name])
        likeliest = scores.groupby(answers.row).mean().idxmax(axis=1)
        rows = rows.assign(**{plain(name): likeliest.reindex(rows.index, fill_value="")})
    return rows
