"""Validating a search and creating its algorithm, before anything is compiled or allocated."""

from concurrent.futures import Executor

from hyperntm.algorithms.base import Algorithm
from hyperntm.algorithms.registry import get_algorithm
from hyperntm.config.limits import MAX_POSSIBLE_LINKS, MAX_TRAINING_VALUES
from hyperntm.config.settings import Settings
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.registry import create_encoding
from hyperntm.genome.base import BaseGenome
from hyperntm.tasks.base import SupervisedTask
from hyperntm.validation.errors import InputError, check_search_size


def create_algorithm(
    settings: Settings,
    start: BaseGenome | None = None,
    executor: Executor | None = None,
    seed: int = 0,
) -> Algorithm:
    """Raises `InputError` if the settings, the task and `start` conflict or exceed a limit."""
    algorithm_class, encoding = get_algorithm(settings.algorithm), create_encoding(settings.machine)
    if not isinstance(settings, algorithm_class.settings_class):
        raise InputError(f"algorithm = {settings.algorithm!r} has other settings; use `resolve`")
    if not isinstance(encoding, algorithm_class.encoding_class):
        raise InputError(
            f"algorithm = {settings.algorithm!r} cannot evolve encoding = {settings.encoding!r}; "
            f"use the recipe {settings.encoding!r}"
        )
    if (lengths := encoding.task.test_lengths) and settings.max_length >= lengths[0]:
        raise InputError(
            f"max_length must be below {lengths[0]}, not {settings.max_length}: task "
            f"{settings.task!r} reserves lengths {lengths[0]} to {lengths[1]} for testing"
        )
    if isinstance(encoding, Encoding):
        _check_network_search(settings, encoding)
    if start is not None:
        encoding.check_genome(start)
    return algorithm_class(settings, encoding, start, executor, seed)


def _check_network_search(settings: Settings, encoding: Encoding) -> None:
    task, layout, hidden = encoding.task, encoding.spec.layout, sum(settings.hidden_layers)
    if settings.sampling == "stream" and settings.task != "copy":
        raise InputError("sampling = 'stream' is only for copy; use 'fixed' or 'fresh'")
    if settings.guide == "task" and isinstance(task, SupervisedTask):
        raise InputError("guide = 'task' is only for interactive tasks; use 'linear' or 'fitness'")
    link_count = (layout.input_count + hidden) * (layout.output_count + hidden)
    check_search_size(link_count, MAX_POSSIBLE_LINKS, "possible links in a controller")
    value_count = settings.episodes * settings.max_length * layout.input_count
    check_search_size(value_count, MAX_TRAINING_VALUES, "training values")
