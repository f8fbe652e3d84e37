"""A labelled corpus made ready for a task: classes, layers and folds, the same for every model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..configs.errors import VoxError, listed, notice
from ..configs.spelling import key, plain
from ..configs.task import Layer
from ..corpora import folds
from ..corpora.labels import assign_classes, layer_labels
from ..edge.model import load_model
from ..features.extraction import Windows
from ..features.sets import FeatureSet
from .provenance import has_heard
from .settings import Settings
from .sources import CLEAN, load, revisit

BACKGROUND = "background"
TRAIN_ONLY = ""
"""The fold of rows that are never tested."""


@dataclass
class Corpus:
    rows: pd.DataFrame
    """With `class`, `unit` and `fold`."""
    clean: dict[str, Windows]
    """By feature set, as far as they have been extracted."""
    classes: list[str]
    skipped: list[str]
    protocol: str
    marks: list[str]
    """Ways in which the protocol flatters, to be shown beside every figure."""
    withheld: str | None = None
    """Why there can be no honest estimate."""
    model_labelled: Sequence[str] = ()
    noise_digests: Sequence[str] = ()
    """Of the user's noise recordings, which training hears too."""

    @property
    def folds(self) -> list[str]:
        return sorted(set(self.rows["fold"]) - {TRAIN_ONLY}, key=lambda fold: (len(fold), fold))

    def summary(self) -> dict[str, Any]:
        rows = self.rows[self.rows["role"] != BACKGROUND]
        seconds = np.fmin(rows["end"], rows["recording_s"]) - rows["start"].fillna(0)
        acted = rows["label"].map(key).eq("anger") & rows["class"].eq("violent")
        return {
            "corpora": list(self.rows["corpus"].unique()),
            "rows": len(rows),
            "recordings": rows["path"].nunique(),
            "hours": seconds.sum() / 3600,
            "speakers": rows["speaker"][rows["speaker"] != ""].nunique(),
            "classes": {name: int((rows["class"] == name).sum()) for name in self.classes},
            "background_rows": len(self.rows) - len(rows),
            "anger_as_violence": bool(acted.any()),
            "synthetic": bool(rows["speaker"].str.startswith("synthetic_").any()),
        }


def prepare(
    sources: Sequence[str], name: str, features: FeatureSet, settings: Settings, *, from_tables: bool
) -> Corpus:
    """`from_tables` is False where feature tables cannot hold what is wanted, as for spectrograms."""
    task, own = settings.task, len(sources) + len(settings.test)
    if settings.background and not task.ordinary:
        raise VoxError(f'--background needs a task with an "ordinary" class; {task.name} has none.')

    def label(rows: pd.DataFrame) -> pd.DataFrame:
        if rows["source"].iloc[0] >= own:
            blank = dict.fromkeys(["label", "emotion", "fold"], "")
            return rows.assign(**blank, **{"role": BACKGROUND, "class": task.ordinary})
        rows = assign_classes(rows, task, unknown_ok=rows["source"].iloc[0] >= len(sources))
        layer_labels(rows, task.layers)  # a misspelt branch is refused before any audio is read
        return rows

    everything = [*sources, *settings.test, *settings.background]
    rows, windows, skipped = load(everything, name if from_tables else None, features, settings, label=label)
    rows["class"] = rows["class"].groupby(rows["class"].map(key)).transform("first")
    tested = rows["source"].between(len(sources), own - 1)
    present = set(rows["class"][~tested]) - {""}
    classes = sorted(present)
    if len(classes) < 2:
        raise VoxError(f"{sources[0]}: has one class only ({listed(classes)}); training needs two or more.")
    if settings.test:
        rows = drop_unmatched(rows, tested, classes)
        tested = tested[rows.index]
    if unlabelled := (rows["class"] == "").sum():
        notice(f"{unlabelled} rows have no label. They train only the layers that they have labels for.")
    rows = rows.assign(unit=folds.find_units(rows))
    corpus = Corpus(
        rows, {name: windows[CLEAN].where(np.isin(windows[CLEAN].row, rows.index))}, classes, skipped, "", []
    )
    if settings.test:
        _across_corpora(corpus, tested)
    else:
        _into_folds(corpus, settings)
    if settings.normalise_speakers:
        if (rows["speaker"] == "").any():
            raise VoxError("--normalise speaker needs a speaker for every row.")
        corpus.marks.append("features normalised per speaker, test speakers included")
    if task.tuned and has_heard(task.tuned.model_dump(), corpus.rows[corpus.rows["fold"] != TRAIN_ONLY]):
        corpus.withheld = (
            f"the task {task.name} was tuned on these speakers, so cross-validating on them would flatter it. "
            "For an honest figure, run compare --trials N with the original task."
        )
    if settings.layers_from:
        _borrow_layers(corpus, settings)
    return corpus


