"""Shortest path: given a start and an end node, output the path after a planning phase."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.base import TrainingEpisode
from hyperntm.differentiable.problems.graphs import generation
from hyperntm.differentiable.problems.graphs.base import GraphProblem, QuerySampler
from hyperntm.differentiable.problems.graphs.episode import (
    BLANK,
    PLANNING_STEPS,
    GraphEpisode,
    Query,
    Triple,
    decode_triple,
    encode_triples,
    sample_item,
)
from hyperntm.differentiable.problems.graphs.generation import Graph

SEARCH_STEPS = 4  # a path of 5 moves needs the nodes within 4 of its end


@dataclass
class PathQuery(Query):
    """Any shortest path is correct, so `answer` holds only a placeholder for each move."""

    distance: dict[int, int]  # to the end, from every node that can reach it

    planning_steps = PLANNING_STEPS

    def list_optimal_moves(self, node: int) -> list[Triple]:
        next_distance = self.distance.get(node, 0) - 1
        edges = self.graph[node].items()
        return [(node, edge, end) for edge, end in edges if self.distance.get(end) == next_distance]

    def is_shortest_path(self, answers: np.ndarray) -> bool:
        """Whether the (moves, 9) digits in `answers` form a shortest path."""
        node = self.start
        for move in map(decode_triple, answers):
            if move not in self.list_optimal_moves(node):
                return False
            node = move[2]
        return True

    def compute_hints(self, answer_targets: np.ndarray) -> np.ndarray:
        """A breadth-first search from the end, a step without a target, and then the path.

        Each step of the search has the mean of the optimal moves from one distance. It starts at
        the prompt's own step, whose input holds the first key.
        """
        levels: list[list[Triple]] = [[] for _ in range(SEARCH_STEPS)]
        for node, distance in self.distance.items():
            if 0 < distance <= SEARCH_STEPS:
                levels[distance - 1] += self.list_optimal_moves(node)
        hints = np.zeros((1 + PLANNING_STEPS, 9, 10), np.float32)
        for step, moves in enumerate(filter(None, levels)):
            hints[step] = encode_triples(moves).mean(0)
        hints[SEARCH_STEPS + 1 :][: len(answer_targets)] = answer_targets
        return hints


class PathEpisode(GraphEpisode[PathQuery]):
    """Each move but a path's last is fed back as the next input."""

    is_interactive = True

    def __init__(self, rng: Generator, queries: Sequence[PathQuery]) -> None:
        super().__init__(rng, queries)
        self.node = queries[0].start  # the source of the next move
        self.is_forced = np.zeros(len(self.inputs), bool)  # by step: the solver's move is fed back

    def apply_answer(self, step: int, answer: np.ndarray) -> None:
        pairs = zip(self.queries, self.answer_steps, strict=True)
        query, steps = next(pair for pair in pairs if step in pair[1])
        if step == steps.start:
            self.node = query.start
        move, optimal_moves = decode_triple(answer), query.list_optimal_moves(self.node)
        planned = move if move in optimal_moves else optimal_moves[0]
        self.targets[step] = encode_triples([planned])[0]
        if step == steps[-1]:
            return
        source, edge, destination = move
        is_edge = source == self.node and query.graph[source].get(edge) == destination
        is_valid, is_forced = is_edge and destination in query.distance, self.is_forced[step]
        # After a move that is not an edge or cannot reach the end, continue from the optimal move.
        self.node = destination if is_valid and not is_forced else planned[2]
        self.inputs[step + 1, :90] = encode_triples([planned if is_forced else move]).ravel()

    def follow_solver(self, rng: Generator) -> None:
        for query, steps in zip(self.queries, self.answer_steps, strict=True):
            path = [sample_item(rng, query.list_optimal_moves(query.start))]
            while moves := query.list_optimal_moves(path[-1][2]):
                path.append(sample_item(rng, moves))
            self.targets[steps] = codes = encode_triples(path)
            self.inputs[steps[1:], :90] = codes[:-1].reshape(-1, 90)

    def count_errors(self, answers: np.ndarray) -> tuple[int, int]:
        pairs = zip(self.queries, self.answer_steps, strict=True)
        return int(not all(query.is_shortest_path(answers[steps]) for query, steps in pairs)), 1


class ShortestPath(GraphProblem):
    solved_threshold = 0.2
    is_interactive = True
    episode_class = PathEpisode
    generalisation_test = "underground", generation.UNDERGROUND, (2, 4)
    paper_lessons = """
        5-10/1-2/2     5-20/1-2/2     10-20/1-2/2    10-20/1-2/2-3  10-20/1-3/2-3
        10-20/2-3/2-3  10-20/2-3/2-4  10-20/2-4/2-4  10-25/2-4/2-4  10-25/2-4/2-5
        10-25/2-4/2-5  15-25/2-4/2-5  15-25/2-5/2-5  20-25/2-5/2-5  20-25/2-6/2-5"""

    def create_query_sampler(self, rng: Generator, graph: Graph) -> QuerySampler:
        predecessors: dict[int, set[int]] = {node: set() for node in graph}
        for node, edges in graph.items():
            for destination in edges.values():
                predecessors[destination].add(node)

        def sample_query(length: int) -> Query | None:
            end = sample_item(rng, list(graph))
            distance: dict[int, int] = {}
            frontier, moves = {end}, 0
            while frontier:
                distance |= dict.fromkeys(sorted(frontier), moves)
                frontier = {n for node in frontier for n in predecessors[node]} - distance.keys()
                moves += 1
            if not (starts := [node for node in distance if distance[node] == length]):
                return None
            prompt = [(sample_item(rng, starts), BLANK, end)]
            return PathQuery(graph, prompt, [(0, 0, 0)] * length, distance)

        return sample_query

    def sample_batch(self, rng: Generator, lesson: int, size: int) -> list[TrainingEpisode]:
        episodes = super().sample_batch(rng, lesson, size)
        for episode in episodes:
            assert isinstance(episode, PathEpisode)
            steps = np.flatnonzero(episode.target_mask)
            episode.is_forced[steps] = rng.random(len(steps)) < 0.8
        return episodes
