"""One episode, one step at a time, on the same kernel code as a full rollout."""

import numpy as np
from numpy.typing import ArrayLike

from hyperntm.compiled.arrays import DOUBLE
from hyperntm.compiled.bitplane import PLANE_WORDS, allocate_planes
from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.rollout.bitsliced.evaluator import allocate_buffers
from hyperntm.rollout.bitsliced.packing import FIRST_INPUT, LIVE, EpisodeBatch, encode_inputs
from hyperntm.rollout.bitsliced.scoring import continue_rollout, load_genome
from hyperntm.rollout.bitsliced.tape import BitslicedTapes
from hyperntm.validation.errors import InputError

_INITIAL_STEP_CAPACITY = 64


class MachineStepper:
    """Runs a circuit in lane 0 for any number of steps. Parts that cannot affect an output keep
    their initial state, unless `runs_inactive`."""

    def __init__(self, circuit: Circuit, runs_inactive: bool = False) -> None:
        self.circuit, self.layout, self._runs_inactive = circuit, circuit.layout, runs_inactive
        plane_count = circuit.interface.input_plane_count
        output_count = circuit.interface.output_count
        planes = allocate_planes(FIRST_INPUT + plane_count + output_count)
        planes[LIVE, 0] = 1
        self._batch = EpisodeBatch(planes, 1, plane_count, output_count, False, 1)
        self._buffers = allocate_buffers(self.layout, _INITIAL_STEP_CAPACITY)
        self.reset()

    def reset(self) -> None:
        """Begin an episode, with empty tapes and registers."""
        genes = self.circuit.genes
        load_genome[DOUBLE](self.layout.topology, genes, self._buffers, self._runs_inactive)

    def step(self, inputs: ArrayLike) -> np.ndarray:
        """Map `inputs` of shape (input channels,) to Booleans of shape (output channels,).

        Raises:
            InputError: `inputs` has another shape, or a binary channel is not 0 or 1.
        """
        interface, values = self.circuit.interface, np.asarray(inputs, float)
        if values.shape != (interface.input_count,):
            raise InputError(
                f"inputs: expected shape ({interface.input_count},), got {values.shape}"
            )
        bits = encode_inputs(interface, values[None])[0]
        self._batch.planes[FIRST_INPUT : FIRST_INPUT + len(bits), 0] = bits
        if np.abs(self.get_head_positions()).max(initial=0) + 2 >= self._buffers.tapes.reach:
            self._grow_tapes()
        continue_rollout[DOUBLE](self._batch, self._buffers)
        return self._get_slots(self.layout.output_slot, interface.output_count)

    def get_signal(self, index: int) -> np.ndarray:
        """Return the bits of `layout.signals[index]`: a neuron's output in the last step, or what
        a register, counter or head will offer in the next."""
        signal = self.layout.signals[index]
        width = self.layout.topology.vector_width if signal.is_vector else 1
        return self._get_slots(signal.slot, width)

    def get_all_slots(self) -> np.ndarray:
        """Return the bits of every signal, with shape (layout.slot_count,); see `get_signal`."""
        return self._get_slots(0, self.layout.slot_count)

    def get_head_positions(self) -> np.ndarray:
        """Return each head's cell. The origin is 0, and cells to its left are negative."""
        return self._buffers.tapes.occupied[:, 1].copy()

    def get_tape(self, index: int) -> tuple[int, np.ndarray]:
        """Return the first cell's position and Booleans of shape (cells, cell width), for the span
        of the origin and the written cells. A cell has its bits first, then its vectors."""
        tapes = self._buffers.tapes
        first, last = tapes.extents[index].tolist()
        cells = tapes.cells.reshape(len(tapes.extents), 2 * tapes.reach + 1, -1, PLANE_WORDS)
        return first, cells[index, tapes.reach + first : tapes.reach + last + 1, :-1, 0] & 1 == 1

    def _get_slots(self, start: int, count: int) -> np.ndarray:
        return self._buffers.signals[start : start + count, 0] & 1 == 1

    def _grow_tapes(self) -> None:
        old = self._buffers.tapes
        new = BitslicedTapes.allocate(self.layout, 2 * old.reach)._replace(
            occupied=old.occupied, extents=old.extents
        )
        for source, target, count in (
            (old.cells, new.cells, len(old.extents)),
            (old.positions, new.positions, len(old.occupied)),
        ):
            middle = slice(new.reach - old.reach, new.reach + old.reach + 1)
            cells = source.reshape(count, 2 * old.reach + 1, -1)
            target.reshape(count, 2 * new.reach + 1, -1)[:, middle] = cells
        self._buffers = self._buffers._replace(tapes=new)
