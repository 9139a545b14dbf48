"""Exact scores of one genome on each of many episodes, with one class for each kind of genome.

The methods return float64 scores of shape (episodes,), and raise `InputError` if an episode is
invalid or could overflow the tape.
"""

from collections.abc import Iterable

import numpy as np

from hyperntm.compiled.arrays import DOUBLE
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.encodings.cgp.encoding import check_tape_capacity
from hyperntm.evaluation.sampling import EpisodeSample, estimate_steps
from hyperntm.genome.genome import Genome
from hyperntm.tasks.base import Episode, SupervisedTask
lazy from hyperntm.evaluation.episodes import EpisodeEvaluator, create_test_evaluators
lazy from hyperntm.evaluation.supervised import split_episodes
lazy from hyperntm.rollout.batches import pack_episode
lazy from hyperntm.rollout.bitsliced.streaming import stream_episodes
lazy from hyperntm.rollout.controller import RolloutState


class NetworkScorer:
    def __init__(self, encoding: Encoding, genome: Genome) -> None:
        self.task, self._encoding, self._genome = encoding.task, encoding, genome

    def score_sample(self, sample: EpisodeSample) -> np.ndarray:
        spec = self._encoding.spec
        spec.memory.check_capacity(estimate_steps(self.task, sample.max_length))
        return self._run_evaluators(create_test_evaluators(spec, sample))

    def score_episodes(self, episodes: Iterable[Episode]) -> np.ndarray:
        packed = map(pack_episode, episodes)
        return self._run_evaluators(split_episodes(self._encoding.spec, packed))

    def _run_evaluators(self, evaluators: Iterable[EpisodeEvaluator]) -> np.ndarray:
        spec, networks = self._encoding.spec, self._encoding.decode_exactly(self._genome)
        scores, max_steps = [], -1
        for evaluator in evaluators:
            if (
                evaluator.max_steps > max_steps
            ):  # a wide tape's page faults cost more than its steps
                max_steps = evaluator.max_steps
                state = RolloutState.allocate(spec, DOUBLE, networks, max_steps)
            scores.append(evaluator.evaluate(networks, state, np.zeros(1, int)).per_episode[0])
            del evaluator  # its table can be as large as the next, which is about to be built
        return np.concatenate(scores)


class CircuitScorer:
    def __init__(self, task: SupervisedTask, circuit: Circuit) -> None:
        self.task, self._circuit = task, circuit

    def score_sample(self, sample: EpisodeSample) -> np.ndarray:
        check_tape_capacity(self._circuit, estimate_steps(self.task, sample.max_length))
        return self.score_episodes(sample.generate_episodes(self.task))

    def score_episodes(self, episodes: Iterable[Episode]) -> np.ndarray:
        error_counts, answer_counts = stream_episodes(self._circuit, episodes)
        return 1 - error_counts / answer_counts
