"""Options that several commands share. Give each the default None, or False for a flag."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hyperntm.validation.errors import InputError
from hyperntm_job.runtime.errors import prefix_errors
lazy from hyperntm.validation.toml import parse_toml

# For `--help`, which must not import the tasks.
STRING_TASKS = (
    "even-pairs, parity-check, cycle-navigation, modular-arithmetic, stack-manipulation, "
    "reverse-string, modular-arithmetic-brackets, solve-equation, duplicate-string, "
    "missing-duplicate, odds-first, binary-addition, binary-multiplication, compute-sqrt, "
    "bucket-sort, autoencode, repeat-first, repeat-previous"
)


def env_option(name: str, metavar: str, description: str, **settings: Any) -> Any:
    """The option `--NAME`, which defaults to the environment variable `HYPERNTM_NAME`."""
    settings.setdefault("envvar", f"HYPERNTM_{name.upper().replace('-', '_')}")
    return Option(f"--{name}", metavar=metavar, help=description, **settings)


def threads_option(*variables: str) -> Any:
    description = "Threads for one run; the CPUs that this process may use if unset."
    return env_option(
        "threads", "N", description, min=1, max=1024, envvar=["HYPERNTM_THREADS", *variables]
    )


def where_option(description: str) -> Any:
    return Option("--where", metavar="KEY=VALUE", help=description)


StoreOption = Annotated[
    str | None,
    env_option("store", "ADDRESS", "A directory or s3://bucket/prefix; ./hyperntm-data if unset."),
]
DbOption = Annotated[
    str | None, env_option("db", "URL", "An SQLAlchemy URL; SQLite in the store if unset.")
]
NoStopFlag = Annotated[bool, Option("--no-stop", help="Continue after a solution is found.")]
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON document.")]
CsvFlag = Annotated[bool, Option("--csv", help="Print CSV.")]
GenomeArgument = Annotated[
    str, Argument(metavar="GENOME", help="A run id or its prefix, or a genome's path or address.")
]
RunArgument = Annotated[str, Argument(metavar="RUN", help="A run id, or a unique prefix of one.")]
RunsArgument = Annotated[
    list[str] | None, Argument(metavar="[RUN]...", help="Run ids, or unique prefixes of them.")
]
ColumnsOption = Annotated[
    list[str] | None,
    Option("--columns", metavar="A,B", help="Columns or settings; those that differ if unset."),
]
MaxSecondsOption = Annotated[
    float | None,
    Option("--max-seconds", metavar="S", help="Finish at the step reached after S s of search."),
]
TaskOption = Annotated[
    str | None, Option("--task", metavar="TASK", help="A built-in task, or file.py:name.")
]
EnvOption = Annotated[
    str | None, Option("--env", metavar="ID", help="A Gymnasium environment: ID or module:ID.")
]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")
]
WhereOption = Annotated[
    list[str] | None,
    where_option("Filter runs, as in solved=true, bits=3,5 or 'fitness>0.9'; repeatable."),
]
ThreadsOption = Annotated[int | None, threads_option()]
DataOption = Annotated[
    Path | None, env_option("data", "PATH", "bAbI's tar or zip archive, or its directory.")
]
CheckpointOption = Annotated[
    float | None,
    Option("--checkpoint-seconds", min=0, metavar="S", help="Checkpoint interval; 30 if unset."),
]


def split_keys(texts: list[str] | None) -> list[str]:
    """The distinct keys of a repeatable, comma-separated option."""
    keys = (key.strip() for text in texts or () for key in text.split(","))
    return list(dict.fromkeys(key if "." in key else key.lower() for key in keys if key))


def parse_overrides(pairs: list[str] | None, **options: Any) -> dict[str, Any]:
    """The settings given by `--set`, and by those named options that are not None."""
    values = {key: value for key, value in options.items() if value is not None}
    for pair in pairs or []:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise InputError(f"--set takes key=value, not {pair!r:.60}")
        if not pair.isascii() and pair.encode(errors="replace").decode() != pair:
            raise InputError(f"--set takes UTF-8 text, not {pair!a:.60}")
        with prefix_errors(f"--set {key:.60}"):
            value = parse_value(text)
        if key in values and values[key] != value:
            raise InputError(f"{key} is given twice, as {values[key]!r} and as {value!r}")
        values.setdefault(key, value)
    return values


def parse_value(text: str) -> Any:
    """Parse `text` as a TOML value, or else return it as a string."""
    literals = {"true": True, "false": False, "null": None}
    if text.lower() in literals:
        return literals[text.lower()]
    try:
        document = parse_toml(f"value = {text}")
    except tomllib.TOMLDecodeError:
        return text
    if len(document) > 1:
        raise InputError("the value has several lines of settings; give each its own --set")
    return document["value"]
