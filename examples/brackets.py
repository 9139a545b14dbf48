"""Close the innermost bracket: hyperntm run --task examples/brackets.py:Brackets"""

import numpy as np

from hyperntm import SupervisedTask


class Brackets(SupervisedTask):
    """Read nested brackets of three kinds, and at each closing one say which kind it must be."""

    name = "brackets"

    def inputs(self):
        return {"open": 3, "close": 1}

    def outputs(self):
        return {"kind": 3}

    def episode(self, rng, length):
        inputs, targets = np.zeros((2 * length, 4)), np.zeros((2 * length, 3))
        stack, unopened = [], rng.integers(0, 3, length).tolist()
        for step in range(2 * length):
            if unopened and (not stack or rng.random() < 0.6):
                stack.append(unopened.pop())
                inputs[step, stack[-1]] = 1
            else:
                inputs[step, 3] = targets[step, stack.pop()] = 1
        return inputs, targets, inputs[:, 3] == 1
