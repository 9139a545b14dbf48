"""Inference: output the destination of a relation, which is a fixed sequence of edge labels."""

from functools import cache

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.graphs import generation
from hyperntm.differentiable.problems.graphs.base import GraphProblem, QuerySampler
from hyperntm.differentiable.problems.graphs.episode import (
    BLANK,
    PLANNING_STEPS,
    Query,
    Triple,
    encode_triples,
    sample_walk,
)
from hyperntm.differentiable.problems.graphs.generation import LABEL_COUNT, Graph


def _create_relations() -> dict[int, list[int]]:
    """Each label's chain of edge labels, the same for all runs.

    Labels 0 to 9 are the edges themselves. 100 random chains of each length from 2 to 5 follow.
    """
    rng = np.random.default_rng(0)
    chains = [[edge] for edge in range(10)]
    for length in range(2, 6):
        numbers = rng.choice(10**length, (100, 1), replace=False)
        chains += (numbers // 10 ** np.arange(length) % 10).tolist()
    return dict(enumerate(chains))


RELATIONS = _create_relations()
LABELS_BY_LENGTH = {
    n: [k for k, chain in RELATIONS.items() if len(chain) == n] for n in range(1, 6)
}
CHAINS_BY_LENGTH = {
    n: np.array([RELATIONS[k] for k in labels]) for n, labels in LABELS_BY_LENGTH.items()
}


class RelationQuery(Query):
    """The prompt is a start node and a relation, and the answer completes the triple."""

    planning_steps = PLANNING_STEPS

    def sample_baseline(self, rng: Generator) -> list[Triple]:
        [(start, label, _)] = self.prompt
        return [(start, label, sample_walk(rng, self.graph, start, len(RELATIONS[label]))[-1][2])]

    def compute_hints(self, answer_targets: np.ndarray) -> np.ndarray:
        """The relation's edges, one at each step. The answer fills the remaining steps."""
        [(node, label, _)], walk = self.prompt, []
        for edge in RELATIONS[label]:
            walk.append((node, edge, node := self.graph[node][edge]))
        return encode_triples(walk + self.answer * (PLANNING_STEPS - len(walk)))


class Inference(GraphProblem):
    """Relations have the labels 10 to 409. Their edge sequences never appear in the input."""

    edge_label_count = 10
    query_count = 3
    generalisation_test = "family", generation.FAMILY, (2, 3, 4)
    paper_lessons = """
        3/2/2          3-5/2/2        4-6/2-4/2      4-6/2-4/2      6-12/2-4/2     12-18/2-4/2
        4-6/2-4/2-3    6-12/2-4/2-3   12-18/2-4/2-3  4-6/2-4/2-4    4-6/2-4/2-4    6-12/2-4/2-4
        12-18/2-4/2-4  4-6/2-4/2-5    6-12/2-4/2-5   12-18/2-4/2-5  20-25/2-4/2-5"""

    def create_query_sampler(self, rng: Generator, graph: Graph) -> QuerySampler:
        nodes = list(graph)
        transitions = np.full((LABEL_COUNT + 1, self.edge_label_count), BLANK)  # BLANK is absorbing
        for node, edges in graph.items():
            transitions[node, list(edges)] = list(edges.values())

        @cache
        def list_answers(length: int) -> np.ndarray:
            """The (triples, 3) starts, relations and destinations that the graph has."""
            ends = np.array(nodes)[:, None]
            for edge in CHAINS_BY_LENGTH[length].T:
                ends = transitions[ends, edge]
            rows, columns = np.nonzero(ends != BLANK)
            starts, labels = np.take(nodes, rows), np.take(LABELS_BY_LENGTH[length], columns)
            return np.stack([starts, labels, ends[rows, columns]], 1)

        def sample_query(length: int) -> Query | None:
            if not len(answers := list_answers(length)):
                return None
            start, label, end = answers[rng.integers(len(answers))].tolist()
            return RelationQuery(graph, [(start, label, BLANK)], [(start, label, end)])

        return sample_query
