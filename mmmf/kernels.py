"""How a formula becomes a cached kernel, and how blocks of rows meet threads.

A *formula* is a plain Python function that kernels inline. A *kernel* is a serial function over a
block of rows that releases the GIL. A kernel that depends on a choice, such as the loss or the
rank, is a closure over that choice, made by a factory under `functools.cache`: numba's disk cache
finds such closures again in a new process, which it does not for functions passed as arguments.

numba's own threading layers abort after a fork or under two callers, so threads come from a
`Pool`. Blocks are cut by size and never by thread count, and results come back in block order.
That is why a fit gives the same bits with any number of threads.
"""

import hashlib
import inspect
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar

import numba
import numpy as np
from joblib import cpu_count
from numba.extending import register_jitable
from numpy.typing import DTypeLike
from threadpoolctl import ThreadpoolController

from mmmf.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_CACHE_LINE = 64
# fastmath lets loops vectorise but drops NaN checks, so callers check their results for finiteness.
_OPTIONS = {"fastmath": True, "error_model": "numpy"}
# Kernels compile in what they do not name: operators on vectors, the order of a tuple's fields.
_COMPILED = "kernels.py", "lanes/*.py", "losses/*.py", "model/*.py", "solvers/**/*.py"


def formula(function: Function) -> Function:
    """Let kernels call `function`, inlined. It remains an ordinary Python function too."""
    if function.__closure__:
        # numba keys its cache on a pickle of what a kernel captures. That pickle is the same in
        # every process only if it can refer to the formula by a name in its module.
        _name_by_contents(function)
        function.__globals__[function.__qualname__] = function
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any] | None = None, *, allocates: bool = False) -> Any:
    """Compile `function` on first use, and keep the machine code on disk where that is possible.

    Unless it `allocates`, a kernel is handed its scratch arrays and counts no references. The
    counts are atomic, and threads that share an array would queue for them.
    """
    if function is None:
        return partial(kernel, allocates=allocates)
    # numba notices edits to the kernel's own file only; the name covers those of its formulas.
    _name_by_contents(function)
    jit = partial(numba.njit, function, nogil=True, _nrt=allocates, **_OPTIONS)
    try:
        return jit(cache=True)
    except RuntimeError:  # no folder that numba may write to
        return jit()


def _name_by_contents(function: Callable[..., Any]) -> None:
    contents = "".join([_compiled_sources(), *_ingredients(function, set())])
    digest = hashlib.sha256(contents.encode()).hexdigest()
    function.__qualname__ = f"{function.__name__}_{digest[:16]}"


def _ingredients(function: Callable[..., Any], seen: set[Any]) -> Iterator[str]:
    """The name, source and captured constants of `function` and of every formula it reaches."""
    seen.add(function)
    yield function.__name__ + _source_digest(function.__code__.co_filename)
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    for value in captured + named:
        if isinstance(value, int | float | str):
            yield repr(value)
        elif inspect.isfunction(value) and value not in seen:
            yield from _ingredients(value, seen)


@cache
def _compiled_sources() -> str:
    paths = (path for pattern in _COMPILED for path in Path(__file__).parent.glob(pattern))
    return "".join(sorted(map(_source_digest, paths)))


@cache
def _source_digest(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that a row of 32 factors spans two lines, not three."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """BLAS's thread count is the whole process's, so the last holder to leave restores it."""

    def __init__(self) -> None:
        self._holders, self._lock = 0, Lock()

    def acquire(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _blas().limit(limits=1)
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
            raise InputError("The number of threads (--threads, n_jobs) cannot be 0.")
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
        """`function(block)` for each block, in order."""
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
    return cpu_count()
