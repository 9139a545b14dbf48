"""The kernels that draw and mutate genes."""

from typing import NamedTuple

from hyperntm.compiled.arrays import DOUBLE, Ints, Ints2
from hyperntm.compiled.jit import inline, kernel, routine
from hyperntm.compiled.random import below, uniform
from hyperntm.encodings.cgp.analysis import (
    ActiveGraph,
    compute_truth_table,
    depends_on_source,
    hash_neuron,
    mark_active_nodes,
)
from hyperntm.encodings.cgp.circuit import (
    ARITY,
    BIAS,
    COMPARATOR,
    GENE_SIZE,
    KIND,
    MULTIPLEXER,
    PARITY,
    SOURCE,
    THRESHOLD,
    WEIGHT,
    CircuitGenes,
    PopulationGenes,
)
from hyperntm.encodings.cgp.layout import IS_VECTOR, SOURCE_LIMIT, Topology

# The operators, in the order of `MutationRates`.
_NEURON, _SOURCE, _CONNECTION, _WEIGHT, _TEMPLATE, _INSERTION, _BIAS = range(7)
_MAX_ATTEMPTS = 10_000  # bounds the search for an active change; the mean is below 20


class MutationRates(NamedTuple):
    """Probabilities. The first six choose an operator; the rest of the time the bias is drawn."""

    neuron: float = 0.12  # redraw the whole gene
    source: float = 0.22
    connection: float = 0.2  # a source and its weight
    weight: float = 0.15
    template: float = 0.15  # replace the gene with one that is typical of its role
    insertion: float = 0.1  # move the function to an unused hidden neuron, and add a condition
    inactive_template: float = 0.8  # an inactive neuron takes a template, before the choice above
    repetition: float = 0.5  # after an active change, make another


class GeneDistribution(NamedTuple):
    """Tables that are sampled uniformly; an entry is repeated to make it more likely."""

    sources: Ints2  # (2, entries): signals in rising order, for scalar and for vector neurons
    source_counts: Ints  # (neurons,): the length of the prefix of `sources` that it may read
    neurons: Ints  # which neuron mutates
    kinds: Ints
    weights: Ints
    biases: Ints
    thresholds: Ints2  # (real channels, entries): threshold codes
    templates: PopulationGenes  # genes that are typical of each neuron's role


@inline
def _draw_entry(table: Ints, rng: Ints) -> int:
    return table[below(rng, len(table))]


@inline
def _draw_operator(rates: MutationRates, rng: Ints) -> int:
    remainder = uniform(rng)
    for operator in range(_BIAS):
        remainder -= rates[operator]
        if remainder < 0:
            return operator
    return _BIAS


@inline
def _draw_source(topology: Topology, distribution: GeneDistribution, neuron: int, rng: Ints) -> int:
    is_vector = topology.signals[topology.first_neuron + neuron, IS_VECTOR]
    return distribution.sources[is_vector, below(rng, distribution.source_counts[neuron])]


@routine
def _draw_gene(
    topology: Topology, distribution: GeneDistribution, genes: CircuitGenes, neuron: int, rng: Ints
) -> None:
    if topology.first_neuron + neuron < topology.first_hidden:
        channel = below(rng, len(distribution.thresholds))
        genes[neuron, KIND], genes[neuron, SOURCE] = COMPARATOR, channel
        genes[neuron, BIAS] = _draw_entry(distribution.thresholds[channel], rng)
        return
    genes[neuron, KIND] = _draw_entry(distribution.kinds, rng)
    genes[neuron, BIAS] = _draw_entry(distribution.biases, rng)
    for position in range(ARITY):
        genes[neuron, SOURCE + position] = _draw_source(topology, distribution, neuron, rng)
        genes[neuron, WEIGHT + position] = _draw_entry(distribution.weights, rng)


@routine
def _insert_neuron(
    topology: Topology, is_active: Ints, genes: CircuitGenes, neuron: int, rng: Ints
) -> bool:
    """Copy the gene to an inactive hidden neuron that it can read. Return whether one exists."""
    signals, signal = topology.signals, topology.first_neuron + neuron
    table, first = compute_truth_table(genes, neuron), topology.first_hidden
    for position in range(ARITY):
        if depends_on_source(table, position):
            first = max(first, genes[neuron, SOURCE + position] + 1)
    count = min(signals[signal, SOURCE_LIMIT], topology.first_output) - first
    start = below(rng, count)
    for offset in range(count):
        hidden = first + (start + offset) % count
        if not is_active[hidden] and signals[hidden, IS_VECTOR] == signals[signal, IS_VECTOR]:
            row = hidden - topology.first_neuron
            for column in range(GENE_SIZE):
                genes[row, column] = genes[neuron, column]
            for column in range(SOURCE, SOURCE + ARITY):
                if genes[row, column] >= hidden:  # the table does not depend on this source
                    genes[row, column] = below(rng, hidden)
            genes[neuron, SOURCE + 1], is_active[hidden] = hidden, 1
            return True
    return False


