"""Checks of the inputs of one time step."""

import numpy as np
from numpy.typing import ArrayLike


def check_inputs(inputs: ArrayLike, channel_count: int, dtype: type) -> np.ndarray:
    """The inputs in float64, after rounding to the `dtype` that they had during evolution."""
    values: np.ndarray = np.asarray(inputs, dtype).astype(float)
    if values.shape != (channel_count,):
        raise ValueError(f"inputs: expected shape ({channel_count},), got {values.shape}")
    if not np.isfinite(values).all():
        index = np.isfinite(values).argmin()
        raise ValueError(f"inputs[{index}]: expected a finite number, got {values[index]}")
    return values


def convert_to_bits(inputs: np.ndarray, real_channels: list[int]) -> np.ndarray:
    """Booleans. Every channel but `real_channels` must be 0 or 1."""
    is_invalid = (inputs != 0) & (inputs != 1)
    is_invalid[real_channels] = False
    if is_invalid.any():
        index = is_invalid.argmax()
        raise ValueError(f"inputs[{index}]: expected 0 or 1, got {inputs[index]}")
    return inputs != 0
