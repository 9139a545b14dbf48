"""Recall a sequence in reverse: hyperntm run --task examples/reverse.py:Reverse"""

import numpy as np

from hyperntm import SupervisedTask


class Reverse(SupervisedTask):
    name = "reverse"
    recipe = "robust"  # HyperNTM from the locality seed, which suits tasks that move vectors

    bits: int = 8

    def inputs(self):
        return {"start": 1, "switch": 1, "bits": self.bits}

    def outputs(self):
        return {"bits": self.bits}

    def episode(self, rng, length):
        sequence = rng.integers(0, 2, (length, self.bits))
        steps, switch = 2 * length + 2, length + 1

        inputs = np.zeros((steps, 2 + self.bits))
        inputs[0, 0] = inputs[switch, 1] = 1
        inputs[1:switch, 2:] = sequence

        targets = np.zeros((steps, self.bits))
        targets[switch + 1 :] = sequence[::-1]
        return inputs, targets, np.arange(steps) > switch
