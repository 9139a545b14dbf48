"""Rollouts in chunks against the reference equations, and rollouts that follow the solver."""

import numpy as np

from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.problems.base import TrainingEpisode
from hyperntm.differentiable.problems.graphs.shortest_path import ShortestPath
from hyperntm.differentiable.rollout import run_episodes
from hyperntm.differentiable.settings import Architecture
from support import reference_dnc as reference


def assert_matches_reference(episodes, **settings):
    """The answers must be those that the reference gives for each episode's final inputs."""
    rng, architecture = np.random.default_rng(0), Architecture(model="lstm", hidden=8, **settings)
    output_shape = episodes[0].targets.shape[1:]
    network = RecurrentNetwork(architecture, episodes[0].inputs.shape[1], np.prod(output_shape))
    weights = {name: rng.normal(size=shape) for name, shape in network.get_weight_shapes().items()}
    all_answers = run_episodes(network, weights, episodes, batch_size=len(episodes) + 1)
    for episode, answers in zip(episodes, all_answers, strict=True):
        logits = reference.run_network(architecture, weights, episode.inputs)
        expected = logits.reshape(-1, *output_shape).argmax(2)
        np.testing.assert_equal(answers[episode.target_mask], expected[episode.target_mask])


def test_a_bidirectional_rollout_spans_chunks_and_lengths():
    rng = np.random.default_rng(0)
    episodes = [TrainingEpisode(rng.random((n, 3)), np.ones((n, 2, 4))) for n in (1, 12, 13, 30)]
    assert_matches_reference(episodes, backward_hidden=3, embedding=2)


def test_an_interactive_rollout_reads_the_inputs_that_its_answers_set():
    episodes = ShortestPath().sample_batch(np.random.default_rng(0), 7, 6)
    assert_matches_reference(episodes)
    assert all(episode.inputs[-1, :90].any() for episode in episodes)


def test_an_interactive_rollout_answers_each_query_of_an_episode():
    episodes = ShortestPath(episode_steps=60).sample_batch(np.random.default_rng(0), 4, 6)
    assert min(len(episode.queries) for episode in episodes) > 1
    assert_matches_reference(episodes)


def test_the_solver_follows_a_shortest_path():
    rng = np.random.default_rng(0)
    for episode in ShortestPath(episode_steps=96).sample_batch(rng, 10, 20):
        episode.follow_solver(rng)
        assert episode.count_errors(episode.targets.argmax(2)) == (0, 1)
        for steps in episode.answer_steps:
            moves = episode.targets[steps].reshape(-1, 90)
            np.testing.assert_equal(episode.inputs[steps, :90], [np.zeros(90), *moves[:-1]])
