"""Short episodes under a random policy, which check an environment and sample its observations."""

from typing import Any, NamedTuple

import numpy as np
lazy from gymnasium.wrappers import TimeLimit

from hyperntm.environments.episodes import EnvironmentSource, EpisodeRunner
from hyperntm.validation.errors import InputError

PROBE_EPISODES, PROBE_STEPS = 6, 100


class Probe(NamedTuple):
    inputs: np.ndarray  # (steps of all episodes, channels)
    returns: np.ndarray  # (episodes,)


class _RandomPolicy:
    """Records each episode's inputs. Its outputs depend on the episode's seed alone."""

    def __init__(self, source: EnvironmentSource, seeds: list[int], slot_count: int) -> None:
        self.slot_count, self._seeds = slot_count, seeds
        self.inputs: dict[int, list[np.ndarray]] = {}
        self._output_count = source.spaces["action"]["channels"]
        self._episodes: dict[int, tuple[np.random.Generator, list[np.ndarray]]] = {}

    def reset(self, slot: int, episode_index: int) -> None:
        seed = self._seeds[episode_index]
        self._episodes[slot] = np.random.default_rng((0, seed)), self.inputs.setdefault(seed, [])

    def step(self, slots: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        episodes = [self._episodes[slot] for slot in slots.tolist()]
        for (_, rows), row in zip(episodes, inputs, strict=True):
            rows.append(row)
        return np.array([rng.random(self._output_count) for rng, _ in episodes])


def probe_environment(source: EnvironmentSource) -> Probe:
    """Play the same episodes in turn on one instance, and interleaved on several, as a search does.

    Raises:
        InputError: The two differ, or the environment fails.
    """

    def create_truncated() -> Any:
        return TimeLimit(source.create(), PROBE_STEPS)

    seeds, probes = list(range(PROBE_EPISODES)), []
    with EpisodeRunner(source._replace(create=create_truncated)) as runner:
        for slot_count, direction in (1, 1), (2, -1):
            policy = _RandomPolicy(source, seeds[::direction], slot_count)
            returns = runner.play_episodes(policy, seeds[::direction])["return"][::direction]
            probes.append(Probe(np.concatenate([policy.inputs[seed] for seed in seeds]), returns))
    if not all(map(np.array_equal, *probes, strict=True)):
        raise InputError(
            f"environment {source.name!r} ignores its seed: one seed gave two different episodes; "
            "call super().reset(seed=seed), take all random numbers from self.np_random, and "
            "share no state between episodes or instances"
        )
    return probes[0]
