"""The episode format shared by the Chomsky hierarchy tasks.

Strings are `bytes` with one symbol index in each byte. For short strings, `bytes` methods cost
much less than NumPy calls, and episodes are generated throughout a search.
"""

from functools import cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from hyperntm.tasks.base import Channels, Episode, SupervisedTask


class ChomskyTask(SupervisedTask):
    """Map an input string to an answer string: one symbol a step, one-hot encoded."""

    recipe: ClassVar[str] = "cgp"
    lengths: ClassVar[tuple[int, int]] = (1, 40)
    # The protocol forbids any use of `test_lengths` for selection or stopping.
    long_length: ClassVar[int | None] = None
    test_lengths: ClassVar[tuple[int, int]] = (41, 500)

    input_alphabet_size: ClassVar[int] = 2
    output_alphabet_size: ClassVar[int] = 2
    min_input_length: ClassVar[int] = 1

    computation_steps: int = Field(0, ge=0, le=100)  # for each input symbol

    def inputs(self) -> Channels:
        compute = {"compute": 1} if self.computation_steps else {}
        return {"symbol": self.input_alphabet_size, **compute, "answer": 1}

    def outputs(self) -> Channels:
        return {"output": self.output_alphabet_size}

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        """Sample at most `length` symbols, for `length >= min_input_length`. Uniform by default."""
        return sample_symbols(rng, self.input_alphabet_size, length)

    def compute_answer(self, symbols: bytes) -> bytes:
        """Return the scored output symbols, including the end symbol if the task has one."""
        raise NotImplementedError

    def count_answer_steps(self, input_length: int, answer_length: int) -> int:
        """Return the number of answer steps. Those beyond `answer_length` are not scored."""
        return answer_length

    def episode(self, rng: np.random.Generator, length: int) -> Episode:
        return self.encode_episode(self.sample_input(rng, max(length, self.min_input_length)))

    def encode_episode(self, symbols: bytes) -> Episode:
        """Encode the input steps, the computation steps and the answer steps for `symbols`."""
        answer = self.compute_answer(symbols)
        compute_channel = self.input_alphabet_size
        answer_channel = compute_channel + bool(self.computation_steps)
        prefix = symbols + bytes([compute_channel]) * (self.computation_steps * len(symbols))
        answer_step_count = self.count_answer_steps(len(symbols), len(answer))
        inputs = _encode_one_hot(
            prefix + bytes([answer_channel]) * answer_step_count, answer_channel + 1
        )
        scored_steps = slice(len(prefix), len(prefix) + len(answer))
        targets = np.zeros((len(inputs), self.output_alphabet_size), bool)
        targets[scored_steps] = _encode_one_hot(answer, self.output_alphabet_size)
        mask = np.zeros(len(inputs), bool)
        mask[scored_steps] = True
        return Episode(inputs, targets, mask)


def sample_symbols(rng: np.random.Generator, alphabet_size: int, length: int) -> bytes:
    """Sample `length` independent uniform symbols from `range(alphabet_size)`."""
    return (rng.random(length) * alphabet_size).astype(np.uint8).tobytes()


def sample_index(rng: np.random.Generator, size: int) -> int:
    """Sample uniformly from `range(size)`, with less call overhead than `rng.integers`."""
    return int(rng.random() * size)


def _encode_one_hot(indices: bytes, width: int) -> np.ndarray:
    return _get_identity_matrix(width).take(np.frombuffer(indices, np.uint8), axis=0)


@cache
def _get_identity_matrix(size: int) -> np.ndarray:
    return np.eye(size, dtype=bool)
