"""The graph tasks against reference solvers that use only the network's inputs."""

from itertools import islice

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from hyperntm.differentiable.problems.graphs import generation
from hyperntm.differentiable.problems.graphs.inference import RELATIONS, Inference
from hyperntm.differentiable.problems.graphs.shortest_path import ShortestPath
from hyperntm.differentiable.problems.graphs.traversal import Traversal


def decode_triple(values):
    labels = values[:90].reshape(3, 3, 10)
    return tuple(int("".join(map(str, x.argmax(1)))) if x.any() else None for x in labels)


def parse_episode(episode):
    """The edges by source and label, and the triples of each later phase."""
    edges, *phases = np.split(episode.inputs, np.flatnonzero(episode.inputs[:, 90]))
    graph = {
        (source, label): destination for source, label, destination in map(decode_triple, edges)
    }
    assert len(graph) == len(edges)
    assert (episode.inputs[:, 91] == episode.target_mask).all()
    return graph, [list(map(decode_triple, phase)) for phase in phases]


def encode_digits(move):
    return np.array([int(digit) for label in move for digit in f"{label:03}"])


def count_errors(episode, moves):
    answers = np.zeros(episode.targets.shape[:2], int)
    answers[episode.target_mask] = list(map(encode_digits, moves))
    return episode.count_errors(answers)


def compute_distances(graph):
    """By source, then by destination."""
    nodes = sorted({source for source, _ in graph})
    adjacent = np.zeros((len(nodes),) * 2)
    for (source, _), destination in graph.items():
        adjacent[nodes.index(source), nodes.index(destination)] = 1
    rows = (dict(zip(nodes, row, strict=True)) for row in shortest_path(adjacent))
    return dict(zip(nodes, rows, strict=True))


def sample_episodes(problem):
    rng = np.random.default_rng(0)
    for lesson in range(1, problem.lesson_count + 1):
        yield from problem.sample_held_out("test", rng, lesson, 4)
    for test in problem.create_generalisation_tests(rng).values():
        yield from islice(test, 4)


def test_traversal():
    for episode in sample_episodes(Traversal()):
        graph, (query, _) = parse_episode(episode)
        walk = [(None, None, query[0][0])]
        for _, label, _ in query:
            walk.append((walk[-1][2], label, graph[walk[-1][2], label]))
        assert count_errors(episode, walk[1:]) == (0, 1)
        assert count_errors(episode, [*walk[1:-1], (*walk[-1][:2], walk[-1][2] ^ 1)]) == (1, 1)


def test_inference():
    problem = Inference()
    chains = [tuple(RELATIONS[label]) for label in range(10, 410)]
    assert len(set(chains)) == 400
    for episode in sample_episodes(problem):
        graph, phases = parse_episode(episode)
        answers = []
        for [(start, relation, destination_input)] in phases[::3]:
            node = start
            for label in chains[relation - 10]:
                node = graph[node, label]
            answers.append((start, relation, node))
            assert destination_input is None
        assert all(plan == [(None,) * 3] * 10 for plan in phases[1::3])
        assert count_errors(episode, answers) == (0, 1)


def test_any_shortest_path_is_correct_and_is_fed_back():
    rng = np.random.default_rng(1)
    for episode in sample_episodes(ShortestPath()):
        graph, ([(node, _, end)], _, answer) = parse_episode(episode)
        distances = {source: row[end] for source, row in compute_distances(graph).items()}
        assert distances[node] == len(answer)
        path = []
        for step in np.flatnonzero(episode.target_mask):
            assert decode_triple(episode.inputs[step]) == (path[-1] if path else (None,) * 3)
            optimal_moves = [
                (*edge, destination)
                for edge, destination in graph.items()
                if edge[0] == node and distances[destination] < distances[node]
            ]
            path.append(optimal_moves[rng.integers(len(optimal_moves))])
            episode.apply_answer(step, encode_digits(path[-1]))
            assert decode_triple(episode.targets[step].ravel()) == path[-1]
            node = path[-1][2]
        assert count_errors(episode, path) == (0, 1)
        assert count_errors(episode, path[::-1]) == (1, 1)


def test_inference_hints_follow_the_relation_and_change_no_input():
    for episode in sample_episodes(Inference()):
        graph, phases = parse_episode(episode)
        inputs, expected = episode.inputs.copy(), []
        for [(start, relation, _)] in phases[::3]:
            walk = [(None, None, start)]
            for label in RELATIONS[relation]:
                walk.append((walk[-1][2], label, graph[walk[-1][2], label]))
            expected += (walk[1:] + [(start, relation, walk[-1][2])] * 10)[:11]
        episode.add_hints()
        assert [decode_triple(t.ravel()) for t in episode.targets[episode.target_mask]] == expected
        assert (episode.inputs == inputs).all()


