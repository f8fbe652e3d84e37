"""A folder per class, or plain recordings with no labels."""

from pathlib import Path

from ..splits import part_named
from . import Row
from .named import labels_in_name, read_named

MIN_SPEAKER_FOLDERS = 3
"""Fewer are more likely `wav/` or `part1/` than people."""


def read_folders(folder: Path, files: list[Path]) -> list[Row]:
    """`folder` is each file's top folder, which the task may or may not know as a class.

    A second level of folders, as in `violent/anna/`, names the speaker. Above both may stand `train/` and `test/`.
    """
    rows = read_named(folder, files) + [{"path": path} for path in files if not labels_in_name(path.stem)]
    parents = [row["path"].parts[len(folder.parts) : -1] for row in rows]
    if all(parts and part_named(parts[0]) for parts in parents):
        for row, parts in zip(rows, parents, strict=True):
            row["split"] = parts[0]
        parents = [parts[1:] for parts in parents]
    grouped = len({parts[1] for parts in parents if len(parts) > 1}) >= MIN_SPEAKER_FOLDERS
    for row, parts in zip(rows, parents, strict=True):
        row["folder"] = parts[0] if parts else ""
        if grouped and len(parts) > 1 and "speaker" not in row:
            row["speaker"] = row["group"] = parts[1]
    return sorted(rows, key=lambda row: row["path"].parts)
