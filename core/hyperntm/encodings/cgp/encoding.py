"""The `cgp` encoding: the genome is a Boolean circuit with tapes and registers."""

from typing import Any, cast

import numpy as np

from hyperntm.config.limits import MAX_TAPE_VALUES
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.base import BaseEncoding
from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.encodings.cgp.interface import resize_interface, validate_binary_targets
from hyperntm.encodings.cgp.serialization import decode_circuit
from hyperntm.genome.base import BaseGenome
from hyperntm.tasks.base import SupervisedTask, list_channel_names
from hyperntm.tasks.registry import create_task
from hyperntm.tasks.targets import sample_non_binary_targets
from hyperntm.validation.errors import InputError
lazy from hyperntm.environments.replay import ReplayTask


class CgpEncoding(BaseEncoding):
    is_scalable = True
    champion_dtype = np.dtype(np.uint8)
    task: SupervisedTask

    def __init__(self, machine: MachineSettings) -> None:
        """Raises `InputError` if the task is unknown, interactive, or rejects its options."""
        task = create_task(machine)
        if machine.env and machine.spaces:
            task = ReplayTask(spaces=machine.spaces, machine=machine)
        if not isinstance(task, SupervisedTask):
            raise InputError(
                f"task {task.name!r} is interactive, but encoding = 'cgp' needs a supervised "
                "task; use the recipe 'neat'"
            )
        super().__init__(machine, task)

    @classmethod
    def from_machine(cls, machine: MachineSettings) -> CgpEncoding:
        return cls(machine)

    @classmethod
    def restore_champion(cls, machine: MachineSettings, array: np.ndarray) -> CgpGenome:
        return CgpGenome(machine, decode_circuit(array))

    def build_champion(self, array: np.ndarray) -> CgpGenome:
        return self.restore_champion(self.machine, array)

    def check_task(self) -> None:
        targets = sample_non_binary_targets(self.task, self.machine.task_hash)
        if targets is not None:
            validate_binary_targets(list_channel_names(self.task.outputs()), targets)

    def check_genome(self, genome: Any) -> None:
        super().check_genome(genome)
        self.resize_circuit(genome)

    def resize_circuit(self, genome: BaseGenome) -> Circuit:
        """The genome's circuit at this task's size. Raises `InputError` if it does not fit."""
        circuit = cast(CgpGenome, genome).circuit
        for name in "heads", "tapes", "registers":
            actual, expected = getattr(circuit.shape, name), getattr(self.machine, name)
            if expected not in ("auto", actual):
                raise InputError(f"the genome has {actual} {name}, but {name} = {expected}")
        try:
            interface = resize_interface(circuit.interface, self.task, genome.is_scalable)
        except InputError as error:
            hint = "" if genome.is_scalable else "; only genomes of scalable vectors change size"
            raise InputError(f"the genome does not fit this task and size: {error}{hint}") from None
        return circuit._replace(interface=interface)


def check_tape_capacity(circuit: Circuit, step_count: int) -> None:
    """Raises `InputError` if an episode of `step_count` steps could exceed the tape limit."""
    width = circuit.shape.tapes * circuit.layout.cell_width
    if (value_count := step_count * width) > MAX_TAPE_VALUES:
        raise InputError(
            f"{step_count:,} steps with tapes of total width {width:,} could fill a tape of "
            f"{value_count:,} values; the limit is {MAX_TAPE_VALUES:,}"
        )
