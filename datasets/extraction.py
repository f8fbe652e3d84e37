"""Features for a whole corpus: in parallel, cached by content, each recording decoded once."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.decoding import tell_losses
from ..audio.windows import Windows
from ..corpora.roles import GAP, SHORTEST_GAP_S
from ..features.sets import FeatureSet
from ..support.cache import Arrays, fingerprint
from ..support.errors import VoxError, notice
from ..support.limits import BRIEF_BYTES
from ..support.parallel import run_all
from .cutting import Cut
from .pieces import Recipe, Wanted, hear_batch

SHORTEST_S = 1 / 16_000
OVERRUN_S = 0.05
"""A segment may end this long after its recording without comment."""
BATCH_CLIPS, LEAST_BATCHES = 32, 32
_COLUMNS = ("spans", "values", "levels")


class Take(NamedTuple):
    """One thing that is wanted from the recordings."""

    features: FeatureSet
    cut: Cut
    rows: pd.Series | None = None
    """True for the rows that it is wanted of; None for all."""


class Extracted(NamedTuple):
    rows: pd.DataFrame
    """Those that could be read, with `digest`, `recording_s` and `sample_rate` filled in."""
    windows: dict[Hashable, Windows]
    skipped: list[str]


@dataclass(frozen=True)
class Reading:
    """How to go through a corpus. None of it but `channel` changes a value."""

    jobs: int = -1
    channel: int | None = None
    strict: bool = False


def extract(rows: pd.DataFrame, takes: Mapping[Hashable, Take], reading: Reading) -> Extracted:
    """Rows from a feature table have their facts already. Their recordings must still be as they were."""
    bounds = np.column_stack([rows["start"].fillna(0), rows["end"].fillna(np.inf)])
    wanted = {name: np.ones(len(rows), bool) if t.rows is None else t.rows.to_numpy() for name, t in takes.items()}
    jobs = []
    for path, members in rows.groupby("path", sort=False).indices.items():
        if chosen := {name: members[mask[members]] for name, mask in wanted.items() if mask[members].any()}:
            jobs.append((str(path), members, chosen))
    items = [
        Wanted(Path(path), _size(path), {name: bounds[own].tolist() for name, own in chosen.items()})
        for path, _, chosen in jobs
    ]
    recipes = {
        name: Recipe(take.features, take.cut, fingerprint(take.features.key, take.cut.key))
        for name, take in takes.items()
    }
    work = partial(hear_batch, recipes=recipes, channel=reading.channel)
    results = chain.from_iterable(run_all(work, _batches(items), jobs=reading.jobs, what="reading recordings"))
    facts = rows[["recording_s", "sample_rate"]].to_numpy(copy=True)
    digests = rows["digest"].to_numpy(object, copy=True)
    parts: dict[Hashable, list[tuple[int, Arrays]]] = {name: [] for name in takes}
    skipped: list[str] = []
    labels = rows.index.to_numpy()
    for (path, members, chosen), result in zip(jobs, results, strict=True):
        stored = members[~np.isnan(facts[members, 0])]
        if isinstance(result, str):
            if reading.strict or len(stored):
                raise VoxError(result)
            skipped.append(result)
            continue
        for name, pieces in result.items():
            parts[name] += [(labels[chosen[name][segment]], entry) for segment, entry in pieces]
        _, entry = pieces[0]
        if losses := entry["losses"].tobytes().decode():
            if reading.strict:
                raise VoxError(f"{path}: {losses}.")
            tell_losses(path, losses)
        digest = entry["digest"].tobytes().decode()
        if (digests[stored] != digest).any():
            raise VoxError(f"{path}: has changed since its features were extracted.")
        facts[members], digests[members] = entry["facts"], digest

    rows = rows.assign(recording_s=facts[:, 0], sample_rate=facts[:, 1], digest=pd.Series(digests, rows.index, object))
    kept = rows[_usable(rows, np.any(list(wanted.values()), axis=0), skipped, strict=reading.strict)]
    windows = {name: _join(found, rate=takes[name].features.rate) for name, found in parts.items() if found}
    for name, found in windows.items():
        if takes[name].cut.whole_recording:
            # These windows belong to no one row, so they go by the first of their recording's that is left.
            first_left = pd.Series(kept.index, kept["path"]).groupby(level=0).first()
            found = found._replace(row=rows["path"][found.row].map(first_left).fillna(-1).to_numpy(int))
        windows[name] = found.of(kept.index)
    return Extracted(kept, windows, skipped)


def _usable(rows: pd.DataFrame, listened: NDArray, skipped: list[str], *, strict: bool) -> NDArray:
    """Which rows have audio, or needed none. Adds the reasons for the others to `skipped`, and says them."""
    gap = (rows["role"] == GAP).to_numpy()
    left_s = (np.minimum(rows["end"].fillna(np.inf), rows["recording_s"]) - rows["start"].fillna(0)).to_numpy()
    usable = ~listened | (left_s >= np.where(gap, SHORTEST_GAP_S, SHORTEST_S))
    for row in rows[~usable & ~gap & rows["recording_s"].notna()].itertuples():
        skipped.append(
            f"{row.origin}: the segment at {row.start:g} s is outside {row.file}, which lasts {row.recording_s:.2f} s."
        )
    if skipped and strict:
        raise VoxError(skipped[0])
    if not usable.any():
        first, *others = skipped or [f"{rows['path'].iloc[0]}: holds under {SHORTEST_GAP_S:g} s of audio."]
        raise VoxError(first + (f" None of the other {len(others)} can be used either." if others else ""))
    for message in skipped:
        notice(f"skipped {message}")
    for row in rows[usable & ~gap & (rows["end"] > rows["recording_s"] + OVERRUN_S)].itertuples():
        message = f"{row.origin}: the segment ends at {row.end:g} s, but {row.file} lasts {row.recording_s:.2f} s."
        if strict:
            raise VoxError(message)
        notice(f"{message} What there is of it is used.")
    return usable


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0  # reading it will say why


def _batches(items: Sequence[Wanted]) -> list[list[Wanted]]:
    """Short clips go together, since a visit to the cache costs as much as one of them."""
    most = min(len(items) // LEAST_BATCHES + 1, BATCH_CLIPS)
    batches: list[list[Wanted]] = []
    for item in items:
        if batches and len(batches[-1]) < most and max(item.size, batches[-1][0].size) <= BRIEF_BYTES:
            batches[-1].append(item)
        else:
            batches.append([item])
    return batches


def _join(entries: Sequence[tuple[int, Arrays]], *, rate: int) -> Windows:
    """Each entry comes with the index label of its row."""
    entries = [(row, entry) for row, entry in entries if len(entry["spans"])] or entries[:1]
    spans, values, levels = (np.concatenate([entry[part] for _, entry in entries]) for part in _COLUMNS)
    rows = np.repeat([row for row, _ in entries], [len(entry["spans"]) for _, entry in entries])
    (start, end), (level_db, treble) = spans.reshape(-1, 2).T / rate, levels.reshape(-1, 2).T
    return Windows(rows, start, end, values, level_db, treble)
