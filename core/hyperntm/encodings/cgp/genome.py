"""A `cgp` genome as users hold it: a circuit, and the settings of its machine."""

from dataclasses import dataclass
from typing import Any

from hyperntm.encodings.cgp.circuit import Circuit, CircuitGenes
from hyperntm.genome.base import BaseGenome
lazy from hyperntm.encodings.cgp.analysis import compute_active_tables


@dataclass(frozen=True, eq=False)
class CgpGenome(BaseGenome):
    circuit: Circuit

    @property
    def genes(self) -> CircuitGenes:
        """One row for each neuron, active or not."""
        return self.circuit.genes

    @property
    def size(self) -> int:
        tables = compute_active_tables(self.circuit.layout, self.genes[None])
        return int((tables >= 0).sum())

    @property
    def is_scalable(self) -> bool:
        return bool(self.circuit.shape.is_scalable)

    def _list_contents(self) -> list[Any]:
        interface, shape, genes = self.circuit
        return [interface, shape, genes.tolist()]
