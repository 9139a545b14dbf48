"""Small Gymnasium environments. Importing this module registers `Cue-v0`."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Cue(gymnasium.Env):
    """The first observation is a sign, and the last action earns `gain` for repeating it.

    The reward also has `offset`, and episodes last from 2 to 4 steps.
    """

    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, gain=1.0, offset=0.0):
        self.gain, self.offset = gain, offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.remaining = self.np_random.integers((0, 2), (2, 5)).tolist()
        return np.array([2 * self.cue - 1, 1], np.float32), {}

    def step(self, action):
        self.remaining -= 1
        reward = 0 if self.remaining else self.offset + self.gain * (action == 5 + self.cue)
        return np.zeros(2, np.float32), reward, not self.remaining, False, {}


class Echo(gymnasium.Env):
    """Random observations from any space. A reward depends on every part of the action."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        values = spaces.flatten(self.action_space, action).astype(float)
        reward = values @ np.arange(1, len(values) + 1)
        terminated, truncated = (self.np_random.random(2) < 0.15).tolist()
        return self.observation_space.sample(), reward, terminated, truncated, {}


def create_mixed_space():
    """Every supported kind of space, nested, with starts and each kind of bound."""
    low, high = np.array([[-2, 0, -np.inf, -np.inf], [3, np.inf, 1, np.inf]], np.float32)
    return spaces.Dict(
        {
            "z": spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary([2, 2])]),
            "a": spaces.Box(low, high),
            "m": spaces.MultiDiscrete([[2, 3], [1, 2]], start=[[0, -4], [7, 1]]),
            "i": spaces.Box(0, 9, (), np.int16),
        },
        sort_keys=False,
    )


gymnasium.register("Cue-v0", Cue, reward_threshold=1.0)
