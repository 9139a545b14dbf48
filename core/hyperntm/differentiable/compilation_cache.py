"""JAX's persistent compilation cache, with unreadable entries discarded."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache

log = logging.getLogger(__name__)


def enable_compilation_cache(directory: Path) -> None:
    jax.config.update("jax_compilation_cache_dir", str(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    _install_eviction_hook()


@cache
def _install_eviction_hook() -> None:
    """JAX writes entries non-atomically and never replaces one, and has no public hook for it."""
    read_entry = compilation_cache.get_executable_and_time

    def read_or_evict_entry(cache_key: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return read_entry(cache_key, *args, **kwargs)
        except Exception as error:  # the decompressor and XLA each have their own types
            log.debug("discarding the compilation cache entry %s: %s", cache_key, error)
            directory = Path(jax.config.jax_compilation_cache_dir)
            with suppress(OSError):  # a read-only cache
                (directory / f"{cache_key}-cache").unlink()
            return None, None

    compilation_cache.get_executable_and_time = read_or_evict_entry
