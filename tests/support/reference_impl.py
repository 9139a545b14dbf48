"""The evolvable Turing machine in plain float64 Python: slow, and sharing no code with the kernels.

Tests compare the product with it, so it must stay simple enough to verify by inspection.
"""

import math
from functools import cache
from statistics import fmean

import numpy as np


def sigmoid(x):
    # No clamp: real champions distinguish their shifts by outputs as small as 1e-306.
    try:
        return 1 / (1 + math.exp(-4.9 * x))
    except OverflowError:
        return 0.0


CPPN_FUNCTIONS = (
    lambda x: 2 * sigmoid(x) - 1,
    lambda x: min(max(x, -1.0), 1.0),
    lambda x: math.exp(-((2.5 * x) ** 2)),
    lambda x: math.sin(2 * x),
)


def network(genome):
    """A genome as a function from its inputs to its outputs."""
    functions = CPPN_FUNCTIONS if genome.machine.encoding == "hyperneat" else (sigmoid,)
    hidden = genome.hidden
    incoming = {}
    for source, target, weight in genome.links:
        incoming.setdefault(target, []).append((source, weight))

    @cache
    def is_reachable(node):
        return node <= genome.inputs or any(is_reachable(s) for s, _ in incoming.get(node, []))

    def activate(inputs):
        values = dict(enumerate([1.0, *inputs]))

        def compute_value(node):
            if node not in values:
                total = sum(
                    w * compute_value(s) for s, w in incoming.get(node, []) if is_reachable(s)
                )
                values[node] = functions[hidden.get(node, 0)](total)
            return values[node]

        return [compute_value(1 + genome.inputs + output) for output in range(genome.outputs)]

    return activate


def build_substrate(bits, width, heads=1, registers=0):
    """The (x, y, z) of the copy task's inputs and of its outputs."""

    def position_row(first, last, count, z):
        # Rounded, so that a node meant for x = -0.75 is aligned with the control there.
        return [(round(x, 12), -1, z) for x in np.linspace(first, last, count).tolist()]

    def position_left(count, z):
        return position_row(-1, -0.2, count, z)

    def position_right(count, z):
        return position_row(0.2 if count > 1 else 1, 1, count, z)

    inputs = [(0.75, 1, 1), (0.25, 1, 1), *position_left(bits, 1)]
    outputs = position_right(bits, -1)
    for head in range(heads):
        z = 1 + head / 2
        inputs += position_right(width, z)
        outputs += position_left(width, -z) + [(x, 1, -z) for x in (0, 0.25, -0.75, -0.5, -0.25)]
    z = 1 + heads / 2
    inputs += position_right(registers, z)
    outputs += position_left(registers, -z) + position_left(registers, -z - 0.5)
    return inputs, outputs


def rescale(weight):
    return float(np.sign(weight)) * (abs(weight) - 0.2) * 12.5


def decode(genome, bits):
    """A CPPN's links as {(input, output): weight}, and each output's bias."""
    cppn, machine = network(genome), genome.machine
    width = get_cell_width(machine, bits)
    inputs, outputs = build_substrate(bits, width, machine.heads, machine.registers)
    links, biases = {}, []
    for j, target in enumerate(outputs):
        for i, source in enumerate(inputs):
            weight, _, leo = cppn([*source, *target])
            if leo >= 0:
                links[i, j] = rescale(weight)
        source = target if genome.machine.bias_query == "self" else (0, 0, 0)
        bias = cppn([*source, *target])[1]
        biases.append(rescale(bias) if abs(bias) > 0.2 else 0.0)
    return links, biases


def build_controller(genome, bits):
    if genome.machine.encoding == "direct":
        return network(genome)
    links, biases = decode(genome, bits)

    def activate(inputs):
        totals = [0.0] * len(biases)
        for (i, j), weight in links.items():
            totals[j] += weight * inputs[i]
        return [sigmoid(total + bias) for total, bias in zip(totals, biases, strict=True)]

    return activate


def get_cell_width(machine, bits):
    return (machine.cell_width or bits) + machine.extra_width


def compute_similarity(one, other):
    return 1 - sum(abs(a - b) for a, b in zip(one, other, strict=True)) / len(one)


