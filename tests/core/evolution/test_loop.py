"""Whole searches through the Python API."""

import io
from pathlib import Path

import numpy as np
import pytest

import hyperntm
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat.nodes import build_locality_seed
from hyperntm.evaluation.exact import run_paper_tests, run_scaling_test
from hyperntm.evolution import Evolution, State
from hyperntm.validation.errors import InputError

RECIPES = [
    "robust",
    "paper-seeded",
    "paper-unseeded",
    "paper-neat",
    "paper-text",
    "paper-text-neat",
]
# Genomes grow quickly, so that buffers are reallocated and simplification starts.
HIGH_MUTATION = {"population": 40, "add_node": 0.3, "add_link": 0.6, "ceiling": 4, "stop": False}


def resolve_small(recipe, **changes):
    return hyperntm.resolve(recipe, **{"bits": 3, "generations": 60} | HIGH_MUTATION | changes)


PER_EPISODE_SELECTIONS = [
    resolve_small("robust", parent_selection="lexicase", restart_after=7, heads=2, registers=1),
    resolve_small("neat", parent_selection="novelty", scoring="accuracy", heads=2, tapes=2),
    resolve_small("neat", parent_selection="lexicase", sampling="fresh", heads=0),
]


def test_a_restart_on_fresh_episodes_keeps_a_better_champion():
    settings = hyperntm.resolve(
        "interactive", task="double-t-maze", population=60, restart_after=25
    )
    with Evolution(settings, 100) as search:
        state, metrics = search.step(search.begin())
        while not metrics.restart:
            assert state.generation < 200
            state, metrics = search.step(state)
        restarted, metrics = search.step(state)
        assert search.champion(restarted) == search.champion(state)
        assert restarted.fitness > metrics.fitness


def round_trip_state(state):
    file = io.BytesIO()
    np.savez(file, **state.to_arrays())
    return State.from_arrays(dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False)))


@pytest.mark.parametrize("seed", range(3))
def test_the_main_job_copies_long_sequences_of_1000_bits(seed):
    result = hyperntm.evolve(hyperntm.resolve(), seed)
    assert result.solved
    assert min(run_paper_tests(result.champion).values()) >= 0.999
    assert run_scaling_test(result.champion) >= 0.999


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_seed_gives_one_result_at_any_thread_count(recipe):
    one, three = (hyperntm.evolve(resolve_small(recipe), 5, threads=threads) for threads in (1, 3))
    assert one == three
    assert one.champion != hyperntm.evolve(resolve_small(recipe), 6).champion
    assert [row.generation for row in one.curve] == list(range(1, 61))
    assert one.fitness == max(row.fitness for row in one.curve) > one.curve[0].fitness
    assert {row.simplifying for row in one.curve} == {0, 1}


@pytest.mark.parametrize("settings", PER_EPISODE_SELECTIONS)
def test_per_episode_selection_gives_one_result_at_any_thread_count(settings):
    one, three = (hyperntm.evolve(settings, 5, threads=threads) for threads in (1, 3))
    assert one == three != hyperntm.evolve(settings.replace(parent_selection="truncation"), 5)


@pytest.mark.parametrize("settings", PER_EPISODE_SELECTIONS)
def test_episode_scores_follow_their_genomes_and_are_stored_only_when_needed(settings):
    with Evolution(settings) as search:
        state = search.begin()
        for _ in range(5):
            state, _ = search.step(state)
    arrays = state.to_arrays()
    assert arrays["episode_scores"].mean(axis=1) == pytest.approx(arrays["scores"], abs=1e-6)
    with pytest.raises(ValueError, match="'episode_scores': expected 40 rows"):
        State.from_arrays(arrays | {"episode_scores": arrays["episode_scores"][1:]})
    with Evolution(settings.replace(parent_selection="truncation")) as search:
        assert "episode_scores" not in search.step(search.begin())[0].to_arrays()
        with pytest.raises(InputError, match="not from parent_selection = 'truncation'"):
            search.step(state)


@pytest.mark.parametrize(
    "settings",
    [
        resolve_small("paper-neat"),
        resolve_small("robust", restart_after=7),
        resolve_small("paper-seeded", sampling="fresh"),
        *PER_EPISODE_SELECTIONS,
    ],
)
def test_a_resumed_search_equals_an_uninterrupted_one(settings):
    uninterrupted, curve = hyperntm.evolve(settings, 1), []
    state = Evolution(settings, 1).begin()
    for budget in 1, 2, 17, 60:
        with Evolution(settings.replace(generations=budget), 1) as search:
            state = round_trip_state(state)
            while not search.finished(state):
                search.step(state)  # a step leaves its state as it was
                state, metrics = search.step(state)
                curve.append(metrics)
    assert (search.champion(state), curve) == (uninterrupted.champion, uninterrupted.curve)


