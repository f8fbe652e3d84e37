"""A folder per class, or plain recordings with no labels."""

from pathlib import Path

from . import Row
from .named import labels_in_name, read_named


def read_folders(folder: Path, files: list[Path]) -> list[Row]:
    """`folder` is each file's top folder, which the task may or may not know as a class.

    A second level of folders, as in `violent/ride_07/`, is kept together in the folds.
    """
    rows = read_named(folder, files) + [{"path": path} for path in files if not labels_in_name(path.stem)]
    parents = [row["path"].relative_to(folder).parts[:-1] for row in rows]
    grouped = len({parts[1] for parts in parents if len(parts) > 1}) >= 3
    for row, parts in zip(rows, parents, strict=True):
        row["folder"] = parts[0] if parts else ""
        row["group"] = parts[1] if grouped and len(parts) > 1 else ""
    return sorted(rows, key=lambda row: row["path"])
