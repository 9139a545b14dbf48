import io

import gymnasium
import numpy as np
import pytest

import hyperntm
from hyperntm.evaluation.returns import processes
from hyperntm.evolution import State
from hyperntm.evolution.returns import ReturnSample
from support.environments import Cue

SMALL = {"population": 20, "episodes": 4}


@pytest.mark.parametrize(("gain", "offset"), [(1e9, -5e9), (1e-6, 0.0)])
def test_returns_of_any_sign_and_size_are_solved(gain, offset):
    settings = hyperntm.resolve(env=lambda: Cue(gain, offset), target=offset + gain, generations=60)
    result = hyperntm.evolve(settings, seed=103)
    assert result.solved
    assert result.fitness == pytest.approx(offset + gain, rel=1e-9)
    assert hyperntm.evaluate(result.champion).fitness == pytest.approx(offset + gain, rel=1e-9)
    assert offset <= result.curve[0].mean_score < offset + gain


def test_a_lucky_genome_without_memory_is_no_solution():
    settings = hyperntm.resolve(env="Cue-v0", registers=0, generations=30, episode_growth=0)
    result = hyperntm.evolve(settings.replace(target=0.7))  # two episodes often exceed it
    assert settings.target == 1
    assert not result.solved
    assert result.fitness < 0.7


def test_without_a_target_a_run_uses_its_budget():
    settings = hyperntm.resolve(env=Cue, generations=3, options={"gain": 2}, **SMALL)
    result = hyperntm.evolve(settings)
    assert (settings.target, result.solved, len(result.curve)) == (None, False, 3)
    assert hyperntm.evaluate(result.champion).per_sequence.max() == 2
    assert hyperntm.evaluate(result.champion, options={"gain": 3}).per_sequence.max() == 3


def test_checkpoints_and_processes_do_not_change_a_search(monkeypatch):
    monkeypatch.setattr(processes, "START_DELAY_SECONDS", 0)
    settings = hyperntm.resolve(
        env=lambda: gymnasium.make("Pendulum-v1", max_episode_steps=10), restart_after=2, **SMALL
    )
    with hyperntm.Evolution(settings, 1) as one, hyperntm.Evolution(settings, 1, threads=2) as two:
        (expected, _), (state, _) = one.step(one.begin()), two.step(two.begin())
        (worker,) = two._return_search.pool._workers
        if not worker.is_idle():
            worker.receive()
        start_seconds = worker.cpu_seconds
        for _ in range(8):
            np.savez(file := io.BytesIO(), **state.to_arrays())
            state, row = two.step(State.from_arrays(np.load(io.BytesIO(file.getvalue()))))
            expected, expected_row = one.step(expected)
            assert row == expected_row
        np.testing.assert_equal(state.to_arrays(), expected.to_arrays())
        assert worker.cpu_seconds > start_seconds
    assert worker._process.returncode == 0


def test_two_factories_that_begin_alike_stay_apart():
    def create_factory(limit):
        def create_environment():
            environment = Cue()
            reset = environment.reset

            def reset_with_gain(*, seed, options=None):
                environment.gain = 1 if seed < 100 else limit
                return reset(seed=seed)

            environment.reset = reset_with_gain
            return environment

        return create_environment

    both = [hyperntm.resolve(env=create_factory(n), generations=1, **SMALL) for n in (2, 3)]
    champions = [hyperntm.evolve(settings).champion for settings in both]
    assert [hyperntm.evaluate(c).per_sequence.max() for c in champions] == [2, 3]


def test_a_starting_genome_keeps_its_input_scaling():
    budget = {"generations": 1, "population": 4, "episodes": 1}
    first, second = (
        hyperntm.resolve(env="Pendulum-v1", options={"g": g}, **budget) for g in (1, 50)
    )
    start = hyperntm.evolve(first).champion
    assert second.spaces != first.spaces
    assert hyperntm.evolve(second, start=start).champion.machine.spaces == first.spaces


def test_a_sample_pools_its_parts():
    returns = np.random.default_rng(0).normal(1e9, 10, 400)
    sample = ReturnSample().extend(returns[:7]).extend(returns[7:])
    assert sample == pytest.approx((400, returns.mean(), 400 * returns.var()))
    margin = 2 * returns.std(ddof=1) / 20
    assert sample.reaches_target(returns.mean() - 1.01 * margin, 0)
    assert not sample.reaches_target(returns.mean() - 0.99 * margin, 0)
    assert not ReturnSample().extend(returns[:99]).reaches_target(0, 1e9)


def test_a_small_sample_must_allow_for_one_failure():
    sample = ReturnSample().extend(np.full(100, -90.0))
    assert sample.reaches_target(-100, failure=-200)
    assert not sample.reaches_target(-100, failure=-500)
    assert sample.extend(np.full(300, -90.0)).reaches_target(-90, failure=-500)
