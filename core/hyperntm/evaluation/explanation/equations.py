"""Equations as JSON values, and their text."""

import json
import re
from typing import Any, NamedTuple

# A number, a signal's name, or an operator followed by its operands. The operators are "!", "&",
# "|", "^", "?" (condition, then, else), "any", ">", "sigmoid", "+" and "*".
type Expression = int | float | str | tuple[Any, ...]

_FUNCTIONS = "any", "sigmoid"
_PLAIN_NAME = re.compile(r"[^\W\d]\w*(?:[ -]\w+)*")


class Equation(NamedTuple):
    name: str
    expression: Expression
    is_vector: bool = False  # it holds element by element, with scalars broadcast

    def to_text(self) -> str:
        return f"{format_name(self.name)} = {format_expression(self.expression)}"


class Explanation(NamedTuple):
    equations: list[Equation]  # in the order of evaluation within a time step
    legend: list[str]  # sentences on the notation, and on the memory that the equations use
    removed_count: int  # of neurons that have no equation

    def to_text(self) -> str:
        lines = [equation.to_text() for equation in self.equations]
        return "\n".join([*lines, "", *self.legend])

    def to_document(self) -> dict[str, Any]:
        """JSON values. Each equation has its `text` beside its `expression` tree."""
        equations = [
            equation._asdict() | {"text": equation.to_text()} for equation in self.equations
        ]
        return self._asdict() | {"equations": equations}


def format_name(name: str) -> str:
    """A name that could be mistaken for an expression, or is not printable, is a JSON string."""
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name)


def format_expression(expression: Expression) -> str:
    """Operands have parentheses wherever two different binary operators meet."""
    match expression:
        case str():
            return format_name(expression)
        case int() | float():
            return f"{expression:.6g}"
        case (operator, operand) if operator in _FUNCTIONS:
            return f"{operator}({format_expression(operand)})"
        case ("!", operand):
            return f"!{_format_operand(operand)}"
        case ("?", *operands):
            return "{} ? {} : {}".format(*map(_format_operand, operands))
        case ("+", first, *terms):
            signed = (
                t.replace("-", "- ", 1) if t[0] == "-" else f"+ {t}"
                for t in map(format_expression, terms)
            )
            return " ".join([format_expression(first), *signed])
    operator, *operands = expression
    return f" {operator} ".join(map(_format_operand, operands))


def _format_operand(expression: Expression) -> str:
    is_compound = isinstance(expression, tuple) and expression[0] not in ("!", *_FUNCTIONS)
    return f"({format_expression(expression)})" if is_compound else format_expression(expression)
