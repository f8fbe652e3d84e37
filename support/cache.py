"""Results keyed by what made them, in one SQLite file. Safe to share between one user's processes, and to delete."""

import json
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors.numpy import load, save

from .errors import VoxError, notice
from .writing import hash_file

Arrays = dict[str, NDArray]

DEFAULT_GB = 10
WAIT_S = 60
_WORTH_REMEMBERING_BYTES = 2**20
_LARGEST_ENTRY_BYTES = 900_000_000
"""SQLite takes no more than a gigabyte."""
_CHECKSUM_BYTES = 16
_STALE_S = 600
"""An entry's time of use is written again only once it is this old, so that reading is seldom writing."""
# A power cut may damage the file without `synchronous`, which costs only the time to compute it again.
_SET_UP = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used REAL, value BLOB);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""
_NOT_DAMAGE = ("BUSY", "LOCKED", "FULL", "READONLY", "CANTOPEN", "IOERR", "PERM")
_ONE_THREAD = threading.Lock()


def cache_folder() -> Path:
    return Path(os.environ.get("VOXCASCADE_CACHE") or user_cache_path("voxcascade")).absolute()


def _make_private_folder(name: str) -> None:
    """A folder in the cache that only its user can enter: features of voices are personal data."""
    _close_to_others(cache_folder())
    (cache_folder() / name).mkdir(0o700, parents=True, exist_ok=True)


@cache
def _close_to_others(root: Path) -> None:
    """The root may be a folder with other uses, so it is closed only if all that it holds is ours."""
    root.mkdir(0o700, parents=True, exist_ok=True)
    inside = list(root.iterdir())
    ours = [path for path in inside if path.is_dir() and re.fullmatch("[0-9a-f]{2}|emodb|features", path.name)]
    with suppress(PermissionError):
        for path in [*ours, root] if len(ours) == len(inside) else ours:
            path.chmod(0o700)


def fingerprint(*parts: object) -> str:
    """Of bytes, arrays and anything that JSON can hold."""
    digest = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            plain = part.tolist() if isinstance(part, np.ndarray) else part
            digest.update(plain if isinstance(plain, bytes) else json.dumps(plain, sort_keys=True).encode())
    return digest.hexdigest()


def file_fingerprint(path: Path) -> str:
    """Of a file's bytes. A large file is read again only when the file system says that it changed."""

    stat = path.stat()
    if stat.st_size < _WORTH_REMEMBERING_BYTES:
        return hash_file(path)

    def read() -> Arrays:
        return {"fingerprint": np.frombuffer(bytes.fromhex(hash_file(path)), np.uint8)}

    stamp = fingerprint(str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    return cached(stamp, read)["fingerprint"].tobytes().hex()


def _most_bytes() -> float:
    stated = os.environ.get("VOXCASCADE_CACHE_GB") or str(DEFAULT_GB)
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", stated):
        raise VoxError(f'VOXCASCADE_CACHE_GB is "{stated}". It must be a number of gigabytes, such as 2.5.')
    return float(stated) * 1e9


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    """One transaction."""
    path = _database_path()
    _make_private_folder(path.parent.name)
    with _ONE_THREAD:
        path.touch(0o600)
        with closing(sqlite3.connect(path, timeout=WAIT_S)) as database, database:
            if not path.stat().st_size:
                database.execute("PRAGMA auto_vacuum = FULL")  # so that the file shrinks with its content
            database.executescript(_SET_UP)
            yield database


@contextmanager
def _forgiving() -> Iterator[None]:
    """No failure of the database fails the work: a damaged file is dropped, and one that is busy or full passed by."""
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if any(name in getattr(error, "sqlite_errorname", "") for name in _NOT_DAMAGE):
            _say_once(f"the cache in {cache_folder()} cannot be used ({error}), so some work will be done again.")
        else:
            # Windows refuses to delete a file that another process holds open.
            with suppress(OSError):
                _database_path().unlink()


_say_once = cache(notice)


def _database_path() -> Path:
    return cache_folder() / "features" / "cache.db"


def _checksum(key: str, content: bytes) -> bytes:
    return xxhash.xxh3_128_digest(content, seed=xxhash.xxh3_64_intdigest(key.encode()))


def recall(keys: Iterable[str]) -> dict[str, Arrays]:
    """The entries that are there and in no way damaged."""
    found, now, stale = {}, time.time(), []
    with _forgiving(), _opened() as database:
        for key in keys:
            query = "SELECT used < ?, CAST(value AS BLOB) FROM entries WHERE key = ?"
            is_stale, value = database.execute(query, (now - _STALE_S, key)).fetchone() or (False, None)
            if value and value[:_CHECKSUM_BYTES] == _checksum(key, content := value[_CHECKSUM_BYTES:]):
                found[key] = load(content)
                if is_stale:
                    stale.append((now, key))
        database.executemany("UPDATE entries SET used = ? WHERE key = ?", stale)
    return found


def remember(entries: Mapping[str, Arrays]) -> None:
    """Past the cache's bound, the entries that have gone unused the longest make room."""
    most_bytes, now, rows = _most_bytes(), time.time(), []
    for key, arrays in entries.items():
        content = save({name: np.asarray(array, order="C") for name, array in arrays.items()})
        if len(content) < min(most_bytes, _LARGEST_ENTRY_BYTES):
            rows.append((key, now, _checksum(key, content) + content))
    if not rows:
        return
    with _forgiving(), _opened() as database:
        database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
        stalest = "DELETE FROM entries WHERE rowid = (SELECT rowid FROM entries ORDER BY used LIMIT 1)"
        while _bytes_in_use(database) > most_bytes and database.execute(stalest).rowcount:
            pass


def _bytes_in_use(database: sqlite3.Connection) -> int:
    size, pages, free = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "page_count", "freelist_count")
    )
    return size * (pages - free)


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    if (arrays := recall([key]).get(key)) is None:
        remember({key: (arrays := compute())})
    return arrays
