"""Compile kernels with numba. This module is not imported until a kernel first runs."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from mmmf.compute.simd import functions, memory  # noqa: F401  (they teach numba about vectors)

# fastmath lets loops vectorise but drops NaN checks, so callers check their results for finiteness.
# Nothing is called from C, and the wrappers for that would add a third to the time to compile.
_OPTIONS = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _OptionalCache(FunctionCache):
    """A disk cache of kernels that ignores errors in reading and writing."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load a cached kernel without first importing all of numba's compiler, as numba would."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        """Save a kernel, ignoring a full disk: the next run will just compile it again."""
        with suppress(OSError):
            super().save_overload(signature, result)


class _KernelLibrary(JITCodeLibrary):
    """The code of a kernel. LLVM optimizes it once, after all its formulas are inlined."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _CompactLibrary(_KernelLibrary):
    """The code of a kernel whose loops LLVM is told not to unroll, copy or vectorize."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            function.attributes.add("optsize")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """numba would first run other passes, to remove reference counts that kernels lack."""
        builder = llvm.create_pass_builder(self._codegen._tm, llvm.PipelineTuningOptions(2))
        builder.getModulePassManager().run(self._final_module, builder)


class _FormulaLibrary(_KernelLibrary):
    """The code of a formula, which is only ever inlined and so needs no machine code of its own."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelCompiler(Compiler):
    library: type = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes millions of objects, and collecting among them takes a fifth of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _CompactCompiler(_KernelCompiler):
    library = _CompactLibrary


class _FormulaCompiler(_KernelCompiler):
    library = _FormulaLibrary


def inline(function: Callable[..., Any]) -> None:
    """Register a formula with numba, to be inlined into the kernels that call it."""
    register_jitable(forceinline=True, pipeline_class=_FormulaCompiler, **_OPTIONS)(function)


def jit(function: Callable[..., Any], allocates: bool, compact: bool) -> Any:
    """Return the numba dispatcher for a kernel, with a disk cache if a folder is writable."""
    compiler = _CompactCompiler if compact else _KernelCompiler
    compiled = numba.njit(function, nogil=True, _nrt=allocates, pipeline_class=compiler, **_OPTIONS)
    with suppress(RuntimeError):  # no folder that numba may write to
        compiled._cache = _OptionalCache(function)
    return compiled


def compile_timer(report: Callable[[float], None]) -> AbstractContextManager:
    """Return a context that passes `report` the seconds spent compiling or loading kernels."""
    return event.install_timer("numba:compiler_lock", report)
