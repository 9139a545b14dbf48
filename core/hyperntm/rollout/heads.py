"""A controller's heads in one step: their controls, their keys and their tape operations."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Integers2, Precision, Reals2, allocate_counters
from hyperntm.compiled.elementary import BELOW_HALF, compute_rank_key, sigmoid
from hyperntm.compiled.jit import inline, unsigned
from hyperntm.compiled.vector import Mask, load, maximum, movemask, splat, store, where
from hyperntm.memory.jumps import find_first_match, find_most_similar
from hyperntm.memory.similarity import extend_signature
from hyperntm.memory.spec import LEFT, RIGHT, ChannelLayout, MemorySpec
from hyperntm.memory.tape import Tapes, move_head, read_cell, write_cell
from hyperntm.network.groups import (
    NeuronGroups,
    append_groups,
    compute_group_sums,
    count_groups,
    count_internal_terms,
    store_group_sums,
)
from hyperntm.network.lookup import ActivationTable, fill_activation_table, look_up_activation
from hyperntm.network.phenotype import Network, select_neurons

NO_JUMP, MOST_SIMILAR, FIRST_MATCH = range(3)
_HEAD = np.dtype(
    [
        ("key_group", np.int32),  # the first
        ("control_group", np.int32),  # of write and jump; the next group has the shifts
        ("has_internal_key", np.int32),  # whether the key has a link that is not from the task
        ("has_key_table", np.int32),
        ("holds_resting_key", np.int32),  # whether `Tapes.keys` is valid for inputs of 0
        ("jump", np.int32),  # in this step
    ],
    align=True,
)


class Heads(NamedTuple):
    records: Annotated[np.ndarray, _HEAD, 1]
    key_table: ActivationTable  # of the first head
    # What a step computes from the controller's values before it changes them:
    jump_flags: Reals2  # (heads, lanes)
    shift_offsets: Integers2  # (heads, lanes)

    @classmethod
    def allocate(cls, memory: MemorySpec, precision: Precision) -> Self:
        return cls(
            allocate_counters(memory.head_count * _HEAD.itemsize // 8).view(_HEAD),
            ActivationTable.allocate(precision, memory.cell_width),
            precision.allocate_reals(memory.head_count),
            precision.allocate_integers(memory.head_count),
        )


def count_head_groups(memory: MemorySpec) -> int:
    return memory.head_count * (count_groups(memory.cell_width) + 2)


@inline
def prepare_heads(
    heads: Heads, network: Network, layout: ChannelLayout, groups: NeuronGroups, binary_inputs: int
) -> None:
    """Append each head's groups to those of the task's outputs."""
    group = count_groups(layout.task_outputs)
    for index, head in enumerate(heads.records):
        first_key = layout.task_outputs + index * layout.head_stride
        first = first_key + layout.cell_width
        key = select_neurons(network, first_key, first)
        head.key_group, head.holds_resting_key = group, False
        head.control_group = group = append_groups(key, layout.task_inputs, groups, group)
        head.has_internal_key = count_internal_terms(groups, head.key_group, group) > 0
        table, binary_levels = heads.key_table, heads.key_table.levels[:0]
        head.has_key_table = not index and fill_activation_table(
            key, 0, binary_inputs, binary_levels, table
        )
        for start, end in (first, first + LEFT), (first + LEFT, first + RIGHT + 1):
            controls = select_neurons(network, start, end)
            group = append_groups(controls, layout.task_inputs, groups, group)


@inline
def fill_output_table(
    heads: Heads, tapes: Tapes, network: Network, layout: ChannelLayout, table: ActivationTable
) -> bool:
    """Whether each task output depends only on one element of the cell, which is 0 or a key's."""
    if not (_copies_keys(heads, tapes) and heads.records[0].has_key_table and tapes.blank == 0):
        return False
    outputs, first = select_neurons(network, 0, layout.task_outputs), layout.task_inputs
    return fill_activation_table(
        outputs, first, first + layout.cell_width, heads.key_table.activations, table
    )


@inline
def _copies_keys(heads: Heads, tapes: Tapes) -> bool:
    """Whether a cell is blank or an exact copy of one head's key."""
    return len(heads.records) == 1 and not tapes.interpolates


@inline
def write_and_plan_move(
    heads: Heads,
    index: int,
    tapes: Tapes,
    groups: NeuronGroups,
    values: Reals2,
    active: Mask,
    inputs_are_zero: bool,
) -> None:
    """Compute a head's outputs, write its key, and store its jump and its offset."""
    head = heads.records[unsigned(index)]
    write, jump, _ = compute_group_sums(groups, head.control_group, values, inputs_are_zero)
    left, stay, right = compute_group_sums(groups, head.control_group + 1, values, inputs_are_zero)
    left, stay, right = compute_rank_key(left), compute_rank_key(stay), compute_rank_key(right)
    offset = where(left >= maximum(stay, right), -1, where(stay >= right, 0, 1))
    store(heads.shift_offsets, index, offset)
    jumping = active & (jump > BELOW_HALF)
    store(heads.jump_flags, index, where(jumping, 1.0, 0.0))
    if tapes.interpolates:
        strength = where(active, sigmoid(write), 0.0)
    else:
        strength = where(active & (write > BELOW_HALF), 1.0, 0.0)

    jump_lanes, write_lanes = movemask(jumping), movemask(strength > 0.0)
    is_key_written = _copies_keys(heads, tapes) and not jump_lanes & ~write_lanes
    head.jump = (FIRST_MATCH if is_key_written else MOST_SIMILAR) if jump_lanes else NO_JUMP
    if not write_lanes | jump_lanes:
        return
    if not (inputs_are_zero and head.holds_resting_key):
        key, width = tapes.keys[unsigned(index)], tapes.cells.shape[1] - 1
        signature = splat(key, 0.0)
        if head.has_key_table and not inputs_are_zero:
            for i in range(width):
                store(key, i, look_up_activation(heads.key_table, i, values, True))
                signature = extend_signature(signature, load(key, i))
        else:
            store_group_sums(groups, head.key_group, width, values, inputs_are_zero, key)
            for i in range(width):  # in a separate loop, the sigmoids' latencies overlap
                store(key, i, sigmoid(load(key, i)))
                signature = extend_signature(signature, load(key, i))
        head.holds_resting_key = inputs_are_zero and not head.has_internal_key
        store(key, width, -signature if head.holds_resting_key else signature)
    if write_lanes:
        write_cell(tapes, index, strength)


@inline
def move_and_read(
    heads: Heads, index: int, tapes: Tapes, active: Mask, reads: bool, values: Reals2, first: int
) -> None:
    """Jump and shift as planned. If `reads`, copy the cell to the rows of `values` from `first`."""
    jump, jumping = heads.records[unsigned(index)].jump, load(heads.jump_flags, index) > 0.0
    if jump == FIRST_MATCH:
        positions = find_first_match(tapes, index, jumping)
    elif jump == MOST_SIMILAR:
        positions = find_most_similar(tapes, index, jumping)
    else:
        positions = load(tapes.positions, index)
    positions += load(heads.shift_offsets, index)
    move_head(tapes, index, positions, active)
    if reads:
        read_cell(tapes, index, positions, active, values, first)