class Tape:
    """Cells by position, from `min(cells)` to `max(cells)`. The initial cell is at 0."""

    def __init__(self, machine, width):
        self.machine = machine
        self.blank = [machine.blank] * width
        self.cells = {0: self.blank}

    def read(self, position):
        return self.cells.setdefault(position, self.blank)

    def write(self, position, key, write):
        old = self.cells[position]
        if self.machine.write_mode == "interpolate":
            new = [cell * (1 - write) + k * write for cell, k in zip(old, key, strict=True)]
        else:
            new = key if write >= 0.5 else old
        self.cells[position] = new
        is_spare = self.machine.spare_cell and position == max(self.cells)
        if is_spare and compute_similarity(old, new) <= 0.9:
            self.cells[position + 1] = self.blank

    def find_position(self, key):
        positions = sorted(self.cells)
        scores = [compute_similarity(key, self.cells[position]) for position in positions]
        best = next((score for score in scores if score > 0.9999), max(scores))
        return positions[-1 if best < self.machine.jump_threshold else scores.index(best)]


class Memory:
    """The tapes, the heads and the registers. `inputs` is what the controller sees of them."""

    def __init__(self, machine, width):
        self.width = width
        self.tapes = [Tape(machine, width) for _ in range(min(machine.tapes, machine.heads))]
        self.head_tapes = [
            self.tapes[head * machine.tapes // machine.heads] for head in range(machine.heads)
        ]
        self.positions = [0] * machine.heads
        self.registers = [0.0] * machine.registers
        self.inputs = [0.0] * (machine.heads * width) + self.registers

    def step(self, outputs):
        """Apply the controller's outputs that follow the task's."""
        remaining = iter(outputs)

        def take(count):
            return [next(remaining) for _ in range(count)]

        heads = [(tape, take(self.width), *take(2), take(3)) for tape in self.head_tapes]
        values, gates = take(len(self.registers)), take(len(self.registers))
        assert next(remaining, None) is None
        for index, gate in enumerate(gates):
            if gate >= 0.5:
                self.registers[index] = values[index]
        for head, (tape, key, write, _, _) in enumerate(heads):
            tape.write(self.positions[head], key, write)
        self.inputs = []
        for head, (tape, key, _, jump, shifts) in enumerate(heads):
            if jump >= 0.5:
                self.positions[head] = tape.find_position(key)
            self.positions[head] += shifts.index(max(shifts)) - 1
            self.inputs += tape.read(self.positions[head])
        self.inputs += self.registers


def run_copy_episode(activate, machine, sequence):
    """The outputs of the zero-input steps that follow start, the sequence and switch."""
    length, bits = np.shape(sequence)
    width = get_cell_width(machine, bits)
    zeros = [0.0] * bits
    steps = [[1, 0, *zeros]]
    steps += [[0, 0, *map(float, vector)] for vector in sequence]
    steps += [[0, 1, *zeros]] + [[0, 0, *zeros]] * length
    memory, task_outputs = Memory(machine, width), []
    for step in steps:
        outputs = activate([*step, *memory.inputs])
        memory.step(outputs[bits:])
        task_outputs.append(outputs[:bits])
    return task_outputs[-length:]


def score_step(scoring, output, target, is_one_hot=False):
    if scoring == "accuracy" and is_one_hot:
        return float(target[output.index(max(output))])
    if scoring == "accuracy":
        return fmean((o >= 0.5) == (t >= 0.5) for o, t in zip(output, target, strict=True))
    errors = [abs(o - float(t)) for o, t in zip(output, target, strict=True)]
    if scoring == "vector":
        return max(0, 1 - fmean(errors) - 0.25) / 0.75
    return fmean(max(0, 1 - 4 * error) for error in errors)


def copy_scores(genome, sequences):
    """The score of each sequence, a boolean array of shape (length, bits)."""
    machine = genome.machine
    activate = build_controller(genome, len(sequences[0][0]))
    return [
        fmean(
            score_step(machine.scoring, output, target)
            for output, target in zip(
                run_copy_episode(activate, machine, sequence), sequence, strict=True
            )
        )
        for sequence in sequences
    ]
