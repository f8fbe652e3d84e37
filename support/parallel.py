"""Work spread over cores or a cluster, with progress on a terminal."""

import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from .errors import VoxError, import_extra, notice

_CLIENT: ContextVar[Any] = ContextVar("client", default=None)


def progress[Item](items: Iterable[Item], what: str, *, total: int | None = None) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, what, total, leave=False, delay=1, unit="")


def run_all[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], *, jobs: int, what: str
) -> Iterator[Result]:
    """Results in order. `jobs` of -1 uses every core.

    Threads suffice, since decoding, onnxruntime and BLAS all release the interpreter's lock. Each
    keeps BLAS to one thread, so sums round alike whatever `jobs` is.
    """
    from threadpoolctl import threadpool_limits

    if (client := _CLIENT.get()) is not None:
        yield from progress(_on_cluster(client, function, items), what, total=len(items))
        return
    with threadpool_limits(1, "blas"), threads(jobs) as mapper:
        yield from progress(mapper(function, items), what, total=len(items))


def _on_cluster[Item, Result](
    client: Any, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    size = min(len(items) // 64 + 1, 32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task's result, the function and its data are sent once, and again if a worker is lost.
        shared = client.submit(partial(_itself, function), pure=False)
        batches = (partial(_run_batch, items[at : at + size]) for at in range(0, len(items), size))
        pending = deque(client.submit(batch, shared, pure=False) for batch in batches)
    while pending:
        yield from pending.popleft().result()


def _itself[Item](value: Item) -> Item:
    return value


def _run_batch[Item, Result](items: Sequence[Item], function: Callable[[Item], Result]) -> list[Result]:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        return [function(item) for item in items]


@contextmanager
def threads(jobs: int) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` over a pool of threads. Leaving it drops the work that has not begun, and waits for the rest."""
    if jobs == 1:
        yield map
        return
    pool = ThreadPoolExecutor(jobs if jobs > 0 else os.process_cpu_count())
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """Inside, `run_all` sends its work to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", extra="cluster", needed_for="--scheduler")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise VoxError(f"no Dask scheduler answers at {address}.") from error
    if not client.nthreads():
        notice(f"the scheduler at {address} has no workers yet; the work waits for one.")
    token = _CLIENT.set(client)
    try:
        with client:
            yield client
    finally:
        _CLIENT.reset(token)
