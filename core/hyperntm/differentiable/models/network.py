"""An LSTM controller with its memory module: the common interface of all three models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import sigmoid

from hyperntm.differentiable.models.memory_modules import MEMORY_MODULES, MemoryModule, Shapes
from hyperntm.differentiable.models.unroll import Arrays, Dense, step_cell, unroll
from hyperntm.differentiable.problems.base import Problem
from hyperntm.differentiable.settings import Architecture
from hyperntm.validation.errors import InputError

# The weights that the cell receives with the input projections, by their name there.
_BROADCAST_WEIGHTS = {"interface": "interface.bias", "gain": "norm.gain", "bias": "norm.bias"}
_CLOSED_GATE = -1e4  # a pre-activation whose sigmoid is exactly 0


class RecurrentState(NamedTuple):
    """The state between time steps. Axis 0 of every array is the batch."""

    hidden: list[Array]  # (batch, hidden) for each layer
    cells: list[Array]  # (batch, hidden) for each layer
    memory: Arrays


StepResult = tuple[RecurrentState, Array]  # the next state, and the step's outputs


@dataclass(frozen=True)
class RecurrentNetwork:
    """A network's structure. It holds no weights and is hashable, so it can be static in `jit`."""

    architecture: Architecture
    input_size: int
    output_size: int

    @property
    def memory_module(self) -> MemoryModule:
        return MEMORY_MODULES[self.architecture.model](self.architecture)

    @classmethod
    def from_settings(cls, settings: Architecture, problem: Problem) -> Self:
        output_size = problem.group_count * problem.class_count
        return cls(settings.extract_architecture(), problem.input_size, output_size)

    def resize_memory(self, rows: int) -> Self:
        """The same network with another number of memory rows. It takes the same weights."""
        if self.architecture.model == "lstm":  # another `rows` would only recompile it
            return self
        return replace(self, architecture=self.architecture.replace(rows=rows))

    def check_weights(self, weights: Mapping[str, Any]) -> None:
        """Raise `InputError` unless `weights` has this network's names and shapes."""
        expected = self.get_weight_shapes()
        actual = {name: np.shape(weight) for name, weight in weights.items()}
        for name in sorted(expected.keys() | actual.keys()):
            if actual.get(name) != expected.get(name):
                raise InputError(
                    "the model's weight shapes do not match its task and settings: "
                    f"{name!r} should be {expected.get(name)}, and is {actual.get(name)}"
                )

    def check_causal(self) -> None:
        """Raise `InputError` if the network cannot run one time step at a time."""
        if self.architecture.is_bidirectional:
            raise InputError(
                f"a bidirectional model (backward_hidden = {self.architecture.backward_hidden}) "
                "needs its whole input sequence, so it cannot run one time step at a time"
            )

    def get_weight_shapes(self) -> Shapes:
        """Each weight's shape by its stored name. `*.matrix` weights act inside the time loop."""
        architecture, hidden = self.architecture, self.architecture.hidden
        signal_shapes = self.memory_module.get_signal_shapes()
        interface_size = sum(map(math.prod, signal_shapes.values()))
        read_size = architecture.read_heads * architecture.width if interface_size else 0
        shapes: Shapes = {}
        embedded_size, backward = (
            architecture.embedding or self.input_size,
            architecture.backward_hidden,
        )
        if architecture.embedding:
            shapes["embedding.input"] = (self.input_size, embedded_size)
        if backward:
            shapes["backward.input"] = (embedded_size, 4 * backward)
            shapes["backward.matrix"] = (backward, 4 * backward)
            shapes["backward.bias"] = (4 * backward,)
        for layer in range(architecture.layers):
            shapes[f"lstm{layer}.input"] = (embedded_size, 4 * hidden)
            if backward:
                shapes[f"lstm{layer}.context"] = (backward, 4 * hidden)
            shapes[f"lstm{layer}.matrix"] = (read_size + (2 if layer else 1) * hidden, 4 * hidden)
            shapes[f"lstm{layer}.bias"] = (4 * hidden,)
        if interface_size:
            source_size = architecture.layers * hidden + architecture.shortcut * read_size
            shapes["interface.matrix"] = (source_size, interface_size)
            shapes["interface.bias"] = (interface_size,)
        if interface_size and architecture.shortcut:
            shapes["interface.input"] = (embedded_size, interface_size)
        if interface_size and backward:
            shapes["interface.context"] = (backward, interface_size)
        if interface_size and architecture.layer_norm:
            shapes["norm.gain"] = shapes["norm.bias"] = (interface_size,)
        shapes["output.input"] = (architecture.layers * hidden + read_size, self.output_size)
        return shapes | {"output.bias": (self.output_size,)}

    def create_weights(self, rng: np.random.Generator, input_norm: float) -> dict[str, np.ndarray]:
        """Random float32 weights. `input_norm` is a typical input's L2 norm: 1 if one-hot."""
        weights = {}
        for name, shape in self.get_weight_shapes().items():
            if len(shape) == 1:
                weights[name] = np.full(shape, float(name == "norm.gain"))
            elif name == "embedding.input":  # it preserves the input's norm
                weights[name] = rng.normal(0, shape[1] ** -0.5, shape)
            elif name.startswith(("lstm", "backward", "interface.input")):
                norm = input_norm if name.endswith("input") else shape[0] ** 0.5
                weights[name] = rng.normal(0, 0.5 / norm, shape)
            else:
                weights[name] = rng.normal(0, shape[0] ** -0.5, shape)
        for name, weight in weights.items():
            if name.startswith(("lstm", "backward")) and name.endswith("bias"):
                np.split(weight, 4)[1][:] = self.architecture.forget_bias
        if "interface.matrix" in weights:
            bias = weights["norm.bias" if self.architecture.layer_norm else "interface.bias"]
            hidden_size = self.architecture.layers * self.architecture.hidden
            weights["interface.matrix"][hidden_size:] = 0  # the weights from the reads
            for name in weights.keys() & {
                "interface.matrix",
                "interface.input",
                "interface.context",
            }:
                matrix = self._split_interface(weights[name])
                self.memory_module.initialize_weights(matrix, self._split_interface(bias))
        return {name: weight.astype(np.float32) for name, weight in weights.items()}

    def create_state(self, batch: int) -> RecurrentState:
        """The state of `batch` episodes before their first step."""
        zeros = [jnp.zeros(self.architecture.hidden)] * self.architecture.layers
        unbatched = RecurrentState(zeros, zeros, self.memory_module.create_state())
        return jax.tree.map(lambda part: jnp.broadcast_to(part, (batch, *part.shape)), unbatched)

    def step(
        self, weights: Arrays, state: RecurrentState, inputs: Array, context: Array | None = None
    ) -> StepResult:
        """One time step, from (batch, input_size) inputs to (batch, output_size) logits.

        A bidirectional network needs `context`, this step's part of `compute_context`.
        """
        matrices, projections = (
            _get_matrices(weights),
            self._project_inputs(weights, inputs, context),
        )
        state, (features, *_) = step_cell(self._apply_cell, matrices, state, projections)
        return state, _compute_outputs(weights, features)

    def run_sequence(
        self, weights: Arrays, inputs: Array, lengths: Array, dropout_mask: Array | None = None
    ) -> Array:
        """Differentiable (time, batch, output_size) logits, valid within each episode's length.

        Args:
            inputs: (time, batch, input_size).
            lengths: (batch,) step counts, before the padding.
            dropout_mask: (time, batch, layers * hidden) factors on the controller's direct path to
                the output.
        """
        context = self.compute_context(weights, inputs, lengths)
        projections = self._project_inputs(weights, inputs, context)
        state, steps = self.create_state(inputs.shape[1]), jnp.max(lengths)
        features = unroll(self._apply_cell, _get_matrices(weights), state, projections, steps)
        if dropout_mask is not None:
            direct, reads = jnp.split(features, [dropout_mask.shape[-1]], axis=-1)
            features = jnp.concatenate([direct * dropout_mask, reads], axis=-1)
        return _compute_outputs(weights, features)

    def compute_context(self, weights: Arrays, inputs: Array, lengths: Array) -> Array | None:
        """The backward LSTM's (time, batch, backward_hidden) states; None if there is none."""
        if not self.architecture.is_bidirectional:
            return None
        return _run_backward_lstm(weights, self._embed_inputs(weights, inputs), lengths)

    def _embed_inputs(self, weights: Arrays, inputs: Array) -> Array:
        return inputs @ weights["embedding.input"] if self.architecture.embedding else inputs

    def _project_inputs(self, weights: Arrays, inputs: Array, context: Array | None) -> Arrays:
        """The terms of each step that do not depend on the recurrent state."""
        inputs = self._embed_inputs(weights, inputs)
        layers = [f"lstm{layer}" for layer in range(self.architecture.layers)]
        projections = {k: inputs @ weights[f"{k}.input"] + weights[f"{k}.bias"] for k in layers}
        for name, key in _BROADCAST_WEIGHTS.items():
            if (weight := weights.get(key)) is not None:
                projections[name] = jnp.broadcast_to(weight, inputs.shape[:-1] + weight.shape)
        if "interface.input" in weights:
            projections["interface"] += inputs @ weights["interface.input"]
        if context is not None:
            for name in sorted(projections.keys() & {*layers, "interface"}):
                projections[name] += context @ weights[f"{name}.context"]
        return projections

    def _apply_cell(self, dense: Dense, state: RecurrentState, projections: Arrays) -> StepResult:
        hidden: list[Array] = []
        cells, memory = [], state.memory
        for layer, (last_hidden, cell) in enumerate(zip(state.hidden, state.cells, strict=True)):
            gates = dense(
                f"lstm{layer}", _concatenate_features(memory["reads"], last_hidden, *hidden[-1:])
            )
            next_hidden, next_cell = _apply_lstm_gates(gates, cell)
            hidden.append(next_hidden)
            cells.append(next_cell)

        if "interface" in projections:
            sources = [*hidden, memory["reads"]] if self.architecture.shortcut else hidden
            interface = dense("interface", _concatenate_features(*sources))
            if self.architecture.layer_norm:
                gain, bias = projections["gain"], projections["bias"]
                interface = jax.nn.standardize(interface) * gain + bias
            signals = self._split_interface(interface)
            memory = jax.vmap(self.memory_module.access_memory)(memory, signals)
        return RecurrentState(hidden, cells, memory), _concatenate_features(
            *hidden, memory["reads"]
        )

    def _split_interface(self, interface: Any) -> dict:
        """Split the last axis into the memory module's signals. NumPy arrays give views."""
        shapes = self.memory_module.get_signal_shapes()
        offsets = np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1]
        split: Any = np.split if isinstance(interface, np.ndarray) else jnp.split
        parts = zip(shapes.items(), split(interface, offsets, axis=-1), strict=True)
        return {name: part.reshape(part.shape[:-1] + shape) for (name, shape), part in parts}


