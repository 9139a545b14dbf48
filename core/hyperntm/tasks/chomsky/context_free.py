"""The deterministic context-free tasks, which need a stack."""

from typing import ClassVar

import numpy as np

from hyperntm.tasks.chomsky.base import ChomskyTask, sample_index, sample_symbols
from hyperntm.tasks.chomsky.expressions import (
    CLOSE,
    MINUS,
    MODULUS,
    OPEN,
    PLUS,
    TIMES,
    evaluate_expression,
    sample_bracketed_expression,
)

POP, PUSH_ZERO, PUSH_ONE = 2, 3, 4
END = 2
_INDEX_TO_ACTION = bytes.maketrans(bytes(range(3)), bytes([POP, PUSH_ZERO, PUSH_ONE]))

# Equations have no `*`, so their brackets are symbols 7 and 8.
UNKNOWN, EQUALS = 9, 10
_EXPRESSION_TO_EQUATION = bytes.maketrans(bytes([OPEN, CLOSE]), bytes([7, 8]))
_EQUATION_TO_EXPRESSION = [
    bytes.maketrans(bytes([7, 8, UNKNOWN]), bytes([OPEN, CLOSE, x])) for x in (0, 1)
]


class StackManipulation(ChomskyTask):
    """Apply actions to a stack given bottom first. Output the stack top first, then `END`."""

    name: ClassVar[str] = "stack-manipulation"
    input_alphabet_size: ClassVar[int] = 5
    output_alphabet_size: ClassVar[int] = 3

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        """Sample at least one stack bit and, if `length > 1`, at least one action."""
        stack_size = 1 + sample_index(rng, max(length - 1, 1))
        stack = sample_symbols(rng, 2, stack_size)
        return stack + sample_symbols(rng, 3, length - stack_size).translate(_INDEX_TO_ACTION)

    def compute_answer(self, symbols: bytes) -> bytes:
        stack = bytearray([END])
        for symbol in symbols:
            if symbol != POP:
                stack.append(symbol if symbol < POP else symbol - PUSH_ZERO)
            elif len(stack) > 1:  # popping an empty stack has no effect
                stack.pop()
        return bytes(stack[::-1])

    def count_answer_steps(self, input_length: int, answer_length: int) -> int:
        return input_length + 1


class ReverseString(ChomskyTask):
    """Output the bits in reverse order."""

    name: ClassVar[str] = "reverse-string"

    def compute_answer(self, symbols: bytes) -> bytes:
        return symbols[::-1]


class ModularArithmeticBrackets(ChomskyTask):
    """Evaluate a fully bracketed expression over `+ - * ( )` (symbols 5 to 9), modulo 5."""

    name: ClassVar[str] = "modular-arithmetic-brackets"
    input_alphabet_size: ClassVar[int] = 11  # as published; symbol 10 never occurs
    output_alphabet_size: ClassVar[int] = MODULUS

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        return sample_bracketed_expression(rng, length, (PLUS, MINUS, TIMES))

    def compute_answer(self, symbols: bytes) -> bytes:
        return bytes([evaluate_expression(symbols)])


class SolveEquation(ChomskyTask):
    """Solve `expression = digit` for x, modulo 5. Symbols 5 to 10 are `+ - ( ) x =`."""

    name: ClassVar[str] = "solve-equation"
    input_alphabet_size: ClassVar[int] = 11
    output_alphabet_size: ClassVar[int] = MODULUS
    min_input_length: ClassVar[int] = 3

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        """Replace the first digit at or after a uniform index, wrapping around, with x."""
        expression = sample_bracketed_expression(rng, length - 2, (PLUS, MINUS))
        index = sample_index(rng, len(expression))
        while expression[index] >= MODULUS:
            index = (index + 1) % len(expression)
        left_side = bytearray(expression.translate(_EXPRESSION_TO_EQUATION))
        left_side[index] = UNKNOWN
        return bytes(left_side) + bytes([EQUALS, evaluate_expression(expression)])

    def compute_answer(self, symbols: bytes) -> bytes:
        if len(symbols) < self.min_input_length:
            return bytes([0])  # the benchmark's placeholder for inputs with no equation
        left_side, right_side = symbols[:-2], symbols[-1]
        value_at_zero = evaluate_expression(left_side.translate(_EQUATION_TO_EXPRESSION[0]))
        value_at_one = evaluate_expression(left_side.translate(_EQUATION_TO_EXPRESSION[1]))
        # The coefficient of x is 1 or -1, so it is its own inverse.
        return bytes([(right_side - value_at_zero) * (value_at_one - value_at_zero) % MODULUS])
