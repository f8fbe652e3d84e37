"""Which pages, and which tables and figures beside them, are ours to replace."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .errors import VoxError
from .writing import check_replaceable, written

_MARKS = (b'<link rel="icon" href="data:,">', b"<title>voxcascade: ")
_BEFORE_LEDGERS = re.compile(
    r"(run\d+-)?((clips|windows|differences|cost|layers|errors-by-layer|conditions|events|background|by-gender"
    r"|by-speaker|search|all-runs|confusion-\d+|leaning-\d+)\.(md|tex)"
    r"|(roc|precision-recall|calibration|latency|size|history)\.svg)"
)
"""What release 0.1.0 wrote beside a page."""


def is_page(path: Path, marks: Sequence[bytes] = _MARKS) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return all(mark in head for mark in marks)


def check_page_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise VoxError(f"{path}: a report's name must end in .html.")
    check_replaceable(path, is_page, what="a report")


def check_review_path(path: Path) -> None:
    """A review and a report never replace each other."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise VoxError(f"{path}: a review's name must end in .html.")
    check_replaceable(path, partial(is_page, marks=(_MARKS[0], b"<title>voxcascade review<")), what="a review")


def folder_beside(page: Path) -> Path:
    return page.with_name(f"{page.stem}-files")


def files_of_page(page: Path) -> list[Path]:
    """The page and the files beside it, as far as they are as we wrote them."""
    folder, ours = folder_beside(page), is_page(page)
    names = written(folder)
    if names is None:
        names = {path.name for path in folder.glob("*") if ours and _BEFORE_LEDGERS.fullmatch(path.name)}
    beside = [folder / name for name in names]
    return [page, *beside] if ours else beside
