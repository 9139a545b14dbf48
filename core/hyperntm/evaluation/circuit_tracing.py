"""Recording a circuit's activity in one episode."""

import numpy as np

from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.encodings.cgp.layout import Role
from hyperntm.evaluation.traces import HeadTrace, TapeRecorder, Trace
from hyperntm.rollout.bitsliced.stepping import MachineStepper
from hyperntm.tasks.base import Episode


def trace_circuit(circuit: Circuit, episode: Episode) -> Trace:
    """Counters and countdowns' flags are among the registers. Inactive parts stay 0.

    Raises:
        InputError: An input has a value that the circuit cannot represent.
    """
    layout, stepper = circuit.layout, MachineStepper(circuit)
    topology, signals, width = layout.topology, layout.signals, layout.cell_width
    recorders = [TapeRecorder() for _ in range(layout.shape.tapes)]
    rows = []
    for inputs in episode.inputs:
        rows.append((stepper.step(inputs), stepper.get_head_positions(), stepper.get_all_slots()))
        for tape, recorder in enumerate(recorders):
            recorder.record_step(*stepper.get_tape(tape))
    outputs, positions, slots = map(np.array, zip(*rows, strict=True))

    def get_columns(signal: int, count: int) -> np.ndarray:
        return slots[:, signals[signal].slot :][:, :count].astype(float)

    heads = []
    for index, (tape, read, key, *_) in enumerate(topology.heads.tolist()):
        write, jump, left, right = get_columns(key + topology.field_count, 4).T
        shift = np.column_stack([left > right, left == right, left < right]).astype(float)
        keys, reads = get_columns(key, width), get_columns(read, width)
        heads.append(HeadTrace(tape, keys, write, jump, shift, reads, positions[:, index]))
    registers = {
        signal.name: get_columns(index, topology.vector_width if signal.is_vector else 1)
        for index, signal in enumerate(signals)
        if signal.role in (Role.REGISTER, Role.COUNTDOWN)
        or (signal.role is Role.COUNTER and signal.is_vector)
    }
    arrays = episode.inputs.astype(float), outputs.astype(float), episode.targets.astype(float)
    tapes = [recorder.build_trace() for recorder in recorders]
    return Trace.build(*arrays, episode.mask, heads, registers, tapes)
