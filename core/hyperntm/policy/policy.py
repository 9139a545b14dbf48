"""The public `Policy`."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.environments.conversion import decode_actions, encode_observations
from hyperntm.evaluation.machines import load_machine
from hyperntm.formats import parse_genome, read_file
from hyperntm.formats.python.runtime.inputs import check_inputs
from hyperntm.genome.base import BaseGenome
from hyperntm.tasks.registry import TaskReference, replace_task
from hyperntm.validation.errors import InputError
lazy from hyperntm.differentiable.models.trained import TrainedModel
lazy from hyperntm.policy.models import ModelStepper


class Policy:
    """A champion or a trained model that runs one time step at a time, as in `evaluate`.

    Attributes:
        inputs: The channel count of each input group, in the order of the channels.
        outputs: The same for the outputs.
    """

    def __init__(
        self,
        genome: BaseGenome | TrainedModel | str | PathLike[str],
        bits: int | None = None,
        task: TaskReference | None = None,
        *,
        rows: int | None = None,
    ) -> None:
        """
        Args:
            genome: A genome, a trained model, or the path of a file of either.
            bits: The size; by default the genome's own.
            task: The definition of a user's task, or another task on which to run the genome.
            rows: The size of a trained model's memory; by default that of its training.

        Raises:
            InputError: The task is needed but not available, or the genome does not fit it.
        """
        if isinstance(genome, str | PathLike):
            data, is_model = read_file(path := Path(genome)), path.suffix.lower() == ".npz"
            genome = TrainedModel.from_bytes(data) if is_model else parse_genome(data, bits=bits)
        self._stepper: Any
        if isinstance(genome, BaseGenome):
            if rows is not None:
                raise InputError("rows is for a trained model; a genome's tapes grow as needed")
            if task is not None:
                genome = genome.replace_machine(replace_task(genome.machine, task))
                create_genome_encoding(genome)
            machine = load_machine(genome, bits)
            self._stepper, self._dtype = machine.create_stepper(), machine.input_dtype
            self.inputs, self.outputs, self._spaces = (
                machine.inputs,
                machine.outputs,
                machine.spaces,
            )
        elif isinstance(genome, TrainedModel):
            self._stepper, self._dtype = ModelStepper(genome, bits, rows), np.float32
            self.inputs, self.outputs, self._spaces = (
                self._stepper.inputs,
                self._stepper.outputs,
                None,
            )
        else:
            raise InputError(f"expected a genome, a model or a path, got {type(genome).__name__}")
        self._input_count = sum(self.inputs.values())

    def reset(self) -> None:
        """Begin an episode, with an empty memory."""
        self._stepper.reset()

    def step(self, inputs: ArrayLike) -> np.ndarray:
        """Map inputs of shape (input channels,) to float64 outputs from 0 to 1.

        Raises:
            InputError: `inputs` has another shape, or a value that the machine cannot read.
        """
        with _convert_errors():
            values = check_inputs(inputs, self._input_count, self._dtype)
        return self._stepper.step(values).astype(float)

    def act(self, observation: Any) -> Any:
        """Map an observation of the champion's environment to an action, in one `step`.

        Raises:
            InputError: There is no environment, or `observation` is not in its space.
        """
        if self._spaces is None:
            raise InputError("this machine has no environment; use step")
        with _convert_errors():
            inputs = encode_observations(self._spaces["observation"], [observation])[0]
        return decode_actions(self._spaces["action"], self.step(inputs)[None])[0]


@contextmanager
def _convert_errors() -> Iterator[None]:
    """The checks are shared with exported modules, which cannot raise `InputError`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
