"""Features for a whole corpus: in parallel, cached by content, each recording decoded once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..configs.cache import file_fingerprint, fingerprint, recall, remember
from ..configs.errors import VoxError, notice
from ..configs.parallel import run_all
from ..corpora.audio import AudioError, Recording
from ..corpora.layouts.audacity import GAP, SHORTEST_GAP_S
from .cutting import Cut, Cutter, cut_all
from .sets import FeatureSet

OVERRUN_S = 0.05
"""A segment may end this long after its recording without comment."""


class Windows(NamedTuple):
    row: NDArray
    """The index label of each window's corpus row."""
    start: NDArray
    end: NDArray
    values: NDArray
    level_db: NDArray
    """NaN where it was not kept."""

    def where(self, wanted: NDArray) -> Self:
        return self if wanted.all() else type(self)(*(column[wanted] for column in self))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part.row)] or parts[:1]
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Extracted(NamedTuple):
    rows: pd.DataFrame
    """Those that could be read, with `digest`, `recording_s` and `sample_rate` filled in."""
    windows: dict[str, Windows]
    skipped: list[str]


@dataclass(frozen=True)
class Reading:
    """How to go through a corpus. None of it but `channel` changes a value."""

    jobs: int = -1
    channel: int | None = None
    strict: bool = False


def extract(rows: pd.DataFrame, features: FeatureSet, cuts: Mapping[str, Cut], reading: Reading) -> Extracted:
    bounds = np.column_stack([rows["start"].fillna(0), rows["end"].fillna(np.inf)])
    places = rows.groupby("path", sort=False).indices
    work = partial(_extract_recording, features=features, cuts=cuts, channel=reading.channel)
    items = [(Path(str(path)), bounds[members].tolist()) for path, members in places.items()]
    facts, digests = np.full((len(rows), 2), np.nan), np.full(len(rows), "", object)
    parts: dict[str, list[Windows]] = {name: [] for name in cuts}
    skipped: list[str] = []

    def skip(message: str) -> None:
        if reading.strict:
            raise VoxError(message)
        skipped.append(message)

    results = run_all(work, items, jobs=reading.jobs, what="recordings")
    for members, result in zip(places.values(), results, strict=True):
        if isinstance(result, str):
            skip(result)
            continue
        for name, entry in result.items():
            segment, first, stop = entry["spans"].T
            labels = rows.index.to_numpy()[members[segment]]
            start, end = first / features.rate, stop / features.rate
            parts[name].append(Windows(labels, start, end, entry["values"], entry["level_db"]))
        facts[members], digests[members] = entry["facts"], entry["digest"].tobytes().decode()

    rows = rows.assign(recording_s=facts[:, 0], sample_rate=facts[:, 1], digest=digests)
    gap = (rows["role"] == GAP).to_numpy()
    left_s = np.minimum(bounds[:, 1], facts[:, 0]) - bounds[:, 0]
    usable = left_s >= np.where(gap, SHORTEST_GAP_S, 1 / features.rate)
    for row in rows[~usable & ~gap & rows["recording_s"].notna()].itertuples():
        skip(
            f"{row.origin}: the segment at {row.start:g} s is outside {row.file}, which lasts {row.recording_s:.2f} s."
        )
    if not usable.any():
        raise VoxError(
            skipped[0] + (f" None of the other {len(skipped) - 1} can be used either." if skipped[1:] else "")
        )
    for message in skipped:
        notice(f"skipped {message}")
    for row in rows[usable & ~gap & (rows["end"] > rows["recording_s"] + OVERRUN_S)].itertuples():
        message = f"{row.origin}: the segment ends at {row.end:g} s, but {row.file} lasts {row.recording_s:.2f} s."
        if reading.strict:
            raise VoxError(message)
        notice(f"{message} What there is of it is used.")
    rows, windows = rows[usable], {name: Windows.join(found) for name, found in parts.items()}
    for name, found in windows.items():
        windows[name] = found if cuts[name].whole_recording else found.where(np.isin(found.row, rows.index))
    return Extracted(rows, windows, skipped)


def _extract_recording(
    item: tuple[Path, list[list[float]]], *, features: FeatureSet, cuts: Mapping[str, Cut], channel: int | None
) -> dict[str, dict[str, NDArray]] | str:
    """An entry per cut, or the reason why the recording cannot be read."""
    path, segments = item
    try:
        content = file_fingerprint(path)
    except OSError as error:
        if error.filename != str(path):
            raise
        return f"{path}: {str(error.strerror).lower()}."
    keys = {name: fingerprint(content, channel, segments, features.key, cut.key) for name, cut in cuts.items()}
    entries = {name: entry for name, key in keys.items() if (entry := recall(key))}
    if missing := [name for name in cuts if name not in entries]:
        recording = Recording(path, channel)
        cutters = [Cutter(str(path), segments, cuts[name], features, int(content[:15], 16)) for name in missing]
        try:
            found = cut_all(recording.blocks(features.rate), cutters)
        except AudioError as error:
            return str(error)
        facts = {
            "facts": np.array([recording.frames / recording.rate, recording.rate]),
            "digest": np.frombuffer(recording.digest.encode(), np.uint8),
        }
        for name, entry in zip(missing, found, strict=True):
            entries[name] = entry | facts
            remember(keys[name], entries[name])
    return entries
