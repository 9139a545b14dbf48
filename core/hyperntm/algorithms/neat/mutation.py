"""The four mutations.

Each changes the first `count` genes of a buffer that has capacity for one more, and returns the new
count, or UNCHANGED if it cannot apply.
"""

from typing import NamedTuple

from hyperntm.compiled.arrays import Floats, Ints, Ints2
from hyperntm.compiled.jit import inline, routine
from hyperntm.compiled.random import below, mix64, next_key, normal, signed, uniform
from hyperntm.genome.batch import Genes
from hyperntm.genome.operations import (
    can_add_link,
    find_first_incoming,
    find_function,
    get_endpoints,
    get_functions,
    get_link_key,
    has_target,
    insert_gene,
    remove_gene,
)

UNCHANGED = -1
MAX_LINK_ATTEMPTS = 5
# Ids of new nodes lie in [FIRST_NEW_NODE, 2 * FIRST_NEW_NODE), above those of any seed genome.
FIRST_NEW_NODE = 2**30


class MutationConfig(NamedTuple):
    inputs: int
    outputs: int
    functions: int  # the number of activation functions for a new node
    weight_range: float
    frozen_first: int  # genes that end at nodes in [frozen_first, frozen_end) never change
    frozen_end: int
    probabilities: Floats  # of the mutations, in the order of this file


@routine
def mutate_genes(
    genes: Genes, count: int, config: MutationConfig, rng: Ints, scratch: Ints2
) -> int:
    """Apply one mutation, sampling again from the others if it cannot apply."""
    untried = 0b1111
    while untried:
        total = 0.0
        for operator in range(4):
            total += config.probabilities[operator] * (untried >> operator & 1)
        operator, threshold = 0, uniform(rng) * total
        while operator < 4:
            probability = config.probabilities[operator] * (untried >> operator & 1)
            if threshold < probability:
                break
            operator, threshold = operator + 1, threshold - probability
        if operator == 0:
            new_count = mutate_weights(genes, count, config, rng, scratch)
        elif operator == 1:
            new_count = add_node(genes, count, config, rng)
        elif operator == 2:
            new_count = add_link(genes, count, config, rng, scratch)
        elif operator == 3:
            new_count = delete_link(genes, count, config, rng)
        else:
            break
        if new_count != UNCHANGED:
            return new_count
        untried -= 1 << operator
    return count


@routine
def mutate_weights(
    genes: Genes, count: int, config: MutationConfig, rng: Ints, scratch: Ints2
) -> int:
    frozen_start, frozen_count = _find_frozen_range(genes[:count], config)
    mutable_count = count - frozen_count
    if not mutable_count:
        return UNCHANGED
    scheme = uniform(rng)
    reinitializes = scheme >= 0.909
    mutation_count = 1 + below(rng, 3 if reinitializes else 4)
    if mutation_count == 4:
        mutation_count = max(1, int(0.02 * mutable_count + uniform(rng)))
    order = scratch[0]
    for i in range(mutable_count):
        order[i] = i if i < frozen_start else i + frozen_count
    # A partial Fisher-Yates shuffle, so that no gene is selected twice.
    for i in range(min(mutation_count, mutable_count)):
        index = i + below(rng, mutable_count - i)
        gene, order[index] = genes[order[index]], order[i]
        if reinitializes:
            weight = config.weight_range * signed(rng)
        else:
            weight = gene.weight + normal(rng) * (0.02 if scheme < 0.455 else 1.0)
        gene.weight = min(max(weight, -config.weight_range), config.weight_range)
    return count


@routine
def add_node(genes: Genes, count: int, config: MutationConfig, rng: Ints) -> int:
    split = _select_mutable_gene(genes[:count], config, rng)
    if split < 0:
        return UNCHANGED
    # Hashing gives one split one id throughout a run, with no table to keep.
    node = FIRST_NEW_NODE + mix64(get_link_key(genes, split)) % FIRST_NEW_NODE
    while find_function(genes[:count], node) >= 0:
        node = FIRST_NEW_NODE + next_key(rng) % FIRST_NEW_NODE
    function, weight = below(rng, config.functions), genes[split].weight
    (source, target), functions = get_endpoints(genes, split), get_functions(genes, split)
    remove_gene(genes[:count], split)
    insert_gene(genes[:count], (source, node), (functions[0], function), weight)
    insert_gene(genes[: count + 1], (node, target), (function, functions[1]), config.weight_range)
    return count + 1


@routine
def add_link(genes: Genes, count: int, config: MutationConfig, rng: Ints, scratch: Ints2) -> int:
    hidden, first_hidden = scratch[2], 1 + config.inputs + config.outputs
    hidden_count = _list_hidden_nodes(genes[:count], config, hidden)
    for _ in range(MAX_LINK_ATTEMPTS):
        index = below(rng, 1 + config.inputs + hidden_count)
        source = index if index <= config.inputs else hidden[index - config.inputs - 1]
        index = below(rng, config.outputs + hidden_count) - config.outputs
        target = first_hidden + index if index < 0 else hidden[index]
        is_frozen = config.frozen_first <= target < config.frozen_end
        if not is_frozen and can_add_link(genes[:count], source, target, scratch):
            weight = config.weight_range * signed(rng)
            insert_gene(genes[: count + 1], (source, target), (0, 0), weight)
            return count + 1
    return UNCHANGED


@routine
def delete_link(genes: Genes, count: int, config: MutationConfig, rng: Ints) -> int:
    """Deleting a hidden node's last link also deletes the node."""
    index = _select_mutable_gene(genes[:count], config, rng)
    if index < 0 or count < 2:
        return UNCHANGED
    remove_gene(genes[:count], index)
    return count - 1


@inline
def _find_frozen_range(genes: Genes, config: MutationConfig) -> tuple[int, int]:
    """The index of the first frozen gene, and the frozen gene count."""
    if config.frozen_first == config.frozen_end:
        return 0, 0
    first = find_first_incoming(genes, config.frozen_first)
    return first, find_first_incoming(genes, config.frozen_end) - first


@routine
def _select_mutable_gene(genes: Genes, config: MutationConfig, rng: Ints) -> int:
    """The index of a random gene that is not frozen, or -1."""
    frozen_start, frozen_count = _find_frozen_range(genes, config)
    if frozen_count == len(genes):
        return -1
    index = below(rng, len(genes) - frozen_count)
    return index if index < frozen_start else index + frozen_count


@routine
def _list_hidden_nodes(genes: Genes, config: MutationConfig, hidden: Ints) -> int:
    last_output, count = config.inputs + config.outputs, 0
    for i in range(len(genes)):
        source, target = get_endpoints(genes, i)
        if target > last_output and not has_target(genes, i + 1, target):
            hidden[count], count = target, count + 1
        # A node that has lost its incoming links is listed by its first outgoing one.
        if (
            source > last_output
            and not has_target(genes, find_first_incoming(genes, source), source)
            and find_function(genes[:i], source) < 0
        ):
            hidden[count], count = source, count + 1
    return count
