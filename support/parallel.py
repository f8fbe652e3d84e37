"""Work spread over cores or a cluster, with progress on a terminal."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from .errors import VoxError, import_extra

Item = TypeVar("Item")
Result = TypeVar("Result")


def progress(items: Iterable[Item], what: str, *, total: int | None = None) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, what, total, leave=False, delay=1, unit="")


def run_all(function: Callable[[Item], Result], items: Sequence[Item], *, jobs: int, what: str) -> Iterator[Result]:
    """Results in order. `jobs` of -1 uses every core.

    Threads suffice, since decoding, onnxruntime and BLAS all release the interpreter's lock. Each
    keeps BLAS to one thread, so sums round alike whatever `jobs` is.
    """
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend
    from threadpoolctl import threadpool_limits

    # After an error joblib abandons its threads, and one that is still in onnxruntime aborts the process as it exits.
    local = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    with threadpool_limits(1, "blas"), threads(effective_n_jobs(jobs) if local else 1) as mapper:
        if local:
            results = mapper(function, items)
        else:
            results = Parallel(jobs, return_as="generator")(delayed(function)(item) for item in items)
        yield from progress(results, what, total=len(items))


@contextmanager
def threads(jobs: int) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` over a pool of threads. Leaving it drops the work that has not begun, and waits for the rest."""
    if jobs == 1:
        yield map
        return
    pool = ThreadPoolExecutor(jobs if jobs > 0 else os.cpu_count())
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
    from joblib import parallel_config

    distributed = import_extra("distributed", extra="cluster", needed_for="--scheduler")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise VoxError(f"no Dask scheduler answers at {address}.") from error
    with client, parallel_config(backend="dask"):
        yield client
