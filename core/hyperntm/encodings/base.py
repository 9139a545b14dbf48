"""The interface of an encoding. Importing an encoding does not import numba; decoding does."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, Precision
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import GENE, Genome
from hyperntm.tasks.base import Task
from hyperntm.validation.errors import InputError
lazy from hyperntm.network.phenotype import NetworkBatch


class Decoder(Protocol):
    """Turns genomes into controllers, in buffers that it reuses. Each thread needs its own."""

    @property
    def networks(self) -> NetworkBatch: ...

    def decode(self, genomes: GenomeBatch) -> NetworkBatch:
        """Fill the first `genomes.size` rows of `networks`, and return it.

        Raises:
            InputError: A controller has more links than the limit.
        """


class BaseEncoding(ABC):
    """The meaning of a genome for one task at one size."""

    is_scalable: ClassVar[bool]  # whether any of its genomes can run at another size
    champion_dtype: ClassVar[np.dtype]  # of the 1-D array in which a state holds its champion

    def __init__(self, machine: MachineSettings, task: Task) -> None:
        self.machine, self.task = machine, task

    @classmethod
    @abstractmethod
    def from_machine(cls, machine: MachineSettings) -> BaseEncoding:
        """Raises `InputError` if the task is unknown, rejects its options or does not suit."""

    @abstractmethod
    def build_champion(self, array: np.ndarray) -> BaseGenome:
        """The genome in `State.champion`. Raises `ValueError` if `array` is not valid."""

    @classmethod
    @abstractmethod
    def restore_champion(cls, machine: MachineSettings, array: np.ndarray) -> BaseGenome | None:
        """As `build_champion` without loading the task, or None if the genome depends on it."""

    def check_task(self) -> None:  # noqa: B027
        """Raises `InputError` if sample episodes have a value that genomes cannot represent."""

    def check_genome(self, genome: Any) -> None:
        """Raises `InputError` if `genome` cannot run on this task at this size."""
        for name in "encoding", "cppn_output":
            actual, expected = getattr(genome.machine, name), getattr(self.machine, name)
            if actual != expected:
                raise InputError(
                    f"the genome's {name} is {actual!r}, but the recipe's is {expected!r}"
                )


class Encoding(BaseEncoding):
    """An encoding whose genomes are networks, and decode to a controller of real-valued neurons."""

    champion_dtype = GENE
    functions: ClassVar[tuple[str, ...]]  # the activation functions of a genome's hidden nodes
    fixed_shape: ClassVar[tuple[int, int] | None] = None  # `genome_shape`, if it never varies

    def __init__(self, spec: ControllerSpec) -> None:
        super().__init__(spec.machine, spec.task)
        self.spec = spec

    @classmethod
    def from_machine(cls, machine: MachineSettings) -> Self:
        return cls(ControllerSpec(machine))

    @classmethod
    def restore_champion(cls, machine: MachineSettings, array: np.ndarray) -> Genome | None:
        return Genome.from_genes(machine, *cls.fixed_shape, array) if cls.fixed_shape else None

    def build_champion(self, array: np.ndarray) -> Genome:
        return Genome.from_genes(self.machine, *self.genome_shape, array)

    @property
    @abstractmethod
    def genome_shape(self) -> tuple[int, int]:
        """A genome's input count and output count."""

    @abstractmethod
    def create_decoder(self, precision: Precision, batch_size: int, max_genes: int) -> Decoder:
        """A decoder for up to `batch_size` genomes at a time, of up to `max_genes` genes each."""

    def decode_exactly(self, genome: Genome) -> NetworkBatch:
        """One genome's controller in float64."""
        decoder = self.create_decoder(DOUBLE, 1, len(genome.genes))
        return decoder.decode(GenomeBatch.concatenate(genome.genes))

    def get_node_coordinates(self) -> np.ndarray | None:
        """The (inputs + hidden + outputs, xyz) of the controller, if its nodes have positions."""
        return None

    def check_genome(self, genome: Any) -> None:
        super().check_genome(genome)
        if (genome.inputs, genome.outputs) != self.genome_shape:
            inputs, outputs = self.genome_shape
            raise InputError(
                f"a genome with {genome.inputs} inputs and {genome.outputs} outputs does not fit "
                f"this task and size, which need {inputs} and {outputs}; only CPPNs change size"
            )
