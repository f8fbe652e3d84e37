"""What a run stores of its results: run.json, and the scores beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..corpora import roles
from ..corpora.labels import picked
from ..corpora.votes import describe_agreement
from ..datasets.dataset import Dataset
from ..datasets.settings import Settings
from ..datasets.tables import write_csv
from ..features.sets import SMILE_SETS, SMILE_TERMS
from ..scoring.pairs import pair_up
from ..scoring.results import Result

PICKED_MARK = "review picked the labelled stretches, so they are no fair sample"


def record(
    kind: str, data: Dataset, results: Sequence[Result], settings: Settings, folder: Path, sets: Sequence[str]
) -> dict[str, Any]:
    """Saves the scores, and gives what goes into run.json."""
    protocol, summary = data.protocol, data.summary(data.rows)
    tested = data.rows[data.rows["fold"] != roles.TRAIN_ONLY]
    marks = [*protocol.marks, PICKED_MARK] if picked(tested).any() else list(protocol.marks)
    if results:
        _save_scores(folder, results, marks)
    caveats = {
        "These voices are synthetic: the scores prove the plumbing, not accuracy.": summary["synthetic"],
        "Acted anger stands in for violence here; real violence was not heard.": summary["anger_as_violence"],
        "svc gives no probabilities of its own, so its log loss and calibration mean little.": any(
            result.summary["model"] == "svc" for result in results
        ),
        SMILE_TERMS: set(sets) & set(SMILE_SETS),
    }
    notes = [*protocol.notes, *(describe_agreement(dict(found)) for found in data.agreement)]
    notes += [reason for result in results for reason in result.reasons]
    notes += [note for note, applies in caveats.items() if applies]
    place = "on the dev rows" if (data.rows["role"] == roles.DEV).any() else "inside every fold"
    tuning = f"; each model tuned with {settings.trials} trials {place}" if settings.trials else ""
    return {
        "kind": kind,
        "settings": settings.as_dict(),
        "protocol": protocol.words + tuning,
        "marks": marks,
        "notes": list(dict.fromkeys(notes)),
        "withheld": protocol.withheld,
        "classes": data.classes,
        "corpus": summary,
        "agreement": data.agreement,
        "skipped": data.skipped,
        "results": [result.summary for result in results],
        "pairs": pair_up(results),
    }


def _save_scores(folder: Path, results: Sequence[Result], marks: Sequence[str]) -> None:
    table = pd.concat([result.predictions for result in results], ignore_index=True)
    table = table.assign(flattered_by="; ".join(marks)) if marks else table
    table.to_parquet(folder / "predictions.parquet")
    write_csv(table.drop(columns=["path", "counted"]), folder / "predictions.csv")
    pd.concat([result.windows for result in results], ignore_index=True).to_parquet(folder / "windows.parquet")
    if timelines := [result.timeline for result in results if result.timeline is not None]:
        pd.concat(timelines, ignore_index=True).to_parquet(folder / "timeline.parquet")
