"""Which rows are learnt from and which are scored, and every way in which that could flatter."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..corpora import folds, people, roles
from ..corpora.provenance import has_heard, heard
from ..edge.model import STARTER, Model, load_model
from ..support.errors import VoxError, listed, notice
from .settings import Settings

_SAME_NUMBERS = (
    "Some speakers' numbers are on both sides, in different corpora. They are taken to be different people; "
    "if they are not, give them names."
)


@dataclass(frozen=True)
class Protocol:
    words: str
    marks: list[str] = field(default_factory=list)
    """Ways in which it flatters, to be shown beside every figure."""
    notes: list[str] = field(default_factory=list)
    withheld: str | None = None
    """Why there can be no honest estimate."""


def follow_split(rows: pd.DataFrame, settings: Settings, *, tuning: bool) -> pd.DataFrame:
    """Gives each row's `part` as the official split has it, where there is one."""
    rows = rows.copy()
    for _, own in rows[rows["part"] == roles.TEST].groupby("source"):
        if (own["split"] == "test").any() and len(others := own.index[own["split"] != "test"]):
            notice(f"{own['corpus'].iloc[0]} has a split, so only its test rows are scored.")
            rows = rows.drop(others)
    split = rows["split"].where(rows["part"] == roles.EXAMPLE, "")
    if (
        settings.random_split
        or settings.across
        or not (split == "train").any()
        or not split.isin(["dev", "test"]).any()
    ):
        return rows
    if not (settings.test or tuning or (split == "test").any()):
        notice("the split has no test rows, so its dev rows are scored, and not tuned on.")
        split = split.replace("dev", "test")
    folds.check_apart(rows[split != ""], "split", allow_overlap=settings.allow_overlap)
    rows.loc[split == "dev", "part"] = roles.DEV
    if not settings.test:
        rows.loc[split == "test", "part"] = roles.TEST
    return rows


