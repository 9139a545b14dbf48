"""The regular tasks, which a finite automaton can solve."""

from typing import ClassVar

import numpy as np

from hyperntm.tasks.chomsky.base import ChomskyTask, sample_symbols
from hyperntm.tasks.chomsky.expressions import MINUS, MODULUS, PLUS, TIMES, evaluate_expression

_INDEX_TO_OPERATOR = bytes.maketrans(bytes(range(3)), bytes([PLUS, MINUS, TIMES]))


class EvenPairs(ChomskyTask):
    """Output 1 if the number of unequal adjacent bits is odd."""

    name: ClassVar[str] = "even-pairs"

    def compute_answer(self, symbols: bytes) -> bytes:
        return bytes([symbols[0] ^ symbols[-1]])


class ParityCheck(ChomskyTask):
    """Output the number of ones, modulo 2."""

    name: ClassVar[str] = "parity-check"

    def compute_answer(self, symbols: bytes) -> bytes:
        return bytes([symbols.count(1) % 2])


class CycleNavigation(ChomskyTask):
    """Output the position on a cycle of 5 after moves of -1, 0 and +1 (symbols 0, 1 and 2)."""

    name: ClassVar[str] = "cycle-navigation"
    input_alphabet_size: ClassVar[int] = 3
    output_alphabet_size: ClassVar[int] = 5

    def compute_answer(self, symbols: bytes) -> bytes:
        return bytes([(symbols.count(2) - symbols.count(0)) % self.output_alphabet_size])


class ModularArithmetic(ChomskyTask):
    """Evaluate digits that alternate with `+ - *` (symbols 5 to 7), with precedence, modulo 5."""

    name: ClassVar[str] = "modular-arithmetic"
    input_alphabet_size: ClassVar[int] = 9  # as published; symbol 8 never occurs
    output_alphabet_size: ClassVar[int] = MODULUS

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        """Sample `length` symbols, or `length - 1` if `length` is even."""
        operator_count = (length - 1) // 2
        symbols = bytearray(sample_symbols(rng, MODULUS, 2 * operator_count + 1))
        symbols[1::2] = sample_symbols(rng, 3, operator_count).translate(_INDEX_TO_OPERATOR)
        return bytes(symbols)

    def compute_answer(self, symbols: bytes) -> bytes:
        return bytes([evaluate_expression(symbols)])
