"""The state of the `cma` search."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from hyperntm.algorithms.cma.distribution import Distribution
from hyperntm.validation.arrays import ArrayField, dump_arrays, load_arrays

_ARRAYS = {
    "restart_count": ArrayField("restart_count", np.int64, 0),
    "mean_scores": ArrayField("mean_scores", np.float64, 1),
    "is_initializing": ArrayField("is_initializing", np.bool_, 0),
    "mean": ArrayField("mean", np.float64, 1),
    "step_size": ArrayField("step_size", np.float64, 0),
    "factor": ArrayField("factor", np.float64, 2),
    "path": ArrayField("path", np.float64, 1),
}


class CmaState(NamedTuple):
    restart_count: int
    mean_scores: np.ndarray  # of each generation since the last restart
    is_initializing: bool  # until some genomes score better than others
    distribution: Distribution
    samples: np.ndarray | None = None  # (genomes, n), between `ask` and `tell` only
    key: int = 0  # the same

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dump_arrays(_ARRAYS, self._asdict() | self.distribution._asdict())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        values = load_arrays(_ARRAYS, arrays)
        distribution = Distribution._make(values.pop(name) for name in Distribution._fields)
        expected = Distribution.create(distribution.mean, 1.0)
        if not (
            all(np.isfinite(array).all() for array in (*distribution, values["mean_scores"]))
            and distribution.factor.shape == expected.factor.shape
            and distribution.path.shape == expected.path.shape
            and values["restart_count"] >= 0 < distribution.step_size
        ):
            raise ValueError("the search distribution's arrays are inconsistent")
        return cls(distribution=distribution, **values)
