"""From points of the search space to genomes: which links exist, and the scale of each weight."""

from math import sqrt
from typing import Any, NamedTuple, Self

import numpy as np

from hyperntm.config.limits import MAX_WEIGHT
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import GENE, Genome
from hyperntm.memory.spec import JUMP, STAY, WRITE

START_SCALE = 0.2  # of a starting genome's weights, relative to their size


class Prior(NamedTuple):
    """A kind of controller. Each `Scales` is a neuron's, and a scale of 0 omits its links."""

    outputs: Scales
    hidden: Scales
    stored: Scales  # a register's value, or a head's key
    controls: Scales  # a register's gate, or a head's controls
    step_size: float
    min_step_size: float
    hidden_fraction: float = 1.0  # of the setting `hidden_nodes`


class Scales(NamedTuple):
    """Standard deviations of the parts of a neuron's input, for standardized task inputs."""

    bias: float = 0.0
    inputs: float = 0.0
    memory: float = 0.0
    hidden: float = 0.0


# Small and nearly linear. It solves simple control tasks soonest, and stalls on others.
QUICK_PRIOR = Prior(
    Scales(0.05, 0.4, 0.4, 0.15), Scales(0.6, 0.6), Scales(0.05, 0.8, 0.2), Scales(), 0.6, 0, 0.25
)
# Restarts take these in turn.
PRIORS = (
    # The memory is a nearly linear filter, which recovers velocities and smooths noise.
    Prior(Scales(0.15, 0.6, 0.4, 0.5), Scales(2, 2), Scales(0.1, 0.4, 0.2), Scales(), 0.6, 0),
    # No memory, and large steps that cross the plateaus of discrete choices.
    Prior(Scales(0.15, 0.5, 0, 0.5), Scales(0.5, 0.5), Scales(), Scales(), 1.5, 1),
    # The memory saturates and is gated, so that it can hold a value.
    Prior(
        Scales(0.1, 0.2, 1, 0.1),
        Scales(0.5, 0.5, 0.5),
        Scales(0.5, 1, 1),
        Scales(0.5, 0.5, 1),
        1,
        0.5,
    ),
)


class Topology(NamedTuple):
    genes: np.ndarray  # of GENE, with the weights at the origin of the search space
    searched: np.ndarray  # (n,) indices into `genes`
    scales: np.ndarray  # (n,)
    centered: np.ndarray  # indices of the genes whose source is a sigmoid
    biases: np.ndarray  # for each of those, the index of its target's bias

    @classmethod
    def from_genome(cls, genome: Genome) -> Self:
        sizes, empty = abs(genome.genes["weight"]), np.empty(0, int)
        scales = START_SCALE * np.maximum(sizes, max(float(np.median(sizes)), 0.1))
        return cls(genome.genes, np.arange(len(sizes)), scales, empty, empty)

    @classmethod
    def from_prior(cls, spec: ControllerSpec, hidden_count: int, prior: Prior) -> Self:
        layout, spaces = spec.layout, spec.machine.spaces
        hidden_count = int(hidden_count * prior.hidden_fraction)
        first_output = 1 + layout.input_count
        first_hidden = first_output + layout.output_count
        inputs = range(1, 1 + layout.task_inputs)
        memory = range(inputs.stop, first_output)
        hidden = range(first_hidden, first_hidden + hidden_count)
        active_count = _count_active_inputs(spaces["observation"]) if spaces else len(inputs)
        # A sigmoid's deviation is half that of a standardized input.
        divisors = 1, sqrt(active_count), sqrt(len(memory)) / 2, sqrt(hidden_count) / 2
        neurons = [*_list_outputs(spec, prior), *[(prior.hidden, 0.0)] * hidden_count]
        rows = [
            (source, target, scale / divisor, 0.0 if source else bias)
            for target, (scales, bias) in enumerate(neurons, first_output)
            for scale, divisor, sources in zip(
                scales, divisors, ([0], inputs, memory, hidden), strict=True
            )
            for source in sources
            if scale or (bias and not source)
        ]
        genes = np.zeros(len(rows), GENE)
        genes["source"], genes["target"], scales, genes["weight"] = np.array(rows).T
        searched, centered = np.flatnonzero(scales), np.flatnonzero(genes["source"] >= inputs.stop)
        biases = np.searchsorted(genes["target"], genes["target"][centered])
        return cls(genes, searched, scales[searched], centered, biases)

    def build_genomes(self, points: np.ndarray) -> GenomeBatch:
        """`points` is (genomes, n). A bias cancels the mean, 0.5, of each sigmoid that it joins."""
        genes = np.tile(self.genes, (len(points), 1))
        weights = genes["weight"]
        weights[:, self.searched] += points * self.scales
        np.subtract.at(weights.T, self.biases, weights.T[self.centered] / 2)
        weights.clip(-MAX_WEIGHT, MAX_WEIGHT, out=weights)
        return GenomeBatch(genes.ravel(), np.arange(len(points) + 1) * len(self.genes))


def _list_outputs(spec: ControllerSpec, prior: Prior) -> list[tuple[Scales, float]]:
    """Each output's scales and mean bias. At the mean a head writes and stays, like a register."""
    layout, memory = spec.layout, spec.memory
    control_count = layout.head_stride - layout.cell_width
    biases = {WRITE: 0.5, JUMP: -1.0, STAY: 1.0} if any(prior.stored) else {JUMP: -1.0, STAY: 1.0}
    head = [(prior.stored, 0.0)] * layout.cell_width
    head += [(prior.controls, biases.get(index, 0.0)) for index in range(control_count)]
    registers = [
        (scales, 0.0)
        for scales in (prior.stored, prior.controls)
        for _ in range(memory.register_count)
    ]
    return [*[(prior.outputs, 0.0)] * layout.task_outputs, *head * memory.head_count, *registers]


def _count_active_inputs(space: dict[str, Any]) -> int:
    """A one-hot group has one input that is not 0."""
    if "spaces" in space:
        return sum(map(_count_active_inputs, space["spaces"]))
    return len(space["counts"]) if "counts" in space else space["channels"]
