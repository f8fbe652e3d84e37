"""`review`: which moments to play to a person, with their sound and the answers that were already given."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.decoding import AudioError, Recording
from ..audio.finding import find_audio
from ..corpora.labels import PICKED_BY, columns_named, picked
from ..corpora.table import read_corpus
from ..datasets.extraction import Reading
from ..edge.model import Model
from ..export.opening import open_model
from ..support.errors import VoxError, listed, notice
from ..support.parallel import progress, threads
from .candidates import CONTEXT_S, Candidate, choose, explain, find_candidates

_ADDED_BY_READING = ["file", "origin", "corpus", "role", "digest", "folder", "recording_s", "sample_rate"]


class Item(NamedTuple):
    candidate: Candidate
    layers: dict[str, tuple[str, float]]
    groups: list[str]
    from_s: float
    sound: NDArray
    """With some context on both sides, from `from_s` on."""


class Review(NamedTuple):
    model: Model
    items: list[Item]
    recordings: list[Recording]
    found: Counter[str]
    """How many there were to choose from, by reason."""
    earlier: list[dict[str, Any]]
    """The answers of earlier rounds, as rows of a manifest."""


def review(
    model: Model, sources: Sequence[Path], *, count: int, answered: Path | None, is_default: bool, reading: Reading
) -> Review:
    """`answered` is a manifest whose stretches are not asked again; `is_default` if the user did not name it."""
    info = model.info
    if not info.ordinary or len(info.classes) != 2:
        raise VoxError(f"review asks yes or no, so it needs an alarm of two classes, not {listed(info.classes)}.")
    opened = open_model(model, needed_for="review")
    paths = list(dict.fromkeys(path.resolve() for source in sources for path in find_audio(source)))
    known = _read_answers(answered, paths, is_default=is_default)
    recordings: dict[str, Recording] = {}
    candidates: list[Candidate] = []
    with threads(reading.jobs) as mapper:
        for path in progress(paths, "recordings"):
            recording, own = Recording(path, reading.channel), known[known["path"] == str(path)]
            spans = np.column_stack([own["start"].fillna(0), own["end"].fillna(np.inf)])
            try:
                found = find_candidates(opened, recording, spans, mapper)
            except AudioError as error:
                if reading.strict or len(paths) == 1:
                    raise
                notice(f"skipped {error}")
                continue
            # A second copy of a recording is not asked about again.
            if recordings.setdefault(recording.digest or str(path), recording) is recording:
                candidates += found
        if not recordings:
            raise VoxError(f"{sources[0]}: none of the {len(paths)} recordings can be read.")
        chosen = choose(candidates, count)
        by_recording = [[own for own in chosen if own.recording is each] for each in recordings.values()]
        sounds: dict[Candidate, tuple[float, NDArray]] = {}
        for excerpts in mapper(lambda own: _excerpts(own, model.rate), filter(None, by_recording)):
            sounds |= excerpts
    items = [Item(own, *explain(opened, own), *sounds[own]) for own in chosen]
    return Review(model, items, list(recordings.values()), Counter(own.reason for own in candidates), _carried(known))


def _read_answers(answered: Path | None, paths: Sequence[Path], *, is_default: bool) -> pd.DataFrame:
    nothing = pd.DataFrame(columns=["path", "start", "end", PICKED_BY]).astype({"start": float, "end": float})
    if answered is None or (is_default and not answered.is_file()):
        return nothing
    try:
        rows = read_corpus(answered)
    except VoxError as error:
        if not is_default:
            raise
        notice(f"not used as earlier answers: {error}")
        return nothing
    rows = rows[(rows["label"] != "") | (rows["emotion"] != "")]
    if count := rows["path"].isin(list(map(str, paths))).sum():
        notice(f"{answered}: its {count} labelled stretches are not asked again.")
    elif is_default:
        notice(f"{answered}: labels other recordings, so nothing is skipped.")
    else:
        raise VoxError(f"{answered}: labels none of these recordings. Leave out --answered, or name the right file.")
    return rows


def _carried(known: pd.DataFrame) -> list[dict[str, Any]]:
    """What the page saves again beside its own answers, with any columns that the user has added."""
    rows = known[picked(known)].drop(columns=[*_ADDED_BY_READING, *columns_named(known, PICKED_BY)], errors="ignore")
    records = rows.rename(columns={"path": "file"}).to_dict("records")
    return [{str(name): cell for name, cell in row.items() if cell != "" and pd.notna(cell)} for row in records]


def _excerpts(candidates: Sequence[Candidate], rate: int) -> dict[Candidate, tuple[float, NDArray]]:
    """Of one recording, in one more pass that stops after the last."""
    bounds = [(round(max(own.start - CONTEXT_S, 0) * rate), round((own.end + CONTEXT_S) * rate)) for own in candidates]
    parts: list[list[NDArray]] = [[] for _ in candidates]
    source, reached = candidates[0].recording, 0
    for block in Recording(source.path, source.channel, quiet=True).blocks(rate):
        for own, (first, stop) in zip(parts, bounds, strict=True):
            if first < reached + len(block) and reached < stop:
                own.append(block[max(first - reached, 0) : stop - reached].copy())
        if (reached := reached + len(block)) >= max(stop for _, stop in bounds):
            break
    return {
        candidate: (first / rate, np.concatenate(own))
        for candidate, own, (first, _) in zip(candidates, parts, bounds, strict=True)
    }
