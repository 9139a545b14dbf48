"""Running a network one step at a time, from Python."""

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, Reals2
from hyperntm.compiled.elementary import sigmoid
from hyperntm.compiled.jit import kernel
from hyperntm.compiled.vector import splat, store
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.memory.tape import Tapes
from hyperntm.network.phenotype import NetworkBatch, get_network
from hyperntm.rollout.controller import (
    RolloutState,
    access_memory,
    compute_hidden_activations,
    compute_net_input,
    index_internal_links,
    reset_state,
)

_INITIAL_STEP_CAPACITY = 8


class NetworkStepper:
    """Runs the first of `networks` in float64 for any number of steps. `state` and `outputs`, which
    has the task's and then the memory's, hold the last step in their first lane."""

    def __init__(self, spec: ControllerSpec, networks: NetworkBatch) -> None:
        self._spec, self._networks = spec, networks
        self._step_capacity = _INITIAL_STEP_CAPACITY
        self.state = RolloutState.allocate(spec, DOUBLE, networks, self._step_capacity)
        self.outputs = DOUBLE.allocate_reals(spec.layout.output_count)
        self.reset()

    def reset(self) -> None:
        """Begin an episode, with empty tapes and registers."""
        self._is_first_step, self._safe_step_count = True, self._step_capacity

    def step(self, inputs: np.ndarray) -> np.ndarray:
        """Map the task's inputs to its outputs. Raises `InputError` if a tape exceeds the limit."""
        if not self._safe_step_count:
            self._reserve_cells()
        self._safe_step_count -= 1
        self.state.values[: len(inputs)] = inputs[:, None]
        run_single_step[DOUBLE](self._networks, self.state, self._is_first_step, self.outputs)
        self._is_first_step = False
        return self.outputs[: self._spec.layout.task_outputs, 0].copy()

    def _reserve_cells(self) -> None:
        """Count the steps that cannot overflow a tape, and enlarge the tapes if there are few."""
        old, memory = self.state.tapes, self._spec.memory
        growths = np.bincount(old.head_tapes) * (1 + memory.has_spare_cell)  # in a step, at most
        distances = np.abs(old.extents - old.origins[:, None]).max(axis=1)
        used_step_count = int((-(-distances // growths)).max(initial=0))
        if 2 * used_step_count > self._step_capacity:
            new = Tapes.allocate(memory, DOUBLE, 2 * self._step_capacity)
            offsets = new.origins - old.origins
            for (first, last), offset in zip(old.extents, offsets, strict=True):
                new.cells[first + offset : last + offset + 1] = old.cells[first : last + 1]
            new.positions[:] = old.positions + offsets[old.head_tapes, None]
            new.ends[:] = old.ends + offsets[:, None, None]
            new.extents[:] = old.extents + offsets[:, None]
            self.state = self.state._replace(tapes=new)
            self._step_capacity *= 2
        self._safe_step_count = self._step_capacity - used_step_count


@kernel(DOUBLE)
def run_single_step(
    networks: NetworkBatch, state: RolloutState, is_first: bool, outputs: Reals2
) -> None:
    """Run the first network on the task inputs in `state.values`.

    `outputs`, (the layout's outputs, lanes), receives the task's and the memory's.
    """
    network = get_network(networks, 0)
    if is_first:
        index_internal_links(network, state)
        reset_state(state)
    compute_hidden_activations(network, state, False)
    for i in range(len(outputs)):
        store(outputs, i, sigmoid(compute_net_input(network, state, i, False)))
    access_memory(network, state, splat(outputs, 1.0) > 0.0, False)
