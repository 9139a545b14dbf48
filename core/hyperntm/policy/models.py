"""A trained model behind the interface of the genomes' steppers."""

import numpy as np

from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.validation.errors import InputError


class ModelStepper:
    def __init__(self, model: TrainedModel, bits: int | None, rows: int | None) -> None:
        """Raises `InputError` if the model is bidirectional, or `bits` is not its size."""
        if bits not in (None, model.settings.bits):
            raise InputError(f"a model runs only at its own size, not at bits = {bits}")
        self._stepper = model.create_stepper(rows)
        self.inputs = {"input": self._stepper.input_size}
        self.outputs = {"output": self._stepper.output_size}
        self.reset()

    def reset(self) -> None:
        self._state = self._stepper.create_state()

    def step(self, inputs: np.ndarray) -> np.ndarray:
        self._state, probabilities = self._stepper.step(self._state, inputs)
        return probabilities
