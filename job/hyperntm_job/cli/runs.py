"""`hyperntm runs`."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from hyperntm_job.cli import options
from hyperntm_job.cli.columns import choose_format, print_columns
from hyperntm_job.cli.output import print_stderr
lazy from hyperntm_job.registry import Condition, RunTable
lazy from hyperntm_job.registry.view import STAGE_KEYS
lazy from hyperntm_job.run_types import get_run_type
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.refresh import open_reader

COLUMNS = ("run_id", "status", "recipe", "task", "bits", "seed", "solved")
# A table omits those of these columns in which no run has a value.
MEASURES = ("generations", "fitness", "generalisation", "error")
# Only CSV and JSON have these unasked, and they take a third of a query's time.
DETAILS = {"champion", "experiment", "updated_at", "search_cpu_seconds", "evaluations", "testing"}
MAX_TABLE_SETTINGS = 8  # that a table includes unasked; CSV and JSON have no limit


def list_runs(
    where: options.WhereOption = None,
    sort: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="Sort by a column or setting, or by -KEY to descend."),
    ] = None,
    columns: options.ColumnsOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
    as_csv: options.CsvFlag = False,
) -> None:
    """List runs, oldest first, with the settings that differ between them."""
    output_format = choose_format(as_json, as_csv)
    sort_keys, names = options.split_keys(sort), options.split_keys(columns)
    used_keys = [*names, *(key.removeprefix("-") for key in sort_keys)]
    conditions = [*map(Condition.parse, where or ())]
    with_stages = not set(used_keys).isdisjoint(STAGE_KEYS)
    omitted = DETAILS.difference(used_keys) if names or output_format == "table" else ()
    reader = open_reader(store, db)
    table = reader.read_run_table(conditions, with_stages=with_stages, omitted=omitted)
    if names:
        names = list(dict.fromkeys(["run_id", *names]))
    elif output_format == "table":
        names = list(dict.fromkeys([*_select_table_columns(table), *used_keys]))
    else:
        names = list(dict.fromkeys([*table.columns, *table.list_differing_settings(), *used_keys]))
    values = {name: table.get_column(name) for name in names}
    if output_format == "table":
        values |= format_settings(table, names)
    if sort_keys:
        indices = table.sort_indices(sort_keys)
        values = {name: [*map(values[name].__getitem__, indices)] for name in names}
    if len(table) or output_format != "table":
        print_columns(names, [values], output_format)
    elif where:
        print_stderr(f"No run matches {' '.join(where)}.")
    else:
        url = open_store(store).url
        print_stderr(f"No runs yet in the store {url}. `hyperntm run` starts one.")


def format_settings(table: RunTable, names: Sequence[str]) -> dict[str, list[Any]]:
    """The tags and settings among `names` for a text table, which would round 1e-05 to 0."""

    def format_value(value: Any) -> Any:
        return json.dumps(value) if isinstance(value, float | list | dict) else value

    columns = {n: table.get_setting(n, format_value) for n in names if n not in table.columns}
    return columns | {"tags": [", ".join(tags) or None for tags in table.columns["tags"]]}


def _select_table_columns(table: RunTable) -> list[str]:
    columns, settings = table.columns, table.list_differing_settings()
    if len(settings) > MAX_TABLE_SETTINGS:
        count = len(settings)
        settings = table.list_differing_settings(within_recipes=True)[:MAX_TABLE_SETTINGS]
        print_stderr(f"{count - len(settings)} more settings differ; --csv and --json have all.")
    has_models = any(not get_run_type(kind).has_genomes for kind in set(columns["kind"]))
    return [
        *COLUMNS,
        *(name for name in MEASURES if columns[name].count(None) < len(table)),
        *["model", "steps"] * has_models,
        *["lineage"] * any("->" in lineage for lineage in set(columns["lineage"])),
        *["budget"] * (len(set(columns["budget"])) > 1),
        *settings,
        *["tags"] * any(columns["tags"]),
    ]
