"""Evaluating a population of circuits on the bit-sliced kernel."""

from concurrent.futures import Executor
from typing import cast

import numpy as np

from hyperntm.algorithms.base import Candidates, Scores
from hyperntm.encodings.cgp.circuit import CircuitBatch
from hyperntm.rollout.bitsliced.evaluator import BitslicedEvaluator
from hyperntm.rollout.bitsliced.packing import EpisodeBatch


class CircuitPopulationEvaluator:
    """Scores circuits on the episodes that they come with, a slice of them on each thread."""

    def __init__(self, executor: Executor | None = None, thread_count: int = 1) -> None:
        """`executor` provides `thread_count - 1` threads beside the caller's."""
        self._executor, self._thread_count = executor, thread_count if executor else 1
        self._workers: list[BitslicedEvaluator] = []

    def evaluate_population(self, candidates: Candidates[CircuitBatch], generation: int) -> Scores:
        """Each circuit's accuracy, and its negated error count on each episode."""
        (layout, genes), batch = candidates.genomes, cast(EpisodeBatch, candidates.episodes)
        if not self._workers or self._workers[0].layout is not layout:
            worker_count = min(self._thread_count, len(genes))
            self._workers = [BitslicedEvaluator(layout) for _ in range(worker_count)]
        slices = np.array_split(genes, len(self._workers))
        futures = [
            self._executor.submit(worker.count_errors, part, batch)
            for worker, part in zip(self._workers[1:], slices[1:], strict=True)
            if self._executor
        ]
        errors = self._workers[0].count_errors(slices[0], batch)
        if futures:
            errors = np.concatenate([errors, *(future.result() for future in futures)])
        return Scores(1 - errors.sum(axis=1) / batch.answer_count, np.negative(errors, out=errors))
