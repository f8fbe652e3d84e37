"""Recordings to described windows through the cache, piece by piece, so that a new label costs only its own part."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..audio.decoding import VERSION, AudioError, Recording, stated_seconds
from ..features.sets import FeatureSet
from ..support.cache import Arrays, file_fingerprint, fingerprint, recall, remember
from ..support.limits import BRIEF_BYTES
from .cutting import Cut, Cutter, cut_all

PIECE_S = 300
"""A longer segment is parted at multiples of this time in its recording."""


class Wanted(NamedTuple):
    path: Path
    size: int
    """In bytes."""
    segments: Mapping[Hashable, list[list[float]]]
    """For each take, (start, end) in seconds."""


class Recipe(NamedTuple):
    features: FeatureSet
    cut: Cut
    key: str


class Piece(NamedTuple):
    segment: int
    bounds: Sequence[float]
    key: str


Heard = dict[Hashable, list[tuple[int, Arrays]]]
"""For each take, each piece's segment and entry: `spans`, `levels`, `values`, and the recording's facts."""


def hear_batch(
    batch: Sequence[Wanted], *, recipes: Mapping[Hashable, Recipe], channel: int | None
) -> list[Heard | str]:
    """For each recording, its entries, or the reason why it cannot be read. The cache is asked once for all."""
    plans = [_plan(wanted, recipes, channel) for wanted in batch]
    readable = [plan for plan in plans if not isinstance(plan, str)]
    known = recall(piece.key for _, pieces in readable for own in pieces.values() for piece in own)
    fresh: dict[str, Arrays] = {}
    results: list[Heard | str] = []
    for wanted, plan in zip(batch, plans, strict=True):
        if isinstance(plan, str):
            results.append(plan)
            continue
        content, pieces = plan
        missing = {name: [piece for piece in own if piece.key not in known] for name, own in pieces.items()}
        try:
            computed = _compute(Recording(wanted.path, channel, quiet=True), missing, recipes, int(content[:15], 16))
        except AudioError as error:
            results.append(str(error))
            continue
        fresh |= computed
        known |= computed
        results.append({name: [(piece.segment, known[piece.key]) for piece in own] for name, own in pieces.items()})
    remember(fresh)
    return results


def _plan(
    wanted: Wanted, recipes: Mapping[Hashable, Recipe], channel: int | None
) -> tuple[str, dict[Hashable, list[Piece]]] | str:
    """The fingerprint of the file, and each take's pieces."""
    try:
        content = file_fingerprint(wanted.path)
    except OSError as error:
        if error.filename != str(wanted.path):
            raise
        return f"{wanted.path}: {str(error.strerror).lower()}."
    seconds = stated_seconds(wanted.path) if wanted.size > BRIEF_BYTES else 0
    pieces = {}
    for name, segments in wanted.segments.items():
        _, cut, key = recipes[name]
        pieces[name] = [
            Piece(number, bounds, fingerprint(f"{VERSION} {content} {channel} {key} {bounds}".encode()))
            for number, (start, end) in enumerate([[0.0, np.inf]] if cut.whole_recording else segments)
            for bounds in _parts(start, end, cut, recording_s=seconds)
        ]
    return content, pieces


def _parts(start: float, end: float, cut: Cut, *, recording_s: float) -> Iterator[tuple[float, float]]:
    last = min(end, recording_s)
    if last - start <= PIECE_S or not cut.seconds or cut.whole_recording or cut.drop_below_db is not None:
        yield start, end
        return
    inner = [float(at) for at in range(0, int(last), PIECE_S) if start + cut.seconds < at < last - 2 * cut.seconds]
    # Each runs on as far as windows overlap, so that none is lost at the joint.
    overlap_s = max(cut.seconds - (cut.hop_s or cut.seconds), 0)
    for first, stop in pairwise([start, *inner, end]):
        yield first, min(stop + overlap_s, end)


def _compute(
    recording: Recording, missing: Mapping[Hashable, list[Piece]], recipes: Mapping[Hashable, Recipe], seed: int
) -> dict[str, Arrays]:
    """The entries of these pieces, by key, from one pass over the recording."""
    if not (missing := {name: pieces for name, pieces in missing.items() if pieces}):
        return {}
    cutters = [
        Cutter(str(recording.path), [piece.bounds for piece in pieces], recipes[name].cut, recipes[name].features, seed)
        for name, pieces in missing.items()
    ]
    found = cut_all(recording, cutters)
    facts = {
        "facts": np.array([recording.frames / recording.rate, recording.rate]),
        "losses": np.frombuffer("; ".join(recording.losses).encode(), np.uint8),
        "digest": np.frombuffer(recording.digest.encode(), np.uint8),
    }
    return {
        piece.key: entry | facts
        for pieces, entries in zip(missing.values(), found, strict=True)
        for piece, entry in zip(pieces, entries, strict=True)
    }
