"""Python source for equations. No name that a user chose becomes code without being escaped."""

import keyword
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from hyperntm.evaluation.explanation.equations import Expression

LINE_WIDTH = 100
_BODY_INDENT = 8
_MAX_IDENTIFIER_LENGTH = 40
# Names that the generated `step` uses, apart from those in upper case.
_RESERVED_NAMES = """self np bool int float inputs is_set nodes sigmoid check_inputs convert_to_bits
    count_down""".split()


class ModuleParts(NamedTuple):
    """What differs between the modules of networks and of circuits."""

    notes: list[str]  # sentences for the docstring
    imports: list[str]  # modules of the standard library
    constants: list[str]
    reset_body: list[str]
    step_body: list[str]  # from `inputs`, checked and in float64, to a return statement
    definitions: list[Any]  # functions and classes whose source is appended
    data: str = ""  # long statements, which come last


def assign_identifiers(names: Iterable[str]) -> dict[str, str]:
    """A distinct ASCII identifier for each signal name."""
    identifiers, used = {}, {*_RESERVED_NAMES, *keyword.kwlist}
    for index, name in enumerate(names):
        words = re.findall(r"[a-z0-9]+", name.lower()[:_MAX_IDENTIFIER_LENGTH])
        identifier = "_".join(words if words and words[0][0].isalpha() else ["signal", *words])
        while identifier in used:
            identifier += f"_{index}"
        identifiers[name] = identifier
        used.add(identifier)
    return identifiers


def iterate_names(expression: Expression) -> Iterator[str]:
    """The signals that `expression` reads."""
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, tuple):
        for operand in expression[1:]:
            yield from iterate_names(operand)


def translate_expression(expression: Expression, identifiers: Mapping[str, str]) -> str:
    """NumPy source. A sum keeps its order and every digit, so it rounds as the kernels do."""

    def translate_operand(operand: Expression) -> str:
        return translate_expression(operand, identifiers)

    def parenthesize_operand(operand: Expression) -> str:
        is_infix = isinstance(operand, tuple) and operand[0] in "&|^"
        return f"({translate_operand(operand)})" if is_infix else translate_operand(operand)

    match expression:
        case str():
            return identifiers[expression]
        case int():
            return "np.True_" if expression else "np.False_"
        case float():
            return repr(expression)
        case ("!", operand):
            return f"~{parenthesize_operand(operand)}"
        case ("+", *terms):
            return " + ".join(map(translate_operand, terms)).replace("+ -", "- ")
        case ("sigmoid" | "any" | "?" as operator, *operands):
            function = {"any": "np.any", "?": "np.where"}.get(operator, operator)
            return f"{function}({', '.join(map(translate_operand, operands))})"
    operator, *operands = expression
    return f" {operator} ".join(map(parenthesize_operand, operands))


def wrap_statement(statement: str) -> list[str]:
    """Break a method's long statement before a sign or after a comma, inside its last brackets."""
    if _BODY_INDENT + len(statement) <= LINE_WIDTH:
        return [statement]
    match = re.fullmatch(r"(.*[(\[])([^()\[\]]+)([)\]]+)", statement)
    if not match:
        return [statement]
    text = re.sub(r"(?<!,) (?![-+] )", "\0", match[2])  # NUL marks the spaces that must not break
    width = LINE_WIDTH - _BODY_INDENT - 4
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [match[1], *(f"    {line}".replace("\0", " ") for line in lines), match[3]]
