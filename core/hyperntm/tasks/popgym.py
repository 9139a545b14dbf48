"""Supervised equivalents of three POPGym environments (Morad et al. 2023).

Their observations do not depend on the actions. The input channels are
`gymnasium.spaces.flatten` of the observation and the outputs are the one-hot action, so a
champion can act in the real environment. POPGym deals from shuffled decks; here suits are
independent and uniform, which gives every sequence that a deck can, at any length.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from hyperntm.tasks.base import Channels, Episode, SupervisedTask

SUIT_COUNT = 4
_ONE_HOT_SUITS = np.eye(SUIT_COUNT, dtype=bool)


def _describe_discrete(count: int) -> dict[str, Any]:
    fields = {"channels": count, "shape": [], "dtype": "int64", "counts": [count], "starts": [0]}
    return {"type": "Discrete", **fields}


class CardTask(SupervisedTask):
    """A task whose episode is a function of a sequence of suits."""

    recipe: ClassVar[str] = "cgp"
    lengths: ClassVar[tuple[int, int]] = (1, 20)  # scored steps

    def inputs(self) -> Channels:
        return {"suit": SUIT_COUNT}

    def outputs(self) -> Channels:
        return {"action": SUIT_COUNT}

    def describe_spaces(self) -> dict[str, Any]:
        """The real environment's spaces, as the setting `spaces` holds them."""
        action_space = _describe_discrete(SUIT_COUNT)
        return {"observation": self._describe_observations(), "action": action_space}

    def _describe_observations(self) -> dict[str, Any]:
        return _describe_discrete(SUIT_COUNT)

    def count_cards(self, length: int) -> int:
        """Return the number of cards in an episode with `length` scored steps."""
        return length

    def encode_episode(self, suits: np.ndarray) -> Episode:
        """Encode the episode in which the cards have the suit indices `suits`."""
        raise NotImplementedError

    def episode(self, rng: np.random.Generator, length: int) -> Episode:
        # This has less call overhead than `rng.integers`.
        suits = (rng.random(self.count_cards(length)) * SUIT_COUNT).astype(np.intp)
        return self.encode_episode(suits)


class Autoencode(CardTask):
    """Output the suits in reverse order, starting on the step that shows the last card."""

    name: ClassVar[str] = "autoencode"
    lengths: ClassVar[tuple[int, int]] = (2, 20)  # the real environment always starts in mode 1
    long_length: ClassVar[int] = 156  # AutoencodeHard

    def inputs(self) -> Channels:
        return {"mode": 2, "suit": SUIT_COUNT}

    def _describe_observations(self) -> dict[str, Any]:
        parts = [_describe_discrete(2), _describe_discrete(SUIT_COUNT)]
        return {"type": "Tuple", "channels": 2 + SUIT_COUNT, "spaces": parts}

    def encode_episode(self, suits: np.ndarray) -> Episode:
        cards = _ONE_HOT_SUITS.take(suits, axis=0)
        last_card_index = len(cards) - 1
        inputs = np.zeros((last_card_index + len(cards), 2 + SUIT_COUNT), bool)
        inputs[:last_card_index, 1] = inputs[last_card_index:, 0] = True
        inputs[: len(cards), 2:] = cards
        inputs[len(cards) :, 2] = True  # after the last card, the observed suit is 0
        targets = np.zeros((len(inputs), SUIT_COUNT), bool)
        targets[last_card_index:] = cards[::-1]
        return Episode(inputs, targets, inputs[:, 0].copy())


class RepeatFirst(CardTask):
    """Output the first card's suit at every step."""

    name: ClassVar[str] = "repeat-first"
    long_length: ClassVar[int] = 831  # RepeatFirstHard

    def encode_episode(self, suits: np.ndarray) -> Episode:
        cards = _ONE_HOT_SUITS.take(suits, axis=0)
        return Episode(cards, cards[:1].repeat(len(cards), axis=0), np.ones(len(cards), bool))


class RepeatPrevious(CardTask):
    """From the `k`-th card on, output the suit shown `k - 1` steps earlier."""

    name: ClassVar[str] = "repeat-previous"
    long_length: ClassVar[int] = 92  # RepeatPreviousHard scores 92 of its 155 steps

    k: int = Field(4, ge=1, le=1000)
    clock: bool = False  # adds the step's index, as Gymnasium's `TimeAwareObservation` does

    def inputs(self) -> Channels:
        return {"suit": SUIT_COUNT} | ({"time": 1} if self.clock else {})

    def _describe_observations(self) -> dict[str, Any]:
        if not self.clock:
            return _describe_discrete(SUIT_COUNT)
        time = {"channels": 1, "shape": [1], "dtype": "int32", "low": [0.0], "high": [None]}
        parts = [_describe_discrete(SUIT_COUNT), {"type": "Box", **time}]
        return {
            "type": "Dict",
            "channels": SUIT_COUNT + 1,
            "keys": ["obs", "time"],
            "spaces": parts,
        }

    def count_cards(self, length: int) -> int:
        return length + self.k - 1

    def encode_episode(self, suits: np.ndarray) -> Episode:
        cards = _ONE_HOT_SUITS.take(suits, axis=0)
        delay = self.k - 1
        targets = np.zeros(cards.shape, bool)
        targets[delay:] = cards[: len(cards) - delay]
        times = np.arange(len(cards))
        inputs = np.column_stack([cards, times]) if self.clock else cards
        return Episode(inputs, targets, times >= delay)
