import os
import subprocess
import time

import pytest
from conftest import cache_bytes, command

from voxcascade.support import parallel

distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_same_run(run, manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path / "cache"))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 2, "threads_per_worker": 1}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        # Only the workers write to the cache above, which shows that the work went there.
        own = os.environ | {"VOXCASCADE_CACHE": str(tmp_path / "unused")}
        with subprocess.Popen(
            command("fit", manifest, "--scheduler", cluster.scheduler_address, "-o", tmp_path / "run"), env=own
        ) as fit:
            while fit.poll() is None and cache_bytes(tmp_path / "cache") < 400_000:
                time.sleep(0.02)
            assert fit.poll() is None
            os.kill(victim, 9)
            assert fit.wait(200) == 0
    assert not (tmp_path / "unused").exists()
    assert (tmp_path / "run/predictions.csv").read_bytes() == (run / "predictions.csv").read_bytes()


def test_a_cluster_of_one_thread_does_the_work():
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 1}
    with distributed.LocalCluster(**options) as workers, parallel.cluster(workers.scheduler_address):
        (place,) = set(parallel.run_all(lambda _: os.getpid(), range(5), jobs=1, what=""))
    assert place != os.getpid()
