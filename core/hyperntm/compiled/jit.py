"""The decorators of compiled code.

Compiled code never allocates: Python passes it every buffer. That lets it drop numba's reference
counting, which would otherwise cost more than the arithmetic.
"""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from inspect import isroutine
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable
lazy from filelock import FileLock

from hyperntm.compiled.arrays import Precision
from hyperntm.compiled.cache import clear_entry, is_entry_intact, locate_entry, seal_entry
from hyperntm.compiled.linking import LinkOnlyCompiler

log = logging.getLogger(__name__)

LOCK_TIMEOUT_SECONDS = 30

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CALLEE_OPTIONS = _OPTIONS | {"pipeline_class": LinkOnlyCompiler}

# An index that is `unsigned` skips the test for a negative one, which is measurable in inner loops.
unsigned: Any = np.uint64

KERNELS: list[Kernel[Any]] = []


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that kernels call, and that is compiled into each caller."""
    return register_jitable(forceinline=True, **_CALLEE_OPTIONS)(function)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that kernels call, too large or too rarely run to be worth inlining."""
    return register_jitable(**_CALLEE_OPTIONS)(function)


class Kernel[Function: Callable[..., Any]]:
    """A function that Python calls, as `kernel[precision](...)`. It releases the GIL."""

    def __init__(self, function: Function, precisions: tuple[Precision, ...]) -> None:
        self.function, self.precisions = function, precisions
        self._compiled: dict[Precision, Function] = {}

    def __getitem__(self, precision: Precision) -> Function:
        if precision not in self._compiled:
            self._compiled[precision] = self._compile(precision)
        return self._compiled[precision]

    def _compile(self, precision: Precision) -> Function:
        hints = get_type_hints(self.function, include_extras=True)
        hints.pop("return", None)
        signature = tuple(_get_numba_type(hint, precision) for hint in hints.values())
        return compile_cached(self.function, signature)


class _KernelCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's method first imports all that it can compile, and SciPy: a fifth of a short run.
        with suppress(OSError):
            return self._load_overload(sig, target_context)


@global_compiler_lock  # `CACHE_DIR` is global, and several threads can need kernels at once
def compile_cached[Function: Callable[..., Any]](function: Function, signature: Any) -> Function:
    """Load `function` from the cache, or compile it. A damaged cache entry is replaced."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # One directory for each build: processes that add to one index at once can swap its entries.
    target = dispatcher.targetctx.codegen().magic_tuple(), numba.config.BOUNDSCHECK
    arguments = _describe_type(types.Tuple(getattr(signature, "args", signature)))
    build = repr((arguments, target, numba.__version__, sys.version, __file__))
    directory = locate_entry(function, build)
    with ExitStack() as stack:
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
        if is_writable := os.access(directory, os.W_OK):
            previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(directory)
            dispatcher._cache = _KernelCache(function)
            numba.config.CACHE_DIR = previous
        if not (is_writable and is_entry_intact(directory)):
            _log_compilation()
            with suppress(OSError):  # the lock only saves simultaneous first starts some work
                stack.enter_context(FileLock(directory / "lock", LOCK_TIMEOUT_SECONDS))
            if not is_entry_intact(directory):
                with suppress(OSError):
                    clear_entry(directory)
        with suppress(OSError):  # a full disk costs only the cache
            dispatcher.compile(signature)
            if dispatcher.stats.cache_misses:
                seal_entry(directory)
    dispatcher.disable_compile()
    return dispatcher


def _describe_type(numba_type: Any) -> Any:
    """A type's name omits the field names of a NamedTuple, which compiled code depends on."""
    if isinstance(numba_type, types.BaseTuple):
        return getattr(numba_type, "fields", ()), [*map(_describe_type, numba_type)]
    return numba_type


@cache
def _log_compilation() -> None:
    log.info("Compiling the kernels for this machine: up to half a minute, and only once")


def kernel[Function: Callable[..., Any]](
    *precisions: Precision,
) -> Callable[[Function], Kernel[Function]]:
    """Make a `Kernel` for `precisions`. Its signature comes from the function's annotations."""

    def register(function: Function) -> Kernel[Function]:
        KERNELS.append(Kernel(function, precisions))
        return KERNELS[-1]

    return register


def _get_numba_type(hint: Any, precision: Precision) -> types.Type:
    """The numba type of an annotation: a number, an array, or a NamedTuple of those."""
    if get_origin(hint) is Annotated:
        _, dtype, *dimensions = get_args(hint)
        if not dimensions:
            return dtype  # already a numba type
        dtype = np.dtype(dtype(precision) if isroutine(dtype) else dtype)
        return types.Array(numba.from_dtype(dtype), dimensions[0], "C")
    if issubclass(hint, tuple):
        fields = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([_get_numba_type(f, precision) for f in fields], hint)
    return {bool: types.boolean, int: types.int64, float: types.float64}[hint]
