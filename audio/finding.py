"""The recordings in a folder, and what else is there."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from ..support.errors import VoxError, fault, listed, notice

SUFFIXES = frozenset(
    (
        ".wav .wave .bwf .rf64 .w64 .flac .ogg .oga .opus .spx .mp3 .mp2 .m4a .m4b .aac .ac3 .eac3 .aif .aiff .aifc "
        ".au .snd .caf .wma .amr .awb .sph .nist .wv .ape .tta .voc .mka .weba .3ga .mp4 .m4v .mov .mkv .webm .avi "
        ".3gp .3g2 .ts .mts .m2ts .mpg .mpeg .vob .flv .wmv .asf .ogv .mxf"
    ).split()
)
LABEL_SUFFIXES = frozenset(".txt .csv .tsv .json .jsonl .textgrid .eaf .pfsx .lab .rttm .srt .vtt .xml .xlsx".split())
_NO_SOUND = LABEL_SUFFIXES | set(".md .rst .pdf .html .jpg .jpeg .png .svg .toml .py .parquet .onnx .ini .db".split())


def list_files(folder: Path) -> list[Path]:
    """All under it, in name order and without hidden ones."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_cannot_list):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found, key=lambda path: path.parts)


def _cannot_list(error: OSError) -> None:
    fault("passed over", f"{error.filename}: cannot be listed, so it is passed over.")


def find_audio(source: Path) -> list[Path]:
    """The file itself, or the recordings under a folder. Says what else is there, label files apart."""
    if not source.exists():
        raise VoxError(f"{source}: no such file or folder.")
    if not source.is_dir():
        return [source]
    files = list_files(source)
    found = [path for path in files if path.suffix.lower() in SUFFIXES]
    if found and len(found) == len(files):
        return found
    known = {stem_key(path) for path in found}
    others = [path for path in files if path.suffix.lower() not in SUFFIXES and not _is_label(path, known)]
    names = listed((path.relative_to(source) for path in others), 5)
    if not found:
        raise VoxError(f"{source}: holds no recordings{f', only {names}' if others else ''}.")
    if others:
        noun = "file" if len(others) == 1 else "files"
        message = f"{source}: passed over {len(others)} {noun} not named as audio: {names}."
        if _may_be_sound(others):
            fault("passed over", message)
        else:
            notice(message)
    return found


def _is_label(path: Path, recordings: set[tuple[Path, str]]) -> bool:
    return path.suffix.lower() in LABEL_SUFFIXES and (stem_key(path) in recordings or path.suffix.lower() == ".json")


def _may_be_sound(paths: Iterable[Path]) -> bool:
    return any(path.suffix.lower() not in _NO_SOUND and path.name not in ("README", "LICENSE") for path in paths)


def stem_key(path: Path) -> tuple[Path, str]:
    """The same for a recording and the label files beside it, such as Raven's `ride.Table.1.selections.txt`."""
    return path.parent, unicodedata.normalize("NFC", path.stem).casefold().partition(".table.")[0]


def as_on_disk(path: Path) -> Path:
    """The path in the Unicode form that the disk has: macOS and a spreadsheet spell `ä` differently."""
    if str(path).isascii() or path.exists():
        return path
    parent = as_on_disk(path.parent) if path.parent != path else path
    spellings = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next((spelling for spelling in spellings if spelling.exists()), path)
