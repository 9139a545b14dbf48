"""`Policy` and exported modules give the outputs that `evaluate` scores."""

from statistics import fmean
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm import SupervisedTask, evaluate, evolve, resolve
from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.evaluation import trace
from hyperntm.formats.python import networks
from hyperntm.tasks.copy import Copy
from support import reference_cgp, strategies
from support.exports import create_policies, run_episode
from support.reference_impl import score_step


class Unused(SupervisedTask):
    """Only its settings are used, by circuits with channels of their own."""

    lengths: ClassVar = (1, 2)

    def inputs(self):
        return {"bit": 1}

    outputs = inputs

    def episode(self, rng, length):
        return np.ones((length, 1)), np.ones((length, 1)), np.ones(length, bool)


def score_copy(policy, scoring, sequence):
    episode = Copy(bits=sequence.shape[1]).encode_episode(sequence)
    outputs = run_episode(policy, episode.inputs)[episode.mask].tolist()
    return fmean(score_step(scoring, *pair) for pair in zip(outputs, sequence, strict=True))


@pytest.mark.parametrize("max_terms", [0, 10**6], ids=["packed", "equations"])
@pytest.mark.parametrize("genomes", [strategies.cppns, strategies.controllers])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(data=st.data())
def test_random_networks_score_as_in_evaluate(genomes, max_terms, data):
    genome = data.draw(genomes())
    bits = genome.machine.bits or data.draw(st.integers(1, 12))
    sequences = data.draw(strategies.sequences(bits, max_length=12))
    expected = evaluate(genome, sequences=sequences).per_sequence
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(networks, "MAX_EQUATION_TERMS", max_terms)
        policies = create_policies(genome, bits)
    episode = trace(genome, bits, length=20)
    for policy in policies:
        actual = [score_copy(policy, genome.machine.scoring, each) for each in sequences]
        np.testing.assert_allclose(actual, expected, atol=1e-9)
        np.testing.assert_allclose(run_episode(policy, episode.inputs), episode.outputs, atol=1e-7)


def test_random_circuits_give_the_reference_outputs():
    machine = resolve(task=Unused, heads="auto").machine
    for seed in range(150):
        rng = np.random.default_rng(seed)
        circuit = reference_cgp.draw_genome(rng, reference_cgp.draw_layout(rng))
        genome = CgpGenome(machine.replace(bits=circuit.interface.scalable_width or None), circuit)
        policies = create_policies(genome)
        for step_count in 80, 10:  # the second episode shows that `reset` leaves nothing
            inputs = reference_cgp.draw_episode(rng, circuit.interface, step_count).inputs
            expected = list(map(reference_cgp.ReferenceMachine(circuit).step, inputs))
            for policy in policies:
                np.testing.assert_array_equal(run_episode(policy, inputs), expected, f"{seed=}")


@pytest.mark.parametrize("seed", range(100, 106))
def test_unevolved_circuits_score_as_in_evaluate(seed):
    genome = evolve(resolve("cgp", bits=3, generations=1, population=2), seed).champion
    sequences = list(np.random.default_rng(seed).random((4, 7, 3)) < 0.5)
    expected = evaluate(genome, sequences=sequences).per_sequence
    for policy in create_policies(genome):
        actual = [score_copy(policy, "accuracy", each) for each in sequences]
        np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(("recipe", "seed"), [("robust", 1), ("cgp", 100)])
def test_a_champion_copies_long_sequences_of_wide_vectors(recipe, seed):
    genome = evolve(resolve(recipe, bits=9), seed).champion
    sequence = np.random.default_rng(0).random((150, 1000)) < 0.5
    for policy in create_policies(genome, 1000):
        assert score_copy(policy, "accuracy", sequence) == 1


def test_inputs_of_an_interactive_task_are_not_rounded():
    genome = evolve(resolve(task="t-maze", generations=20), 101).champion
    episode = trace(genome)
    assert (episode.inputs != episode.inputs.astype(np.float32)).any()
    for policy in create_policies(genome):
        np.testing.assert_allclose(run_episode(policy, episode.inputs), episode.outputs, atol=1e-12)
