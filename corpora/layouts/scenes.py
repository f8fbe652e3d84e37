"""The in-car thesis's scenes: NAME.json beside its recording, cut into 3 s rows."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ...support.errors import VoxError, fault, listed, notice
from ...support.spelling import key
from ...support.text import read_text
from ..folds import MIN_UNITS
from ..people import connect
from ..times import parse_seconds
from . import Row

ROW_S = 3.0
SHORTEST_S = 1.0
_MICROPHONE = "_center_top_wav_audio_ros"
_UNSTATED = {"", "none", "undefined", "unknown"}
_EXCITED = ("argu", "fight", "violen")


class Span(NamedTuple):
    start: float
    end: float
    fields: dict[str, Any]


def read_scenes(folder: Path, files: list[Path]) -> list[Row]:
    named = {path: path.with_name(path.stem.removesuffix(_MICROPHONE) + ".json") for path in files}
    # Where both recordings of a scene exist, the centre microphone's sorts last and is kept.
    recordings = {source: path for path, source in named.items() if source.is_file()}
    texts = {source: read_text(source) for source in recordings}
    if not any("audio_metadata" in text for text in texts.values()):
        return []
    if bare := [path.name for path, source in named.items() if source not in texts]:
        fault("no label file", f"{folder}: recordings without a scene file are left out: {listed(bare, 5)}.")
    skipped: Counter[str] = Counter()
    rows = [
        row | {"path": recordings[source]} for source, text in texts.items() for row in _scene(source, text, skipped)
    ]
    counts = listed(f"{what} ({count})" for what, count in skipped.items())
    if not rows:
        raise VoxError(f"{folder}: its scene files hold no usable events.{f' Skipped: {counts}.' if skipped else ''}")
    if skipped:
        fault("labels not used", f"{folder}: skipped, as the thesis does: {counts}.")
    _group(rows, folder)
    return rows


def _scene(source: Path, text: str, skipped: Counter[str]) -> list[Row]:
    """Adds what it passes over to `skipped`."""
    try:
        metadata = json.loads(text).get("audio_metadata", {})
        entries = metadata.get("scene_activities_noises") or []
        if not entries:
            skipped["files without scene_activities_noises"] += 1
        skipped += Counter("entries without an event" for entry in entries if not entry.get("event"))
        named = [(entry, _label(str(entry["event"]))) for entry in entries if entry.get("event")]
        skipped += Counter(f'the unknown event "{entry["event"]}"' for entry, label in named if label is None)
        labelled = [(_span(source, entry), label) for entry, label in named if label]
        voices = [
            _span(source, entry) for entry in _speaker_track(metadata) if {"time_start", "time_end"} <= set(entry)
        ]
    except json.JSONDecodeError as error:
        raise VoxError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except KeyError as error:
        raise VoxError(f"{source}: lacks the key {error}.") from error
    except (TypeError, AttributeError) as error:
        raise VoxError(f"{source}: audio_metadata.scene_activities_noises must be a list of events.") from error
    # Events overlap (talking, during a fight), so time is claimed once, by the violent ones first.
    rows: list[Row] = []
    claimed: list[Span] = []
    for event, label in sorted(labelled, key=lambda pair: pair[1]["label"] != "violent"):
        for start, end in _unclaimed(event, claimed):
            for step in range(math.floor((end - start - SHORTEST_S) / ROW_S + 1e-9) + 1):
                first = start + step * ROW_S
                row = {"start": first, "end": min(first + ROW_S, end), "origin": str(source)}
                rows.append(row | label | _voices(row, voices))
        claimed.append(event)
    return sorted(rows, key=lambda row: row["start"])


def _speaker_track(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The thesis names two kinds of entry, aggressiveness and events, but not whether they share a list."""
    track = metadata.get("speaker") or metadata.get("speakers") or []
    return [entry for entries in track.values() for entry in entries] if isinstance(track, dict) else track


def _span(source: Path, entry: dict[str, Any]) -> Span:
    start, end = (
        parse_seconds(str(entry[name]).strip(), where=f'{source}, "{name}"', decimal_comma=True)
        for name in ("time_start", "time_end")
    )
    if not start <= end <= 10**6:
        raise VoxError(f"{source}: an event runs from {start:g} s to {end:g} s.")
    return Span(max(start, 0), max(end, 0), entry)


def _label(event: str) -> Row | None:
    """The thesis's Table 11. Empty for an event that it drops, and None for one that it does not have."""
    name = "_".join(event.lower().replace("-", " ").split())
    if name == "undefined" or name.endswith(("_uncertain", "_driving")):
        return {}
    excited = any(word in name for word in _EXCITED)
    if name.startswith("anomaly_"):
        return {"label": "violent", "excitement": "excited" if excited else ""}
    if name.startswith(("normal_", "radio_")) or name in ("talking", "vocalization"):
        return {"label": "non_violent", "excitement": "excited" if excited else "calm"}
    return None


def _unclaimed(event: Span, claimed: list[Span]) -> list[tuple[float, float]]:
    free, start = [], event.start
    for other in sorted((span.start, span.end) for span in claimed if span.start < event.end and span.end > start):
        free.append((start, other[0]))
        start = max(start, other[1])
    return [*free, (start, event.end)]


def _voices(row: Row, voices: list[Span]) -> Row:
    heard = [voice.fields for voice in voices if voice.start < row["end"] and voice.end > row["start"]]
    found: Row = {"actors": {str(voice["actor_id"]) for voice in heard if "actor_id" in voice}}
    if len(genders := {key(str(voice.get("gender"))) for voice in heard}) == 1 and not genders & _UNSTATED:
        found["gender"] = genders.pop()
    moods = [key(str(voice.get("aggressiveness"))) for voice in heard]
    if moods := [mood for mood in moods if mood not in _UNSTATED]:
        calm = {"noagg", "0", "false", "no", "calm", "neutral", "normal", "notaggressive", "nonaggressive"}
        found["excitement"] = "calm" if set(moods) <= calm else "excited"
    return found


def _group(rows: list[Row], folder: Path) -> None:
    """Group by top folder where there are enough, and join groups that share an actor."""
    tops = [row["path"].relative_to(folder).parts[0] for row in rows]
    if len(set(tops)) < MIN_UNITS:
        tops = [row["path"].relative_to(folder).as_posix() for row in rows]
    casts = [row.pop("actors") for row in rows]
    joined = connect([{("top", top), *cast} for top, cast in zip(tops, casts, strict=True)])
    if len(set(joined)) < MIN_UNITS <= len(set(tops)):
        notice(f"{folder}: the same actors play in nearly every group, so the scores are not for unseen speakers.")
    else:
        for row, cast in zip(rows, casts, strict=True):
            row["speaker"] = min(cast, default="")
        first: dict[int, str] = {}
        tops = [first.setdefault(unit, top) for unit, top in zip(joined, tops, strict=True)]
    for row, top in zip(rows, tops, strict=True):
        row["group"] = top
