"""The `cgp` search through the public interface."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from hyperntm import Evolution, InputError, evaluate, evolve, resolve
from hyperntm.algorithms.cgp import schedule
from hyperntm.encodings.hyperneat.nodes import build_locality_seed
from hyperntm.evaluation.exact import run_paper_tests, run_scaling_test
from hyperntm.evolution import State
from hyperntm.tasks.registry import load_task
from support.string_tasks import Noise, ReservedThreshold, RunningThreshold

# Restarts and counterexamples happen within a few generations.
QUICK = {"population": 24, "batch_generations": 3, "restart_after": 3}


@pytest.fixture(scope="module")
def copy_champion():
    return evolve(resolve("cgp"), 100).champion


def run_generations(search, state, generation):
    while state.generation < generation:
        state, _ = search.step(state)
    return state


def assert_same_state(one, other):
    one, other = one.to_arrays(), other.to_arrays()
    assert one.keys() == other.keys()
    assert all(np.array_equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize(
    ("task", "seed", "generations", "expected"),
    [
        ("copy", 100, 2, "2bb43096e7414332"),
        ("parity-check", 100, 2, "b06ebf0eca57d134"),
        ("reverse-string", 100, 6, "1ff9c1688690f714"),
        ("missing-duplicate", 100, 4, "9af9518e31335142"),
        ("cycle-navigation", 110, 321, "62b1a4c3f126d7ac"),  # after two restarts
        ("repeat-copy", 100, 60, "67ae109e77aa4f0d"),  # unsolved, with comparators and a countdown
    ],
)
def test_a_seed_keeps_its_champion(task, seed, generations, expected):
    """A change to these hashes changes released results, and so needs a new algorithm version."""
    result = evolve(resolve("cgp", task=task, generations=generations), seed)
    _, shape, genes = result.champion.circuit
    text = repr((tuple(shape), genes.tolist()))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == expected
    assert result.solved == (task != "repeat-copy")
    assert all(0 <= row.mean_score <= row.fitness <= 1 for row in result.curve)


@pytest.mark.parametrize("method", ["lexicase", "truncation", "novelty"])
def test_a_search_resumes_exactly_at_any_generation_and_thread_count(method):
    settings = resolve(task="odds-first", max_length=6, parent_selection=method, **QUICK)
    search, states = Evolution(settings, 100), []
    for _ in range(15):
        states.append(search.step(states[-1] if states else search.begin())[0])
    assert states[-1].population.restart
    with Evolution(settings, 100, threads=3) as other:
        for state in *reversed(states[:-1]), search.begin():
            restored = State.from_arrays(state.to_arrays())
            assert_same_state(other.step(restored)[0], states[state.generation])


@pytest.mark.parametrize(
    ("key", "index", "value"),
    [
        ("cgp_genomes", (3, 5, 1), 10_000),
        ("cgp_genomes", (3, 5, 0), -1),
        ("cgp_shape", 0, 9),
        ("cgp_shape", 1, -1),
        ("cgp_champion", 0, 0),
        ("cgp_restart", (), -1),
        ("cgp_champion_error_rate", (), np.nan),
        ("cgp_counterexamples", None, np.array([[0, 256]])),
        ("cgp_counterexamples", None, np.zeros((65, 2), np.int64)),
        ("cgp_genomes", None, np.zeros((4, 3, 8), np.int32)),
    ],
)
def test_a_damaged_checkpoint_is_refused(key, index, value):
    search = Evolution(resolve(task="odds-first", max_length=3, **QUICK), 100)
    arrays = {k: v.copy() for k, v in search.step(search.begin())[0].to_arrays().items()}
    if index is None:
        arrays[key] = value
    else:
        arrays[key][index] = value
    with pytest.raises(ValueError, match=r"(?i)expect|must be"):
        State.from_arrays(arrays)


def test_a_copy_champion_is_exact_at_any_size(copy_champion):
    assert copy_champion.is_scalable
    assert run_paper_tests(copy_champion) == {"testing": 1, "generalisation": 1}
    assert run_scaling_test(copy_champion, 300) == 1
    assert evaluate(copy_champion, 1, length=10_000, episodes=2).fitness == 1
    assert evaluate(copy_champion, sequences=[[[0, 1], [1, 1]], [[0, 0]]]).fitness == 1
    with pytest.raises(InputError, match="could fill a tape"):
        evaluate(copy_champion, 1_000_000, length=1000)


def test_a_starting_genome_transfers_to_another_size(copy_champion):
    result = evolve(resolve("cgp", bits=17), 101, copy_champion)
    assert (result.solved, len(result.curve), result.champion.machine.bits) == (True, 1, 17)
    with pytest.raises(InputError, match="heads, but heads = 9"):
        Evolution(resolve("cgp", heads=9), start=copy_champion)
    with pytest.raises(InputError, match="does not fit this task"):
        Evolution(resolve(task="parity-check"), start=copy_champion)
    with pytest.raises(InputError, match="encoding is 'cgp', but the recipe's is 'hyperneat'"):
        Evolution(resolve(), start=copy_champion)
    with pytest.raises(InputError, match="encoding is 'hyperneat', but the recipe's is 'cgp'"):
        Evolution(resolve("cgp"), start=build_locality_seed(resolve().machine))


def test_without_stop_the_search_uses_its_budget_and_keeps_its_champion(copy_champion):
    result = evolve(resolve("cgp", stop=False, generations=5), 100)
    assert (len(result.curve), result.solved, result.champion) == (5, True, copy_champion)


def test_a_real_valued_input_is_solved_without_a_tape():
    result = evolve(resolve(task=RunningThreshold, heads=0, generations=2000), 100)
    assert result.solved
    assert result.champion.circuit.shape[:2] == (0, 0)
    assert evaluate(result.champion, length=1000, episodes=3).fitness == 1


def test_a_target_below_1_tolerates_noise():
    result = evolve(resolve(task=Noise, target=0.9, generations=100, max_length=12), 100)
    assert (result.solved, len(result.curve)) == (True, 20)
    assert 0.9 < evaluate(result.champion).fitness < 1


def test_restart_after_0_never_restarts():
    search = Evolution(resolve(task=Noise, **QUICK | {"restart_after": 0}), 100)
    assert run_generations(search, search.begin(), 20).population.restart == 0


@pytest.mark.parametrize(
    ("task", "changes", "expected"),
    [
        (RunningThreshold, {}, (1, 100)),
        (RunningThreshold, {"min_length": 4, "max_length": 6}, (4, 6)),
        (ReservedThreshold, {}, (3, 20)),
        ("parity-check", {}, (1, 40)),
    ],
)
def test_a_search_sees_exactly_the_permitted_lengths(task, changes, expected, monkeypatch):
    lengths, generate = [], schedule.generate_episode

    def record_length(task, rng, length, **keywords):
        lengths.append(length)
        return generate(task, rng, length, **keywords)

    monkeypatch.setattr(schedule, "generate_episode", record_length)
    assert evolve(resolve(task=task, generations=500, **changes), 100).solved
    assert (min(lengths), max(lengths)) == expected


def test_a_network_on_a_task_with_test_lengths_is_tested_by_accuracy():
    champion = evolve(resolve("neat", task="parity-check", generations=1), 100).champion
    correct_count = run_paper_tests(champion)["generalisation"] * 460  # one answer for each length
    assert 150 < round(correct_count) == pytest.approx(correct_count)


def test_the_example_is_solved_by_default():
    path = Path(__file__).parents[3] / "examples/divisible.py"
    result = evolve(resolve(task=f"{path}:DivisibleByThree", generations=1000), 100)
    assert evaluate(result.champion, length=500).fitness == 1


def test_generalisation_is_the_accuracy_over_the_test_lengths(monkeypatch):
    champion = evolve(resolve(task="parity-check"), 100).champion
    lengths, task_class = [], load_task("parity-check")
    generate = task_class.episode
    monkeypatch.setattr(
        task_class, "episode", lambda *args: lengths.append(args[2]) or generate(*args)
    )
    assert run_paper_tests(champion) == {"testing": 1, "generalisation": 1}
    assert sorted(lengths[100:]) == list(range(41, 501))
    assert not champion.is_scalable
