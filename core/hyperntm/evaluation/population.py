"""Evaluating a search's genomes: in float32 for selection, and in float64 for reporting."""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np

from hyperntm.algorithms.base import Candidates, Scores
from hyperntm.compiled.arrays import DOUBLE, SINGLE, Precision
from hyperntm.config.settings import Settings
from hyperntm.encodings.base import BaseEncoding, Encoding
from hyperntm.evaluation.episodes import EpisodeEvaluator, create_evaluator
from hyperntm.evaluation.sampling import EpisodeSample, RandomStream
from hyperntm.evaluation.supervised import SupervisedEvaluator
from hyperntm.genome.batch import GenomeBatch
from hyperntm.rollout.controller import RolloutState
lazy from hyperntm.evaluation.circuits import CircuitPopulationEvaluator

# Genomes are decoded and run in chunks whose links stay in the CPU's cache.
CHUNK_LINKS = 2**18
MIN_CHUNK_SIZE, MAX_CHUNK_SIZE = 16, 512
SHORT_CHECK_EPISODES, LONG_CHECK_EPISODES = 100, 20


class ChunkEvaluator:
    """One thread's decoder and rollout state, which grow with the genomes and the episodes."""

    def __init__(self, encoding: Encoding, precision: Precision, capacity: int) -> None:
        self.encoding, self.precision, self.capacity = encoding, precision, capacity
        self._max_genes = self._max_steps = -1

    def evaluate(self, chunk: Candidates, max_genes: int, episodes: EpisodeEvaluator) -> Scores:
        if max_genes > self._max_genes or episodes.max_steps > self._max_steps:
            self._max_genes = max(self._max_genes, 2 * max_genes)
            self._max_steps = max(self._max_steps, episodes.max_steps)
            encoding, precision = self.encoding, self.precision
            self._decoder = encoding.create_decoder(precision, self.capacity, self._max_genes)
            self._state = RolloutState.allocate(
                encoding.spec, precision, self._decoder.networks, self._max_steps
            )
        networks = self._decoder.decode(chunk.genomes)
        return episodes.evaluate(networks, self._state, chunk.episode_seeds)


class PopulationEvaluator:
    """Scores a search's networks. No result depends on which thread evaluates which genome."""

    def __init__(
        self,
        encoding: Encoding,
        settings: Settings,
        seed: int,
        executor: Executor | None = None,
        thread_count: int = 1,
    ) -> None:
        """`executor` provides `thread_count - 1` threads beside the caller's."""
        self._spec, self._settings, self._seed = encoding.spec, settings, seed
        self._executor = executor
        links = self._spec.layout.input_count * self._spec.layout.output_count
        self._chunk_size = max(1, min(CHUNK_LINKS // links, MAX_CHUNK_SIZE))
        self._workers = [
            ChunkEvaluator(encoding, SINGLE, self._chunk_size) for _ in range(thread_count)
        ]
        self._exact_worker = ChunkEvaluator(encoding, DOUBLE, 1)
        self._check_episodes = [
            create_evaluator(self._spec, sample, DOUBLE, settings.scoring)
            for sample in self._list_check_samples()
        ]
        self._sample_training_episodes(0)

    def evaluate_population(self, candidates: Candidates, generation: int) -> Scores:
        """The selection score of each candidate on each training episode of `generation`.

        Raises:
            InputError: The task's code fails, or a controller exceeds a limit.
        """
        if self._settings.sampling == "fresh":
            self._sample_training_episodes(generation)
        (genomes, episode_seeds, _), count = candidates, len(candidates.episode_seeds)
        max_genes, chunks = genomes.get_max_gene_count(), iter([*self._split_range(count)])
        scores = Scores(np.empty(count), np.empty((count, self._settings.episodes), np.float32))

        def evaluate_chunks(worker: ChunkEvaluator, episodes: EpisodeEvaluator) -> None:
            for start, stop in chunks:  # shared: each thread takes the next chunk when it is idle
                chunk = Candidates(genomes.get_range(start, stop), episode_seeds[start:stop])
                result = worker.evaluate(chunk, max_genes, episodes)
                scores.mean[start:stop], scores.per_episode[start:stop] = result

        first, *others = zip(self._workers, self._training_episodes, strict=True)
        futures = [self._executor.submit(evaluate_chunks, *o) for o in others if self._executor]
        evaluate_chunks(*first)
        for future in futures:
            future.result()
        return scores

    def compute_fitness(self, genes: np.ndarray, episode_seed: int) -> float:
        """A genome's float64 fitness on the episodes that `evaluate_population` last used."""
        return self._evaluate_exactly(genes, episode_seed, self._exact_episodes)

    def passes_check(self, genes: np.ndarray) -> bool:
        """Whether a genome reaches the target on episodes that neither train nor test it."""
        target = self._settings.target_score
        return all(self._evaluate_exactly(genes, 0, e) >= target for e in self._check_episodes)

    def _evaluate_exactly(self, genes: np.ndarray, seed: int, episodes: EpisodeEvaluator) -> float:
        chunk = Candidates(GenomeBatch.concatenate(genes), np.array([seed]))
        return self._exact_worker.evaluate(chunk, len(genes), episodes).mean.item()

    def _split_range(self, count: int) -> Iterator[tuple[int, int]]:
        """With several threads the chunks shrink, so that all threads finish together."""
        start = 0
        while start < count:
            size = max(MIN_CHUNK_SIZE, (count - start) // (2 * len(self._workers) - 1))
            stop = min(start + min(size, self._chunk_size), count)
            yield start, stop
            start = stop

    def _sample_training_episodes(self, generation: int) -> None:
        s, key = self._settings, (RandomStream.TRAINING, self._seed, generation)
        sample = EpisodeSample(s.episodes, s.min_length, s.max_length, s.edge_vectors, key)

        def create(worker: ChunkEvaluator, scoring: str) -> EpisodeEvaluator:
            spec, precision = self._spec, worker.precision
            if s.sampling == "stream":
                return SupervisedEvaluator.build_stream(spec, sample, precision, scoring)
            return create_evaluator(spec, sample, precision, scoring)

        selection_scoring = s.scoring if s.guide == "fitness" else s.guide
        self._training_episodes = [create(worker, selection_scoring) for worker in self._workers]
        self._exact_episodes = create(self._exact_worker, s.scoring)

    def _list_check_samples(self) -> Iterator[EpisodeSample]:
        s, stream = self._settings, RandomStream.CHECK
        if s.check:
            lengths = s.min_length, s.max_length
            yield EpisodeSample(SHORT_CHECK_EPISODES, *lengths, s.edge_vectors, (stream, 0))
            if length := self._spec.task.get_validation_length():
                lengths = length, length
                yield EpisodeSample(LONG_CHECK_EPISODES, *lengths, s.edge_vectors, (stream, 1))


def create_population_evaluator(
    encoding: BaseEncoding, settings: Settings, seed: int, executor: Executor | None, threads: int
) -> PopulationEvaluator | CircuitPopulationEvaluator:
    """The evaluator for genomes of `encoding`. `executor` provides `threads - 1` threads."""
    if isinstance(encoding, Encoding):
        return PopulationEvaluator(encoding, settings, seed, executor, threads)
    return CircuitPopulationEvaluator(executor, threads)
