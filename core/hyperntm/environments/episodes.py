"""Playing seeded episodes of an environment, many at a time, with any policy."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from math import isfinite
from operator import add, call
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from hyperntm.environments.conversion import decode_actions, encode_observations
from hyperntm.tasks.checks import wrap_task_errors
from hyperntm.validation.errors import InputError

DEFAULT_MAX_STEPS = 10_000  # of an environment without a time limit
MAX_RETURN = 1e100  # so that sums of squared returns stay finite
MAX_EPISODE_SEED = 2**31  # some simulators take a 32-bit seed

OUTCOME = np.dtype([("return", float), ("steps", int), ("truncated", bool)])


class EnvironmentSource(NamedTuple):
    """How to create instances of one environment, and how a controller is connected to them."""

    name: str
    create: Callable[[], Any]
    spaces: dict[str, Any]  # the setting
    max_steps: int
    reward_threshold: float | None
    task_hash: str = ""

    def wrap_errors(self) -> AbstractContextManager[None]:
        return wrap_task_errors(self.name, kind="environment")


class BatchPolicy(Protocol):
    """Acts in up to `slot_count` episodes at once, with a separate memory in each slot."""

    slot_count: int

    def reset(self, slot: int, episode_index: int) -> None:
        """Begin the episode with this index in `slot`."""

    def step(self, slots: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Map inputs of shape (len(slots), input channels) to outputs from 0 to 1."""


class SequentialPolicy:
    """A `BatchPolicy` with one slot, from functions that act in one episode."""

    slot_count = 1

    def __init__(
        self, step: Callable[[np.ndarray], Any], reset: Callable[[], object] = lambda: None
    ) -> None:
        """`step` maps 1-D inputs to 1-D outputs, and `reset` is called before each episode."""
        self._step, self._reset = step, reset

    def reset(self, slot: int, episode_index: int) -> None:
        self._reset()

    def step(self, slots: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.array([self._step(inputs[0])], float)


class EpisodeRunner:
    """One process's instances of an environment, one for each slot of a policy."""

    def __init__(self, source: EnvironmentSource) -> None:
        self.source = source
        self._instances: list[Any] = []
        self._observation_space = _convert_lists(source.spaces["observation"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self.source.wrap_errors():
            while self._instances:
                self._instances.pop().close()

    def play_episodes(self, policy: BatchPolicy, seeds: Sequence[int]) -> np.ndarray:
        """Return an `OUTCOME` for each seed. A slot takes the next episode when its own ends.

        Raises:
            InputError: The environment raises, returns an invalid value, or never ends an episode.
        """
        with self.source.wrap_errors():
            slot_count = min(policy.slot_count, len(seeds))
            while len(self._instances) < slot_count:
                self._instances.append(self.source.create())
            return self._play_episodes(policy, seeds, slot_count)

    def encode_observations(self, observations: list[Any]) -> np.ndarray:
        return encode_observations(self._observation_space, observations)

    def _play_episodes(self, policy: BatchPolicy, seeds: Sequence[int], count: int) -> np.ndarray:
        action_space, max_steps = self.source.spaces["action"], self.source.max_steps
        outcomes, next_index, tick = np.zeros(len(seeds), OUTCOME), count, 0
        # These have an item for each episode in progress.
        slots, returns = np.arange(count), [0.0] * count
        indices, first_ticks = list(range(count)), [0] * count
        step_functions = [instance.step for instance in self._instances[:count]]
        observations = [self._begin_episode(policy, i, i, seeds[i]) for i in indices]
        while indices:
            outputs = policy.step(slots, self.encode_observations(observations))
            actions = decode_actions(action_space, outputs)
            results = map(call, step_functions, actions, strict=True)
            latest, rewards, terminated, truncated, _ = zip(*results, strict=True)
            observations, returns, tick = list(latest), _add_rewards(returns, rewards), tick + 1
            if any(terminated) or any(truncated):
                for row in [i for i, ended in enumerate(terminated) if ended or truncated[i]][::-1]:
                    total = _check_return(returns[row])
                    outcomes[indices[row]] = total, tick - first_ticks[row], not terminated[row]
                    if next_index < len(seeds):
                        indices[row], first_ticks[row], returns[row] = next_index, tick, 0
                        episode = int(slots[row]), next_index, seeds[next_index]
                        observations[row] = self._begin_episode(policy, *episode)
                        next_index += 1
                    else:  # the last row has been visited, and replaces this one
                        _remove_row(
                            row, indices, first_ticks, step_functions, observations, returns
                        )
                        slots[row], slots = slots[-1], slots[:-1]
            if tick >= max_steps and indices and tick - min(first_ticks) >= max_steps:
                raise InputError(
                    f"an episode was neither terminated nor truncated within {max_steps:,} steps; "
                    "give it a time limit with the setting options.max_episode_steps"
                )
        return outcomes

    def _begin_episode(self, policy: BatchPolicy, slot: int, index: int, seed: int) -> Any:
        policy.reset(slot, index)
        result = self._instances[slot].reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError("reset must return (observation, info)")
        return result[0]


def derive_episode_seeds(key: tuple[int, ...], count: int) -> list[int]:
    """`key` is a `RandomStream`, then any seeds. A larger `count` extends the same list."""
    return np.random.default_rng(key).integers(MAX_EPISODE_SEED, size=count).tolist()


def _convert_lists(space: dict[str, Any]) -> dict[str, Any]:
    """An observation space with arrays, so that NumPy does not convert its lists in every step."""
    if "spaces" in space:
        return space | {"spaces": [*map(_convert_lists, space["spaces"])]}
    keys = space.keys() & {"offset", "scale", "counts", "starts"}
    return space | {key: np.array(space[key]) for key in keys}


def _remove_row(row: int, *lists: list[Any]) -> None:
    for values in lists:
        values[row] = values[-1]
        values.pop()


def _add_rewards(returns: list[float], rewards: Sequence[Any]) -> list[float]:
    try:
        return list(map(add, returns, map(float, rewards), strict=True))
    except TypeError, ValueError:
        raise InputError("a reward is not a single number") from None


def _check_return(total: float) -> float:
    if not isfinite(total):
        raise InputError("a reward is NaN or infinite")
    if abs(total) > MAX_RETURN:
        raise InputError(f"an episode's return, {total:g}, is beyond {MAX_RETURN:g} in magnitude")
    return total
