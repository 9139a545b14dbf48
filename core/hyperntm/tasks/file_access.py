"""Observing which files a task's code opens, through the interpreter's audit events."""

import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, Literal

type Access = Literal["read", "write", "list"]
type Observer = Callable[[Access, Path], None]

_LIBRARY_DIRECTORIES = (
    Path(__file__).resolve().parents[1],
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    *(Path(path).resolve() for path in (*site.getsitepackages(), site.getusersitepackages())),
)
_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/etc/")
_EVENTS: dict[str, Access] = {
    "open": "read",
    "sqlite3.connect": "read",
    "os.listdir": "list",
    "os.scandir": "list",
}

_active: ContextVar[tuple[Observer, Path | None] | None] = ContextVar("observer", default=None)


@cache
def is_user_file(filename: str, package_directory: Path | None = None) -> bool:
    """False for the files of Python and of installed packages, except the task's own package."""
    if filename.startswith(("<", *_SYSTEM_DIRECTORIES)) or "__pycache__" in filename:
        return False
    path = Path(os.path.realpath(filename))
    is_in_package = package_directory is not None and path.is_relative_to(package_directory)
    return is_in_package or not any(map(path.is_relative_to, _LIBRARY_DIRECTORIES))


@contextmanager
def observe_file_access(observer: Observer, package_directory: Path | None) -> Iterator[None]:
    """Call `observer` before this thread opens or lists a user's file on behalf of user code."""
    _install_hook()
    token = _active.set((observer, package_directory))
    try:
        yield
    finally:
        _active.reset(token)


@cache
def _install_hook() -> None:
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not (active := _active.get()) or isinstance(arguments[0], int):
        return
    observer, package_directory = active
    filename = os.path.realpath(os.fsdecode(arguments[0] or "."))
    if is_user_file(filename, package_directory) and not _is_import(package_directory):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT)
        token = _active.set(None)  # the observer may open files itself
        try:
            observer("write" if writes else _EVENTS[event], Path(filename))
        finally:
            _active.reset(token)


def _is_import(package_directory: Path | None) -> bool:
    """Whether the import system, or a library that it is initializing, made the access."""
    frame: Any = sys._getframe()
    while frame and not is_user_file(frame.f_code.co_filename, package_directory):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
