import numpy as np
import pytest

import hyperntm


def score_recall(genome):
    """For outputting the first input's sign a step later: -1e6 for each wrong answer."""
    policy, scores = hyperntm.Policy(genome), []
    for sign in -1, 1:
        policy.reset()
        policy.step([sign, 1])
        scores.append(-1e6 * ((policy.step([0, 0])[0] > 0.5) != (sign > 0)))
    return scores


@pytest.mark.parametrize(
    "settings",
    [{}, {"recipe": "neat", "population": 30, "episodes": 2, "parent_selection": "lexicase"}],
)
def test_a_fitness_function_in_any_units_is_optimized(settings):
    optimizer = hyperntm.Optimizer({"cue": 1, "start": 1}, 1, seed=100, **settings)
    while optimizer.fitness < 0 and optimizer.state.generation < 50:
        genomes = optimizer.ask()
        optimizer.tell([score_recall(genome) for genome in genomes])
    champion = hyperntm.parse_genome(hyperntm.to_json(optimizer.champion).encode())
    assert score_recall(champion) == [0, 0]
    assert hyperntm.Policy(champion).inputs == {"cue": 1, "start": 1}
    with pytest.raises(hyperntm.InputError, match="ask and tell"):
        hyperntm.evaluate(champion)


def test_a_refused_tell_changes_nothing():
    optimizer = hyperntm.Optimizer(2, 1)
    with pytest.raises(hyperntm.InputError, match="call ask before"):
        optimizer.tell([1])
    genomes = optimizer.ask()
    for scores, message in ([1], "expected shape"), ([0] * 31 + [np.nan], "genome 31 is NaN"):
        with pytest.raises(hyperntm.InputError, match=message):
            optimizer.tell(scores)
    assert optimizer.ask() == genomes
    optimizer.tell(np.arange(32) - 100)
    assert (optimizer.champion, optimizer.fitness) == (genomes[-1], -69)
    assert optimizer.ask()[0] != genomes[0]


@pytest.mark.parametrize("inputs", [0, 1.5, {}, {"a": "b"}, 10**9])
def test_invalid_channels_are_refused(inputs):
    with pytest.raises(hyperntm.InputError, match="inputs"):
        hyperntm.Optimizer(inputs, 1)