def _apply_lstm_gates(gates: Array, cell: Array) -> tuple[Array, Array]:
    """The next hidden and cell states, from the (batch, 4 * hidden) pre-activations."""
    input_gate, forget_gate, output_gate, candidate = jnp.split(gates, 4, axis=1)
    cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * jnp.tanh(candidate)
    return sigmoid(output_gate) * jnp.tanh(cell), cell


def _run_backward_lstm(weights: Arrays, inputs: Array, lengths: Array) -> Array:
    """The (time, batch, backward_hidden) states of an LSTM that starts at each episode's end."""
    steps, matrix = jnp.max(lengths), weights["backward.matrix"]

    def reverse_time(array: Array) -> Array:
        return jnp.roll(array[::-1], steps, axis=0)

    def apply_cell(dense: Dense, state: tuple, projections: Arrays) -> tuple[tuple, Array]:
        state = _apply_lstm_gates(dense("backward", state[0]), state[1])
        return state, state[0]

    # Closed gates keep the state at zero through the padding after a shorter episode.
    is_padding = (steps - jnp.arange(len(inputs))[:, None] > lengths)[..., None]
    gates = reverse_time(inputs) @ weights["backward.input"] + weights["backward.bias"]
    projections = {"backward": jnp.where(is_padding, _CLOSED_GATE, gates)}
    state = (jnp.zeros((inputs.shape[1], len(matrix))),) * 2
    return reverse_time(unroll(apply_cell, {"backward": matrix}, state, projections, steps))


def _get_matrices(weights: Arrays) -> Arrays:
    """The matrices of the forward time loop."""
    names = (name for name in weights if name.endswith("matrix") and name != "backward.matrix")
    return {name.split(".")[0]: weights[name] for name in names}


def _compute_outputs(weights: Arrays, features: Array) -> Array:
    return features @ weights["output.input"] + weights["output.bias"]


def _concatenate_features(*parts: Array) -> Array:
    return jnp.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
