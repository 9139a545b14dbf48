"""The context-sensitive tasks, which need a tape."""

from math import isqrt
from typing import ClassVar

import numpy as np

from hyperntm.tasks.chomsky.base import ChomskyTask, sample_index, sample_symbols

MASKED, PADDING = 2, 3
SEPARATOR = END = bytes([2])

_BITS_TO_ASCII = bytes.maketrans(bytes([0, 1]), b"01")
_ASCII_TO_BITS = bytes.maketrans(b"01", bytes([0, 1]))


class DuplicateString(ChomskyTask):
    """Output the bits twice."""

    name: ClassVar[str] = "duplicate-string"

    def compute_answer(self, symbols: bytes) -> bytes:
        return symbols * 2


class MissingDuplicate(ChomskyTask):
    """Output the `MASKED` bit of a string that is given twice. Odd lengths end in `PADDING`."""

    name: ClassVar[str] = "missing-duplicate"
    input_alphabet_size: ClassVar[int] = 4
    min_input_length: ClassVar[int] = 2

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        symbols = bytearray(sample_symbols(rng, 2, length // 2) * 2)
        symbols[sample_index(rng, len(symbols))] = MASKED
        return bytes(symbols) + bytes([PADDING]) * (length % 2)

    def compute_answer(self, symbols: bytes) -> bytes:
        if len(symbols) < self.min_input_length:
            return bytes([1])  # the benchmark's placeholder for inputs with no masked bit
        half_length = len(symbols) // 2
        return bytes([symbols[(symbols.index(MASKED) + half_length) % (2 * half_length)]])


class OddsFirst(ChomskyTask):
    """Output the bits at indices 1, 3, 5 and so on, then those at 0, 2, 4 and so on."""

    name: ClassVar[str] = "odds-first"

    def compute_answer(self, symbols: bytes) -> bytes:
        return symbols[1::2] + symbols[::2]


class BinaryOperation(ChomskyTask):
    """Combine two positive little-endian numbers on either side of `SEPARATOR`.

    The answer is the little-endian result without high-order zeros, then `END`.
    """

    input_alphabet_size: ClassVar[int] = 3
    output_alphabet_size: ClassVar[int] = 3
    min_input_length: ClassVar[int] = 3

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        left_length = 1 + sample_index(rng, length - 2)
        left = _sample_nonzero_bits(rng, left_length)
        return left + SEPARATOR + _sample_nonzero_bits(rng, length - 1 - left_length)


class BinaryAddition(BinaryOperation):
    """Output the sum of the two numbers."""

    name: ClassVar[str] = "binary-addition"

    def compute_answer(self, symbols: bytes) -> bytes:
        return _format_bits(sum(_parse_operands(symbols)))[::-1] + END

    def count_answer_steps(self, input_length: int, answer_length: int) -> int:
        return input_length + 1


class BinaryMultiplication(BinaryOperation):
    """Output the product of the two numbers."""

    name: ClassVar[str] = "binary-multiplication"

    def compute_answer(self, symbols: bytes) -> bytes:
        if len(symbols) < self.min_input_length:
            return bytes(len(symbols) - 1) + END  # the benchmark's placeholder for one operand
        left, right = _parse_operands(symbols)
        return _format_bits(left * right)[::-1] + END

    def count_answer_steps(self, input_length: int, answer_length: int) -> int:
        return input_length


class ComputeSqrt(ChomskyTask):
    """Output the integer square root of a positive big-endian n-bit number, in ceil(n / 2) bits."""

    name: ClassVar[str] = "compute-sqrt"

    def sample_input(self, rng: np.random.Generator, length: int) -> bytes:
        return _sample_nonzero_bits(rng, length)

    def compute_answer(self, symbols: bytes) -> bytes:
        return _format_bits(isqrt(_parse_bits(symbols))).rjust((len(symbols) + 1) // 2, b"\0")


class BucketSort(ChomskyTask):
    """Output the symbols in ascending order."""

    name: ClassVar[str] = "bucket-sort"
    input_alphabet_size: ClassVar[int] = 5
    output_alphabet_size: ClassVar[int] = 5

    def compute_answer(self, symbols: bytes) -> bytes:
        alphabet = range(self.input_alphabet_size)
        return b"".join([bytes([symbol]) * symbols.count(symbol) for symbol in alphabet])


def _sample_nonzero_bits(rng: np.random.Generator, length: int) -> bytes:
    if length < 1:
        raise ValueError(f"length must be at least 1, got {length}")
    while True:
        if 1 in (bits := sample_symbols(rng, 2, length)):
            return bits


def _parse_operands(symbols: bytes) -> list[int]:
    return [_parse_bits(operand[::-1]) for operand in symbols.split(SEPARATOR)]


def _parse_bits(big_endian_bits: bytes) -> int:
    return int(big_endian_bits.translate(_BITS_TO_ASCII), 2)


def _format_bits(number: int) -> bytes:
    """Return the big-endian bits of `number`, without leading zeros."""
    return f"{number:b}".encode().translate(_ASCII_TO_BITS)
