"""Real-valued inputs that encode an integer, such as a normalised number of repetitions."""

from typing import NamedTuple

import numpy as np

COUNT_PLANE_COUNT = 8  # bits in a count
MAX_COUNT = 2**COUNT_PLANE_COUNT - 1
MAX_COUNT_INPUTS = 4
_TOLERANCE = 1e-2  # in steps; it covers float32 rounding and values typed with a few digits


class CountInput(NamedTuple):
    """A channel whose nonzero values are evenly spaced. Each loads one countdown."""

    real_index: int  # into the interface's `real_channels`, so it does not depend on `bits`
    first: float  # the value that means 1
    step: float

    def decode_counts(self, values: np.ndarray) -> np.ndarray:
        """The nearest count from 1 to MAX_COUNT for each value, or 0 where the value is 0."""
        counts = np.rint((values.astype(float) - self.first) / self.step) + 1
        return np.where(values == 0, 0, counts.clip(1, MAX_COUNT)).astype(np.int64)


def infer_count_inputs(real_inputs: np.ndarray) -> tuple[CountInput, ...]:
    """The first count inputs in a sample `real_inputs` of shape (steps, real channels)."""
    count_inputs = []
    for index, column in enumerate(real_inputs.astype(float).T):
        values = np.unique(column[column != 0])
        if not 2 <= len(values) <= MAX_COUNT:
            continue
        span = values[-1] - values[0]
        step_count = np.rint(span / np.diff(values).min())
        offsets = (values - values[0]) * step_count / span
        if step_count < MAX_COUNT and np.abs(offsets - np.rint(offsets)).max() < _TOLERANCE:
            count_inputs.append(CountInput(index, float(values[0]), float(span / step_count)))
    return tuple(count_inputs[:MAX_COUNT_INPUTS])
