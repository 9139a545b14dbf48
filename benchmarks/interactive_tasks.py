"""Small interactive tasks without a shaped fitness, on which the recipe `interactive` was chosen.

Each is written as a user would write it, and a score of 1 is attainable in every episode.
"""

import numpy as np

from hyperntm import InteractiveTask
from hyperntm.compiled.random import below, signed


class MatchToSample(InteractiveTask):
    """See one of 3 symbols, wait, then say whether a second symbol is the same."""

    name = "match-to-sample"

    def inputs(self):
        return {"symbol": 3, "go": 1}

    def outputs(self):
        return {"same": 1}

    def world(self):
        return {"sample": 0, "query": 0, "wait": 0}

    @staticmethod
    def reset(world, inputs):
        world.sample, world.wait = below(world.rng, 3), 2 + below(world.rng, 8)
        offset = (1 + below(world.rng, 2)) * (world.episode % 2)
        world.query = (world.sample + offset) % 3
        inputs[world.sample] = 1

    @staticmethod
    def step(world, outputs, inputs):
        if world.wait == 0:
            return (outputs[0] > 0.5) == (world.sample == world.query), True
        world.wait -= 1
        inputs[world.sample] = 0
        inputs[world.query] = inputs[3] = world.wait == 0
        return 0, False


class Bandit(InteractiveTask):
    """Find the one arm of 3 that pays, and keep to it. The last 8 of 12 pulls are scored."""

    name = "bandit"

    def inputs(self):
        return {"win": 1, "loss": 1}

    def outputs(self):
        return {"arm": 3}

    def world(self):
        return {"arm": 0, "pull": 0}

    @staticmethod
    def reset(world, inputs):
        world.arm = below(world.rng, 3)

    @staticmethod
    def step(world, outputs, inputs):
        is_win = np.argmax(outputs) == world.arm
        inputs[0], inputs[1] = is_win, not is_win
        world.pull += 1
        return (is_win and world.pull > 4) / 8, world.pull == 12


class Recall(InteractiveTask):
    """See 1 to 6 bits, then output them in reverse. The first error ends the episode."""

    name = "recall"

    def inputs(self):
        return {"bit": 1, "go": 1}

    def outputs(self):
        return {"bit": 1}

    def world(self):
        return {"bits": 0, "length": 0, "index": 0}

    @staticmethod
    def reset(world, inputs):
        world.length, world.bits = 1 + world.episode % 6, below(world.rng, 64)
        inputs[0] = world.bits & 1

    @staticmethod
    def step(world, outputs, inputs):
        index, length = world.index, world.length
        world.index += 1
        inputs[0] = world.bits >> world.index & (world.index < length)
        inputs[1] = world.index >= length
        if index <= length:  # the first step with `go` is not scored
            return 0, False
        is_correct = (outputs[0] > 0.5) == world.bits >> (2 * length - index) & 1
        return is_correct / length, not is_correct or index == 2 * length


class Docking(InteractiveTask):
    """Stop a frictionless cart at the origin, with no input for its velocity."""

    name = "docking"

    def inputs(self):
        return {"position": 1}

    def outputs(self):
        return {"force": 1}

    def world(self):
        return {"position": 0.0, "velocity": 0.0, "steps": 0}

    @staticmethod
    def reset(world, inputs):
        inputs[0] = world.position = signed(world.rng)

    @staticmethod
    def step(world, outputs, inputs):
        world.velocity += 0.05 * (2 * outputs[0] - 1)
        world.position += world.velocity
        inputs[0], world.steps = world.position, world.steps + 1
        return (world.steps > 44 and abs(world.position) < 0.1) / 16, world.steps == 60
