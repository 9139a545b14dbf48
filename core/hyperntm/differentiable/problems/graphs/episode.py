"""The episode format of the graph tasks: the edge list, then query, planning and answer phases.

A step's input is a (source, edge, destination) triple of three-digit labels and two flags, for the
start of a phase and for a step with a target. Its output is the nine digits of a triple.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.base import TrainingEpisode
from hyperntm.differentiable.problems.graphs.generation import LABEL_COUNT, Graph

Triple = tuple[int, int, int]
BLANK = -1
BLANK_TRIPLE = (BLANK, BLANK, BLANK)
PLANNING_STEPS = 10
DIGIT_WEIGHTS = np.array([100, 10, 1])
# A label's three one-hot digits. The last row, at index `BLANK`, is zero.
LABEL_CODES = np.zeros((LABEL_COUNT + 1, 3, 10), np.float32)
LABEL_CODES[:-1] = np.eye(10)[np.arange(LABEL_COUNT)[:, None] // DIGIT_WEIGHTS % 10]


def encode_triples(triples: Sequence[Triple]) -> np.ndarray:
    """(triples, 9, 10) one-hot digits, which are zero for a `BLANK` label."""
    return LABEL_CODES[np.array(triples)].reshape(-1, 9, 10)


def decode_triple(answer: np.ndarray) -> Triple:
    """The labels that the (9,) digits of `answer` represent."""
    return tuple((answer.reshape(3, 3) @ DIGIT_WEIGHTS).tolist())


def sample_item[Item](rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def sample_walk(rng: Generator, graph: Graph, node: int, length: int) -> list[Triple]:
    """`length` consecutive edges from `node`, each chosen uniformly."""
    walk = []
    for _ in range(length):
        walk.append((node, *sample_item(rng, list(graph[node].items()))))
        node = walk[-1][2]
    return walk


@dataclass
class Query:
    """A prompt and its answer, which is a walk from the prompt's first node unless overridden."""

    graph: Graph
    prompt: list[Triple]
    answer: list[Triple]

    planning_steps: ClassVar[int] = 0

    @property
    def start(self) -> int:
        return self.prompt[0][0]

    @property
    def step_count(self) -> int:
        return len(self.prompt) + self.planning_steps + len(self.answer)

    def sample_baseline(self, rng: Generator) -> list[Triple]:
        """The answer of a random walk."""
        return sample_walk(rng, self.graph, self.start, len(self.answer))

    def compute_hints(self, answer_targets: np.ndarray) -> np.ndarray:
        """The (steps, 9, 10) targets of the steps that directly precede `answer_targets`."""
        raise NotImplementedError


class GraphEpisode[QueryType: Query](TrainingEpisode):
    """A graph and queries on it. One incorrect digit makes the whole episode incorrect."""

    def __init__(self, rng: Generator, queries: Sequence[QueryType]) -> None:
        graph = queries[0].graph
        edges = [(node, *edge) for node in graph for edge in graph[node].items()]
        triples = [edges[index] for index in rng.permutation(len(edges))]
        phase_starts: list[int] = []
        self.queries = queries
        self.answer_steps: list[range] = []  # by query
        for query in queries:
            stop = len(triples) + query.step_count
            self.answer_steps.append(range(stop - len(query.answer), stop))
            phase_starts += len(triples), len(triples) + len(query.prompt), stop - len(query.answer)
            triples += query.prompt + [BLANK_TRIPLE] * (query.step_count - len(query.prompt))
        target_steps = [step for steps in self.answer_steps for step in steps]
        self.inputs = np.zeros((len(triples), 92), np.float32)
        self.inputs[:, :90] = encode_triples(triples).reshape(-1, 90)
        self.inputs[phase_starts, 90] = self.inputs[target_steps, 91] = 1
        self.targets = np.zeros((len(triples), 9, 10), np.float32)
        self.targets[target_steps] = encode_triples([t for query in queries for t in query.answer])

    def add_hints(self) -> None:
        for query, steps in zip(self.queries, self.answer_steps, strict=True):
            hints = query.compute_hints(self.targets[steps])
            self.targets[steps.start - len(hints) : steps.start] = hints

    def count_errors(self, answers: np.ndarray) -> tuple[int, int]:
        return min(super().count_errors(answers)[0], 1), 1

    def sample_baseline_answers(self, rng: Generator) -> np.ndarray:
        triples = [triple for query in self.queries for triple in query.sample_baseline(rng)]
        answers = np.zeros(self.targets.shape[:2], int)
        answers[self.target_mask] = encode_triples(triples).argmax(2)
        return answers
