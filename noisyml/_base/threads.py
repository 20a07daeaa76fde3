"""Running NumPy, SciPy and Arrow work on several cores. They release the interpreter's lock meanwhile."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import scipy.linalg  # noqa: F401  # loads the BLAS libraries of NumPy and SciPy, for _BLAS to find
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # more would mostly wait for the interpreter's lock, and each holds its own temporary arrays
_BLAS = ThreadpoolController().select(user_api="blas")  # found once, since a search takes milliseconds


def thread_count() -> int:
    """How many threads to use. ``OMP_NUM_THREADS`` limits it, as joblib and torchrun set it for a worker."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(limit) if limit.isdecimal() else cpu_count(), MOST_THREADS))


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``function`` of each item, in order. It must not call PyTorch, which has threads of its own."""
    items = list(items)
    if len(items) < 2 or (n_threads := thread_count()) < 2:
        return list(map(function, items))
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's products in the calling thread: its idle threads spin on cores that others need."""
    with _BLAS.limit(limits=1):
        yield
