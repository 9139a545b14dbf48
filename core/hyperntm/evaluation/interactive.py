"""The episode evaluator for interactive tasks."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np

from hyperntm.algorithms.base import Scores
from hyperntm.compiled.arrays import Precision
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.network.phenotype import NetworkBatch
from hyperntm.rollout.controller import RolloutState
from hyperntm.rollout.interactive import InitialStates, RolloutBuffers, run_interactive_episodes
from hyperntm.tasks.base import InteractiveTask
from hyperntm.tasks.checks import wrap_task_errors
from hyperntm.tasks.environment import Environment


class InteractiveEvaluator:
    """Every network starts from the same initial states."""

    def __init__(
        self,
        spec: ControllerSpec,
        seeds: Sequence[tuple[int, int]],
        precision: Precision,
        is_guided: bool = False,
    ) -> None:
        environment = self._environment = get_environment(spec)
        self._precision, self._compiled = precision, environment.compiled
        self.max_steps = environment.max_steps
        starts = [(environment.reset(*seed, is_guided), environment.world) for seed in seeds]
        worlds = np.array([world.view(np.int64) for _, world in starts])
        self._initial_states = InitialStates(worlds, np.array([inputs for inputs, _ in starts]))
        self._buffers = RolloutBuffers.allocate(precision, spec.layout, worlds.shape[1])

    def evaluate(
        self, networks: NetworkBatch, state: RolloutState, episode_seeds: np.ndarray
    ) -> Scores:
        run = run_interactive_episodes[self._precision]
        scores = np.zeros((len(episode_seeds), len(self._initial_states.worlds)))
        with wrap_task_errors(self._environment.task.name, "step"):
            status = run(
                networks, state, self._compiled, self._initial_states, self._buffers, scores
            )
        if status:
            raise self._environment.build_error(status)
        scores = self._environment.validate_scores(scores)
        # Unlike `sum`, `cumsum` adds in the same order on every CPU.
        return Scores(scores.cumsum(axis=1)[:, -1] / scores.shape[1], scores)


@lru_cache(maxsize=1)
def get_environment(spec: ControllerSpec) -> Environment:
    environment = Environment(cast(InteractiveTask, spec.task))
    if not spec.task.is_built_in():
        environment.check_determinism()
    return environment
