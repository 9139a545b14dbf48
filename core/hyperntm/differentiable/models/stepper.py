"""A trained model as a function of one time step, with an explicit state."""

from functools import partial

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from hyperntm.differentiable import problems
from hyperntm.differentiable.models.network import RecurrentNetwork, RecurrentState, StepResult
from hyperntm.differentiable.models.unroll import Arrays
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.validation.errors import InputError


class Stepper:
    """Runs one episode, one input vector at a time. `TrainedModel.create_stepper` creates it.

    The `output_size` outputs are probabilities. An independent bit has one, that it is 1. A choice
    among classes has one for each class, and these sum to 1.
    """

    def __init__(
        self, settings: TrainingSettings, weights: dict[str, np.ndarray], rows: int | None = None
    ) -> None:
        try:
            input_size = len(weights["embedding.input" if settings.embedding else "lstm0.input"])
            logit_count = len(weights["output.bias"])
        except KeyError, TypeError:
            raise InputError("the model's input or output weights are missing") from None
        network = RecurrentNetwork(settings.extract_architecture(), input_size, logit_count)
        network.check_causal()
        network.check_weights(weights)
        self._network = network if rows is None else network.resize_memory(rows)
        self._weights = jax.device_put(weights)
        self._choice_count = problems.count_choices(settings)
        self.input_size = input_size
        self.output_size = logit_count if self._choice_count else logit_count // 2

    def create_state(self) -> RecurrentState:
        """The state before an episode's first step."""
        return _create_state(self._network, 1)

    def step(self, state: RecurrentState, inputs: ArrayLike) -> tuple[RecurrentState, np.ndarray]:
        """The next state and the (output_size,) probabilities. `state` is left unchanged.

        Raises:
            InputError: `inputs` is not a vector of `input_size` finite numbers.
        """
        try:
            vector = np.asarray(inputs, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"inputs must be numbers: {error}") from None
        if vector.shape != (self.input_size,):
            raise InputError(f"inputs: expected shape ({self.input_size},), got {vector.shape}")
        if not np.isfinite(vector).all():
            raise InputError("inputs must be finite")
        state, outputs = _compute_step(
            self._network, self._choice_count, self._weights, state, vector
        )
        return state, np.array(outputs)


_create_state = jax.jit(RecurrentNetwork.create_state, static_argnums=(0, 1))


@partial(jax.jit, static_argnums=(0, 1))
def _compute_step(
    network: RecurrentNetwork,
    choice_count: int,
    weights: Arrays,
    state: RecurrentState,
    inputs: Array,
) -> StepResult:
    state, logits = network.step(weights, state, inputs[None])
    if choice_count:
        return state, jax.nn.softmax(logits.reshape(choice_count, -1)).ravel()
    return state, jax.nn.softmax(logits.reshape(-1, 2))[:, 1]
