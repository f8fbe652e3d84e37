"""Features for a whole corpus: in parallel, cached by content, each recording decoded once."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.decoding import VERSION, AudioError, Recording, tell_losses
from ..audio.windows import Windows
from ..corpora.roles import GAP, SHORTEST_GAP_S
from ..features.sets import FeatureSet
from ..support.cache import file_fingerprint, fingerprint, recall, remember
from ..support.errors import VoxError, notice
from ..support.parallel import run_all
from .cutting import Cut, Cutter, cut_all

SHORTEST_S = 1 / 16_000
OVERRUN_S = 0.05
"""A segment may end this long after its recording without comment."""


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
    items = [(Path(path), {name: bounds[own].tolist() for name, own in chosen.items()}) for path, _, chosen in jobs]
    recipes = {name: Take(take.features, take.cut) for name, take in takes.items()}
    work = partial(_extract_recording, takes=recipes, channel=reading.channel)
    facts, digests = (
        rows[["recording_s", "sample_rate"]].to_numpy(copy=True),
        rows["digest"].to_numpy(object, copy=True),
    )
    parts: dict[Hashable, list[Windows]] = {name: [] for name in takes}
    skipped: list[str] = []
    labels = rows.index.to_numpy()
    for (path, members, chosen), result in zip(
        jobs, run_all(work, items, jobs=reading.jobs, what="recordings"), strict=True
    ):
        stored = members[~np.isnan(facts[members, 0])]
        if isinstance(result, str):
            if reading.strict or len(stored):
                raise VoxError(result)
            skipped.append(result)
            continue
        for name, entry in result.items():
            segment, first, stop = entry["spans"].T
            start, end = np.array([first, stop]) / takes[name].features.rate
            parts[name].append(Windows(labels[chosen[name][segment]], start, end, entry["values"], entry["level_db"]))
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
    windows = {name: Windows.join(found) for name, found in parts.items() if found}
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


def _extract_recording(
    item: tuple[Path, dict[Hashable, list[list[float]]]], *, takes: Mapping[Hashable, Take], channel: int | None
) -> dict[Hashable, dict[str, NDArray]] | str:
    """An entry for each take that has segments here, or the reason why the recording cannot be read."""
    path, segments = item
    try:
        content = file_fingerprint(path)
    except OSError as error:
        if error.filename != str(path):
            raise
        return f"{path}: {str(error.strerror).lower()}."
    keys = {
        name: fingerprint(VERSION, content, channel, own, takes[name].features.key, takes[name].cut.key)
        for name, own in segments.items()
    }
    entries = {name: entry for name, key in keys.items() if (entry := recall(key))}
    if missing := [name for name in segments if name not in entries]:
        recording, seed = Recording(path, channel, quiet=True), int(content[:15], 16)
        cutters = [Cutter(str(path), segments[name], takes[name].cut, takes[name].features, seed) for name in missing]
        try:
            found = cut_all(recording, cutters)
        except AudioError as error:
            return str(error)
        facts = {
            "facts": np.array([recording.frames / recording.rate, recording.rate]),
            "losses": np.frombuffer("; ".join(recording.losses).encode(), np.uint8),
            "digest": np.frombuffer(recording.digest.encode(), np.uint8),
        }
        for name, entry in zip(missing, found, strict=True):
            entries[name] = entry | facts
            remember(keys[name], entries[name])
    return entries
