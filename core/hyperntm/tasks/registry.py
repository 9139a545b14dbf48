"""Finding tasks. Only `load_task` imports code by path or module: never give it a stored value."""

import logging
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from types import ModuleType
from typing import Any
lazy from importlib.metadata import EntryPoints, entry_points

from hyperntm.config.settings import TaskSettings
from hyperntm.tasks.base import Task
from hyperntm.tasks.built_in import BUILT_IN_TASKS, RESERVED_NAMES, import_built_in_task
from hyperntm.tasks.checks import check_class, parse_options, wrap_task_errors
from hyperntm.validation.errors import InputError, build_unknown_name_error
lazy from hyperntm.tasks.external import ExternalTask
lazy from hyperntm.tasks.identity import UserTask
lazy from hyperntm.tasks.importing import TaskModule

log = logging.getLogger(__name__)

type TaskReference = str | type[Task] | Task

ENTRY_POINT_GROUP = "hyperntm.tasks"

_by_class: dict[type[Task], UserTask] = {}
_by_origin: dict[object, UserTask] = {}  # the latest import of each; the last was loaded last
_by_hash: dict[str, UserTask] = {}


def load_task(reference: TaskReference) -> type[Task]:
    """The class of a task, given as a name, `file.py:Class`, `module:Class`, class or instance.

    A file is imported again if it, a module that it imports or its data has changed.

    Raises:
        InputError: There is no such task, or importing it fails.
    """
    if isinstance(reference, Task):
        reference = type(reference)
    if not isinstance(reference, str):
        with wrap_task_errors(getattr(reference, "__name__", str(reference))):
            check_class(reference)
            if reference.is_built_in():
                return reference
            if (loaded := _by_class.get(reference)) and (loaded.reference or loaded.is_current()):
                return _register_task(reference, loaded).task_class
            module = TaskModule.wrap(sys.modules.get(reference.__module__) or ModuleType("session"))
            return _register_task(reference, UserTask(reference, module, None)).task_class
    if ":" in reference:
        return _import_task(reference).task_class
    if reference.lower().endswith(".py"):
        raise InputError(f"name the task's class too, as in {reference}:MyTask")
    if task_class := _find_by_name(reference) or _find_by_name(reference.lower()):
        return task_class
    raise build_unknown_name_error("task", reference, list_task_names())


def list_task_names() -> list[str]:
    """The names of the tasks that are built in, installed or already loaded."""
    loaded = {task_class.name for task_class in _by_class}
    return sorted({*BUILT_IN_TASKS, *loaded, *_list_installed().names})


def get_source_hash(task_class: type[Task]) -> str:
    """A `task_hash` that finds a loaded class again, and costs no episodes to compute."""
    return "" if task_class.is_built_in() else _by_class[task_class].source_hash


def get_task_reference(task_hash: str) -> str | None:
    """What another process must load to have a task, or None if its name is enough."""
    return _by_hash[task_hash].reference if task_hash in _by_hash else None


def create_task(settings: TaskSettings) -> Task:
    """The task that `settings` describes: built in, installed or already loaded.

    Raises:
        InputError: The task is unknown, has another hash, or rejects `bits` or `options`.
    """
    if spaces := getattr(settings, "spaces", None):
        if settings.bits is not None:
            raise InputError(f"environment {settings.task!r} has no size in bits")
        return ExternalTask(spaces=spaces)
    return _instantiate_task(_find_class(settings), settings)


def bind_task[S: TaskSettings](settings: S, task_class: type[Task]) -> S:
    """`settings` with a task's name, hash and default options, so that equal runs look equal."""
    task = _instantiate_task(task_class, settings)
    options: dict[str, Any] = task.model_dump()
    for name, value in options.items():
        if not isinstance(value, bool | int | float | str):
            raise InputError(f"task {task.name!r}: {name} must be a number, a bool or a str")
    task_hash = "" if task.is_built_in() else _compute_hash(_by_class[task_class], settings)
    bits = options.pop("bits", None)
    return settings.replace(task=task.name, task_hash=task_hash, bits=bits, options=options)


def replace_task[S: TaskSettings](settings: S, reference: TaskReference) -> S:
    """The settings of a genome or model on another task, or on the present version of its own.

    Logs a warning in the second case if the task has changed.
    """
    task_class = load_task(reference)
    if getattr(settings, "spaces", None):
        raise InputError(
            f"a genome of {settings.task!r} runs on environments, not on task {task_class.name!r}"
        )
    has_same_name = task_class.name == settings.task
    retained_fields = task_class.model_fields if has_same_name else {}
    options: dict[str, Any] = {k: v for k, v in settings.options.items() if k in retained_fields}
    bits = task_class.get_default_bits() and settings.bits
    if isinstance(reference, Task):
        options = reference.model_dump()
        bits = options.pop("bits", None)
    bound = bind_task(settings.replace(bits=bits, options=options), task_class)
    source_hash = bound.task_hash.partition("-")[0]
    if has_same_name and settings.task_hash == source_hash:
        return bound.replace(task_hash=source_hash)
    if has_same_name and settings.task_hash != bound.task_hash:
        part = "class, data or options" if settings.task_hash.startswith(source_hash) else "code"
        log.warning("task %r differs in its %s from the one that was learned", bound.task, part)
    return bound


