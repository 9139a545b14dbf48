"""A genome at one size, with what is needed to run it outside an evaluation."""

from typing import Any, NamedTuple, cast

import numpy as np

from hyperntm.encodings.base import Encoding
from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome
from hyperntm.tasks.base import SupervisedTask, get_group_sizes
from hyperntm.tasks.popgym import CardTask
lazy from hyperntm.rollout.bitsliced.stepping import MachineStepper
lazy from hyperntm.rollout.stepping import NetworkStepper


class Machine(NamedTuple):
    genome: BaseGenome
    controller: Circuit | Encoding
    inputs: dict[str, int]  # the size of each channel group
    outputs: dict[str, int]
    input_dtype: type  # to which evaluation rounds the inputs
    spaces: dict[str, Any] | None  # of its environment, if it has one

    @property
    def input_count(self) -> int:
        return sum(self.inputs.values())

    def create_stepper(self) -> MachineStepper | NetworkStepper:
        if isinstance(self.controller, Circuit):
            return MachineStepper(self.controller)
        networks = self.controller.decode_exactly(cast(Genome, self.genome))
        return NetworkStepper(self.controller.spec, networks)


def load_machine(genome: BaseGenome, bits: int | None = None) -> Machine:
    """Raises `InputError` if the task is needed but not available, or the genome does not fit."""
    if isinstance(genome, CgpGenome) and genome.machine.task_hash and bits is None:
        interface = genome.circuit.interface
        if interface.scalable_width in (0, genome.machine.bits):  # the user's task is not needed
            inputs, outputs = ({g.name: g.size for g in groups} for groups in interface[:2])
            return Machine(
                genome, genome.circuit, inputs, outputs, np.float32, genome.machine.spaces
            )
    encoding = create_genome_encoding(genome, bits)
    task = encoding.task
    controller = encoding if isinstance(encoding, Encoding) else encoding.resize_circuit(genome)
    dtype = np.float32 if isinstance(task, SupervisedTask) else np.float64
    inputs, outputs = map(get_group_sizes, (task.inputs(), task.outputs()))
    spaces = task.describe_spaces() if isinstance(task, CardTask) else genome.machine.spaces
    return Machine(genome, controller, inputs, outputs, dtype, spaces)
