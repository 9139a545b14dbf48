"""The built-in tasks. Each is imported on demand, because the interactive ones need numba."""

from importlib import import_module

from hyperntm.tasks.base import Task

# A user's task may not have one of these names. It may have that of any task added since.
RESERVED_NAMES = ("copy", "repeat-copy", "associative-recall", "season", "t-maze", "double-t-maze")

_NAMES_BY_MODULE = {
    "copy": "copy",
    "repeat_copy": "repeat-copy",
    "associative_recall": "associative-recall",
    "season": "season",
    "t_maze": "t-maze double-t-maze",
    "chomsky.regular": "even-pairs parity-check cycle-navigation modular-arithmetic",
    "chomsky.context_free": """stack-manipulation reverse-string modular-arithmetic-brackets
        solve-equation""",
    "chomsky.context_sensitive": """duplicate-string missing-duplicate odds-first binary-addition
        binary-multiplication compute-sqrt bucket-sort""",
    "popgym": "autoencode repeat-first repeat-previous",
}
BUILT_IN_TASKS = {n: module for module, names in _NAMES_BY_MODULE.items() for n in names.split()}


def import_built_in_task(name: str) -> type[Task]:
    members = vars(import_module(f"hyperntm.tasks.{BUILT_IN_TASKS[name]}")).values()
    return next(m for m in members if isinstance(m, type) and getattr(m, "name", None) == name)
