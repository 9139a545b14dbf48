"""Sampling and evaluation of arithmetic expressions modulo 5. Symbols 0 to 4 are the digits."""

import numpy as np

MODULUS = 5
PLUS, MINUS, TIMES, OPEN, CLOSE = range(MODULUS, MODULUS + 5)

# Expressions of 1 to 4 symbols, as the text before and after their one digit: d, -d, (d), (-d).
_LEAF_AFFIXES = {
    1: (b"", b""),
    2: (bytes([MINUS]), b""),
    3: (bytes([OPEN]), bytes([CLOSE])),
    4: (bytes([OPEN, MINUS]), bytes([CLOSE])),
}
_LEAVES = {
    length: [prefix + bytes([digit]) + suffix for digit in range(MODULUS)]
    for length, (prefix, suffix) in _LEAF_AFFIXES.items()
}


def sample_bracketed_expression(
    rng: np.random.Generator, length: int, operators: tuple[int, ...]
) -> bytes:
    """Sample `length` symbols. Above 4, they are `(a op b)` with a uniform operator position."""
    symbols = bytearray(length)
    # Each node of the syntax tree uses the random numbers at the indices of its own symbols.
    uniforms = rng.random(length).tolist()
    spans = [(0, length)]
    while spans:
        start, stop = spans.pop()
        if leaves := _LEAVES.get(stop - start):
            symbols[start:stop] = leaves[int(uniforms[start] * MODULUS)]
            continue
        operator_index = start + 2 + int(uniforms[start] * (stop - start - 4))
        symbols[start], symbols[stop - 1] = OPEN, CLOSE
        symbols[operator_index] = operators[int(uniforms[operator_index] * len(operators))]
        spans += (start + 1, operator_index), (operator_index + 1, stop - 1)
    return bytes(symbols)


def evaluate_expression(symbols: bytes) -> int:
    """Evaluate modulo `MODULUS`, with operator precedence, brackets and unary minus."""
    # `total` sums the completed terms, and `term` is the product of the current term's factors.
    total, term, follows_operand = 0, 1, False
    stack = []
    for symbol in symbols:
        if symbol < MODULUS:
            term, follows_operand = term * symbol % MODULUS, True
        elif symbol == OPEN:
            stack.append((total, term))
            total, term = 0, 1
        elif symbol == CLOSE:
            value = total + term
            total, term = stack.pop()
            term = term * value % MODULUS
        else:
            if follows_operand and symbol != TIMES:
                total, term = total + term, 1
            if symbol == MINUS:
                term = -term
            follows_operand = False
    return (total + term) % MODULUS
