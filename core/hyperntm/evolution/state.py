"""The state of a search, which is also its checkpoint."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from hyperntm.algorithms.base import AlgorithmState
from hyperntm.algorithms.registry import get_algorithm
from hyperntm.config.settings import DEFAULT_ALGORITHM
from hyperntm.validation.arrays import ArrayField, dump_arrays, load_arrays

_ARRAYS = {
    "generation": ArrayField("generation", np.int64, 0),
    "evaluations": ArrayField("evaluations", np.int64, 0),
    "leader_draw": ArrayField("best_episode_seed", np.int64, 0),
    "leader_fitness": ArrayField("best_fitness", np.float64, 0),
    "progress": ArrayField("reference_score", np.float64, 0),
    "stalled_for": ArrayField("stagnation_count", np.int64, 0),
    "fitness": ArrayField("fitness", np.float64, 0),
    "solved_at": ArrayField("solved_at", np.int64, 0),
}
_OPTIONAL_ARRAYS = {"champion_returns": ArrayField("champion_returns", np.float64, 1)}


def _get_schema(algorithm: str) -> dict[str, ArrayField]:
    dtype = get_algorithm(algorithm).encoding_class.champion_dtype
    return _ARRAYS | {"champion": ArrayField("champion", dtype, 1)}


class Metrics(NamedTuple):
    """One row of the learning curve."""

    generation: int
    evaluations: int
    fitness: float  # in float64, of the genome that selection ranks first
    mean_score: float  # of the float32 selection score; in an environment, of the return
    mean_genes: float
    simplifying: int
    species: int
    restart: int  # 1 if the next generation starts from a new population, else 0

    def to_columns(self) -> dict[str, float]:
        """By stored column name. A stored curve calls the generation `step`, and adds it."""
        columns = "evaluations", "fitness", "mean_score", "mean_genes", "simplifying"
        return dict(zip((*columns, "species", "restart"), self[1:], strict=True))


class State(NamedTuple):
    algorithm: str
    generation: int = 0
    evaluations: int = 0
    population: AlgorithmState | None = None  # None before the first generation
    best_episode_seed: int = -1  # identifies the genome that selection ranks first
    best_fitness: float = 0.0  # that genome's, in float64
    reference_score: float = 0.0  # the best selection score when it last improved enough
    stagnation_count: int = 0  # generations since then
    champion: np.ndarray = np.empty(0)  # its encoding's `build_champion` turns it into a genome
    fitness: float = -1.0  # the champion's, in float64
    solved_at: int | None = None
    # In an environment: the champion's `ReturnSample`, then the episodes in a comparison with it.
    champion_returns: np.ndarray | None = None

    @property
    def solved(self) -> bool:
        return self.solved_at is not None

    def to_arrays(self) -> dict[str, np.ndarray]:
        values = self._asdict() | {"solved_at": self.solved_at or 0}
        optional = {} if self.champion_returns is None else _OPTIONAL_ARRAYS
        arrays = dump_arrays(_get_schema(self.algorithm) | optional, values)
        population = {} if self.population is None else self.population.to_arrays()
        return dict(algorithm=np.array(self.algorithm), **arrays, **population)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises `ValueError` for arrays that are not a valid state."""
        algorithm = str(arrays.get("algorithm", DEFAULT_ALGORITHM))
        optional = {key: field for key, field in _OPTIONAL_ARRAYS.items() if key in arrays}
        values = load_arrays(_get_schema(algorithm) | optional, arrays)
        returns = values.get("champion_returns", np.zeros(4))
        if returns.shape != (4,) or not np.isfinite(returns).all() or returns[[0, 2, 3]].min() < 0:
            raise ValueError("checkpoint array 'champion_returns' is inconsistent")
        if values["generation"]:
            values["population"] = get_algorithm(algorithm).state_class.from_arrays(arrays)
        values["solved_at"] = values["solved_at"] or None
        return cls(algorithm, **values)
