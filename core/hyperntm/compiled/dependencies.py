"""What numba builds into a function: the functions that it calls, and the constants they read."""

import sys
from collections.abc import Iterator
from inspect import unwrap
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}


def find_dependencies(value: Any, visited: set[int] | None = None) -> Iterator[Any]:
    """Yield `value` and all that it refers to, transitively and in a fixed order.

    An item is a function, a number, a string, an array or a dtype. Functions of the standard
    library, NumPy and numba are omitted.
    """
    visited = set() if visited is None else visited
    if isinstance(value, Number | str | np.ndarray | np.generic | np.dtype):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from find_dependencies(item, visited)
    elif isinstance(value, type):
        yield from getattr(value, "_fields", ())
    elif callable(value) and isinstance(function := unwrap(value), FunctionType):
        if id(function) in visited or _is_library(function.__module__ or ""):
            return
        visited.add(id(function))
        yield function
        yield from find_dependencies(tuple(_list_references(function)), visited)


def _list_references(function: FunctionType) -> Iterator[Any]:
    yield from function.__defaults__ or ()
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    names = sorted(set(_list_names(function.__code__)))
    namespaces = [function.__globals__]
    for namespace in namespaces:  # grows, since `module.name` is a reference too
        for value in (namespace[name] for name in names if name in namespace):
            if not isinstance(value, ModuleType):
                yield value
            elif not _is_library(value.__name__) and not any(vars(value) is n for n in namespaces):
                namespaces.append(vars(value))


def _list_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)


def _is_library(module_name: str) -> bool:
    return module_name.partition(".")[0] in _LIBRARIES
