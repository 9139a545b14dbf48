"""Validation of users' tasks and their episodes. Compiled code does no bounds checks."""

import re
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from hyperntm.config.limits import MAX_BITS, MAX_LENGTH
from hyperntm.tasks.base import Episode, InteractiveTask, SupervisedTask, Task, count_channels
from hyperntm.validation.errors import InputError, check_range

MAX_STEPS = 2_000_000  # in one episode
MAX_INPUT = 1e6
INVALID_INPUT_MESSAGE = f"an input is NaN or beyond {MAX_INPUT:,.0f} in magnitude"

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
_LIBRARY_PREFIXES = ("<", _PACKAGE_DIRECTORY, *map(sysconfig.get_path, ("stdlib", "purelib")))


@contextmanager
def wrap_task_errors(name: str, context: str = "", kind: str = "task") -> Iterator[None]:
    """Convert any exception from a task's code to a one-line `InputError` that names the task."""
    prefix = f"{kind} {name!r}: {context}: " if context else f"{kind} {name!r}: "
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        user_frames = [
            frame for frame in frames if not frame.filename.startswith(_LIBRARY_PREFIXES)
        ]
        location = (
            f" ({user_frames[-1].filename}, line {user_frames[-1].lineno})" if user_frames else ""
        )
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{prefix}{type(error).__name__}: {cause}{location}") from error


def check_class(task: Any) -> None:
    if not (isinstance(task, type) and issubclass(task, SupervisedTask | InteractiveTask)):
        raise InputError("it is not a subclass of hyperntm.SupervisedTask or InteractiveTask")
    if not re.fullmatch(r"\w[\w-]{0,39}", task.name, re.ASCII):
        raise InputError(f"its name {task.name!r} must be 1 to 40 letters, digits, _ or -")
    if "bits" in task.model_fields and not isinstance(task.get_default_bits(), int):
        raise InputError("its field bits needs an integer as its default")
    min_length, max_length = task.lengths
    check_range("lengths[1]", max_length, 1, 1000)
    check_range("lengths[0]", min_length, 1, max_length)
    if task.test_lengths is not None:
        first, last = task.test_lengths
        check_range("test_lengths[0]", first, max_length + 1, MAX_LENGTH)
        check_range("test_lengths[1]", last, first, MAX_LENGTH)
    check_range("long_length", task.long_length or 1, 1, MAX_LENGTH)


def parse_options(task_class: type[Task], options: Mapping[str, Any]) -> Task:
    with wrap_task_errors(task_class.name, "options"):
        return task_class.parse(options)


def check_task(task: Task) -> None:
    for method in task.inputs, task.outputs:
        with wrap_task_errors(task.name, f"{method.__name__}()"):
            _check_channels(method())
    with wrap_task_errors(task.name):
        _check_count("cell_width()", task.cell_width(), MAX_BITS)
        if isinstance(task, InteractiveTask):
            _check_count("max_steps()", task.max_steps(), MAX_STEPS)


def generate_checked_episode(
    task: SupervisedTask, generate: Callable[..., Any], rng: np.random.Generator, length: int
) -> Episode:
    """`generate(rng, length)`, in arrays of the types and shapes that the machine needs."""
    with wrap_task_errors(task.name, f"an episode of length {length}"):
        arrays = generate(rng, length)
        if not isinstance(arrays, tuple | list) or len(arrays) != 3:
            raise InputError("it must be three arrays: inputs, targets and mask")
        inputs, targets, mask = (np.array(part, float) for part in arrays)
        steps = len(np.atleast_1d(inputs))
        for name, array, shape, axes in (
            ("inputs", inputs, (steps, count_channels(task.inputs())), "steps, input channels"),
            ("targets", targets, (steps, count_channels(task.outputs())), "steps, output channels"),
            ("mask", mask, (steps,), "steps"),
        ):
            if array.shape != shape:
                raise InputError(f"the shape of {name} is {array.shape}, not {shape} ({axes})")
        check_range("the number of steps", steps, 1, MAX_STEPS)
        if not (abs(inputs) <= MAX_INPUT).all():
            raise InputError(INVALID_INPUT_MESSAGE)
        if not (mask.any() and (mask == (mask == 1)).all()):
            raise InputError("the mask must be true or false at each step, and true at some")
        targets[mask == 0] = 0
        if not ((targets >= 0) & (targets <= 1)).all():
            raise InputError("a scored target is NaN or outside [0, 1]")
        return Episode(inputs, targets, mask == 1)


def assert_same_values(one: Iterable[Any], other: Iterable[Any]) -> None:
    """Raises `InputError` if two results of one seed differ, which would break reproducibility."""
    if not all(map(np.array_equal, one, other, strict=False)):
        raise InputError(
            "one seed gave two different episodes; take all random numbers from the rng that "
            "the task is given, and keep no state between episodes or outside `world`"
        )


def _check_channels(groups: Any) -> None:
    if not isinstance(groups, Mapping) or not groups:
        raise InputError("it must return a dict of channel groups, such as {'bits': 8}")
    for name, group in groups.items():
        if not np.ndim(group):
            _check_count(f"the size of {name!r}", group, MAX_BITS)
            continue
        coordinates = np.array(group, float)
        if (
            coordinates.shape[1:] != (2,)
            or not len(coordinates)
            or not (abs(coordinates) <= 1).all()
        ):
            raise InputError(f"{name!r} must be a count, or a list of (x, y) from -1 to 1")


def _check_count(context: str, count: Any, maximum: int) -> None:
    if not isinstance(count, Integral):
        raise InputError(f"{context} must be an integer, not {count!r:.40}")
    check_range(context, int(count), 1, maximum)
