"""The hash of a user's task: its source, its class, its data files and its behaviour.

It has two parts, `SOURCE-INSTANCE`. Release 0.1.0 recorded only the first.
"""

import hashlib
import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from hyperntm.compiled.dependencies import find_dependencies
from hyperntm.tasks.base import InteractiveTask, SupervisedTask, Task
from hyperntm.tasks.checks import (
    assert_same_values,
    check_class,
    check_task,
    generate_checked_episode,
    parse_options,
    wrap_task_errors,
)
from hyperntm.tasks.data_files import AccessLog, DataFiles, find_named_paths, get_stamp
from hyperntm.tasks.importing import TaskModule
from hyperntm.validation.errors import InputError

SAMPLE_EPISODES = 32


@dataclass
class _Variant:
    """What is known about a task class under one set of options, which may select other data."""

    log: AccessLog = field(default_factory=AccessLog)
    files: DataFiles | None = None
    task_hash: str = ""


class UserTask:
    """A task class from one import of its module."""

    def __init__(self, task_class: type[Task], module: TaskModule, reference: str | None) -> None:
        """`reference` is the `file.py:Class` or `module:Class` with which it was imported."""
        check_class(task_class)
        self.task_class, self.module, self.reference = task_class, module, reference
        sources = module.sources
        self.source_hash = sources.compute_hash() if sources.contents else _hash_code(task_class)
        self._source_stamps = {path: get_stamp(path) for path in module.sources.contents}
        self._variants: dict[str, _Variant] = defaultdict(_Variant)

    def instantiate(self, options: Mapping[str, Any]) -> Task:
        log = AccessLog()
        with self.module.activate(log):
            task = parse_options(self.task_class, options)
            check_task(task)
        self._get_variant(task).log.update(log)
        return task

    def activate(self, task: Task) -> AbstractContextManager[None]:
        """A context for the task's code. It rejects data that the task's hash does not cover."""
        variant = self._get_variant(task)
        return self.module.activate(variant.files.check_access if variant.files else variant.log)

    def is_current(self) -> bool:
        """False once a source or data file has changed."""
        stamps = self._source_stamps | self.module.import_log.paths["read"]
        for variant in self._variants.values():
            stamps |= variant.files.stamps if variant.files else {}
        return all(get_stamp(path) == stamp for path, stamp in stamps.items())

    def needs_new_import(self, task: Task) -> bool:
        """Whether the hash could differ from that in a process which has loaded nothing else.

        The module may have kept in memory what it read for other options, and a file that it has
        written may be a cache that it reads from now on.
        """
        variant = self._get_variant(task)
        if variant.task_hash:
            return False
        if any(v.log.paths["read"] for v in self._variants.values() if v is not variant):
            return True
        self.compute_hash(task)
        return bool(variant.log.paths["write"] or self.module.import_log.paths["write"])

    def compute_hash(self, task: Task) -> str:
        variant, sources = self._get_variant(task), self.module.sources
        if variant.task_hash:
            return variant.task_hash
        with wrap_task_errors(task.name):
            with self.activate(task):
                behaviour = _hash_values(_describe_behaviour(task))
            options = [value for value in task.model_dump().values() if isinstance(value, str)]
            directories = {Path.cwd(), *(path.parent for path in sources.contents)}
            named = find_named_paths([*sources.list_string_literals(), *options], directories)
            files = DataFiles.collect([self.module.import_log, variant.log], named)
            data = files.compute_hashes(sources.root, excluded=sources.contents)
        files.stamps.update(self._source_stamps)
        bindings = vars(self.module.module).items()
        names = sorted(name for name, value in bindings if value is self.task_class)
        instance_hash = _hash_values([repr((self.task_class.__qualname__, names, data)), behaviour])
        variant.files, variant.task_hash = files, f"{self.source_hash}-{instance_hash}"
        return variant.task_hash

    def _get_variant(self, task: Task) -> _Variant:
        return self._variants[repr(task.model_dump())]


def _hash_code(task_class: type[Task]) -> str:
    """For a class with no source file: the bytecode of its methods, and of all that they use."""
    classes = [c for c in task_class.__mro__ if issubclass(c, Task) and not c.is_built_in()]
    members = [inspect.getattr_static(c, n) for c in classes for n in vars(c) if "__" not in n]
    methods = tuple(getattr(member, "__func__", member) for member in members)
    values = [task_class.name]
    for item in find_dependencies(methods):
        if not callable(item):
            values.append(item)
        elif not (item.__module__ or "").startswith("hyperntm."):
            values += _describe_code(item.__code__)
    return _hash_values(values)


def _describe_code(code: CodeType) -> Iterator[str]:
    """Without file names and line numbers, which change whenever a notebook runs a cell."""
    yield repr((code.co_code, code.co_names))
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _describe_code(value)
        else:
            yield repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)


def _describe_behaviour(task: Task) -> Iterator[Any]:
    """Values that reveal what no file does, such as an environment variable or a library."""
    yield from (task.cell_width(), repr((task.lengths, task.long_length)))
    for name, group in (*task.inputs().items(), *task.outputs().items()):
        yield from (name, group)
    if isinstance(task, SupervisedTask):
        yield from _sample_episodes(task)
    elif isinstance(task, InteractiveTask):
        yield task.max_steps()
        for name, value in task.world().items():
            yield from (name, value)
        # numba compiles the globals of `reset` and `step` into them as constants.
        hooks = tuple(getattr(task, name, None) for name in ("reset", "step"))
        yield from (item for item in find_dependencies(hooks) if not callable(item))


def _sample_episodes(task: SupervisedTask) -> list[str]:
    """A hash of each of some episodes, after checking that they depend on their seeds alone."""
    lengths = np.linspace(*task.lengths, SAMPLE_EPISODES).round().astype(int).tolist()
    samples = [(task.episode, length) for length in (*lengths, task.long_length or lengths[-1])]
    samples += [(task.edge_episode, length) for length in lengths[::8]]

    def hash_episode(seed: int) -> str:
        generate, length = samples[seed]
        try:
            episode = generate_checked_episode(task, generate, np.random.default_rng(seed), length)
        except InputError:
            return ""  # a run that needs this length reports the error
        return _hash_values(episode)

    hashes = [hash_episode(seed) for seed in range(len(samples))]
    shuffled = np.random.default_rng(0).permutation(len(samples)).tolist()
    assert_same_values((hashes[seed] for seed in shuffled), map(hash_episode, shuffled))
    return hashes


def _hash_values(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        array = np.asarray(value)
        if array.dtype.kind == "f":  # the last bits of a float64 `sin` or `exp` vary with the CPU
            with np.errstate(over="ignore"):
                array = array.astype(np.float32)
        digest.update(repr(array.shape).encode())
        digest.update(repr(value).encode() if array.dtype.hasobject else array.tobytes())
    return digest.hexdigest()[:16]
