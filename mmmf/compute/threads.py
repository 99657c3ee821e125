"""Run blocks of rows on threads.

numba's own threading layers abort after a fork or under two callers, so threads come from a
`Pool`. Blocks are cut by size and never by thread count, and results come back in block order.
That is why a fit gives the same bits with any number of threads.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any, Self, TypeVar

from mmmf.errors import InputError

Result = TypeVar("Result")


@cache
def _blas(has_scipy: bool) -> Any:
    """Return the controller of BLAS's threads. `has_scipy` keys the cache: SciPy adds a BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Limits BLAS to one thread while anyone holds it. The last release restores the setting."""

    def __init__(self) -> None:
        self._holders, self._lock = 0, Lock()

    def acquire(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _blas("scipy.linalg" in sys.modules).limit(limits=1)
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


class Pool:
    """Threads for one piece of work. While any pool is open, BLAS keeps to one thread.

    `n_jobs` follows scikit-learn, except that None means every core, as -1 does.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        if n_jobs == 0:
            raise InputError("The number of threads (`n_jobs=`) cannot be 0.")
        n_jobs = n_jobs or -1
        self.threads = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
        self._executor = ThreadPoolExecutor(self.threads)

    def __enter__(self) -> Self:
        _one_blas_thread.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.shutdown(cancel_futures=True)
        _one_blas_thread.release()

    def map(self, function: Callable[[Any], Result], blocks: Iterable[Any]) -> list[Result]:
        """Return `function(block)` for each block, in order, computed on the pool's threads."""
        waiting = deque(enumerate(blocks))
        results: list[Any] = [None] * len(waiting)

        def work() -> None:
            # Each thread takes its next block itself: a future per block would cost a tenth more.
            try:
                while (taken := _take(waiting)) is not None:
                    results[taken[0]] = function(taken[1])
            finally:
                waiting.clear()

        others = [self._executor.submit(work) for _ in range(min(self.threads, len(results)) - 1)]
        work()
        for other in others:
            other.result()
        return results


def _take(waiting: deque[Result]) -> Result | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()
