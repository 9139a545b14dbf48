"""Mutation under the genome's validity check, selection and simplification."""

import numpy as np
import pytest

from hyperntm.algorithms.cgp import variation
from hyperntm.algorithms.cgp.algorithm import get_luby_term
from hyperntm.algorithms.cgp.distribution import build_distribution, list_thresholds
from hyperntm.algorithms.cgp.settings import CgpSettings
from hyperntm.algorithms.cgp.shapes import draw_shape
from hyperntm.algorithms.cgp.simplification import measure_sizes, simplify_genes
from hyperntm.encodings.cgp.circuit import build_circuit
from hyperntm.encodings.cgp.interface import ChannelGroup, TaskInterface
from hyperntm.rollout.bitsliced.evaluator import BitslicedEvaluator
from hyperntm.rollout.bitsliced.packing import pack_episodes
from hyperntm.rollout.bitsliced.stepping import MachineStepper
from hyperntm.tasks.base import Episode
from support.reference_cgp import draw_episode, draw_genome, draw_layout


@pytest.mark.parametrize("seed", range(20))
def test_mutation_keeps_genomes_valid(seed):
    rng = np.random.default_rng(seed)
    layout = draw_layout(rng)
    thresholds = list_thresholds(layout.interface, [draw_episode(rng, layout.interface, 9)])
    distribution = build_distribution(layout, thresholds)
    parents = variation.initialize_population(distribution, 4, seed)
    for key in range(50):
        original = parents.copy()
        offspring = variation.create_offspring(layout, distribution, 0.25, parents, key)
        assert np.array_equal(parents, original)
        assert (offspring != parents).any(axis=(1, 2)).tolist() == [False, False, True, True]
        parents = offspring
        build_circuit(layout.interface, layout.shape, offspring[2 + key % 2])


@pytest.mark.parametrize("method", ["lexicase", "truncation", "novelty"])
def test_the_elite_is_the_last_genome_with_the_least_error(method):
    errors = np.random.default_rng(0).integers(1, 9, (50, 20), np.int32)
    errors[[7, 30]] = 0
    indices = variation.select_parents(CgpSettings(parent_selection=method), errors, 1)
    assert (len(indices), indices[0]) == (50, 30)
    if method == "truncation":
        assert errors[indices].sum(axis=1).max() <= np.sort(errors.sum(axis=1))[9]


def test_luby_sequence():
    assert "".join(str(get_luby_term(index)) for index in range(1, 16)) == "112112411211248"


def test_simplification_shrinks_a_genome_and_keeps_it_exact():
    rng = np.random.default_rng(0)
    layout = draw_layout(rng)
    genome, interface = draw_genome(rng, layout), layout.interface._replace(is_one_hot=False)
    stepper, episodes = MachineStepper(genome), []
    for _ in range(8):
        inputs, _, mask = draw_episode(rng, interface, 6)
        stepper.reset()
        episodes.append(Episode(inputs, np.array([stepper.step(row) for row in inputs]), mask))
    evaluator, batch = BitslicedEvaluator(layout), pack_episodes(interface, episodes)
    distribution = build_distribution(layout, list_thresholds(interface, episodes))
    genes = simplify_genes(evaluator, distribution, genome.genes, [batch], rng)
    build_circuit(layout.interface, layout.shape, genes)
    assert not evaluator.count_errors(genes[None], batch).any()
    assert measure_sizes(layout, genes[None]) < measure_sizes(layout, genome.genes[None])


def test_a_failed_validation_gives_scalable_shapes_the_widest_cells():
    groups = (ChannelGroup("bits", 6, is_scalable=True),)
    interface = TaskInterface(groups, groups, False)

    def list_cell_vectors(needs_wide_cells):
        rngs = map(np.random.default_rng, range(30))
        shapes = (draw_shape(interface, CgpSettings(), 1, rng, needs_wide_cells) for rng in rngs)
        return {shape.cell_vectors for shape in shapes}

    assert (list_cell_vectors(False), list_cell_vectors(True)) == ({1, 2, 3}, {3})
