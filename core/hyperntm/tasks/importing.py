"""Importing a user's task apart from all others, so that each keeps its own modules and data."""

import importlib.util
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import ClassVar, Self

from hyperntm.tasks.data_files import AccessLog
from hyperntm.tasks.file_access import Observer, is_user_file, observe_file_access
from hyperntm.tasks.sources import SourceFiles, read_source
from hyperntm.validation.errors import InputError

_OWN_MODULES = re.compile(r"hyperntm(_job|_migrations|_task_[0-9]+)?($|\.)")

_module_numbers = count()


class TaskModule:
    """One import of the module that names a task, with the user's modules that it imported."""

    _installed: ClassVar[TaskModule | None] = None  # the one whose modules are in `sys.modules`

    module: ModuleType
    sources: SourceFiles

    def __init__(self) -> None:
        self.import_log = AccessLog()
        self.package_directory: Path | None = None  # the task's own, even if it is installed
        self._modules: dict[str, ModuleType] = {}
        self._path_entries: list[str] = []

    @classmethod
    def import_file(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        self, name = cls(), f"hyperntm_task_{next(_module_numbers)}"
        self.sources = SourceFiles.collect(path, path.parent)
        spec = importlib.util.spec_from_file_location(name, path.with_suffix(".py"))
        assert spec
        self.module = sys.modules[name] = importlib.util.module_from_spec(spec)

        def execute() -> None:
            # The directory takes precedence only during the import: later, a file in it must not
            # shadow a library that hyperntm imports.
            sys.path.insert(0, str(path.parent))
            try:
                exec(compile(read_source(path), path, "exec"), vars(self.module))
            finally:
                sys.path.remove(str(path.parent))
            sys.path.append(str(path.parent))

        self._run_import(execute)
        return self

    @classmethod
    def import_module(cls, name: str) -> Self:
        self = cls()
        self._install()
        if package := importlib.util.find_spec(name.partition(".")[0]):
            location, *_ = package.submodule_search_locations or [str(package.origin)]
            self.package_directory = (
                None if package.name == "hyperntm" else Path(location).resolve()
            )
        self._run_import(lambda: importlib.import_module(name))
        return self._attach(sys.modules[name])

    @classmethod
    def wrap(cls, module: ModuleType) -> Self:
        """A module that the caller has imported, so its file accesses were not observed."""
        return cls()._attach(module)

    @contextmanager
    def activate(self, observer: Observer) -> Iterator[None]:
        """A context for the task's code, in which an import finds this task's own modules."""
        if TaskModule._installed is not self:
            self._install()
        module_count = len(sys.modules)
        try:
            with observe_file_access(observer, self.package_directory):
                yield
        finally:
            if len(sys.modules) > module_count:
                self._adopt_modules([*sys.modules][module_count:], observer)

    def _attach(self, module: ModuleType) -> Self:
        path = Path(getattr(module, "__file__", None) or "").resolve()
        if not path.is_file():  # a notebook, or an interactive session
            self.module, self.sources = module, SourceFiles(Path.cwd(), {})
            return self
        root = path.parents[module.__name__.count(".") + (path.stem == "__init__")]
        self.module, self.sources = module, SourceFiles.collect(path, root)
        return self

    def _run_import(self, execute: Callable[[], object]) -> None:
        # A .pyc file is stale, unnoticed, if its source is edited twice within a second.
        previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        importlib.invalidate_caches()
        with self.activate(self.import_log):
            search_path = list(sys.path)
            try:
                execute()
            finally:
                sys.dont_write_bytecode = previous
                self._path_entries = [entry for entry in sys.path if entry not in search_path]

    def _install(self) -> None:
        if previous := TaskModule._installed:
            for name in previous._modules:
                sys.modules.pop(name, None)
            sys.path[:] = [entry for entry in sys.path if entry not in previous._path_entries]
        sys.modules.update(self._modules)
        sys.path += self._path_entries
        TaskModule._installed = self

    def _adopt_modules(self, names: list[str], observer: Observer) -> None:
        for name in names:
            attributes = getattr(sys.modules[name], "__dict__", {})
            location = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), "<")
            if is_user_file(location, self.package_directory) and not _OWN_MODULES.match(name):
                if not location.endswith(".so"):  # an extension module cannot be imported twice
                    self._modules[name] = sys.modules[name]
                observer("read", Path(location).resolve())
