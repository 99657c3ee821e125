"""Where numba is imported and called. Nothing loads this until a kernel first runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from mmmf.compute.simd import functions, memory  # noqa: F401  (they teach numba about vectors)

# fastmath lets loops vectorise but drops NaN checks, so callers check their results for finiteness.
# Nothing is called from C, and the wrappers for that would add a third to the time to compile.
_OPTIONS = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _OptionalCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, though cached code needs none of it."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        """A full disk costs the next run its compiling, and does not end this one."""
        with suppress(OSError):
            super().save_overload(signature, result)


def inline(function: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, **_OPTIONS)(function)


def jit(function: Callable[..., Any], allocates: bool) -> Any:
    compiled = numba.njit(function, nogil=True, _nrt=allocates, **_OPTIONS)
    with suppress(RuntimeError):  # no folder that numba may write to
        compiled._cache = _OptionalCache(function)
    return compiled


def compile_timer(report: Callable[[float], None]) -> AbstractContextManager:
    """On leaving, `report` gets the seconds spent compiling kernels or loading them, if any."""
    return event.install_timer("numba:compiler_lock", report)
