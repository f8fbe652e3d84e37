"""Files are written whole or not at all, and we replace only what we wrote.

A model, a page or a feature table shows by its content that it is ours. In a folder, a ledger lists what we wrote,
with a hash, so that a file that was added or edited since counts as the user's.
"""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import xxhash

from .errors import VoxError, notice

LEDGER = ".voxcascade.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to write, which takes `path`'s place only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def is_vacant(path: Path) -> bool:
    """Whether nothing would be lost by writing there."""
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], *, what: str) -> None:
    if not is_vacant(path) and not (path.is_file() and is_ours(path)):
        raise VoxError(f"{path}: exists and is not {what} of voxcascade's, so it is not replaced. Choose another name.")


def hash_file(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(2**16):
            digest.update(block)
    return digest.hexdigest()


def note_written(folder: Path, names: Iterable[str]) -> None:
    """From now on, these are the folder's files that are ours."""
    hashes = {name: hash_file(folder / name) for name in sorted(names)}
    with replacing(folder / LEDGER) as draft:
        draft.write_text(json.dumps(hashes, indent=1))


def written(folder: Path) -> set[str] | None:
    """The names of the files that are still as we wrote them. None for a folder without a ledger."""
    try:
        hashes = dict(json.loads((folder / LEDGER).read_bytes()))
    except OSError, ValueError, TypeError:
        return None
    files = (path for path in folder.iterdir() if path.name in hashes and path.is_file())
    return {path.name for path in files if hash_file(path) == hashes[path.name]}


def keep_beside(theirs: Path, wanted: Path) -> Path:
    """Move a user's file to a free name next to `wanted`, which one of ours needs."""
    names = (wanted.with_stem(f"{wanted.stem}-yours{number if number > 1 else ''}") for number in count(1))
    kept = theirs.rename(next(name for name in names if not name.exists()))
    notice(f"{wanted.name} was not as voxcascade wrote it, so it is kept as {kept}.")
    return kept