def drop_unmatched(rows: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Leave out the test rows whose class the model does not have, and say which they are."""
    tested = rows["part"] == roles.TEST
    if not tested.any():
        return rows
    unmatched = tested & ~rows["class"].isin(classes)
    if unmatched.sum() == tested.sum():
        found = listed(rows["label"][tested].unique())
        raise VoxError(f"no label of the test corpus ({found}) matches a class of the model ({listed(classes)}).")
    if unmatched.any():
        counts = rows["label"][unmatched].replace("", "no label").value_counts()
        notice(f"left out, as the model has no such class: {listed(f'{k} ({n} rows)' for k, n in counts.items())}.")
    if absent := [name for name in classes if name not in set(rows["class"][tested])]:
        notice(f"the test corpus has no {listed(absent)}; the model may still answer so.")
    return rows[~unmatched]


def cross_validation(rows: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, Protocol]:
    rows = rows.assign(unit=people.find_units(rows))
    main = rows["role"] != roles.BACKGROUND
    rows.loc[main, "fold"], words = folds.make_folds(
        rows[main], seed=settings.seed, random=settings.random_split, allow_overlap=settings.allow_overlap
    )
    marks = unnamed_marks(rows[main], "the folds")
    if settings.random_split or people.straddling(rows[main], rows["fold"][main]).any():
        marks = ["speakers are on both sides of the folds"]
    if not main.all():
        # Background that shares a speaker or a recording with the corpus goes where that goes.
        names, units = np.array(fold_names(rows)), rows["unit"][~main]
        dealt = names[folds.deal(units.to_numpy(), 0 * units.to_numpy(), folds=len(names), seed=settings.seed)]
        tied = units.map(rows[main].groupby("unit")["fold"].first()).astype(object)
        rows.loc[~main, "fold"] = tied.where(tied.notna(), dealt)
    spread = rows[rows["class"] != ""].groupby("class")["fold"].nunique()
    if len(spread) == 2 and spread.min() == 1:
        raise VoxError(
            f'all of the class "{spread.idxmin()}" is in one fold, so it is never both learnt and tested. '
            f"It needs more {people.unit_name(rows)}s."
        )
    return rows, Protocol(words, marks)


def corpus_out(rows: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, Protocol]:
    """Each corpus is one fold. Any fold that its manifest gave a row is kept as `own_fold`."""
    if (count := rows["corpus"].nunique()) < 2:
        raise VoxError(f"{rows['corpus'].iloc[0]}: is one corpus, and --across needs two or more.")
    recording = rows["digest"].where(rows["digest"] != "", rows["path"])
    if len(both := rows[rows["corpus"].groupby(recording).transform("nunique") > 1]):
        raise VoxError(f"{both['path'].iloc[0]}: is in two of the corpora, so it would be learnt and then tested.")
    marks, notes = unnamed_marks(rows, "the folds"), []
    if people.straddling(rows, rows["corpus"]).any():
        marks = ["the same speakers are in several corpora"]
    elif any(
        has_heard(heard(rows.drop(own.index)), own, match=people.possible_identity) for _, own in rows.groupby("corpus")
    ):
        notes = [_SAME_NUMBERS]
    units = [people.find_units(own) + number * len(rows) for number, (_, own) in enumerate(rows.groupby("corpus"))]
    order = np.concatenate([own.index for _, own in rows.groupby("corpus")])
    rows = rows.assign(own_fold=rows["fold"], fold=rows["corpus"], unit=pd.Series(np.concatenate(units), order))
    return rows, Protocol(f"one corpus out, {count} folds", marks, notes)


def fold_names(rows: pd.DataFrame) -> list[str]:
    return sorted(set(rows["fold"]) - {roles.TRAIN_ONLY}, key=lambda fold: (len(fold), fold))


def held_out(rows: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, Protocol]:
    """Test corpora, or an official split."""
    tested, dev = rows["role"] == roles.TEST, rows["role"] == roles.DEV
    for side, name in ((tested, "test"), (dev, "dev")):
        shared = rows["digest"].isin(set(rows["digest"][~side]) - {""}) | rows["path"].isin(rows["path"][~side])
        if len(both := rows[side & shared]):
            raise VoxError(f"{both['path'].iloc[0]}: is in both the training and the {name} corpus.")
    rows = rows.assign(fold=np.where(tested, "test", roles.TRAIN_ONLY), unit=people.find_units(rows))
    marks, notes = unnamed_marks(rows[rows["role"] != roles.BACKGROUND], "training and test"), []
    if tested.any():
        rows.loc[tested, "unit"] = people.find_units(rows[tested]) + len(rows)
    if people.straddling(rows, tested).any():
        marks = ["speakers are in both the training and the test corpus"]
    elif has_heard(heard(rows[~tested]), rows[tested], match=people.possible_identity):
        notes = [_SAME_NUMBERS]
    if settings.test:
        trained, scored = (listed(rows["corpus"][side].unique()) for side in (~tested, tested))
        return rows, Protocol(f"trained on {trained}, tested on {scored}", marks, notes)
    learnt = (rows["role"] == roles.EXAMPLE).sum()
    notes.append(
        f"The final model is the one that was scored: it learnt from the {learnt} train rows only."
        + (f" The {dev.sum()} dev rows serve only to tune, and to choose a network's checkpoint." if dev.any() else "")
    )
    words = f"the corpus's own split: trained on {learnt} train rows, scored on {tested.sum()} held-out rows"
    return rows, Protocol(words, marks, notes)


def stored_model(rows: pd.DataFrame, model: Model) -> tuple[pd.DataFrame, Protocol]:
    trained_on, marks, notes = model.info.trained_on, [], []
    if has_heard(trained_on, rows):
        marks = ["the model was trained on these recordings or speakers"]
    elif has_heard(trained_on, rows, match=people.possible_identity):
        notes = [_SAME_NUMBERS]
    # The starter heard only public corpora, so a user's speakers are strangers to it, named or not.
    unknown = people.unnamed(rows).any() or trained_on.get("unnamed_speakers", trained_on.get("speakers") == [])
    if unknown and not marks and trained_on != load_model(STARTER).info.trained_on:
        marks = ["not all speakers are named, so the model may have heard these"]
    words = f"a stored model, tested on {listed(rows['corpus'].unique())}"
    return rows.assign(unit=people.find_units(rows), fold="test"), Protocol(words, marks, notes)


def unnamed_marks(rows: pd.DataFrame, sides: str) -> list[str]:
    unnamed = people.unnamed(rows)
    which = "speakers are not named" if unnamed.all() else f"{unnamed.sum()} rows name no speaker"
    return [f"{which}, so one person may be on both sides of {sides}"] if unnamed.any() else []
