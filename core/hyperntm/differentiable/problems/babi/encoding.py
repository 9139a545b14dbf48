"""A bAbI story as network inputs: one time step for each token, or for each sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hyperntm.differentiable.problems.babi.tokenizer import ANSWER_PROMPT, SENTENCE_TERMINATORS

SENTENCE_ENDS = frozenset({*SENTENCE_TERMINATORS, ANSWER_PROMPT})
POSITION_CHANNELS = 3  # a sentence's words: all, those near its start, and those near its end


@dataclass(frozen=True)
class StoryEncoder:
    """A sentence is three weighted bags of words, after Sukhbaatar et al. (2015).

    In the first every word counts 1, so that a content lookup matches a word at any position from
    the start of training. In the others the weight falls from 1 at one end to 0 in the middle.
    """

    symbols: Mapping[str, int]
    sentence_steps: bool = False
    pause_steps: int = 0  # steps of zero input before each answer

    @property
    def channel_count(self) -> int:
        return POSITION_CHANNELS if self.sentence_steps else 1

    def count_steps(self, tokens: Sequence[str]) -> int:
        return self._list_steps(tokens)[-1] + 1

    def encode_tokens(self, tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The (steps, channels * symbols) inputs, and the step of each answer word."""
        indices = np.array([self.symbols[token] for token in tokens])
        steps = np.array(self._list_steps(tokens))
        inputs = np.zeros((steps[-1] + 1, self.channel_count, len(self.symbols)), np.float32)
        np.add.at(inputs[:, 0], (steps, indices), 1)
        if self.sentence_steps:
            lengths = np.bincount(steps)
            offsets = np.arange(len(tokens)) - (np.cumsum(lengths) - lengths)[steps]
            # The last word is at 1, and so is the punctuation mark after it.
            positions = np.minimum(offsets / np.maximum(lengths - 2, 1)[steps], 1)
            np.add.at(inputs[:, 1], (steps, indices), np.maximum(1 - 2 * positions, 0))
            np.add.at(inputs[:, 2], (steps, indices), np.maximum(2 * positions - 1, 0))
        return inputs.reshape(len(inputs), -1), steps[indices == self.symbols[ANSWER_PROMPT]]

    def _list_steps(self, tokens: Sequence[str]) -> Sequence[int]:
        """The time step of each token."""
        if not (self.sentence_steps or self.pause_steps):
            return range(len(tokens))
        steps = [0]
        for previous, token in pairwise(tokens):
            if token == ANSWER_PROMPT != previous:
                steps.append(steps[-1] + 1 + self.pause_steps)
            else:
                steps.append(steps[-1] + (not self.sentence_steps or previous in SENTENCE_ENDS))
        return steps
