"""The LSTM, NTM and DNC as layers for a user's own JAX code."""

import math
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from hyperntm.differentiable.models.network import RecurrentNetwork, RecurrentState, StepResult
from hyperntm.differentiable.models.unroll import Arrays
from hyperntm.differentiable.settings import Architecture
from hyperntm.validation.errors import InputError


@dataclass(frozen=True)
class RecurrentLayer:
    """Pure functions of weights and a state, which are pytrees. The layer itself is hashable.

    Inputs may have any batch axes, or none. Every array of a state starts with the same ones.
    """

    network: RecurrentNetwork

    @classmethod
    def create(cls, model: str, input_size: int, output_size: int, **settings: Any) -> Self:
        """`model` is "lstm", "ntm" or "dnc", and `settings` are fields of `Architecture`.

        Raises:
            InputError: A size or setting is invalid, or the settings are bidirectional.
        """
        for name, size in ("input_size", input_size), ("output_size", output_size):
            if not isinstance(size, int | np.integer) or size < 1:
                raise InputError(f"{name} must be a positive integer, not {size!r}")
        architecture = Architecture.parse({"model": model, **settings})
        network = RecurrentNetwork(architecture, int(input_size), int(output_size))
        network.check_causal()
        return cls(network)

    def create_weights(self, key: Array, input_norm: float = 1.0) -> Arrays:
        """Random float32 weights by name. `input_norm` is a typical input's L2 norm."""

        def sample_weights(seed: Array) -> dict[str, np.ndarray]:
            return self.network.create_weights(np.random.default_rng(np.asarray(seed)), input_norm)

        shapes = self.network.get_weight_shapes()
        types = {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in shapes.items()}
        seed = jax.random.bits(key, (4,), jnp.uint32)
        return jax.pure_callback(sample_weights, types, seed, vmap_method="sequential")

    def create_state(self, *batch_shape: int) -> RecurrentState:
        """The state before the first step."""
        state = self.network.create_state(math.prod(batch_shape))
        return _reshape_batch(state, 1, batch_shape)

    def step(self, weights: Arrays, state: RecurrentState, inputs: ArrayLike) -> StepResult:
        """The next state and (*batch, output_size) logits, from (*batch, input_size) `inputs`.

        Raises:
            InputError: `weights` or `inputs` has an unexpected shape.
        """
        inputs, batch_shape = jnp.asarray(inputs), state.hidden[0].shape[:-1]
        self.network.check_weights(weights)
        if inputs.shape != (expected := (*batch_shape, self.network.input_size)):
            raise InputError(f"a step's inputs: expected shape {expected}, got {inputs.shape}")
        flattened = _reshape_batch((state, inputs), len(batch_shape), (math.prod(batch_shape),))
        return _reshape_batch(self.network.step(weights, *flattened), 1, batch_shape)

    def run_sequence(
        self, weights: Arrays, inputs: ArrayLike, state: RecurrentState | None = None
    ) -> StepResult:
        """The last state and (time, *batch, output_size) logits of (time, *batch, input_size).

        Without `state`, the sequence starts from `create_state`.

        Raises:
            InputError: `weights` or `inputs` has an unexpected shape.
        """
        inputs = jnp.asarray(inputs)
        if inputs.ndim < 2:
            raise InputError(f"inputs: expected (time, *batch, input_size), got {inputs.shape}")
        if state is None:
            state = self.create_state(*inputs.shape[1:-1])
        return _scan_sequence(self, weights, state, inputs)


@jax.jit(static_argnums=0)
def _scan_sequence(
    layer: RecurrentLayer, weights: Arrays, state: RecurrentState, inputs: Array
) -> StepResult:
    # The trainer's `unroll` has no forward-mode derivative, and no gradient for the initial state.
    step = jax.checkpoint(lambda state, x: layer.step(weights, state, x), prevent_cse=False)
    return jax.lax.scan(step, state, inputs)


def _reshape_batch(tree: Any, axis_count: int, batch_shape: tuple[int, ...]) -> Any:
    """Reshape the first `axis_count` axes of every array to `batch_shape`."""
    return jax.tree.map(lambda leaf: leaf.reshape(*batch_shape, *leaf.shape[axis_count:]), tree)
