"""Allocation, species and complexity regulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.algorithms.neat.mutation import MutationConfig
from hyperntm.algorithms.neat.parents import create_parent_selector
from hyperntm.algorithms.neat.population import Population
from hyperntm.algorithms.neat.regulation import initialize_regulation, update_regulation
from hyperntm.algorithms.neat.reproduction import ReproductionConfig, reproduce_population
from hyperntm.algorithms.neat.settings import NeatSettings
from hyperntm.algorithms.neat.speciation import assign_species
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import GENE
from support.strategies import generators

# Deleting a genome's only link cannot apply, so each child shows its parent by its weight.
CLONING = MutationConfig(6, 3, 4, 1.0, 0, 0, np.array([0.0, 0.0, 0.0, 1.0]))
ASEXUAL = ReproductionConfig(elitism=0.02, selection=0.2, crossover=0.0, interspecies=0.0)


def build_tagged_population(scores, species):
    genomes = GenomeBatch.concatenate(
        *(np.array([(1, 7, 0, 0, i)], GENE) for i in range(len(scores)))
    )
    return Population(genomes, np.array(scores, float), np.array(species), np.arange(len(scores)))


def get_parent_indices(population):
    return population.genomes.genes["weight"].astype(int)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(generators, st.integers(1, 16), st.integers(16, 200), st.sampled_from([0, 0.3, None]))
def test_the_size_is_exact_and_the_best_survives(rng, count, size, score):
    species = rng.permutation([*range(count), *rng.integers(count, size=size - count)])
    scores = rng.random(size) ** 20 if score is None else np.full(size, score)
    config = ReproductionConfig(*rng.random(4) * 0.9)
    children, survivors = reproduce_population(
        build_tagged_population(scores, species), size, config, CLONING, 1
    )
    assert np.diff(children.genomes.starts).tolist() == [1] * size
    survivor_count = len(survivors)
    kept = get_parent_indices(children)[:survivor_count]
    assert np.array_equal(kept, survivors)
    assert scores[kept].max() == scores.max()
    assert np.array_equal(children.scores[:survivor_count], scores[kept])
    assert np.array_equal(children.species[:survivor_count], species[kept])
    assert np.array_equal(children.episode_seeds[:survivor_count], kept)


@pytest.mark.parametrize("method", ["lexicase", "novelty"])
def test_specialists_become_parents_while_elites_survive_by_score(method):
    episode_scores = np.full((40, 3), 0.6, np.float32)
    episode_scores[[0, 1]] = 0.61
    episode_scores[[10, 11]] = [1, 0, 0]  # one specialist in each species
    parents = build_tagged_population(episode_scores.mean(axis=1), np.arange(40) % 2)
    selector = create_parent_selector(method, episode_scores)
    config = ASEXUAL._replace(elitism=0.05)
    children, survivors = reproduce_population(parents, 400, config, CLONING, 1, selector)
    assert survivors.tolist() == [0, 1]
    counts = np.bincount(get_parent_indices(children), minlength=40)
    assert counts[[10, 11]].min() > 30  # truncation gives 0, and a uniform choice 10
    assert counts[::2].sum() == 200
    if method == "lexicase":
        assert np.flatnonzero(counts).tolist() == [0, 1, 10, 11]


def test_species_sizes_follow_mean_scores_and_selection_follows_individual_scores():
    scores = np.r_[0.9, 0.3, np.full(8, 0.1), np.full(90, 0.55)]
    parents = build_tagged_population(scores, [0] * 10 + [1] * 90)
    generations = [
        get_parent_indices(reproduce_population(parents, 100, ASEXUAL, CLONING, key)[0])
        for key in range(300)
    ]
    species_sizes = [(generation < 10).sum() for generation in generations]
    assert set(species_sizes) == {26, 27}
    assert np.mean(species_sizes) == pytest.approx(100 * 0.2 / 0.75, abs=0.1)
    counts = np.bincount(np.concatenate(generations), minlength=100)
    assert np.flatnonzero(counts).tolist() == [0, 1, *range(10, 28)]
    assert (counts[0] - 300) / counts[1] == pytest.approx(3, rel=0.1)


def run_reference_k_means(genomes, species, count):
    def compute_centroid(members):
        genes = {gene for member in members for gene in member}
        return {gene: sum(m.get(gene, 0) for m in members) / len(members) for gene in genes}

    def compute_distance(one, other):
        shared = one.keys() & other.keys()
        return sum(abs(one[g] - other[g]) for g in shared) + 10 * len(one.keys() ^ other.keys())

    if len(set(species)) < count:
        species = list(range(count))
    for iteration in range(6):
        assigned = list(zip(genomes, species, strict=False))
        centroids = [compute_centroid([g for g, s in assigned if s == k]) for k in range(count)]
        distances = np.array([[compute_distance(g, c) for c in centroids] for g in genomes])
        kept = [] if iteration else species
        species = kept + distances.argmin(axis=1).tolist()[len(kept) :]
        for empty in sorted(set(range(count)) - set(species)):
            movable = [i for i, own in enumerate(species) if species.count(own) > 1]
            species[max(movable, key=lambda i: distances[i].min())] = empty
    return species


@settings(max_examples=40, derandomize=True, deadline=None)
@given(generators, st.integers(1, 10), st.integers(0, 25), st.sampled_from([6, 400]))
def test_species_match_the_reference_k_means(rng, count, survivor_count, pool):
    genomes = [
        {source: rng.normal() for source in sorted(set(rng.integers(pool, size=12).tolist()))}
        for _ in range(50)
    ]
    arrays = [np.array([(s, 500, 0, 0, w) for s, w in genome.items()], GENE) for genome in genomes]
    population = Population.from_genomes(GenomeBatch.concatenate(*arrays))
    population.species[:survivor_count] = old = rng.integers(count, size=survivor_count).tolist()
    assign_species(population, survivor_count, count)
    assert population.species.tolist() == run_reference_k_means(genomes, old, count)


def find_phase_changes(means, **changes):
    neat_settings = NeatSettings(population=10, **changes)
    state, pruning = initialize_regulation(neat_settings, 10 * means[0]), []
    for mean in means:
        state = update_regulation(neat_settings, state, 10 * mean)
        pruning.append(state.simplifying_generations > 0)
    return (1 + np.flatnonzero(np.diff(pruning))).tolist(), state.ceiling


def test_pruning_lasts_over_ten_generations_and_sets_the_ceiling_anew():
    assert find_phase_changes([20] * 5 + [31] + [25] * 30) == ([5, 16], 35)


def test_pruning_continues_while_the_moving_average_falls():
    assert find_phase_changes([30] * 100 + [41] + [20] * 150) == ([100, 201], 30)


def test_pruning_continues_above_an_absolute_ceiling():
    assert find_phase_changes([20] * 99 + [60] * 30 + [49], ceiling=50, relative_ceiling=False) == (
        [99, 129],
        50,
    )
