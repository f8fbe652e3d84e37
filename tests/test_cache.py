import gc
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from conftest import RATE, write

from voxcascade.corpora.table import to_table
from voxcascade.datasets.cutting import Cut
from voxcascade.datasets.extraction import Reading, Take, extract
from voxcascade.support import cache
from voxcascade.support.cache import cached, recall, remember


def test_threads_can_read_the_cache_at_once():
    remember({"entry": {"values": np.arange(3)}})

    def pause(phase, info):
        """Lets another thread in in the middle of a read, as any finaliser may."""
        time.sleep(1e-5)

    def read(depth):
        return read(depth - 1) if depth else recall(["entry"])["entry"]["values"].sum()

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
        lambda whole: whole.replace(np.arange(500, 628, dtype="f").tobytes(), bytes(512)),
        lambda whole: whole[:100] + bytes(512) + whole[612:],
        lambda whole: whole.replace(b"value BLOB", b"valve BLOB"),
        lambda whole: b"no database" * 999,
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
    remember({"entry": {"values": right}})
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert recall(["entry"]) == {}
    cached("entry", lambda: {"values": right})
    np.testing.assert_array_equal(recall(["entry"])["entry"]["values"], right)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("shared", [False, True])
def test_only_its_user_can_read_the_cache(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path))
    tmp_path.chmod(0o755)
    (tmp_path / "0f").mkdir(0o755)
    if shared:
        (tmp_path / "holiday.jpg").touch(0o600)
    remember({"ab12": {"values": np.arange(3)}})
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}
    assert tmp_path.stat().st_mode & 0o777 == (0o755 if shared else 0o700)


def test_a_cache_that_another_process_holds_fails_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "WAIT_S", 0.01)
    remember({"old": {"values": np.arange(2)}})
    with sqlite3.connect(*tmp_path.glob("*/*")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert cached("busy", lambda: {"values": np.arange(3)})["values"].sum() == 3
    assert list(recall(["old", "busy"])) == ["old"]


def test_it_is_one_file_within_its_bound_and_keeps_what_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path))
    monkeypatch.setenv("VOXCASCADE_CACHE_GB", "0.001")
    monkeypatch.setattr(cache, "_STALE_S", 0)
    for number in range(40):
        remember({str(number): {"values": np.zeros(10_000)}})
        recall(["0"])
    (path,) = tmp_path.glob("*/*")
    assert 800_000 < path.stat().st_size <= 1_000_000
    assert list(recall(["0", "1", "39"])) == ["0", "39"]


class Counting:
    """Features that say which second a window began in."""

    rate, key, calls = RATE, "counting", 0

    def __call__(self, window):
        self.calls += 1
        return window[:1] * 2**15


def test_a_new_label_costs_only_its_part_of_a_long_recording(tmp_path):
    path = write(tmp_path / "long.wav", np.repeat(np.arange(1500, dtype="i2"), RATE))

    def windows(*spans):
        features = Counting()
        rows = to_table([{"path": path, "start": start, "end": end} for start, end in spans])
        takes = {"rows": Take(features, Cut(3, 1)), "whole": Take(features, Cut.timeline(3, 1))}
        found = extract(rows, takes, Reading()).windows["rows"]
        np.testing.assert_array_equal(found.values[:, 0], found.start)
        return pd.Series(found.start).groupby(found.row).agg(list).tolist(), features.calls

    assert windows((0, 1500)) == ([list(range(1498))], 2 * 1498)
    starts, calls = windows((0, 700), (700, 710), (710, 1500))
    assert starts == [list(range(698)), list(range(700, 708)), list(range(710, 1498))]
    assert calls < 300
