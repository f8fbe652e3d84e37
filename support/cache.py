"""A folder of results keyed by what made them. Safe to share between one user's processes, and to delete."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from .writing import hash_file, replacing

_WORTH_REMEMBERING_BYTES = 2**20
_CHECKSUM = "checksum"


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
    ours = [path for path in inside if path.is_dir() and re.fullmatch("[0-9a-f]{2}|emodb", path.name)]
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

    def read() -> dict[str, NDArray]:
        return {"fingerprint": np.frombuffer(bytes.fromhex(hash_file(path)), np.uint8)}

    stat = path.stat()
    stamp = fingerprint(str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    return (read() if stat.st_size < _WORTH_REMEMBERING_BYTES else cached(stamp, read))["fingerprint"].tobytes().hex()


def _entry(key: str) -> Path:
    # Not npz: it is far slower on small arrays, and in Python 3.11 its header parser can fail in two threads at once.
    return cache_folder() / key[:2] / f"{key}.safetensors"


def _checksum(key: str, arrays: Mapping[str, NDArray]) -> bytes:
    parts = (part for name, array in sorted(arrays.items()) for part in (name, array.dtype.str, array.shape, array))
    return bytes.fromhex(fingerprint(key, *parts))


def recall(key: str) -> dict[str, NDArray] | None:
    """None if the entry is absent or in any way damaged."""
    try:
        arrays = load(_entry(key).read_bytes())
        stated = arrays.pop(_CHECKSUM).tobytes()
    except (OSError, SafetensorError, KeyError, ValueError):
        return None
    return arrays if stated == _checksum(key, arrays) else None


def remember(key: str, arrays: Mapping[str, NDArray]) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    arrays[_CHECKSUM] = np.frombuffer(_checksum(key, arrays), np.uint8)
    _make_private_folder(_entry(key).parent.name)
    # Windows refuses to replace an entry that another process is reading, which then has the same content.
    with suppress(PermissionError), replacing(_entry(key)) as draft:
        draft.touch(0o600)
        draft.write_bytes(save(arrays))


def cached(key: str, compute: Callable[[], dict[str, NDArray]]) -> dict[str, NDArray]:
    if (arrays := recall(key)) is None:
        remember(key, arrays := compute())
    return arrays
