"""Results go to standard output, and everything else to standard error."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from typing import Any, TextIO

from hyperntm.validation.errors import InputError
from hyperntm_job.reporting.tabular import Row, escape_unprintable, to_csv, to_table

_reserved_stdout: ContextVar[TextIO] = ContextVar("standard output")


@contextmanager
def reserve_stdout() -> Iterator[None]:
    """Reserve standard output for `print_document`; other output goes to standard error."""
    token = _reserved_stdout.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _reserved_stdout.reset(token)


def print_document(text: str) -> None:
    _reserved_stdout.get(sys.stdout).write(text)


def print_stderr(message: str) -> None:
    """Print `message` to standard error, with control characters escaped."""
    with suppress(OSError):  # a log on a full disk must not end a run
        sys.stderr.write("".join(f"{escape_unprintable(line)}\n" for line in message.split("\n")))


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print_stderr(prefix + record.getMessage())


def configure_logging() -> None:
    for package in ("hyperntm", "hyperntm_job"):
        logger = logging.getLogger(package)
        logger.handlers = [StderrHandler()]
        logger.setLevel(logging.INFO)


def print_error(error: object, exit_code: int) -> int:
    """Print `error` as one line, and return `exit_code`."""
    print_stderr(f"error: {' '.join(str(error).split())}")
    return exit_code


def print_json(document: Mapping[str, Any] | Sequence[Any]) -> None:
    print_document(json.dumps(document, allow_nan=False, default=str) + "\n")


def print_output(document: Mapping[str, Any], text: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        print(text)


def print_rows(
    rows: Sequence[Row], columns: Sequence[str], *, as_json: bool = False, as_csv: bool = False
) -> None:
    """Print a table of `columns`, or every key of the rows as JSON or CSV."""
    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")
    if as_json:
        print_json(rows)
    elif as_csv:
        print_document(to_csv(rows, list(rows[0]) if rows else columns))
    else:
        print(to_table(rows, columns))
