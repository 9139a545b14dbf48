"""One step of the machine: the controller's forward pass, then its access to the memory."""

from typing import NamedTuple, Self

from hyperntm.compiled.arrays import Precision, Reals2
from hyperntm.compiled.elementary import BELOW_HALF, sigmoid
from hyperntm.compiled.jit import inline, unsigned
from hyperntm.compiled.vector import Mask, Vector, load, store, where
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.memory.spec import ChannelLayout
from hyperntm.memory.tape import Tapes, clear_tapes
from hyperntm.network.groups import NeuronGroups, append_groups, count_groups, count_internal_terms
from hyperntm.network.lookup import ActivationTable
from hyperntm.network.phenotype import Network, NetworkBatch, compute_weighted_sum, select_neurons
from hyperntm.rollout.heads import (
    Heads,
    count_head_groups,
    move_and_read,
    prepare_heads,
    write_and_plan_move,
)


class RolloutState(NamedTuple):
    """All that changes during an episode. Any network with this layout can use it."""

    layout: ChannelLayout
    values: Reals2  # (inputs, then hidden neurons; lanes)
    tapes: Tapes
    heads: Heads
    groups: NeuronGroups  # the task's outputs, then each head's key and controls
    output_table: ActivationTable
    next_registers: Reals2  # (registers, lanes): scratch space

    @classmethod
    def allocate(
        cls, spec: ControllerSpec, precision: Precision, networks: NetworkBatch, max_steps: int
    ) -> Self:
        """For any network that fits in a row of `networks`.

        Raises:
            InputError: `max_steps` could overflow the tape.
        """
        layout, memory = spec.layout, spec.memory
        hidden_count = networks.neurons.shape[1] - layout.output_count
        group_count = count_groups(layout.task_outputs) + count_head_groups(memory)
        return cls(
            layout,
            precision.allocate_reals(layout.input_count + hidden_count),
            Tapes.allocate(memory, precision, max_steps),
            Heads.allocate(memory, precision),
            NeuronGroups.allocate(precision, group_count, networks.links.shape[1]),
            ActivationTable.allocate(precision, layout.task_outputs),
            precision.allocate_reals(memory.register_count),
        )


@inline
def index_internal_links(network: Network, state: RolloutState, binary_inputs: int = 0) -> None:
    """Index the links that are not from the task, and group the neurons of outputs and heads.

    Call this before a network's first episode. The first `binary_inputs` inputs are always 0 or 1.
    """
    layout = state.layout
    for neuron in network.neurons[layout.first_register_value :]:
        index = neuron.first
        while index < neuron.end and network.links[index].source < layout.task_inputs:
            index += 1
        neuron.first_internal = index
    append_groups(
        select_neurons(network, 0, layout.task_outputs), layout.task_inputs, state.groups, 0
    )
    prepare_heads(state.heads, network, layout, state.groups, binary_inputs)


@inline
def find_readers(network: Network, state: RolloutState) -> tuple[bool, bool]:
    """Whether the task's outputs, and whether any other neuron, may depend on the memory."""
    output_groups, groups = count_groups(state.layout.task_outputs), state.groups
    is_grouped = len(network.neurons) == state.layout.first_register_value
    others = not is_grouped or count_internal_terms(groups, output_groups, len(groups.groups)) > 0
    return count_internal_terms(groups, 0, output_groups) > 0, others


@inline
def reset_state(state: RolloutState) -> None:
    clear_tapes(state.tapes)
    for row in range(state.layout.task_inputs, state.layout.input_count):
        store(state.values, row, 0.0)


@inline
def compute_net_input(
    network: Network, state: RolloutState, index: int, inputs_are_zero: bool
) -> Vector:
    """A neuron's sum before the sigmoid.

    `inputs_are_zero` skips the links from the task. It is only for registers and hidden neurons.
    """
    neuron = network.neurons[unsigned(index)]
    first = neuron.first_internal if inputs_are_zero else neuron.first
    return compute_weighted_sum(network, neuron, first, state.values)


@inline
def compute_hidden_activations(
    network: Network, state: RolloutState, inputs_are_zero: bool
) -> None:
    """Outputs are not computed here, but only where they are used."""
    layout = state.layout
    for i in range(layout.output_count, len(network.neurons)):
        value = sigmoid(compute_net_input(network, state, i, inputs_are_zero))
        store(state.values, layout.input_count + i - layout.output_count, value)


@inline
def access_memory(
    network: Network, state: RolloutState, active: Mask, inputs_are_zero: bool, reads: bool = True
) -> None:
    """Update the registers and tapes in the `active` lanes, of which there is at least one.

    All heads write, in order. Then each in turn jumps, shifts and, if `reads`, reads.
    """
    layout, values, tapes, heads, groups, _, _ = state
    for head in range(len(heads.records)):
        write_and_plan_move(heads, head, tapes, groups, values, active, inputs_are_zero)
    _update_registers(network, state, active, inputs_are_zero)
    for head in range(len(heads.records)):
        first_row = layout.task_inputs + head * layout.cell_width
        move_and_read(heads, head, tapes, active, reads, values, first_row)


@inline
def _update_registers(
    network: Network, state: RolloutState, active: Mask, inputs_are_zero: bool
) -> None:
    """This changes `values`, so no output can be computed after it in the same step."""
    layout = state.layout
    for i in range(len(state.next_registers)):
        total = compute_net_input(network, state, layout.first_register_value + i, inputs_are_zero)
        gate = compute_net_input(network, state, layout.first_register_gate + i, inputs_are_zero)
        kept = load(state.values, layout.first_register_input + i)
        store(state.next_registers, i, where(active & (gate > BELOW_HALF), sigmoid(total), kept))
    for i in range(len(state.next_registers)):
        store(state.values, layout.first_register_input + i, load(state.next_registers, i))
