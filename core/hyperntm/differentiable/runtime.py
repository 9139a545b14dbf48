"""Process-wide JAX settings. Call `configure_jax` before JAX's first computation."""

import ctypes
import os
import platform
from importlib import import_module
from pathlib import Path

lazy import jax

from hyperntm.validation.errors import InputError
lazy from hyperntm.differentiable.compilation_cache import enable_compilation_cache

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # parameters of glibc's `mallopt`


def configure_jax(cache_directory: Path | None = None) -> None:
    """Use one CPU thread, or a GPU if present, and cache compiled code in `cache_directory`.

    Raises:
        InputError: JAX or optax is not installed.
    """
    # Sums that are split between threads round differently, and a resumed run must not depend
    # on how many cores its new machine has.
    os.environ["PJRT_NPROC"] = "1"
    # By default JAX reserves 75% of the GPU's memory, which leaves too little for a second worker.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if platform.libc_ver()[0] == "glibc":
        _retain_freed_memory()
    try:
        import_module("jax")
        import_module("optax")
    except ImportError:
        raise InputError(
            "training needs JAX and optax: pip install '.[train]' in the source directory"
        ) from None
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if cache_directory:
        enable_compilation_cache(cache_directory)


def _retain_freed_memory() -> None:
    """Make `malloc` reuse large blocks, which it otherwise returns to the kernel when freed.

    XLA allocates a gradient's workspace on every call, and the page faults take a third of a step.
    """
    for parameter, value in (M_MMAP_MAX, 0), (M_ARENA_MAX, 1), (M_TRIM_THRESHOLD, -1):
        ctypes.CDLL(None).mallopt(parameter, value)