def test_a_stagnant_search_restarts_and_keeps_its_champion():
    result = hyperntm.evolve(resolve_small("robust", restart_after=5, ceiling=1000, target=1))
    genes = np.array([row.mean_genes for row in result.curve])
    assert (np.diff(genes) < -2).any()
    assert result.fitness == max(row.fitness for row in result.curve)


def test_a_solution_must_pass_the_check_on_long_sequences():
    # One vector needs no moving head, so this target is soon met in training alone.
    overrides = {"max_length": 1, "target": 0.9, "generations": 200, "bits": 2}
    unchecked = hyperntm.evolve(hyperntm.resolve(check=False, **overrides))
    checked = hyperntm.evolve(hyperntm.resolve(**overrides))
    assert unchecked.solved
    assert run_paper_tests(unchecked.champion)["generalisation"] < 0.9
    assert len(checked.curve) > len(unchecked.curve)


def test_without_pruning_genomes_bloat():
    pruned, unpruned = (
        hyperntm.evolve(resolve_small("paper-seeded", prune=p)) for p in (True, False)
    )
    assert unpruned.curve[-1].mean_genes > 1.5 * pruned.curve[-1].mean_genes


def test_a_search_starts_from_one_exact_copy_of_its_seed_genome():
    start = hyperntm.evolve(hyperntm.resolve(bits=5)).champion
    with Evolution(hyperntm.resolve(bits=17), 0, start) as search:
        state, _ = search.step(search.begin())
    batch = state.population.members.genomes
    genomes = np.split(batch.genes, batch.starts[1:-1])
    assert np.array_equal(genomes[0], start.genes)
    assert sum(np.array_equal(genes, start.genes) for genes in genomes) < 100  # clipped weights
    assert state.solved_at == 1


def test_a_genome_that_does_not_fit_is_refused():
    seed = build_locality_seed(MachineSettings())
    seed.genes["weight"][-1] = -0.9
    with pytest.raises(InputError, match=r"gate has changed.*paper-seeded"):
        Evolution(hyperntm.resolve(), start=seed)
    with pytest.raises(InputError, match="encoding"):
        Evolution(resolve_small("paper-neat"), start=seed)
    direct = hyperntm.evolve(resolve_small("paper-neat", generations=1)).champion
    with pytest.raises(InputError, match="only CPPNs change size"):
        Evolution(resolve_small("paper-neat", bits=4), start=direct)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("starts", lambda starts: starts + 1),
        ("starts", lambda starts: starts[:0]),
        ("species", lambda species: species - 1),
        ("scores", lambda scores: scores * np.nan),
        ("draws", lambda draws: draws[1:]),
        ("genes", lambda genes: genes["weight"]),
        ("genes", lambda genes: genes[::-1]),
        ("generation", lambda generation: generation[None]),
    ],
)
def test_a_damaged_state_never_reaches_compiled_code(name, damage):
    with Evolution(resolve_small("robust")) as search:
        arrays = search.step(search.begin())[0].to_arrays()
        with pytest.raises(ValueError, match=r"checkpoint array|population"):
            search.step(State.from_arrays(arrays | {name: damage(arrays[name])}))


def test_a_float32_score_never_displaces_the_champion():
    """From generation 159 a genome leads by a float32 near-tie, and is worse in float64."""
    changes = {"sampling": "fixed", "population": 30, "generations": 171, "stop": False}
    with Evolution(hyperntm.resolve("paper-seeded", bits=3, **changes)) as search:
        state, exact_scores, gaps = search.begin(), [], []
        while not search.finished(state):
            state, metrics = search.step(state)
            exact_scores.append(metrics.fitness)
            gaps.append(state.population.scores.max() - metrics.fitness)
            assert state.fitness == max(exact_scores)
    assert max(gaps) == pytest.approx(0.08, abs=0.005)
    manual = " ".join((Path(__file__).parents[3] / "docs/method.md").read_text().split())
    assert "0.61 in float32, with an exact score of 0.53" in manual
