"""`detect -o`. People correct these files, so one that exists is never replaced."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from ..support.errors import VoxError, listed, notice
from ..support.writing import is_vacant, replacing
from .detection import INTERRUPTED, Detection

SUFFIXES = {"audacity": ".txt", "csv": ".csv", "jsonl": ".jsonl"}
NO_EVENTS = "0.000000\t0.000000\tno events\n"
"""A point label, which Audacity keeps. An empty file could be what a failed command left."""


def is_folder(output: Path) -> bool:
    return output.is_dir() or not output.suffix


def format_of(output: Path) -> str:
    by_suffix = {suffix: form for form, suffix in SUFFIXES.items()} | {".json": "jsonl"}
    return "audacity" if is_folder(output) else by_suffix.get(output.suffix.lower(), "csv")


def plan_files(found: Mapping[Path, Sequence[Path]], output: Path, form: str) -> dict[Path, list[Path]]:
    """Each file to write, with its recordings. `found` holds those under each path that the user gave."""
    if not is_folder(output):
        if not is_vacant(output):
            raise VoxError(f"{output}: exists and may hold your corrections, so it is not replaced. Delete it first.")
        return {output: [path for paths in found.values() for path in paths]}
    planned: dict[Path, list[Path]] = {}
    for source, paths in found.items():
        for path in paths:
            inside = path.resolve().is_relative_to(output.resolve())
            place = path if inside else output / (path.relative_to(source) if source.is_dir() else path.name)
            target = place.with_suffix(SUFFIXES[form])
            if planned.setdefault(target, [path]) != [path]:
                raise VoxError(f"{target}: would be the file of both {planned[target][0]} and {path}. Rename one.")
    if kept := [target for target in planned if not is_vacant(target)]:
        notice(f"left as they are, since they may hold your corrections: {listed(kept, 5)}.")
    return {target: paths for target, paths in planned.items() if is_vacant(target)}


def save(detection: Detection, planned: Mapping[Path, Sequence[Path]], *, channel: int | None) -> int:
    """A file appears only once all of its recordings were heard to the end. Returns the exit status."""
    worst, sources = 0, detection.sources([path for paths in planned.values() for path in paths], channel=channel)
    for target, paths in planned.items():
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogateescape", newline="") as rows:
            status = detection.run(islice(sources, len(paths)), rows)
            worst = max(worst, status)
            if status == INTERRUPTED:
                break
            if status:
                continue
            if detection.form == "audacity" and not rows.tell():
                rows.write(NO_EVENTS)
            rows.seek(0)
            with replacing(target) as draft, draft.open("w", encoding="utf-8", errors=rows.errors, newline="") as file:
                shutil.copyfileobj(rows, file)
    return worst
