"""What a corpus holds, and the faults that would spoil a result."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..audio.decoding import AudioError, Recording
from ..configs.task import Task
from ..corpora.labels import assign_classes, layer_labels, source_labels
from ..corpora.people import count_people
from ..corpora.roles import GAP
from ..support.errors import VoxError
from ..support.parallel import run_all
from ..support.spelling import key
from .sources import read_sources

SILENT_PEAK = 10 ** (-60 / 20)
CLIPPED_SHARE = 0.001


def _listen(path: str, *, channel: int | None) -> dict[str, Any]:
    recording, pinned = Recording(Path(path), channel, quiet=True), 0
    try:
        for block in recording.native_blocks():
            full = abs(block) >= 0.98
            pinned += int(np.count_nonzero(full[1:] & full[:-1]))
    except AudioError as error:
        return {"error": str(error)}
    facts: dict[str, Any] = {
        "seconds": recording.frames / recording.rate,
        "rate": recording.rate,
        "digest": recording.digest,
    }
    facts["losses"] = f"{path}: {'; '.join(recording.losses)}." if recording.losses else None
    return facts | {"silent": recording.peak < SILENT_PEAK, "clipped": pinned > CLIPPED_SHARE * recording.frames}


@contextmanager
def _collected_faults() -> Iterator[dict[str, list[str]]]:
    """What the readers say that they leave out, by kind, in place of their notices."""
    found: dict[str, list[str]] = {}

    def divert(record: logging.LogRecord) -> bool:
        if kind := getattr(record, "fault", None):
            found.setdefault(kind, []).append(record.getMessage())
        return not kind

    logging.getLogger("voxcascade").addFilter(divert)
    try:
        yield found
    finally:
        logging.getLogger("voxcascade").removeFilter(divert)


def _label_faults(rows: pd.DataFrame, task: Task) -> list[str]:
    """Label the rows as `fit` does, and give its objections. Unknown labels are listed apart."""
    refusals, classes = [], set()
    for _, own in rows.groupby("source"):
        try:
            own, _ = assign_classes(own, task, unknown_ok=True)
            layer_labels(own, task.layers)
            classes |= set(own["class"]) - {""}
        except VoxError as error:
            refusals.append(str(error))
    return refusals or [
        f"there is one class only ({name}); training needs two or more." for name in classes if len(classes) == 1
    ]


def inspect(
    sources: Sequence[str], task: Task, *, columns: dict[str, str], jobs: int, channel: int | None
) -> dict[str, Any]:
    with _collected_faults() as told:
        rows, _ = read_sources(sources, task, columns)
        refused = _label_faults(rows, task)
    paths = list(rows["path"].unique())
    heard = pd.DataFrame(list(run_all(partial(_listen, channel=channel), paths, jobs=jobs, what="recordings")), paths)
    heard = heard.reindex(columns=["error", "seconds", "rate", "digest", "losses", "silent", "clipped"])
    files = heard[heard["error"].isna()]
    unlabelled = rows["origin"][(source_labels(rows, task) == "") & (rows["role"] != GAP)]
    rows = rows[rows["role"] != GAP]
    labels = source_labels(rows, task)
    classes = labels.map(key).map(task.class_of()).astype(object)
    rows = rows.assign(**{"class": classes.where(classes.notna(), labels)}).join(
        files[["seconds", "rate"]], on="path", how="inner"
    )
    rows = rows.assign(length=(np.fmin(rows["end"], rows["seconds"]) - rows["start"].fillna(0)).clip(lower=0))
    by_class = rows[rows["class"] != ""].groupby("class")
    copies = files[files["digest"] != ""].groupby("digest").groups.values()
    known = {*task.class_of(), *map(key, task.ignore)}
    faults = {
        "unreadable": heard["error"].dropna().tolist(),
        "partly heard": files["losses"].dropna().tolist(),
        **told,
        "fit would stop": refused,
        "no label": unlabelled.tolist(),
        "silent": files.index[files["silent"].astype(bool)].tolist(),
        "clipped": files.index[files["clipped"].astype(bool)].tolist(),
        "duplicate": [" = ".join(same) for same in copies if len(same) > 1],
        "past the end": rows["origin"][np.fmax(rows["start"], rows["end"]) > rows["seconds"] + 0.05].tolist(),
        f"unknown to the task {task.name}": [
            name for name in labels.unique() if name and task.classes and key(name) not in known
        ],
        "class from one speaker": [name for name, own in by_class if count_people(own) == 1],
        "class from one sample rate": [
            name for name, own in by_class if own["rate"].nunique() == 1 < files["rate"].nunique()
        ],
    }
    return {
        "recordings": len(files),
        "rows": len(rows),
        "hours": files["seconds"].sum() / 3600,
        "speakers": count_people(rows),
        "sample_rates": {str(int(rate)): int(count) for rate, count in files.groupby("rate").size().items()},
        "classes": {
            name: {"rows": len(own), "hours": own["length"].sum() / 3600, "speakers": count_people(own)}
            for name, own in by_class
        },
        "faults": {name: found for name, found in faults.items() if found},
    }
