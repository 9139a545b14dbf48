"""What the graph tasks share: a curriculum of random graphs, and tests on a fixed graph."""

import re
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.base import (
    Episodes,
    IntRange,
    Problem,
    TrainingEpisode,
    parse_curriculum,
    sample_integer,
)
from hyperntm.differentiable.problems.graphs import generation
from hyperntm.differentiable.problems.graphs.episode import GraphEpisode, Query
from hyperntm.differentiable.problems.graphs.generation import LABEL_COUNT, Graph, NamedEdges
from hyperntm.validation.errors import InputError

# Samples a query of the given length on one graph, or returns None if it finds none.
QuerySampler = Callable[[int], Query | None]

LESSON_PATTERN = re.compile(r"/".join([r"[0-9]{1,9}(-[0-9]{1,9})?"] * 3))
MAX_LESSONS = 100
MAX_NODES = 200
MAX_DEGREE = 10
FEASIBILITY_ATTEMPTS = 1000  # graphs in which a lesson of the user's must have its longest query
TEST_QUERIES = 128


class GraphProblem(Problem):
    input_size, group_count, class_count = 92, 9, 10
    solved_threshold = 0.1
    edge_label_count = LABEL_COUNT
    query_count = 1
    max_length = 5  # of a path or relation
    episode_class: ClassVar[type[GraphEpisode]] = GraphEpisode
    paper_lessons: ClassVar[str]  # each is nodes/out-degree/path or relation length
    generalisation_test: tuple[str, NamedEdges, tuple[int, ...]]  # name, graph, query lengths

    def __init__(self, lessons: str = "", episode_steps: int = 0) -> None:
        """`lessons` replaces `paper_lessons`. Training episodes are filled to `episode_steps`.

        Raises:
            InputError: A lesson is malformed, out of range, or has no query of its length.
        """
        self.curriculum = self._parse_lessons(lessons) or parse_curriculum(self.paper_lessons)
        self.lesson_count, self.episode_steps = len(self.curriculum), episode_steps

    def create_query_sampler(self, rng: Generator, graph: Graph) -> QuerySampler:
        raise NotImplementedError

    def sample_episode(self, rng: Generator, lesson: int) -> TrainingEpisode:
        return self._sample_lesson(rng, lesson, 0)

    def sample_training_episode(self, rng: Generator, lesson: int) -> TrainingEpisode:
        return self._sample_lesson(rng, lesson, self.episode_steps)

    def create_generalisation_tests(self, rng: Generator) -> dict[str, Episodes]:
        name, named_edges, lengths = self.generalisation_test
        create_graph = partial(generation.relabel_graph, rng, named_edges, self.edge_label_count)

        def sample_test_set(length: int) -> Episodes:
            for _ in range(TEST_QUERIES):
                queries, _ = self._sample_queries(rng, create_graph, [length])
                yield self.episode_class(rng, queries)

        return {f"{name}-{length}": sample_test_set(length) for length in lengths}

    def _sample_lesson(self, rng: Generator, lesson: int, max_steps: int) -> TrainingEpisode:
        """`query_count` queries, and more while the episode has at most `max_steps` steps."""
        nodes, degree, length = self.curriculum[lesson - 1]
        lengths = [sample_integer(rng, length) for _ in range(self.query_count)]
        create_graph = partial(generation.sample_graph, rng, nodes, degree, self.edge_label_count)
        queries, sample_query = self._sample_queries(rng, create_graph, lengths)
        steps = sum(map(len, queries[0].graph.values())) + sum(
            query.step_count for query in queries
        )
        while steps < max_steps:
            if query := sample_query(sample_integer(rng, length)):
                steps += query.step_count
                if steps <= max_steps:
                    queries.append(query)
        return self.episode_class(rng, queries)

    def _sample_queries(
        self, rng: Generator, create_graph: Callable[[], Graph], lengths: list[int]
    ) -> tuple[list[Query], QuerySampler]:
        """A query of each length, on the first graph that has them all."""
        while True:
            sample_query = self.create_query_sampler(rng, create_graph())
            queries: list[Query] = []
            while query := sample_query(lengths[len(queries)]):
                queries.append(query)
                if len(queries) == len(lengths):
                    return queries, sample_query

    def _parse_lessons(self, text: str) -> list[tuple[IntRange, ...]]:
        entries = text.replace(",", " ").split()
        if len(entries) > MAX_LESSONS:
            raise InputError(f"lessons has {len(entries)} entries; the limit is {MAX_LESSONS}")
        return list(map(self._parse_lesson, entries))

    def _parse_lesson(self, text: str) -> tuple[IntRange, ...]:
        if not LESSON_PATTERN.fullmatch(text):
            raise InputError(f"lesson {text!r} is not NODES/DEGREE/LENGTH, such as 5-10/2-4/3")
        [lesson] = parse_curriculum(text)
        limits = ("nodes", 2, MAX_NODES), ("degree", 1, MAX_DEGREE), ("length", 1, self.max_length)
        for (low, high), (name, minimum, maximum) in zip(lesson, limits, strict=True):
            if not minimum <= low <= high <= maximum:
                raise InputError(
                    f"lesson {text!r}: {name} must be an ascending range within {minimum}-{maximum}"
                )
        (nodes, degree, (_, length)), rng = lesson, np.random.default_rng(0)
        for _ in range(FEASIBILITY_ATTEMPTS):
            graph = generation.sample_graph(rng, nodes, degree, self.edge_label_count)
            if self.create_query_sampler(rng, graph)(length):
                return lesson
        raise InputError(
            f"lesson {text!r}: none of {FEASIBILITY_ATTEMPTS} graphs has a query of length {length}"
        )
