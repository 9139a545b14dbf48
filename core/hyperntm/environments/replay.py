"""Finding each step's best action from rewards, by replaying a seed once for each action.

That is valid in a *replayable* environment: its observations do not depend on the actions, a reward
depends on the latest action alone, and at each step either all actions earn the same, or one earns
more than all others by an amount that never changes. The return then rises with the accuracy.
"""

import copy
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hyperntm.config.settings import MachineSettings
from hyperntm.environments.conversion import encode_observations
from hyperntm.environments.episodes import MAX_EPISODE_SEED, EnvironmentSource
from hyperntm.environments.registry import open_environment
from hyperntm.tasks.base import Episode, SupervisedTask
from hyperntm.tasks.external import ExternalTask
from hyperntm.validation.errors import InputError

MAX_ACTIONS = 32
PROBE_EPISODES, MAX_PROBE_STEPS = 16, 1000
_RANDOM_POLICY_COUNT = 2
_GAP_TOLERANCE = 1e-5  # relative; it covers rewards in float32
_MAX_UNSCORED_EPISODES = 1000  # in a row


class ReplayProfile(NamedTuple):
    obstacle: str = ""  # why the environment is not replayable, if it is not
    max_length: int = 0  # the most steps with a best action in one episode
    needs_memory: bool = False  # one observation has had different best actions


class Step(NamedTuple):
    """One step of each replay."""

    observations: Sequence[Any]
    actions: Sequence[int]  # indices
    rewards: Sequence[float]
    are_last: Sequence[bool]


class Replayer:
    """Plays one seed on several instances of an environment, in lockstep."""

    def __init__(self, source: EnvironmentSource, instance_count: int) -> None:
        self.source = source
        with source.wrap_errors():
            self._instances = [source.create() for _ in range(instance_count)]
        for instance in self._instances:
            weakref.finalize(self, instance.close)

    def iterate_steps(
        self, seed: int, choose_actions: Callable[[], Sequence[int]]
    ) -> Iterator[Step]:
        """Ends with the first episode that does. Iterate within `source.wrap_errors()`."""
        first_action = self.source.spaces["action"]["starts"][0]
        observations: Sequence[Any] = [each.reset(seed=seed)[0] for each in self._instances]
        for _ in range(self.source.max_steps):
            # An environment may overwrite the arrays that it has returned.
            previous, actions = list(map(_copy_observation, observations)), choose_actions()
            pairs = zip(self._instances, actions, strict=True)
            results = [instance.step(first_action + action) for instance, action in pairs]
            observations, rewards, terminated, truncated, _ = zip(*results, strict=True)
            are_last = [bool(a or b) for a, b in zip(terminated, truncated, strict=True)]
            yield Step(previous, actions, rewards, are_last)
            if any(are_last):
                return


class ReplayTask(ExternalTask, SupervisedTask):
    """A replayable environment as a supervised task. Only `episode` needs the environment."""

    machine: MachineSettings

    def episode(self, rng: np.random.Generator, length: int) -> Episode:
        """An episode's start, up to the `length`-th step that has a best action."""
        source, actions = self._replayer.source, range(self.spaces["action"]["channels"])
        with source.wrap_errors():
            for _ in range(_MAX_UNSCORED_EPISODES):
                steps, scored_count = [], 0
                seed = int(rng.integers(MAX_EPISODE_SEED))
                for step in self._replayer.iterate_steps(seed, lambda: actions):
                    steps.append(step)
                    scored_count += max(step.rewards) != min(step.rewards)
                    if scored_count == length:
                        break
                if scored_count:
                    return _build_episode(source, steps)
            raise InputError(f"no action changed a reward in {_MAX_UNSCORED_EPISODES:,} episodes")

    @cached_property
    def _replayer(self) -> Replayer:
        return Replayer(open_environment(self.machine), self.spaces["action"]["channels"])


def probe_replay(source: EnvironmentSource) -> ReplayProfile:
    """Test on a few episodes whether an environment is replayable.

    Raises:
        InputError: The environment fails.
    """
    space = source.spaces["action"]
    if space["type"] != "Discrete" or not 2 <= (action_count := space["channels"]) <= MAX_ACTIONS:
        return ReplayProfile(f"its action space is not Discrete with 2 to {MAX_ACTIONS} actions")
    replayer, rng = Replayer(source, action_count + _RANDOM_POLICY_COUNT), np.random.default_rng(0)

    def choose_actions() -> list[int]:
        return [
            *range(action_count),
            *rng.integers(action_count, size=_RANDOM_POLICY_COUNT).tolist(),
        ]

    episodes, gaps = [], []
    with source.wrap_errors():
        for seed in range(PROBE_EPISODES):
            steps = []
            for step in islice(replayer.iterate_steps(seed, choose_actions), MAX_PROBE_STEPS):
                if obstacle := _find_obstacle(source, step):
                    return ReplayProfile(obstacle)
                steps.append(step._replace(rewards=step.rewards[:action_count]))
            episodes.append(_build_episode(source, steps))
            gaps.append(np.ptp(np.array([step.rewards for step in steps], float), axis=1))
    inputs, targets, mask = map(np.concatenate, zip(*episodes, strict=True))
    if not mask.any():
        return ReplayProfile("no action changed a reward")
    if not np.allclose(scored := np.concatenate(gaps)[mask], scored[0], _GAP_TOLERANCE, atol=0):
        return ReplayProfile("the advantage of the best action differs between steps")
    pair_count = len(np.unique(np.hstack([inputs, targets])[mask], axis=0))
    max_length = max(int(episode.mask.sum()) for episode in episodes)
    return ReplayProfile("", max_length, pair_count > len(np.unique(inputs[mask], axis=0)))


def _find_obstacle(source: EnvironmentSource, step: Step) -> str:
    """`step` is from each constant action in order, and then from random ones."""
    inputs = encode_observations(source.spaces["observation"], list(step.observations))
    rewards = np.array(step.rewards, float)
    if not np.isfinite(rewards).all():
        raise InputError("a reward is NaN or infinite")
    if (inputs != inputs[0]).any() or len(set(step.are_last)) > 1:
        return "its observations or its episodes' lengths depend on the actions"
    if (rewards != rewards[list(step.actions)]).any():
        return "a reward depends on earlier actions"
    others = np.sort(rewards[: source.spaces["action"]["channels"]])[:-1]
    return "the actions other than the best earn different rewards" * bool(np.ptp(others))


def _build_episode(source: EnvironmentSource, steps: list[Step]) -> Episode:
    inputs = encode_observations(source.spaces["observation"], [s.observations[0] for s in steps])
    rewards = np.array([step.rewards for step in steps], float)
    targets = np.eye(rewards.shape[1], dtype=bool)[rewards.argmax(axis=1)]
    return Episode(inputs, targets, np.ptp(rewards, axis=1) > 0)


def _copy_observation(observation: Any) -> Any:
    return observation if isinstance(observation, int) else copy.deepcopy(observation)
