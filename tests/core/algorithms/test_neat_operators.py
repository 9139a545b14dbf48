"""Mutation and crossover, a thousand times in a row under one validity checker."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.algorithms.neat.mutation import MutationConfig
from hyperntm.algorithms.neat.population import Population
from hyperntm.algorithms.neat.reproduction import ReproductionConfig, reproduce_population
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat.nodes import GATE_NODES, build_locality_seed
from hyperntm.evaluation import evaluate
from hyperntm.formats import parse_genome, to_sharpneat
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import Genome
from support import reference_impl
from support.strategies import controllers, cppns

SEED = build_locality_seed(MachineSettings(bits=3))
WEIGHTS, ADD_NODE, ADD_LINK, DELETE = np.eye(4)
STRUCTURAL = np.array([1.0, 1.0, 3.0, 2.0])


def breed_children(template, parents, probabilities, count, key=0, frozen=range(0), scores=None):
    """Mutants of one parent, or crosses of two."""
    functions = 4 if template.machine.encoding == "hyperneat" else 1
    mutation = MutationConfig(
        template.inputs, template.outputs, functions, 3.0, frozen.start, frozen.stop, probabilities
    )
    population = Population.from_genomes(GenomeBatch.concatenate(*parents))
    population.scores[:] = scores or 0.5
    config = ReproductionConfig(elitism=0.0, selection=1.0, crossover=1.0, interspecies=0.0)
    (genes, starts), *_ = reproduce_population(population, count + 1, config, mutation, key)[0]
    return np.split(genes, starts[1:-1])[1:]


def validate_genes(template, genes):
    """Refuses cycles, repeated links and links into inputs, and checks order and functions."""
    ends = genes[["target", "source"]].tolist()
    assert ends == sorted(ends)
    functions = {*genes[["source", "source_function"]].tolist()}
    functions |= {*genes[["target", "target_function"]].tolist()}
    assert len(functions) == len(dict(functions))
    assert all(f == 0 for node, f in functions if node <= template.inputs + template.outputs)
    return Genome.from_genes(template.machine, template.inputs, template.outputs, genes)


def get_weights(genes):
    return {(s, t): weight for s, t, weight in genes[["source", "target", "weight"]].tolist()}


@settings(max_examples=6, derandomize=True, deadline=None)
@given(cppns() | controllers(), st.integers(0, 2**40))
def test_a_genome_stays_valid_and_matches_the_reference_score(genome, key):
    genes = mate = genome.genes
    for iteration in range(key, key + 1000):
        parents = [genes, mate] if iteration % 10 == 0 else [genes]
        genes, mate = breed_children(genome, parents, STRUCTURAL, 2, iteration)
        if iteration % 10 < 2:
            validate_genes(genome, genes)
    evolved = parse_genome(to_sharpneat(validate_genes(genome, genes)).encode())
    sequences = list(np.random.default_rng(key).random((3, 5, genome.machine.bits or 4)) < 0.5)
    scores = evaluate(evolved, sequences=sequences).per_sequence
    assert scores == pytest.approx(reference_impl.copy_scores(evolved, sequences), abs=1e-9)


def test_no_operator_touches_a_frozen_gate():
    genes = mate = SEED.genes
    gate = genes[np.isin(genes["target"], GATE_NODES)]
    for iteration in range(1000):
        parents = [genes, mate] if iteration % 5 == 0 else [genes]
        genes, mate = breed_children(SEED, parents, STRUCTURAL, 2, iteration, frozen=GATE_NODES)
        assert np.array_equal(genes[np.isin(genes["target"], GATE_NODES)], gate)
    assert len(genes) > 2 * len(SEED.genes)


def test_a_split_keeps_the_weight_first_and_equal_splits_share_an_id():
    before, ids, functions = get_weights(SEED.genes), {}, Counter()
    for genes in breed_children(SEED, [SEED.genes], ADD_NODE, 2000):
        after = get_weights(genes)
        ((source, target),) = before.keys() - after.keys()
        (node,) = set(genes["target"].tolist()) - set(SEED.genes["target"].tolist())
        assert (after[source, node], after[node, target]) == (before[source, target], 3.0)
        assert ids.setdefault((source, target), node) == node
        functions[validate_genes(SEED, genes).hidden[12]] += 1
    assert len(set(ids.values())) == len(before) == 23
    assert all(420 < functions[function] < 580 for function in range(4))


def test_a_second_split_of_one_link_gets_another_id():
    genes = Genome.build(MachineSettings(), 6, 3, {}, [(1, 7, 0.5)]).genes
    (once,) = breed_children(SEED, [genes], ADD_NODE, 1)
    relinked = np.concatenate([genes, once])
    twice = breed_children(SEED, [relinked], ADD_NODE, 30)
    assert any((1, 7) not in get_weights(child) for child in twice)
    assert all(len(validate_genes(SEED, child).hidden) == 2 for child in twice)


def test_weight_mutation_mixes_small_steps_large_steps_and_counts():
    parent = SEED.genes.copy()
    parent["weight"] = 0
    changes = np.array(
        [child["weight"] for child in breed_children(SEED, [parent], WEIGHTS, 20_000)]
    )
    # The 2% choice also gives one gene here, but redraws do not have that choice.
    counts = np.bincount((changes != 0).sum(axis=1)) / len(changes)
    assert counts == pytest.approx([0, 0.485, 0.258, 0.258], abs=0.012)
    several = changes[(changes != 0).sum(axis=1) == 3]
    small = several[abs(several).max(axis=1) < 0.1]
    assert len(small) / len(several) == pytest.approx(0.455 / 4 / 0.258, abs=0.025)
    assert small[small != 0].std() == pytest.approx(0.02, rel=0.04)
    assert abs(changes).max() == 3.0


def test_an_inapplicable_operator_falls_back_to_another():
    single_link = Genome.build(MachineSettings(), 6, 3, {}, [(1, 7, 0.5)]).genes
    assert all(
        np.array_equal(child, single_link)
        for child in breed_children(SEED, [single_link], DELETE, 10)
    )
    assert all(
        len(child) == 2
        for child in breed_children(SEED, [single_link], DELETE + ADD_NODE / 1e6, 10)
    )


def test_crossover_follows_the_fitter_parent():
    shared = [(1, 7), (2, 7), (3, 10), (10, 8)]
    fitter = Genome.build(
        MachineSettings(), 6, 3, {10: 1}, [(*ends, 1.0) for ends in [*shared, (4, 7)]]
    )
    weaker = Genome.build(
        MachineSettings(), 6, 3, {10: 3}, [(*ends, 2.0) for ends in [*shared, (10, 9)]]
    )
    crosses = breed_children(SEED, [weaker.genes, fitter.genes], WEIGHTS, 2000, scores=[0.4, 0.6])
    assert all(validate_genes(SEED, child).hidden == {10: 1} for child in crosses)
    inherited = Counter(gene for child in crosses for gene in get_weights(child).items())
    assert inherited[(4, 7), 1.0] == 2000
    assert inherited[(10, 9), 2.0] == pytest.approx(200, abs=45)
    for ends in shared:
        assert inherited[ends, 1.0] == 2000 - inherited[ends, 2.0] == pytest.approx(1000, abs=80)