def drop_unmatched(rows: pd.DataFrame, tested: pd.Series, classes: Sequence[str]) -> pd.DataFrame:
    """Leave out the test rows whose class the model does not have, and say which they are."""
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


def _into_folds(corpus: Corpus, settings: Settings) -> None:
    rows = corpus.rows
    main = rows["role"] != BACKGROUND
    rows.loc[main, "fold"], corpus.protocol = folds.make_folds(
        rows[main], seed=settings.seed, random=settings.random_split, allow_overlap=settings.allow_overlap
    )
    if settings.random_split or len(folds.split_people(rows[main])):
        corpus.marks.append("speakers are on both sides of the folds")
    if not main.all():
        # Background that shares a speaker or a recording with the corpus goes where that goes.
        names, units = np.array(corpus.folds), rows["unit"][~main]
        dealt = names[folds.deal(units.to_numpy(), 0 * units.to_numpy(), folds=len(names), seed=settings.seed)]
        tied = units.map(rows[main].groupby("unit")["fold"].first()).astype(object)
        rows.loc[~main, "fold"] = tied.where(tied.notna(), dealt)
    for name in corpus.classes:
        if rows["fold"][rows["class"] == name].nunique() == 1:
            problem = f'all of the class "{name}" is in one fold, so it is never both learnt and tested'
            if len(corpus.classes) == 2:
                raise VoxError(f"{problem}. It needs more {folds.unit_name(rows)}s.")
            notice(f"{problem}.")


def _across_corpora(corpus: Corpus, tested: pd.Series) -> None:
    rows = corpus.rows
    if len(both := rows[tested & rows["digest"].isin(set(rows["digest"][~tested]) - {""})]):
        raise VoxError(f"{both['path'].iloc[0]}: is in both the training and the test corpus.")
    who = folds.person(rows)
    shared = tested & (who != "") & who.isin(set(who[~tested]))
    if (shared & rows["corpus"].isin(set(rows["corpus"][~tested]))).any():
        corpus.marks.append("speakers are in both the training and the test corpus")
    elif shared.any():
        notice("some speaker names are in both corpora. They are taken to be different people.")
    rows["fold"] = np.where(tested, "test", TRAIN_ONLY)
    rows.loc[tested, "unit"] = folds.find_units(rows[tested]) + len(rows)
    corpus.protocol = (
        f"trained on {listed(rows['corpus'][~tested].unique())}, tested on {listed(rows['corpus'][tested].unique())}"
    )


def _borrow_layers(corpus: Corpus, settings: Settings) -> None:
    """Fill the layers that the corpus lacks with another model's answers."""
    model, rows = load_model(str(settings.layers_from)), corpus.rows
    main = rows[rows["role"] != BACKGROUND]
    known = layer_labels(main, settings.task.layers)
    wanted = [name for name in known if known[name].isna().all() and name in model.info.layers]
    if not wanted:
        notice(f"{settings.layers_from} has no layer that the corpus lacks, so it is not used.")
        return
    windows = revisit(main, model, {CLEAN: settings.cut}, settings).windows[CLEAN]
    for name in wanted:
        scores = pd.DataFrame(model.split(windows.values)[name], columns=model.info.layers[name])
        rows[plain(name)] = scores.groupby(windows.row).mean().idxmax(axis=1).reindex(rows.index, fill_value="")
    notice(f"the {listed(wanted)} labels are model-labelled, by {settings.layers_from}.")
    corpus.model_labelled = wanted
    if has_heard(model.info.trained_on, rows[rows["fold"] != TRAIN_ONLY]):
        corpus.withheld = f"{settings.layers_from}, which supplies layers, was trained on this corpus."


def usable_layers(corpus: Corpus, layers: list[Layer]) -> pd.DataFrame:
    """Each row's label in every layer that can be learnt. Says which cannot."""
    labels = layer_labels(corpus.rows, layers)
    trained = labels[corpus.rows["fold"] != "test"]
    for name in list(labels):
        values = trained[name].dropna().unique()
        if len(values) == 1 and name == "gender" and name not in corpus.model_labelled:
            speakers = corpus.rows["speaker"].nunique()
            raise VoxError(
                f"the gender layer needs both genders, but all {f'{speakers} ' if speakers > 1 else ''}speakers "
                f"are {values[0]}. Use --flat, or a task without that layer."
            )
        if len(values) < 2:
            cause = f"every row is {values[0]}" if len(values) else "the corpus has no labels for it"
            hint = (
                " --layers-from starter can supply it." if not len(values) and name in ("gender", "excitement") else ""
            )
            notice(f"the {name} layer is left out: {cause}.{hint}")
            del labels[name]
    return labels
