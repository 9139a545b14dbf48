"""Stepping many controllers in one call, each in its own episode of an external environment."""

from typing import Annotated, Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from hyperntm.compiled.arrays import DOUBLE, VECTOR_BYTES, Floats, Ints, Reals2
from hyperntm.compiled.elementary import sigmoid
from hyperntm.compiled.jit import Kernel, kernel
from hyperntm.compiled.vector import splat, store
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.network.phenotype import NetworkBatch, get_network
from hyperntm.rollout.controller import (
    RolloutState,
    access_memory,
    compute_hidden_activations,
    compute_net_input,
    index_internal_links,
    reset_state,
)

MAX_SLOTS = 128  # each needs an instance of the environment
MAX_STATE_BYTES = 2**32  # of address space for all slots; untouched cells cost no memory

Floats2 = Annotated[np.ndarray, np.float64, 2]


class NetworkSlots:
    """A `BatchPolicy` in float64, in which episode `i` is played by `network_indices[i]`."""

    def __init__(
        self,
        spec: ControllerSpec,
        networks: NetworkBatch,
        network_indices: np.ndarray,
        max_steps: int,
    ) -> None:
        """Raises `InputError` if `max_steps` could overflow the tape."""
        state = RolloutState.allocate(spec, DOUBLE, networks, max_steps)
        stride = sum(map(_get_padded_size, _list_arrays(state)))
        self.slot_count = max(1, min(MAX_SLOTS, len(network_indices), MAX_STATE_BYTES // stride))
        self._network_indices, self._output_count = network_indices, spec.layout.task_outputs
        self._slot_networks, self._is_first = np.zeros((2, self.slot_count), np.int64)
        self._arguments = (
            networks,
            _replicate_state(state, self.slot_count, stride),
            stride,
            self._slot_networks,
            self._is_first,
            DOUBLE.allocate_reals(1),
        )
        self._step_slots = get_entry_point(step_slots)

    def reset(self, slot: int, episode_index: int) -> None:
        self._slot_networks[slot], self._is_first[slot] = self._network_indices[episode_index], 1

    def step(self, slots: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """`slots` is int64 and `inputs` is float64, both contiguous."""
        outputs = np.empty((len(slots), self._output_count))
        self._step_slots(*self._arguments, slots, inputs, outputs)
        return outputs


@kernel(DOUBLE)
def step_slots(
    networks: NetworkBatch,
    first_state: RolloutState,
    stride: int,  # in bytes, from one slot's state to the next
    slot_networks: Ints,
    is_first: Ints,
    scratch: Reals2,
    slots: Ints,
    inputs: Floats2,
    outputs: Floats2,
) -> None:
    """Every lane of a slot's state holds the same values."""
    for row in range(len(slots)):
        slot = slots[row]
        network = get_network(networks, slot_networks[slot])
        state = _offset_arrays(first_state, slot * stride)
        if is_first[slot]:
            is_first[slot] = 0
            index_internal_links(network, state)
            reset_state(state)
        for i in range(inputs.shape[1]):
            store(state.values, i, inputs[row, i])
        compute_hidden_activations(network, state, False)
        for i in range(outputs.shape[1]):
            store(scratch, 0, sigmoid(compute_net_input(network, state, i, False)))
            outputs[row, i] = scratch[0, 0]
        access_memory(network, state, splat(scratch, 1.0) > 0.0, False)


@kernel(DOUBLE)
def scale_rows(values: Floats2, offset: Floats, scale: Floats) -> bool:
    """Scale `values` in place, as `encode_observations` does. False if one is not finite."""
    is_finite = True
    for row in values:
        for i in range(len(row)):
            is_finite &= abs(row[i]) < np.inf
            row[i] = (row[i] - offset[i]) * scale[i]
    return is_finite


def get_entry_point(function: Kernel[Any]) -> Any:
    """It skips type dispatch, which costs more than a step's arithmetic, so it checks no types."""
    (overload,) = function[DOUBLE].overloads.values()
    return overload.entry_point


def _list_arrays(value: Any) -> list[np.ndarray]:
    if isinstance(value, tuple):
        return [array for item in value for array in _list_arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def _get_padded_size(array: np.ndarray) -> int:
    return -(-array.nbytes // VECTOR_BYTES) * VECTOR_BYTES


def _replicate_state(state: RolloutState, count: int, stride: int) -> RolloutState:
    """Copy `state` to `count` rows of one buffer, and return the copy in the first row."""
    rows = DOUBLE.allocate_reals(count, stride // VECTOR_BYTES).view(np.uint8).reshape(count, -1)
    offset = 0

    def relocate(value: Any) -> Any:
        nonlocal offset
        if isinstance(value, tuple):
            return value._make(map(relocate, value))  # type: ignore[attr-defined]
        if not isinstance(value, np.ndarray):
            return value
        copies, offset = rows[:, offset : offset + value.nbytes], offset + _get_padded_size(value)
        if value is not state.tapes.cells:  # a cell is initialized when a head reaches it
            copies[:] = value.reshape(-1).view(np.uint8)
        return copies[0].view(value.dtype).reshape(value.shape)

    return relocate(state)


@intrinsic
def _offset_arrays(_: Any, arrays: Any, byte_count: Any) -> Any:
    """A nested tuple in which the data of every array lies `byte_count` bytes further on."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def offset_value(value_type: Any, value: Any) -> Any:
            if isinstance(value_type, types.BaseTuple):
                for index, item_type in enumerate(value_type):
                    item = offset_value(item_type, builder.extract_value(value, index))
                    value = builder.insert_value(value, item, index)
            elif isinstance(value_type, types.Array):
                array = context.make_array(value_type)(context, builder, value)
                array.data = cgutils.pointer_add(builder, array.data, arguments[1])
                value = array._getvalue()
            return value

        return offset_value(arrays, arguments[0])

    return arrays(arrays, types.int64), generate