@routine
def _combine_sources(genes: CircuitGenes, neuron: int, rng: Ints) -> None:
    """Make the neuron a function of source 1 under a condition: AND, OR, XOR or a multiplexer."""
    operation, sign = below(rng, 4), 1 - 2 * below(rng, 2)
    genes[neuron, WEIGHT], genes[neuron, WEIGHT + 1], genes[neuron, WEIGHT + 2] = sign, 1, 0
    genes[neuron, KIND], genes[neuron, BIAS] = THRESHOLD, sign < 0
    if operation == 0:
        genes[neuron, BIAS] -= 1
    elif operation == 1:
        genes[neuron, KIND] = PARITY
    elif operation == 2:
        genes[neuron, KIND] = MULTIPLEXER
        genes[neuron, WEIGHT + 2] = -1 if below(rng, 4) == 0 else 1


@inline
def _mutate_gene(
    topology: Topology,
    distribution: GeneDistribution,
    rates: MutationRates,
    is_active: Ints,
    genes: CircuitGenes,
    neuron: int,
    rng: Ints,
) -> None:
    operator, position = _draw_operator(rates, rng), below(rng, ARITY)
    if not is_active[topology.first_neuron + neuron] and uniform(rng) < rates.inactive_template:
        operator = _TEMPLATE
    if operator == _NEURON or genes[neuron, KIND] == COMPARATOR:
        _draw_gene(topology, distribution, genes, neuron, rng)
        return
    source = _draw_source(topology, distribution, neuron, rng)
    weight = _draw_entry(distribution.weights, rng)
    if operator == _SOURCE:
        genes[neuron, SOURCE + position] = source
    elif operator == _CONNECTION:
        genes[neuron, SOURCE + position], genes[neuron, WEIGHT + position] = source, weight
    elif operator == _WEIGHT:
        genes[neuron, WEIGHT + position] = weight
    elif operator == _TEMPLATE:
        template = below(rng, len(distribution.templates))
        for column in range(GENE_SIZE):
            genes[neuron, column] = distribution.templates[template, neuron, column]
    elif operator == _INSERTION:
        if is_active[topology.first_neuron + neuron] and _insert_neuron(
            topology, is_active, genes, neuron, rng
        ):
            genes[neuron, SOURCE] = source
            genes[neuron, SOURCE + 2] = _draw_source(topology, distribution, neuron, rng)
            _combine_sources(genes, neuron, rng)
    else:
        genes[neuron, BIAS] = _draw_entry(distribution.biases, rng)


@routine
def _hash_gene(genes: CircuitGenes, neuron: int) -> int:
    return hash_neuron(genes, neuron, compute_truth_table(genes, neuron))


@kernel(DOUBLE)
def fill_random_genes(
    topology: Topology, distribution: GeneDistribution, rng: Ints, population: PopulationGenes
) -> None:
    """Draw every gene of a zeroed `population`."""
    for index in range(len(population)):
        for neuron in range(population.shape[1]):
            _draw_gene(topology, distribution, population[index], neuron, rng)


@kernel(DOUBLE)
def mutate_in_place(
    topology: Topology,
    distribution: GeneDistribution,
    rates: MutationRates,
    graph: ActiveGraph,
    rng: Ints,
    population: PopulationGenes,
) -> None:
    """Mutate each genome until an active neuron's function changes (Goldman and Punch 2013), so
    that inactive neurons drift without costing an evaluation."""
    for index in range(len(population)):
        genes = population[index]
        mark_active_nodes(topology, genes, graph, False)
        for _ in range(_MAX_ATTEMPTS):
            neuron = _draw_entry(distribution.neurons, rng)
            is_active = graph.is_active[topology.first_neuron + neuron]
            old_hash = _hash_gene(genes, neuron) if is_active else 0
            _mutate_gene(topology, distribution, rates, graph.is_active, genes, neuron, rng)
            if (
                is_active
                and old_hash != _hash_gene(genes, neuron)
                and uniform(rng) >= rates.repetition
            ):
                break
