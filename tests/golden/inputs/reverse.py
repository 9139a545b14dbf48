"""Recall a sequence in reverse: hyperntm run --task examples/reverse.py:Reverse"""

import numpy as np

from hyperntm import SupervisedTask


class Reverse(SupervisedTask):
    name = "reverse"
    recipe = "robust"  # HyperNTM from the locality seed, which suits tasks that move vectors

    bits: int = 8

    def inputs(self):
        # `recall` lies over the control that shifts left, so a local link joins them.
        return {"recall": [(-0.75, 1)], "bits": self.bits}

    def outputs(self):
        return {"bits": self.bits}

    def episode(self, rng, length):
        sequence = rng.integers(0, 2, (length, self.bits))
        steps = 2 * length + 1

        inputs = np.zeros((steps, 1 + self.bits))
        inputs[:length, 1:] = sequence
        inputs[length:, 0] = 1

        targets = np.zeros((steps, self.bits))
        targets[-length:] = sequence[::-1]
        return inputs, targets, np.arange(steps) > length
