"""A plain-Python machine, one episode at a time, and random machines to compare kernels with.

It finds signals by name and shares no code with the kernels.
"""

import numpy as np

from hyperntm.encodings.cgp.circuit import (
    COMPARATOR,
    MULTIPLEXER,
    PARITY,
    build_circuit,
    decode_reals,
    encode_reals,
)
from hyperntm.encodings.cgp.counts import CountInput
from hyperntm.encodings.cgp.interface import ChannelGroup, TaskInterface
from hyperntm.encodings.cgp.layout import Role, build_layout
from hyperntm.encodings.cgp.shape import MachineShape, get_vector_width
from hyperntm.tasks.base import Episode

REAL_VALUES = (-2.5, -0.25, -0.0, 0.0, 0.25, 1.0, 1e6)


class ReferenceMachine:
    def __init__(self, genome):
        self.genome, self.shape, self.signals = genome, genome.shape, genome.layout.signals
        self.width = get_vector_width(genome.interface, genome.shape)
        self.values = {s.name: [0] * (self.width if s.is_vector else 1) for s in self.signals}
        self.fields = [f"bit {i}" for i in range(self.shape.cell_bits)]
        self.fields += [f"vector {i}" for i in range(self.shape.cell_vectors)]
        self.blank = [self.values.get(f"head 0 {field}") for field in self.fields]
        self.tapes = [{0: self.blank} for _ in range(self.shape.tapes)]
        self.positions = [0] * self.shape.heads
        self.counts = [0] * self.shape.counters
        self.countdowns = [0] * len(genome.interface.count_inputs)

    def step(self, inputs):
        self._set_sources(inputs)
        neurons = [signal for signal in self.signals if signal.role >= Role.COMPARATOR]
        for signal, gene in zip(neurons, self.genome.genes.tolist(), strict=True):
            self.values[signal.name] = self._compute_neuron(signal, gene, inputs)
        for name in (signal.name for signal in self.signals if signal.role is Role.REGISTER):
            if self.values[f"{name} gate"][0]:
                self.values[name] = self.values[f"{name} value"]
        for i, count in enumerate(self.counts):
            change = self.values[f"counter {i} up"][0] - self.values[f"counter {i} down"][0]
            self.counts[i] = (count + change) % self.width
        for i, (real_index, first, step) in enumerate(self.genome.interface.count_inputs):
            if value := inputs[self.genome.interface.real_channels[real_index]]:
                self.countdowns[i] = min(max(1 + round((value - first) / step), 1), 255)
            elif self.countdowns[i]:
                self.countdowns[i] -= self.values[f"countdown {i} decrement"][0]
        self._access_tapes()
        return [bit for s in self.signals if s.role is Role.OUTPUT for bit in self.values[s.name]]

    def _get_tape(self, head):
        return self.tapes[head * self.shape.tapes // self.shape.heads]

    def _set_sources(self, inputs):
        for signal in self.signals:
            if signal.role is Role.INPUT:
                stop = signal.slot + (self.width if signal.is_vector else 1)
                self.values[signal.name] = [int(value) for value in inputs[signal.slot : stop]]
        for head, position in enumerate(self.positions):
            cell = self._get_tape(head).get(position, self.blank)
            for field, value in zip(self.fields, cell, strict=True):
                self.values[f"head {head} {field}"] = value
            self.values[f"head {head} at origin"] = [int(position == 0)]
        for i, count in enumerate(self.counts):
            self.values[f"counter {i}"] = [int(j == count) for j in range(self.width)]
            self.values[f"counter {i} is 0"] = [int(count == 0)]
        for i, count in enumerate(self.countdowns):
            for value in 0, 1:
                self.values[f"countdown {i} is {value}"] = [int(count == value)]

    def _compute_neuron(self, signal, gene, inputs):
        kind, sources, weights, bias = gene[0], gene[1:4], gene[4:7], gene[7]
        if kind == COMPARATOR:
            value = inputs[self.genome.interface.real_channels[sources[0]]]
            return [int(np.float32(value) > decode_reals(bias))]
        operands = [self.values[self.signals[source].name] for source in sources]
        elements = []
        for element in range(max(self.width, 1)):
            terms = [(w, x[element % len(x)]) for w, x in zip(weights, operands, strict=True)]
            if kind == MULTIPLEXER:
                y = [x if w > 0 else 1 - x if w < 0 else int(bias > 0) for w, x in terms]
                elements.append(y[1] if y[0] else y[2])
            else:
                total = bias + sum(w * x for w, x in terms)
                elements.append(total % 2 if kind == PARITY else int(total > 0))
        return elements if signal.is_vector else [max(elements)]

    def _access_tapes(self):
        heads = range(self.shape.heads)
        keys = [[self.values[f"head {i} key {field}"] for field in self.fields] for i in heads]
        self._write_keys(keys, is_deferred=False)
        for head in heads:
            if self.values[f"head {head} jump"][0]:
                tape = self._get_tape(head)
                if self.values[f"head {head} priority"][0]:
                    self.positions[head] = max(sorted(tape), key=tape.get)
                else:
                    distances = {i: _compute_distance(tape[i], keys[head]) for i in sorted(tape)}
                    self.positions[head] = min(distances, key=distances.get)
            right, left = self.values[f"head {head} right"], self.values[f"head {head} left"]
            self.positions[head] += right[0] - left[0]
        self._write_keys(keys, is_deferred=True)

    def _write_keys(self, keys, is_deferred):
        for head, key in enumerate(keys):
            write, defer = self.values[f"head {head} write"], self.values[f"head {head} defer"]
            if write[0] and defer[0] == is_deferred:
                self._get_tape(head)[self.positions[head]] = key


def _compute_distance(cell, key):
    pairs = zip(cell, key, strict=True)
    return sum(a != b for left, right in pairs for a, b in zip(left, right, strict=True))


def count_reference_errors(genome, episode):
    machine, error_count = ReferenceMachine(genome), 0
    for inputs, targets, is_scored in zip(*episode, strict=True):
        outputs = machine.step(inputs)
        if is_scored and genome.interface.is_one_hot:
            error_count += int(np.argmax(outputs) != np.argmax(targets))
        elif is_scored:
            error_count += int((outputs != targets).sum())
    return error_count


def draw_layout(rng):
    def draw(low, high):
        return int(rng.integers(low, high + 1))

    mode, width = draw(0, 2), int(rng.choice([1, 2, 3, 6, 7, 9, 17]))
    has_vectors, is_scalable, has_reals = mode > 0, mode == 2, draw(0, 1)
    interface = TaskInterface(
        (
            ChannelGroup("flag", 2, False, (1,) * has_reals),
            ChannelGroup("data", width + (mode == 1) * draw(0, 1), is_scalable),
        ),
        (ChannelGroup("end", 1), ChannelGroup("data", width if mode else 2, is_scalable)),
        bool(draw(0, 1)),
        (CountInput(0, -0.25, 0.4),) * has_reals,
    )
    heads = draw(0, 3)
    shape = MachineShape(
        heads=heads,
        tapes=draw(min(heads, 1), heads),
        registers=draw(0, 3),
        hidden_neurons=draw(0, 4),
        cell_bits=draw(1, 8 if mode == 0 else 2),
        comparators=2 * has_reals,
        vector_width=width * (mode == 1),
        is_scalable=int(is_scalable),
        vector_registers=draw(0, 2) * has_vectors,
        vector_hidden_neurons=draw(0, 2) * has_vectors,
        cell_vectors=draw(0, 2) * has_vectors,
        counters=draw(0, 1) * has_vectors,
    )
    return build_layout(interface, shape)


def draw_genome(rng, layout):
    """Outputs favour what heads read, so that most genomes depend on their tapes."""
    topology, rows = layout.topology, []
    reads = [index for index, signal in enumerate(layout.signals) if signal.role is Role.READ]
    for index in range(topology.first_neuron, len(layout.signals)):
        role = layout.signals[index].role
        if role is Role.COMPARATOR:
            rows.append([COMPARATOR, *[0] * 6, int(encode_reals(rng.choice(REAL_VALUES)))])
            continue
        sources = rng.integers(min(index, topology.first_control), size=3)
        if reads and role is Role.OUTPUT:
            sources[0] = rng.choice(reads)
        rows.append([rng.integers(3), *sources, *rng.integers(-2, 3, 3), rng.integers(-1, 2)])
    return build_circuit(layout.interface, layout.shape, rows)


def draw_episode(rng, interface, step_count):
    inputs = (rng.random((step_count, interface.input_count)) < rng.random()).astype(float)
    for channel in interface.real_channels:
        inputs[:, channel] = rng.choice(REAL_VALUES, step_count)
    count = interface.output_count
    if interface.is_one_hot:
        targets = np.eye(count)[rng.integers(count, size=step_count)]
    else:
        targets = rng.integers(2, size=(step_count, count))
    return Episode(inputs, targets, rng.random(step_count) < 0.8)
