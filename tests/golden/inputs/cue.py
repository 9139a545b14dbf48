"""Remember a cue through a delay: hyperntm run --task examples/cue.py:Cue"""

from hyperntm import InteractiveTask
from hyperntm.compiled.random import below


class Cue(InteractiveTask):
    name = "cue"

    max_delay: int = 20

    def inputs(self):
        return {"cue": 2, "go": 1}

    def outputs(self):
        return {"choice": 1}

    def world(self):
        return {"max_delay": self.max_delay, "cue": 0, "wait": 0}

    @staticmethod
    def reset(world, inputs):
        world.cue = world.episode % 2
        world.wait = 1 + below(world.rng, world.max_delay)
        inputs[world.cue] = 1

    @staticmethod
    def step(world, outputs, inputs):
        if world.wait == 0:
            return (outputs[0] > 0.5) == world.cue, True
        world.wait -= 1
        inputs[world.cue], inputs[2] = 0, world.wait == 0
        return 0, False
