"""The shortest formula for each Boolean function of three variables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, product
from operator import and_, or_, xor

from hyperntm.evaluation.explanation.equations import Expression

_VARIABLE_TABLES = {"0": 0xAA, "1": 0xCC, "2": 0xF0}
# A variable costs 2 and its negation 1 more, so fewer variables come first, then fewer negations.
_VARIABLE_COST = 2
_OPERATORS = (("&", and_, 0), ("|", or_, 0), ("^", xor, 1))  # with their costs
_CONDITIONAL_COST = 1

type _Level = list[tuple[int, Expression]]  # truth tables and their formulas


def find_formula(table: int, names: Sequence[str]) -> Expression:
    """A formula over the three `names` whose value is bit `x0 + 2 * x1 + 4 * x2` of `table`."""

    def rename(formula: Expression) -> Expression:
        if isinstance(formula, tuple):
            return (formula[0], *map(rename, formula[1:]))
        return names[int(formula)] if isinstance(formula, str) else formula

    return rename(_list_formulas()[table])


@cache
def _list_formulas() -> dict[int, Expression]:
    """Enumerate formulas by rising cost, and keep the first for each table."""
    formulas: dict[int, Expression] = {0x00: 0, 0xFF: 1}
    levels: dict[int, _Level] = defaultdict(list)
    for cost in count(_VARIABLE_COST):
        for table, formula in _enumerate_formulas(levels, cost):
            if table not in formulas:
                formulas[table] = formula
                levels[cost].append((table, formula))
        if len(formulas) == 256:
            break
    return formulas


def _enumerate_formulas(levels: dict[int, _Level], cost: int) -> Iterator[tuple[int, Expression]]:
    def list_pairs(total: int) -> Iterator[tuple[tuple[int, Expression], ...]]:
        for left_cost in range(total):
            yield from product(levels[left_cost], levels[total - left_cost])

    if cost == _VARIABLE_COST:
        yield from ((table, name) for name, table in _VARIABLE_TABLES.items())
    for symbol, function, own_cost in _OPERATORS:
        for (left_table, left), (right_table, right) in list_pairs(cost - own_cost):
            operands = _list_operands(symbol, left) + _list_operands(symbol, right)
            yield function(left_table, right_table), (symbol, *operands)
    for name, mask in _VARIABLE_TABLES.items():
        pairs = list_pairs(cost - _VARIABLE_COST - _CONDITIONAL_COST)
        for (left_table, left), (right_table, right) in pairs:
            yield left_table & mask | right_table & ~mask, ("?", name, left, right)
    yield from ((table ^ 0xFF, ("!", formula)) for table, formula in levels[cost - 1])


def _list_operands(symbol: str, formula: Expression) -> tuple[Expression, ...]:
    return formula[1:] if isinstance(formula, tuple) and formula[0] == symbol else (formula,)
