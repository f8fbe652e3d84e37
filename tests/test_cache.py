import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from voxcascade.configs.cache import recall, remember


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
