"""A folder of results keyed by what made them. Safe to share between processes, and to delete."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from .text import replacing

_WORTH_REMEMBERING_BYTES = 2**20


def cache_folder() -> Path:
    return Path(os.environ.get("VOXCASCADE_CACHE") or user_cache_path("voxcascade")).absolute()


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
        digest = xxhash.xxh3_128()
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
        return {"fingerprint": np.frombuffer(digest.digest(), np.uint8)}

    stat = path.stat()
    stamp = fingerprint(str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    return (read() if stat.st_size < _WORTH_REMEMBERING_BYTES else cached(stamp, read))["fingerprint"].tobytes().hex()


def _entry(key: str) -> Path:
    # Not npz: it is far slower on small arrays, and in Python 3.11 its header parser can fail in two threads at once.
    return cache_folder() / key[:2] / f"{key}.safetensors"


def recall(key: str) -> dict[str, NDArray] | None:
    try:
        return load(_entry(key).read_bytes())
    except (OSError, SafetensorError):
        return None


def remember(key: str, arrays: Mapping[str, NDArray]) -> None:
    with replacing(_entry(key)) as draft:
        draft.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def cached(key: str, compute: Callable[[], dict[str, NDArray]]) -> dict[str, NDArray]:
    if (arrays := recall(key)) is None:
        remember(key, arrays := compute())
    return arrays