def test_shortest_path_hints_are_the_search_levels_and_then_the_path():
    def compute_mean_target(moves):
        return np.mean([np.eye(10)[encode_digits(move)] for move in moves], 0) if moves else 0

    for episode in sample_episodes(ShortestPath()):
        graph, ([(_, _, end)], _, answer) = parse_episode(episode)
        distances, length = compute_distances(graph), len(answer)
        episode.follow_solver(np.random.default_rng(0))
        episode.add_hints()
        hints = episode.targets[-length - 11 : -length]
        for level in range(1, 5):
            moves = [
                (source, label, node)
                for (source, label), node in graph.items()
                if distances[source][end] == distances[node][end] + 1 == level
            ]
            np.testing.assert_allclose(hints[level - 1], compute_mean_target(moves), atol=1e-6)
        np.testing.assert_equal(hints[5 : 5 + length], episode.targets[-length:])
        assert not hints[[4, *range(5 + length, 11)]].any()


def test_custom_lessons_set_the_graph_sizes_and_query_lengths():
    problem, rng = Traversal("4/2/1, 7/3/5-6"), np.random.default_rng(0)
    assert problem.lesson_count == 2
    for lesson, expected in (1, {(8, 1)}), (2, {(21, 5), (21, 6)}):
        episodes = map(parse_episode, problem.sample_held_out("test", rng, lesson, 20))
        assert {(len(graph), len(phases[0])) for graph, phases in episodes} == expected


@pytest.mark.parametrize(
    ("problem_class", "query_steps"), [(Traversal, 4), (Inference, 12), (ShortestPath, 13)]
)
def test_only_training_episodes_are_filled_with_queries(problem_class, query_steps):
    problem, rng = problem_class("8/2/2", episode_steps=90), np.random.default_rng(0)
    expected_length = 90 - (90 - 16) % query_steps
    assert {len(episode.inputs) for episode in problem.sample_batch(rng, 1, 9)} == {expected_length}
    held_out = problem.sample_held_out("validation", rng, 1, 9)
    assert {len(episode.inputs) for episode in held_out} == {16 + problem.query_count * query_steps}


def test_an_episode_of_several_paths_is_correct_only_if_each_is():
    problem, rng = ShortestPath("12/2-3/2-3", episode_steps=90), np.random.default_rng(0)
    for episode in problem.sample_batch(rng, 1, 10):
        graph, phases = parse_episode(episode)
        distances, steps, moves = compute_distances(graph), np.flatnonzero(episode.target_mask), []
        for [(node, _, end)] in phases[::3]:
            while node != end:
                edges = [(*edge, target) for edge, target in graph.items() if edge[0] == node]
                moves.append(min(edges, key=lambda move: distances[move[2]][end]))
                node = moves[-1][2]
        for step, move in zip(steps, moves, strict=True):
            episode.apply_answer(step, encode_digits(move))
        assert [decode_triple(episode.targets[step].ravel()) for step in steps] == moves
        assert [decode_triple(episode.inputs[step]) for step in steps[1:2]] == moves[:1]
        assert len(phases) > 3
        assert count_errors(episode, moves) == (0, 1)
        assert count_errors(episode, [*moves[:-1], moves[-2]]) == (1, 1)


def test_teacher_forcing_applies_only_in_training():
    def compute_forced_fraction(episodes):
        for episode in episodes:
            episode.apply_answer(len(episode.inputs) - 2, np.zeros(9, int))
        return np.mean([decode_triple(episode.inputs[-1]) != (0, 0, 0) for episode in episodes])

    problem, rng = ShortestPath(), np.random.default_rng(0)
    assert compute_forced_fraction(problem.sample_batch(rng, 1, 300)) == pytest.approx(
        0.8, abs=0.07
    )
    assert compute_forced_fraction(list(problem.sample_held_out("test", rng, 1, 50))) == 0


def test_baseline_accuracy_is_the_inverse_out_degree():
    rng = np.random.default_rng(0)
    is_correct, probabilities = [], []
    for episode in Traversal().sample_held_out("test", rng, 1, 400):
        graph, ([(start, _, _)], _) = parse_episode(episode)
        probabilities.append(1 / sum(source == start for source, _ in graph))
        is_correct.append(1 - episode.count_errors(episode.sample_baseline_answers(rng))[0])
    assert np.mean(is_correct) == pytest.approx(np.mean(probabilities), abs=0.07)


@pytest.mark.parametrize("named_edges", [generation.UNDERGROUND, generation.FAMILY])
def test_fixed_graphs_keep_every_edge_under_new_labels(named_edges):
    graph = generation.relabel_graph(np.random.default_rng(0), named_edges, 1000)
    assert sum(map(len, graph.values())) == len(named_edges) <= Traversal.min_test_rows
