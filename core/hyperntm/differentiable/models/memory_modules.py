"""The external memory of each model, for one episode: none, an NTM's, or a DNC's."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import sigmoid, softmax, softplus

from hyperntm.differentiable.models import memory_operations as ops
from hyperntm.differentiable.models.unroll import Arrays
from hyperntm.differentiable.settings import Architecture

HostArrays = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

MASK_FLOOR = 0.1  # a mask of 0 would stop the gradient of its column


@dataclass(frozen=True)
class MemoryModule:
    """The interface of a memory. This base class is the LSTM's, and has no storage.

    Every state has `reads`, the input to the output layer and to the controller's next step. A
    state with storage has (heads, width) `reads`, a (rows,) `write_weighting` and (heads, rows)
    `read_weightings`.
    """

    architecture: Architecture

    def get_signal_shapes(self) -> Shapes:
        """The shape of each signal, in the order of the controller's interface vector."""
        return {}

    def initialize_weights(self, matrix: HostArrays, bias: HostArrays) -> None:
        """Adjust each signal's random (sources, *shape) `matrix` and its `bias`, in place."""

    def create_state(self) -> Arrays:
        """The state before an episode's first step."""
        return {"reads": jnp.zeros(0)}

    def access_memory(self, state: Arrays, signals: Arrays) -> Arrays:
        """Write, read, and return the next state. `signals` are pre-activations."""
        return state

    def _match_keys(
        self,
        memory: Array,
        keys: Array,
        raw_strengths: Array,
        raw_masks: Array | None = None,
        biases: Array | float = 0,
    ) -> Array:
        strengths = self.architecture.lookup_gain * (1 + softplus(raw_strengths))
        if raw_masks is None:
            return ops.address_by_content(memory, keys, strengths, biases)
        masks = MASK_FLOOR + (1 - MASK_FLOOR) * sigmoid(raw_masks)
        return ops.address_by_masked_content(memory, keys, strengths, masks, biases)


class NTMMemory(MemoryModule):
    """Content and location addressing (Graves et al. 2014). Head 0 writes, and the rest read."""

    def get_signal_shapes(self) -> Shapes:
        heads, width = 1 + self.architecture.read_heads, self.architecture.width
        return {
            "keys": (heads, width),
            "strengths": (heads,),
            "gates": (heads, 1),
            "shifts": (heads, 3),
            "powers": (heads,),
            "erase": (width,),
            "vector": (width,),
        }

    def create_state(self) -> Arrays:
        architecture = self.architecture
        first_row = jnp.eye(1, architecture.rows)
        return {
            "memory": jnp.full((architecture.rows, architecture.width), ops.EPSILON),
            "write_weighting": first_row[0],
            "read_weightings": jnp.tile(first_row, (architecture.read_heads, 1)),
            "reads": jnp.zeros((architecture.read_heads, architecture.width)),
        }

    def access_memory(self, state: Arrays, signals: Arrays) -> Arrays:
        def address_heads(memory: Array, previous: Array, heads: slice) -> Array:
            by_content = self._match_keys(
                memory, signals["keys"][heads], signals["strengths"][heads]
            )
            gated = previous + sigmoid(signals["gates"][heads]) * (by_content - previous)
            shifted = ops.shift_weightings(gated, softmax(signals["shifts"][heads]))
            return ops.sharpen_weightings(shifted, 1 + softplus(signals["powers"][heads]))

        weighting = address_heads(state["memory"], state["write_weighting"][None], slice(1))[0]
        memory = _apply_write(state["memory"], weighting, signals)
        weightings = address_heads(memory, state["read_weightings"], slice(1, None))
        return {
            "memory": memory,
            "write_weighting": weighting,
            "read_weightings": weightings,
            "reads": ops.read_memory(memory, weightings),
        }


