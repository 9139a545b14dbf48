"""Eight string tasks, as a user would write them. None was used to tune the `cgp` recipe."""

from itertools import pairwise

import numpy as np

from hyperntm import SupervisedTask


class StringTask(SupervisedTask):
    """One-hot symbols, then one step with `answer` set for each symbol of the answer."""

    def inputs(self):
        return {"symbol": 3, "answer": 1}

    def outputs(self):
        return {"output": 3}

    def sample_string(self, rng, length):
        return rng.integers(0, 3, length).tolist()

    def compute_answer(self, string):
        raise NotImplementedError

    def episode(self, rng, length):
        string = self.sample_string(rng, length)
        answer = self.compute_answer(string)
        inputs = np.eye(4)[string + [3] * len(answer)]
        targets = np.zeros((len(inputs), 3))
        targets[len(string) :] = np.eye(3)[answer]
        return inputs, targets, inputs[:, 3] == 1


class RotateRight(StringTask):
    """The last symbol, then the others."""

    def compute_answer(self, string):
        return string[-1:] + string[:-1]


class ThirdFromEnd(StringTask):
    """The third symbol from the end."""

    def sample_string(self, rng, length):
        return super().sample_string(rng, length + 2)

    def compute_answer(self, string):
        return [string[-3]]


class LastField(StringTask):
    """The bits after the last separator (2), then a separator."""

    def sample_string(self, rng, length):
        return rng.choice(3, length, p=(0.4, 0.4, 0.2)).tolist()

    def compute_answer(self, string):
        start = max((index + 1 for index, symbol in enumerate(string) if symbol == 2), default=0)
        return [*string[start:], 2]


class Backspace(StringTask):
    """The bits that remain when each 2 deletes the bit before it, then a 2."""

    def sample_string(self, rng, length):
        return rng.choice(3, length, p=(0.375, 0.375, 0.25)).tolist()

    def compute_answer(self, string):
        text = []
        for symbol in string:
            text = text[:-1] if symbol == 2 else [*text, symbol]
        return [*text, 2]


class Negate(StringTask):
    """The two's complement of a little-endian binary number."""

    def sample_string(self, rng, length):
        return rng.integers(0, 2, length).tolist()

    def compute_answer(self, string):
        negated = -sum(bit << index for index, bit in enumerate(string))
        return [negated >> index & 1 for index in range(len(string))]


class GrayCode(StringTask):
    """The Gray code of a big-endian binary number."""

    def sample_string(self, rng, length):
        return rng.integers(0, 2, length).tolist()

    def compute_answer(self, string):
        return [previous ^ bit for previous, bit in pairwise([0, *string])]


class Interleave(StringTask):
    """Two bit strings of one length around a separator (2), interleaved."""

    def sample_string(self, rng, length):
        first, second = rng.integers(0, 2, (2, length)).tolist()
        return [*first, 2, *second]

    def compute_answer(self, string):
        middle = len(string) // 2
        return [
            bit for pair in zip(string[:middle], string[middle + 1 :], strict=True) for bit in pair
        ]


class EqualCounts(StringTask):
    """1 if the string has as many zeros as ones, else 0."""

    def sample_string(self, rng, length):
        pair_count = int(rng.integers(0, length // 2 + 1))
        string = [0, 1] * pair_count + [2] * (length - 2 * pair_count)
        if rng.random() < 0.5:
            string[rng.integers(length)] = int(rng.integers(2))
            string[rng.integers(length)] = int(rng.integers(2))
        return rng.permutation(string).tolist()

    def compute_answer(self, string):
        return [int(string.count(0) == string.count(1))]
