"""What genomes of every encoding have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

from hyperntm.config.settings import MachineSettings


@dataclass(frozen=True, eq=False)
class BaseGenome(ABC):
    machine: MachineSettings

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of genes: a network's links, or a circuit's active neurons."""

    @property
    @abstractmethod
    def is_scalable(self) -> bool:
        """Whether the genome runs at any `bits`."""

    @abstractmethod
    def _list_contents(self) -> list[Any]:
        """JSON values that identify the genome apart from its machine."""

    def list_fingerprint_values(self) -> list[Any]:
        """JSON values whose hash identifies the genome. Run ids contain that hash, so they depend
        neither on the file format nor on machine settings that later releases may add."""
        return [self.machine.model_dump(mode="json", exclude_defaults=True), *self._list_contents()]

    def replace_machine(self, machine: MachineSettings) -> Self:
        """The same genes with other settings. Whether they fit is checked when they run."""
        return replace(self, machine=machine)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and self.machine == other.machine
            and self._list_contents() == other._list_contents()
        )
