"""Printing long tables. Each column formats each of its distinct values once."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from json.encoder import encode_basestring_ascii
from typing import Any, Literal

from hyperntm.validation.errors import InputError
from hyperntm_job.cli.output import print_document
from hyperntm_job.reporting.tabular import format_csv_cell, format_table_cell

type Columns = Mapping[str, Sequence[Any]]  # of equal lengths; a number is finite, or else None
type Format = Literal["table", "csv", "json"]
type Encoder = Callable[[Any], str]

BATCH_SIZE = 2000  # rows that are encoded together; they fit in the CPU's cache
_NUMBER_TYPES = {int, float}


def choose_format(as_json: bool, as_csv: bool) -> Format:
    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")
    return "json" if as_json else "csv" if as_csv else "table"


def print_columns(names: Sequence[str], chunks: Iterable[Columns], output_format: Format) -> None:
    """Print the columns `names` of consecutive chunks of rows. CSV and JSON are streamed."""
    if output_format == "table":
        chunks = list(chunks)
        columns = (_align_column(name, [*chain(*(c[name] for c in chunks))]) for name in names)
        print("\n".join(map(str.rstrip, map("  ".join, zip(*columns, strict=True)))))
    elif output_format == "csv":
        print_document(",".join(map(_encode_csv, names)) + "\n")
        for batch in _split_batches(names, chunks):
            cells = (_encode_column(values, _encode_csv, _encode_csv) for values in batch)
            print_document("\n".join([*map(",".join, zip(*cells, strict=True)), ""]))
    else:
        print_document("[")
        for index, batch in enumerate(_split_batches(names, chunks)):
            print_document(", " * (index > 0) + _encode_json_objects(names, batch))
        print_document("]\n")


def _split_batches(names: Sequence[str], chunks: Iterable[Columns]) -> Iterator[list[Sequence]]:
    for chunk in chunks:
        for start in range(0, len(chunk[names[0]]), BATCH_SIZE):
            yield [chunk[name][start : start + BATCH_SIZE] for name in names]


def _encode_json_objects(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> str:
    """The rows, separated by commas."""
    keys = [f", {json.dumps(name)}: " for name in names]
    keys[0] = "}, {" + keys[0].removeprefix(", ")
    parts = [part for key in keys for part in (key, "")] * len(columns[0])
    for index, values in enumerate(columns):
        cells = _encode_column(values, json.dumps, encode_basestring_ascii)
        parts[2 * index + 1 :: 2 * len(names)] = cells
    parts[0] = parts[0].removeprefix("}, ")
    return "".join(parts) + "}"


def _encode_column(values: Sequence[Any], encode: Encoder, encode_text: Encoder) -> list[str]:
    types = set(map(type, values))
    if types <= _NUMBER_TYPES:
        return [*map(repr, values)]
    if types - {type(None)} <= _NUMBER_TYPES:
        null = encode(None)
        return [null if value is None else repr(value) for value in values]
    return _map_distinct(encode_text if types == {str} else encode, values, types)


def _map_distinct(encode: Encoder, values: Sequence[Any], types: set[type]) -> list[str]:
    # True equals 1 and 1.0, and a list is not hashable.
    if len(types - {type(None)}) > 1 or types & {float, list, dict}:
        return [*map(encode, values)]
    distinct = set(values)
    return [*map(dict(zip(distinct, map(encode, distinct), strict=True)).__getitem__, values)]


def _encode_csv(value: Any) -> str:
    if isinstance(value, tuple):
        value = list(value)
    text = "" if value is None else str(format_csv_cell(value))  # which escapes line breaks
    return '"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text


def _align_column(name: str, values: Sequence[Any]) -> Iterator[str]:
    types = set(map(type, values))
    cells = [format_table_cell(name), *_map_distinct(format_table_cell, values, types)]
    align = str.rjust if types & _NUMBER_TYPES else str.ljust
    return map(align, cells, repeat(max(map(len, cells))))