class DNCMemory(MemoryModule):
    """Content addressing, dynamic allocation and temporal links (Graves et al. 2016).

    `masked_lookup` and `deallocation` are from Csordás and Schmidhuber (2019), and the variant
    without `temporal_links` is from Franke et al. (2018).
    """

    def get_signal_shapes(self) -> Shapes:
        heads, width = self.architecture.read_heads, self.architecture.width
        shapes: Shapes = {
            "read_keys": (heads, width),
            "read_strengths": (heads,),
            "write_key": (1, width),
            "write_strength": (1,),
            "erase": (width,),
            "vector": (width,),
            "free_gates": (heads,),
            "allocation_gate": (),
            "write_gate": (),
        }
        if self.architecture.temporal_links:
            shapes["read_modes"] = (heads, 3)
        if self.architecture.masked_lookup:
            shapes |= {"read_masks": (heads, width), "write_mask": (1, width)}
        if self.architecture.recency_bias:
            shapes["age_penalties"] = (heads, 1)
        return shapes

    def initialize_weights(self, matrix: HostArrays, bias: HostArrays) -> None:
        # Initially each step writes to a free row, and the read keys equal the write vector.
        matrix["read_keys"][:] = matrix["vector"][:, None]
        bias["read_strengths"][...] = 8
        bias["free_gates"][...] = -3
        bias["allocation_gate"][...] = 3
        if self.architecture.temporal_links:
            bias["read_modes"][:, 1] = 2
        if self.architecture.masked_lookup:
            bias["read_masks"][...] = bias["write_mask"][...] = 1
        if self.architecture.recency_bias:
            bias["age_penalties"][...] = 1

    def create_state(self) -> Arrays:
        architecture, rows = self.architecture, self.architecture.rows
        state = {
            "memory": jnp.zeros((rows, architecture.width)),
            "usage": jnp.zeros(rows),
            "write_weighting": jnp.zeros(rows),
            "read_weightings": jnp.zeros((architecture.read_heads, rows)),
            "reads": jnp.zeros((architecture.read_heads, architecture.width)),
        }
        if architecture.temporal_links:
            state |= {"links": jnp.zeros((rows, rows)), "precedence": jnp.zeros(rows)}
        if architecture.recency_bias:
            state["ages"] = jnp.zeros(rows)
        return state

    def access_memory(self, state: Arrays, signals: Arrays) -> Arrays:
        written = state | self._write(state, signals)
        source = state if self.architecture.read_before_write else written
        return written | self._read(source, signals)

    def _write(self, state: Arrays, signals: Arrays) -> Arrays:
        """The entries of `state` that the write head changes."""
        memory, previous = state["memory"], state["read_weightings"]
        free_gates = sigmoid(signals["free_gates"])
        usage = ops.update_usage(state["usage"], state["write_weighting"], previous, free_gates)

        write_mask = signals.get("write_mask")
        by_content = self._match_keys(
            memory, signals["write_key"], signals["write_strength"], write_mask
        )
        gate = sigmoid(signals["allocation_gate"])
        interpolated = gate * ops.compute_allocation(usage) + (1 - gate) * by_content[0]
        weighting = sigmoid(signals["write_gate"]) * interpolated
        if self.architecture.deallocation:
            memory *= ops.apply_retention(jnp.ones_like(usage), previous, free_gates)[:, None]
        memory = _apply_write(memory, weighting, signals)
        changes = {"memory": memory, "usage": usage, "write_weighting": weighting}
        if self.architecture.recency_bias:
            changes["ages"] = ops.update_ages(state["ages"], usage, weighting)
        if self.architecture.temporal_links:
            links, precedence = ops.update_links(state["links"], state["precedence"], weighting)
            changes |= {"links": links, "precedence": precedence}
        return changes

    def _read(self, state: Arrays, signals: Arrays) -> Arrays:
        """The entries of `state` that the read heads change."""
        memory, masks = state["memory"], signals.get("read_masks")
        biases: Array | float = 0
        if self.architecture.recency_bias:
            biases = -signals["age_penalties"] * jnp.log1p(state["ages"])
        weightings = self._match_keys(
            memory, signals["read_keys"], signals["read_strengths"], masks, biases
        )
        if self.architecture.temporal_links:
            previous, modes = state["read_weightings"], softmax(signals["read_modes"])
            weightings = ops.mix_read_modes(state["links"], previous, weightings, modes)
        return {"read_weightings": weightings, "reads": ops.read_memory(memory, weightings)}


def _apply_write(memory: Array, weighting: Array, signals: Arrays) -> Array:
    return ops.write_memory(memory, weighting, sigmoid(signals["erase"]), signals["vector"])


MEMORY_MODULES = {"lstm": MemoryModule, "ntm": NTMMemory, "dnc": DNCMemory}
