import gc
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from voxcascade.support.cache import cached, recall, remember


def test_threads_can_read_the_cache_at_once():
    remember("entry", {"values": np.arange(3)})

    def pause(phase, info):
        """Lets another thread in in the middle of a read, as any finaliser may."""
        time.sleep(1e-5)

    def read(depth):
        return read(depth - 1) if depth else recall("entry")["values"].sum()

    thresholds = gc.get_threshold()
    gc.callbacks.append(pause)
    gc.set_threshold(5, 1000, 1000)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(read, list(range(10)) * 20)) == {3}
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(pause)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[:-900] + bytes(512) + whole[-388:],
        lambda whole: whole.replace(b'"values"', b'"valves"'),
        lambda whole: whole.replace(b'"F32"', b'"I32"'),
        lambda whole: whole.replace(b'"F32"', b'"F99"'),
        lambda whole: whole.replace(b"[20,50]", b"[50,20]"),
        lambda whole: whole[:100],
    ],
)
def test_a_damaged_entry_is_computed_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path))
    right = np.arange(1000, dtype="f").reshape(20, 50)
    remember("entry", {"values": right})
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert recall("entry") is None
    cached("entry", lambda: {"values": right})
    np.testing.assert_array_equal(recall("entry")["values"], right)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("shared", [False, True])
def test_only_its_user_can_read_the_cache(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path))
    tmp_path.chmod(0o755)
    (tmp_path / "0f").mkdir(0o755)
    if shared:
        (tmp_path / "holiday.jpg").touch(0o600)
    remember("ab12", {"values": np.arange(3)})
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}
    assert tmp_path.stat().st_mode & 0o777 == (0o755 if shared else 0o700)


def test_an_entry_that_windows_will_not_let_us_replace_fails_nothing(monkeypatch):
    def held_open(self, target):
        raise PermissionError(13, "Access is denied", str(self))

    monkeypatch.setattr(Path, "replace", held_open)
    assert cached("busy", lambda: {"values": np.arange(3)})["values"].sum() == 3