def activate_task(task: Task) -> AbstractContextManager[None]:
    """The context in which to call a task's methods: with its own modules and its hashed data."""
    user_task = _by_class.get(type(task))
    return user_task.activate(task) if user_task else nullcontext()


def locate_recipe(task_class: type[Task]) -> str | None:
    """The task's own recipe, if it names one. A file is relative to the task's file."""
    recipe = task_class.recipe
    if recipe is None or task_class.is_built_in() or not recipe.lower().endswith(".toml"):
        return recipe
    path = getattr(_by_class[task_class].module.module, "__file__", None)
    return str(Path(path).parent / recipe) if path else recipe


def _find_class(settings: TaskSettings) -> type[Task]:
    name, task_hash = settings.task, settings.task_hash
    if task_hash in _by_hash:
        return _by_hash[task_hash].task_class
    if not task_hash and name in BUILT_IN_TASKS:
        return import_built_in_task(name)
    if not (latest := _find_user_task(name)):
        raise InputError(
            f"task {name!r} is neither built in nor installed; name its FILE.py:CLASS "
            "with --task on the command line, or with task= in Python"
        )
    if not task_hash:
        return latest
    for candidate in reversed([c for c in _by_origin.values() if c.task_class.name == name]):
        if task_hash == candidate.source_hash:
            return candidate.task_class
        if task_hash.startswith(candidate.source_hash):
            with suppress(InputError):  # another task of this name may reject these options
                _compute_hash(candidate, settings)
        if task_hash in _by_hash:
            return _by_hash[task_hash].task_class
    raise InputError(
        f"task {name!r} differs here from the one with task_hash {task_hash!r}: "
        "its code or its data has been edited"
    )


def _find_by_name(name: str) -> type[Task] | None:
    """An installed task keeps its name if a later release builds in a task of that name."""
    if name in RESERVED_NAMES or (name in BUILT_IN_TASKS and name not in _list_installed().names):
        return import_built_in_task(name)
    return _find_user_task(name)


def _find_user_task(name: str) -> type[Task] | None:
    for user_task in reversed(_by_origin.values()):
        if user_task.task_class.name == name:
            return user_task.task_class
    for entry_point in _list_installed().select(name=name):
        task_class = _import_task(entry_point.value).task_class
        if task_class.name != name:
            raise InputError(
                f"task {name!r}: its entry point must have the task's own name, {task_class.name!r}"
            )
        return task_class
    return None


def _list_installed() -> EntryPoints:
    return entry_points(group=ENTRY_POINT_GROUP)


def _import_task(reference: str, reuse: bool = True) -> UserTask:
    location, _, class_name = reference.rpartition(":")
    with wrap_task_errors(reference):
        path = Path(location).expanduser().resolve() if location.lower().endswith(".py") else None
        origin = path or location, class_name
        if reuse and (loaded := _by_origin.get(origin)) and loaded.is_current():
            loaded.reference = reference
            return _register_task(origin, loaded)
        module = TaskModule.import_file(path) if path else TaskModule.import_module(location)
        task_class = _select_class(vars(module.module), class_name)
        return _register_task(origin, UserTask(task_class, module, reference))


def _select_class(namespace: dict[str, Any], name: str) -> type[Task]:
    """A class by its name in the module, or by its name as a task."""
    classes = {
        key: value
        for key, value in namespace.items()
        if isinstance(value, type) and issubclass(value, Task) and not value.is_built_in()
    }
    if name in classes:
        return classes[name]
    matches = {value: key for key, value in classes.items() if value.name == name}
    if len(matches) == 1:
        return next(iter(matches))
    if matches:
        raise InputError(f"{name!r} is the name of {' and '.join(matches.values())}; give one")
    if name in namespace or not classes:
        check_class(namespace.get(name))
    known = {*classes, *(value.name for value in classes.values())}
    raise build_unknown_name_error("class", name, known)


def _register_task(origin: object, user_task: UserTask) -> UserTask:
    if (name := user_task.task_class.name).lower() in RESERVED_NAMES:
        raise InputError(f"{name!r} is a built-in task's name; give yours another")
    _by_origin.pop(origin, None)
    _by_origin[origin] = _by_class[user_task.task_class] = user_task
    return user_task


def _compute_hash(user_task: UserTask, settings: TaskSettings) -> str:
    task = _instantiate_task(user_task.task_class, settings)
    if user_task.reference and user_task.needs_new_import(task):
        user_task = _import_task(user_task.reference, reuse=False)
        task = _instantiate_task(user_task.task_class, settings)
    task_hash = user_task.compute_hash(task)
    _by_hash[task_hash] = user_task
    return task_hash


def _instantiate_task(task_class: type[Task], settings: TaskSettings) -> Task:
    if settings.bits is not None and task_class.get_default_bits() is None:
        raise InputError(f"task {task_class.name!r} has no size in bits")
    options = settings.options | ({"bits": settings.bits} if settings.bits else {})
    if task_class.is_built_in():
        return parse_options(task_class, options)
    return _by_class[task_class].instantiate(options)
