"""How a formula becomes a cached kernel.

A *formula* is a plain Python function that kernels inline. A *kernel* is a serial function over a
block of rows that releases the GIL. A kernel that depends on a choice, such as the loss or the
rank, is a closure over that choice, made by a factory under `functools.cache`: numba's disk cache
finds such closures again in a new process, which it does not for functions passed as arguments.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Up to this many pairs or entries at a time, formulas run on NumPy. Importing numba and loading a
# kernel take as long as a million of them do.
FEW = 1 << 13

_waiting: list[Callable[[], None]] = []
_lock = Lock()


def before_compiling(register: Callable[[], None]) -> None:
    """Defer `register`, which needs numba, until the next kernel is first called."""
    _waiting.append(register)


def formula(function: Function) -> Function:
    """Let kernels call `function`, inlined. It remains an ordinary Python function too."""

    @before_compiling
    def register() -> None:
        from mmmf.compute.compiler import inline

        if function.__closure__:
            # numba keys its cache on a pickle of what a kernel captures. That pickle is the same
            # in every process only if it can refer to the formula by a name in its module.
            _name_by_contents(function)
            function.__globals__[function.__qualname__] = function
        inline(function)

    return function


def kernel(
    function: Callable[..., Any] | None = None, *, allocates: bool = False, compact: bool = False
) -> Any:
    """Compile `function` on first use, and keep the machine code on disk where that is possible.

    Unless `allocates` is set, a kernel must be given its scratch arrays, and does no reference
    counting. The counts are atomic, so threads that share an array would contend for them.

    The loops of a `compact` kernel are left as they are written. That suits a kernel which works
    on vectors already, or whose loops are short: it compiles sooner, and runs no slower.
    """
    make = partial(Kernel, allocates=allocates, compact=compact)
    return make if function is None else make(function)


class Kernel:
    """A function that numba compiles, or loads from its cache, when it is first called."""

    def __init__(self, function: Callable[..., Any], allocates: bool, compact: bool) -> None:
        self._function, self._options = function, (allocates, compact)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        """The numba dispatcher, which is created on first use after the deferred formulas."""
        from mmmf.compute.compiler import jit

        with _lock:
            while _waiting:
                _waiting.pop(0)()
            if "compiled" not in vars(self):  # another thread may have come first
                # numba notices edits to the kernel's own file only; the name covers its formulas.
                _name_by_contents(self._function)
                self.compiled = jit(self._function, *self._options)
        return self.compiled


def _name_by_contents(function: Callable[..., Any]) -> None:
    """Rename a function with a hash of all that is compiled into it, to key numba's cache."""
    contents = "".join([_compute_sources(), *_ingredients(function, set())])
    digest = hashlib.sha256(contents.encode()).hexdigest()
    function.__qualname__ = f"{function.__name__}_{digest[:16]}"


def _ingredients(value: Any, seen: set[Any]) -> Iterator[str]:
    """Yield all that is compiled in with `value`: source hashes, constants and field names."""
    if isinstance(value, int | float | str | tuple | np.generic):
        yield repr(value)
    elif inspect.isfunction(value) and value not in seen:
        seen.add(value)
        yield value.__name__ + _source_digest(value.__code__.co_filename)
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        named = [value.__globals__.get(name) for name in value.__code__.co_names]
        for each in [*captured, *named, *value.__annotations__.values()]:
            yield from _ingredients(each, seen)
    elif inspect.isclass(value) and hasattr(value, "_fields"):
        yield repr(value._fields)
        for each in value.__annotations__.values():
            yield from _ingredients(each, seen)


@cache
def _compute_sources() -> str:
    """Return the hashes of `simd/`, whose operators kernels use without naming them."""
    return "".join(sorted(map(_source_digest, Path(__file__).parent.glob("simd/*.py"))))


@cache
def _source_digest(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
