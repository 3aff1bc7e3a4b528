"""How many cores the engine uses, and how work is handed to them.

BLAS's own threads wait by spinning. That makes a small product slower than on one thread, and
many times slower when another program wants a core. So BLAS gets threads only for large products,
and kernels that can be cut into parts use a pool of threads that sleep. Compiled kernels have their
own, in `kernels/compiled/pool.py`.
"""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _default_count() -> int:
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdecimal() and int(requested):
        return int(requested)
    return core_count()


_count = _default_count()


def get_num_threads() -> int:
    """Return the most threads that an op uses: by default OMP_NUM_THREADS, or else one per core."""
    return _count


def set_num_threads(count: int) -> None:
    """Set the most threads that an op may use."""
    global _count
    if not isinstance(count, int | np.integer) or count < 1:
        raise RuntimeError(f"set_num_threads needs a whole number of at least 1, not {count!r}.")
    _count = int(count)


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class blas_threads:
    """Set BLAS's thread count for a block. The user's own NumPy code keeps what it had."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __enter__(self) -> None:
        counts = [(library, library.get_num_threads()) for library in _blas_libraries()]
        self._changed = [(library, before) for library, before in counts if before != self._count]
        for library, _ in self._changed:
            library.set_num_threads(self._count)

    def __exit__(self, *exception: object) -> None:
        for library, before in self._changed:
            library.set_num_threads(before)


@cache
def _pool(count: int, process: int) -> Any:
    """One pool for each process, because a fork does not copy threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, "engine", initializer=np.seterr, initargs=("ignore",))


def parallel_map(function: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """Map `function` over the parts on several threads, which NumPy lets run in parallel."""
    count = min(_count, len(parts))
    # Once the main thread has ended, Python lets no pool take new work.
    if count <= 1 or not threading.main_thread().is_alive():
        return [function(part) for part in parts]

    def run_chunk(number: int) -> list[R]:
        chunk = parts[len(parts) * number // count : len(parts) * (number + 1) // count]
        return [function(part) for part in chunk]

    futures = [
        _pool(_count - 1, os.getpid()).submit(run_chunk, number) for number in range(1, count)
    ]
    try:
        own = run_chunk(0)
    finally:
        rest = [result for future in futures for result in future.result()]
    return own + rest
