"""Finding an algorithm by the value of the setting `algorithm`."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from hyperntm import algorithms
from hyperntm.algorithms.base import Algorithm
from hyperntm.config.settings import DEFAULT_ALGORITHM, Settings
from hyperntm.validation.errors import build_unknown_name_error


@cache
def get_algorithm(name: str) -> type[Algorithm]:
    """The `ALGORITHM` of this package's module `name`. No other code can be imported this way."""
    modules = [module.name for module in pkgutil.iter_modules(algorithms.__path__)]
    if name in modules and (algorithm := _import_algorithm(name)):
        return algorithm
    raise build_unknown_name_error("algorithm", name, filter(_import_algorithm, modules))


def get_settings_class(values: Mapping[str, Any]) -> type[Settings]:
    return get_algorithm(str(values.get("algorithm", DEFAULT_ALGORITHM))).settings_class


def parse_settings(values: Mapping[str, Any]) -> Settings:
    """Validate `values` against the settings of the algorithm that they name."""
    return get_settings_class(values).parse(values)


def _import_algorithm(name: str) -> type[Algorithm] | None:
    return getattr(import_module(f"{algorithms.__name__}.{name}"), "ALGORITHM", None)
