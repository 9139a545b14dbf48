"""The state of the `cgp` search, and its validation as a checkpoint."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from hyperntm.encodings.cgp.circuit import Circuit, PopulationGenes, validate_genes
from hyperntm.encodings.cgp.layout import Layout, build_layout
from hyperntm.encodings.cgp.serialization import decode_circuit, encode_circuit
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.validation.arrays import ArrayField, dump_arrays, load_arrays
lazy from hyperntm.algorithms.cgp.schedule import MAX_COUNTEREXAMPLES, MAX_VALIDATION_BATCHES
lazy from hyperntm.compiled.bitplane import LANE_COUNT

_ARRAYS = {
    "cgp_generation": ArrayField("generation", np.int64, 0),
    "cgp_restart": ArrayField("restart", np.int64, 0),
    "cgp_shape": ArrayField("shape", np.int64, 1),
    "cgp_genomes": ArrayField("genomes", np.int32, 3),
    "cgp_counterexamples": ArrayField("counterexamples", np.int64, 2),
    "cgp_stagnation_count": ArrayField("stagnation_count", np.int64, 0),
    "cgp_progress_error_rate": ArrayField("progress_error_rate", np.float64, 0),
    "cgp_champion": ArrayField("champion", np.uint8, 1),
    "cgp_champion_error_rate": ArrayField("champion_error_rate", np.float64, 0),
    "cgp_is_solved": ArrayField("is_solved", np.bool_, 0),
    "cgp_is_exact": ArrayField("is_exact", np.bool_, 0),
}


class CgpState(NamedTuple):
    """Error rates are on the reference batch, from 0 to 1."""

    champion: Circuit
    champion_error_rate: float
    shape: MachineShape  # of `genomes`; it changes at a restart
    genomes: PopulationGenes  # offspring after `ask`; parents after `tell`, the elite first
    generation: int = 0
    restart: int = 0
    # (count, 2): validation batch index and lane, oldest first
    counterexamples: np.ndarray = np.empty((0, 2), np.int64)
    stagnation_count: int = 0  # generations since the last progress
    progress_error_rate: float = 1.0  # at the last progress
    is_solved: bool = False  # the champion reached `target` on the validation batches
    is_exact: bool = False  # it made no error on them, so no genome can replace it

    @property
    def layout(self) -> Layout:
        return build_layout(self.champion.interface, self.shape)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dump_arrays(_ARRAYS, self._asdict() | {"champion": encode_circuit(self.champion)})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises `ValueError` unless the arrays are safe for kernels, which check no bounds."""
        values = load_arrays(_ARRAYS, arrays)
        _check_field(
            "shape", len(values["shape"]) == len(MachineShape._fields), "one value a field"
        )
        values["shape"] = MachineShape(*values["shape"].tolist())
        values["champion"] = decode_circuit(values["champion"])
        state = cls(**values)
        _check_field("genomes", len(state.genomes) >= 2, "at least 2 genomes")
        validate_genes(state.layout, state.genomes)
        for name in "generation", "restart", "stagnation_count":
            _check_field(name, values[name] >= 0, "a value of at least 0")
        for name in "progress_error_rate", "champion_error_rate":
            _check_field(name, 0 <= values[name] <= 1, "a value from 0 to 1")
        rows, limits = state.counterexamples, (MAX_VALIDATION_BATCHES, LANE_COUNT)
        _check_field(
            "counterexamples",
            rows.shape[1] == 2
            and len(rows) <= MAX_COUNTEREXAMPLES
            and bool(((rows >= 0) & (rows < limits)).all()),
            f"at most {MAX_COUNTEREXAMPLES} pairs of indices below {limits}",
        )
        return state


def _check_field(name: str, condition: bool, expected: str) -> None:
    if not condition:
        raise ValueError(f"checkpoint array 'cgp_{name}': expected {expected}")
