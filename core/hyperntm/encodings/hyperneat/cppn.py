"""Querying a CPPN, a block of vectors at a time, with a query in each lane."""

from typing import Any, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, Doubles3, Floats, Precision, Reals2, Reals3
from hyperntm.compiled.elementary import clip, exp, sigmoid, sin
from hyperntm.compiled.jit import inline, routine, unsigned
from hyperntm.compiled.vector import Vector, fma, load, splat, store
from hyperntm.encodings.hyperneat.nodes import CPPN_SHAPE
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import Genome
from hyperntm.network.construction import NetworkBuilder
from hyperntm.network.phenotype import Network

INPUT_COUNT, OUTPUT_COUNT = CPPN_SHAPE
WEIGHT, BIAS, LEO = range(OUTPUT_COUNT)
BIPOLAR_SIGMOID, LINEAR, GAUSSIAN, SINE = range(4)
BLOCK_VECTORS, BUNDLE_VECTORS = 32, 4  # a bundle's sums are computed together

MAX_SLOPES = (2.45, 1.0, 2.15, 2.0)  # a bound on each activation function's derivative
ROUNDING_ERROR = 2.0**-23  # of one float32 operation
APPROXIMATION_ERROR = 2e-6  # of one float32 activation function


class QueryBuffers(NamedTuple):
    """Scratch space, with a row for each input and hidden neuron and one for the output."""

    block: Reals3
    exact_block: Doubles3
    errors: Floats

    @classmethod
    def allocate(cls, precision: Precision, genes: int) -> Self:
        rows = INPUT_COUNT + genes + 1
        blocks = (p.allocate_reals(rows, BLOCK_VECTORS) for p in (precision, DOUBLE))
        return cls._make([*blocks, np.empty(rows)])


def build_cppn(genome: Genome) -> Network:
    """A CPPN's network, for use in Python."""
    builder = NetworkBuilder(DOUBLE, CPPN_SHAPE, 1, len(genome.genes))
    sizes, neurons, links = builder.decode(GenomeBatch.concatenate(genome.genes))
    network = Network(neurons[0, : sizes[0]].view(np.recarray), links[0].view(np.recarray))
    mark_output_dependencies(network)
    return network


@inline
def bipolar_sigmoid(x: Vector) -> Vector:
    return fma(sigmoid(x), 2.0, -1.0)


@inline
def mark_output_dependencies(cppn: Network) -> None:
    """Set each neuron's `output_mask` to the outputs that depend on it."""
    for i in range(len(cppn.neurons)):
        cppn.neurons[i].output_mask = 1 << i if i < OUTPUT_COUNT else 0
    for step in range(len(cppn.neurons)):
        neuron = cppn.neurons[step if step < OUTPUT_COUNT else OUTPUT_COUNT - 1 - step]
        for link in cppn.links[neuron.first : neuron.end]:
            if link.source >= INPUT_COUNT:
                source = cppn.neurons[link.source - INPUT_COUNT + OUTPUT_COUNT]
                source.output_mask |= neuron.output_mask


@inline
def load_queries(queries: Reals3, first: int, vector_count: int, block: Reals3) -> None:
    """Copy the vectors of `queries`, (INPUT_COUNT, vectors, lanes), from `first` on to `block`."""
    for v in range(vector_count):
        for row in range(INPUT_COUNT):
            store(block, (row, v), load(queries, (row, first + v)))


@routine
def query_cppn(cppn: Network, output: int, block: Reals3, vector_count: int) -> None:
    """Put an output's sum, before its sigmoid, in the last row of `block`.

    `block` is (rows, BLOCK_VECTORS, lanes), and its first six rows hold the queries.
    """
    for i in range(OUTPUT_COUNT, len(cppn.neurons)):
        neuron, row = cppn.neurons[unsigned(i)], INPUT_COUNT + i - OUTPUT_COUNT
        if neuron.output_mask >> output & 1:
            _store_sums(cppn, neuron, block, row, vector_count)
            _apply_activation(neuron.function, block[unsigned(row)], vector_count)
    _store_sums(cppn, cppn.neurons[output], block, len(block) - 1, vector_count)


@inline
def _store_sums(cppn: Network, neuron: Any, block: Reals3, row: int, vector_count: int) -> None:
    """As `compute_weighted_sum`, for whole bundles of vectors."""
    for v in range(0, vector_count, BUNDLE_VECTORS):
        a = b = c = d = splat(block, neuron.bias)
        for i in range(neuron.first, neuron.end):
            source, weight = cppn.links[unsigned(i)].source, cppn.links[unsigned(i)].weight
            a += load(block, (source, v)) * weight
            b += load(block, (source, v + 1)) * weight
            c += load(block, (source, v + 2)) * weight
            d += load(block, (source, v + 3)) * weight
        store(block, (row, v), a)
        store(block, (row, v + 1), b)
        store(block, (row, v + 2), c)
        store(block, (row, v + 3), d)


@routine
def bound_float32_error(cppn: Network, output: int, errors: Floats) -> float:
    """A bound on the absolute error of `query_cppn` in float32."""
    for row in range(INPUT_COUNT):
        errors[row] = ROUNDING_ERROR
    for i in range(OUTPUT_COUNT, len(cppn.neurons)):
        neuron = cppn.neurons[unsigned(i)]
        if neuron.output_mask >> output & 1:
            error = MAX_SLOPES[neuron.function] * _bound_sum_error(cppn, neuron, errors)
            errors[INPUT_COUNT + i - OUTPUT_COUNT] = min(error + APPROXIMATION_ERROR, 2.0)
    return _bound_sum_error(cppn, cppn.neurons[output], errors)


@inline
def _bound_sum_error(cppn: Network, neuron: Any, errors: Floats) -> float:
    inherited, magnitude = 0.0, abs(neuron.bias)  # every value lies in [-1, 1]
    for link in cppn.links[neuron.first : neuron.end]:
        inherited += abs(link.weight) * errors[link.source]
        magnitude += abs(link.weight)
    return inherited + (magnitude * (neuron.end - neuron.first + 3) + 1) * ROUNDING_ERROR


@inline
def _apply_activation(function: int, sums: Reals2, vector_count: int) -> None:
    # With a loop for each function, its constants stay in registers.
    if function == BIPOLAR_SIGMOID:
        for v in range(vector_count):
            store(sums, v, bipolar_sigmoid(load(sums, v)))
    elif function == LINEAR:
        for v in range(vector_count):
            store(sums, v, clip(load(sums, v), -1.0, 1.0))
    elif function == GAUSSIAN:
        for v in range(vector_count):
            x = 2.5 * load(sums, v)
            store(sums, v, exp(-(x * x)))
    else:
        for v in range(vector_count):
            store(sums, v, sin(2.0 * load(sums, v)))
