"""Traversal: given a start node and a walk's edge labels, output each triple of the walk."""

from numpy.random import Generator

from hyperntm.differentiable.problems.graphs import generation
from hyperntm.differentiable.problems.graphs.base import GraphProblem, QuerySampler
from hyperntm.differentiable.problems.graphs.episode import BLANK, Query, sample_item, sample_walk
from hyperntm.differentiable.problems.graphs.generation import Graph


class Traversal(GraphProblem):
    max_length = 100
    generalisation_test = "underground", generation.UNDERGROUND, (1, 2, 7)
    paper_lessons = """
        3-10/2-4/1     3-10/2-4/1-2   5-10/2-4/1-3   5-10/2-4/1-4   10-15/2-4/1-4
        10-15/2-4/1-5  10-20/2-4/1-5  10-20/2-4/1-6  10-30/2-4/1-6  10-30/2-4/1-7
        10-30/2-4/1-8  10-30/2-4/1-9  10-40/2-6/1-10 10-40/2-6/1-20"""

    def create_query_sampler(self, rng: Generator, graph: Graph) -> QuerySampler:
        def sample_query(length: int) -> Query:
            start = sample_item(rng, list(graph))
            walk = sample_walk(rng, graph, start, length)
            prompt = [(BLANK if n else start, edge, BLANK) for n, (_, edge, _) in enumerate(walk)]
            return Query(graph, prompt, walk)

        return sample_query
