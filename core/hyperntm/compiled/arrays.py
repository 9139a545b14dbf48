"""Array annotations, from which a kernel's signature is read, and the two precisions."""

import mmap
from contextlib import suppress
from math import prod
from typing import Annotated, NamedTuple

import numpy as np

VECTOR_BYTES = 64
MAX_RESERVED_BYTES = 2**32


class Precision(NamedTuple):
    """The types of a vector's lanes. The search runs in SINGLE, reported scores in DOUBLE."""

    real: type
    integer: type
    lanes: int

    def allocate_reals(self, *shape: int) -> np.ndarray:
        """Zeroed vectors: an array of `(*shape, lanes)` that starts on a cache line."""
        size = prod(shape) * VECTOR_BYTES
        memory = _allocate_bytes(size + VECTOR_BYTES)
        start = -memory.ctypes.data % VECTOR_BYTES
        return memory[start : start + size].view(self.real).reshape(*shape, self.lanes)

    def allocate_integers(self, *shape: int) -> np.ndarray:
        return self.allocate_reals(*shape).view(self.integer)


SINGLE = Precision(np.float32, np.int32, 16)
DOUBLE = Precision(np.float64, np.int64, 8)


def _allocate_bytes(size: int) -> np.ndarray:
    """Zeroed memory. A wide tape uses a fraction of its range, which may exceed the system's."""
    if size <= MAX_RESERVED_BYTES:
        return np.zeros(size, np.uint8)
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
    with suppress(AttributeError, OSError):  # as NumPy does, where the system has huge pages
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)


def allocate_counters(count: int) -> np.ndarray:
    """Zeroed `Ints` on cache lines of their own, to avoid false sharing between threads."""
    return DOUBLE.allocate_integers(-(-count // DOUBLE.lanes)).ravel()[:count]


# Annotated[np.ndarray, dtype or a function from precision to dtype, dimensions]
Ints = Annotated[np.ndarray, np.int64, 1]
Ints2 = Annotated[np.ndarray, np.int64, 2]
Floats = Annotated[np.ndarray, np.float64, 1]
Reals = Annotated[np.ndarray, lambda precision: precision.real, 1]
Integers = Annotated[np.ndarray, lambda precision: precision.integer, 1]

# In these the last axis is the lanes of one vector.
Reals2 = Annotated[np.ndarray, lambda precision: precision.real, 2]
Reals3 = Annotated[np.ndarray, lambda precision: precision.real, 3]
Integers2 = Annotated[np.ndarray, lambda precision: precision.integer, 2]
Integers3 = Annotated[np.ndarray, lambda precision: precision.integer, 3]
Doubles3 = Annotated[np.ndarray, np.float64, 3]
