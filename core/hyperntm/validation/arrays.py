"""Named arrays with explicit keys, types and ranks, as a checkpoint stores them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class ArrayField(NamedTuple):
    attribute: str  # the name in Python, which is free to change
    dtype: Any
    ndim: int


type ArraySchema = Mapping[str, ArrayField]  # by stored key


def dump_arrays(schema: ArraySchema, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {key: np.asarray(values[field.attribute], field.dtype) for key, field in schema.items()}


def load_arrays(schema: ArraySchema, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Copies by attribute, with scalars as Python numbers. Raises `ValueError` on a mismatch."""
    values = {}
    for key, (attribute, dtype, ndim) in schema.items():
        if key not in arrays:
            raise ValueError(f"checkpoint array {key!r} is missing")
        if ((array := arrays[key]).dtype, array.ndim) != (dtype, ndim):
            raise ValueError(
                f"checkpoint array {key!r}: expected {np.dtype(dtype)} of rank {ndim}, "
                f"got {array.dtype} of rank {array.ndim}"
            )
        values[attribute] = array.copy() if ndim else array.item()
    return values
