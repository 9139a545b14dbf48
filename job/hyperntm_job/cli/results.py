"""`hyperntm stats`, `hyperntm compare` and `hyperntm report`."""

import textwrap
from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from hyperntm.config.limits import MAX_LENGTH
from hyperntm.validation.errors import InputError, check_range
from hyperntm_job.cli import options
from hyperntm_job.cli.files import check_writable, write_file
from hyperntm_job.cli.output import print_output, print_rows, print_stderr
from hyperntm_job.reporting.comparison_text import format_comparisons, format_legend
lazy from hyperntm.environments.registry import import_environment
lazy from hyperntm.tasks.registry import load_task
lazy from hyperntm_job.reporting.html.data import ReportData
lazy from hyperntm_job.reporting.html.page import Report
lazy from hyperntm_job.reporting.statistics import comparison, pairs
lazy from hyperntm_job.reporting.statistics.groups import group_by_keys, group_equivalent_runs
lazy from hyperntm_job.reporting.statistics.selection import select_runs, select_table
lazy from hyperntm_job.studies.refresh import open_existing_registry, open_reader, sync_index

StudyOption = Annotated[
    str | None, Option("--study", metavar="NAME", help="Only this study; all runs if unset.")
]
ByOption = Annotated[
    list[str] | None,
    Option("--by", metavar="KEY", help="Group by a column or setting; repeatable."),
]
MeasureOption = Annotated[
    list[str] | None,
    Option(
        "--measure",
        metavar="NAME",
        help="What to test; repeatable: solved, testing, fitness, generalisation, error,"
        " evaluations, generations, steps or cpu_seconds. If unset, solved, a score and a cost.",
    ),
]

COLUMNS = ("recipe", "bits", "runs", "solved", "generalise", "mean_generations")
NO_RUNS = "no run matches; `hyperntm runs` lists them, and --store names another store"

app = Typer()


@app.command("stats")
def show_statistics(
    study: StudyOption = None,
    by: ByOption = None,
    where: options.WhereOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
    as_csv: options.CsvFlag = False,
) -> None:
    """Show solve rates and mean scores, with one row for each group of equivalent runs."""
    runs = select_runs(open_reader(store, db), study, where or [])
    keys = _split_names(by)
    groups = group_by_keys(runs, keys) if keys else group_equivalent_runs(runs)
    rows = [{key: group[key] for key in keys} | group.summary for group in groups]
    if as_json or as_csv:
        print_rows(rows, COLUMNS, as_json=as_json, as_csv=as_csv)
    elif rows:
        for row, key in product(rows, ("mean_generations", "sd_generations", "mean_steps")):
            row[key] = None if row[key] is None else round(row[key])
        print_rows(rows, _select_columns(rows, keys))
    else:
        print_stderr(f"{NO_RUNS.capitalize()}.")


@app.command("compare")
def compare_groups(
    by: ByOption,
    study: StudyOption = None,
    measure: MeasureOption = None,
    where: options.WhereOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
    as_csv: options.CsvFlag = False,
) -> None:
    """Test the effect of a setting on solve rates, scores and the cost of a solution."""
    keys, measures = _split_names(by), _split_names(measure)
    if not (runs := select_table(open_reader(store, db), study, where or [], keys + measures)):
        raise InputError(NO_RUNS)
    rows = comparison.compare_by_keys(runs, keys, measures)
    if not rows:
        print_stderr(f"Nothing to compare: these runs have one value of {', '.join(keys)}.")
    if as_json or as_csv:
        print_rows(rows, pairs.COLUMNS, as_json=as_json, as_csv=as_csv)
    elif rows:
        cells, notes = format_comparisons(rows)
        headings = {"effect": "effect (95% interval)", "value_a": "of a", "value_b": "of b"}
        table = [{headings.get(key, key): cell for key, cell in row.items()} for row in cells]
        print_rows(table, [key for key in table[0] if key != "notes" or notes])
        print("", *(textwrap.fill(text, 100) for text in (*notes, format_legend(rows))), sep="\n")


@app.command("report")
def write_report(
    study: StudyOption = None,
    out: Annotated[Path, Option(metavar="FILE.html", help="Output file.")] = Path("report.html"),
    save: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Also save tables here as CSV, and figures as SVG, PDF and PNG."
        ),
    ] = None,
    by: ByOption = None,
    measure: MeasureOption = None,
    length: Annotated[
        list[int] | None,
        Option(metavar="L", help="Measure accuracy at this input length; repeatable."),
    ] = None,
    where: options.WhereOption = None,
    task: Annotated[
        list[str] | None,
        Option(metavar="FILE.py:NAME", help="Load your task, to run its champions; repeatable."),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(metavar="module:ID", help="The same for your environment; repeatable."),
    ] = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Write tables, tests and figures into one HTML page."""
    registry = open_existing_registry(store, db)
    sync_index(registry)
    if not (runs := select_runs(registry, study, where or [])):
        raise InputError(NO_RUNS)
    keys, measures = _split_names(by), _split_names(measure)
    comparison.check_names(keys, measures)
    for value in length or []:
        check_range("--length", value, 1, MAX_LENGTH)
    results = ReportData(registry, study, runs, keys, measures, sorted({*(length or [])}))
    for reference in task or []:
        load_task(reference)
    for reference in env or []:
        import_environment(reference)
    if out.parent != save:
        check_writable(out)
    if save is not None:
        try:
            save.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot create the directory {save}: {error.strerror}") from None

    title = ", ".join([f"Study {study}" if study else "Runs", *(where or [])])
    page = Report(title + f", by {', '.join(keys)}" * bool(keys), results)
    files = {out: page.render_html().encode()}
    if save is not None:
        assets = page.files | page.render_figures("pdf") | page.render_figures("png")
        files |= {save / name: data for name, data in assets.items()}
    for path, data in files.items():
        write_file(path, data)
    document = {"study": study, "runs": len(page.results.samples), "files": list(files)}
    suffix = f", and {len(files) - 1} files in {save}" if save else ""
    print_output(document, f"Wrote {out}{suffix}.", as_json)


def _split_names(texts: list[str] | None) -> list[str]:
    """The distinct names in repeated or comma-separated options."""
    names = (name.strip().lower() for text in texts or [] for name in text.split(","))
    return list(dict.fromkeys(names))


def _select_columns(rows: list[dict], keys: list[str]) -> list[str]:
    """The columns that distinguish `rows`, and the measures that have values in them."""

    def filter_nonempty(*names: str) -> list[str]:
        return [name for name in names if any(row[name] for row in rows)]

    names = keys or [
        *["study"] * (len({row["study"] for row in rows}) > 1),
        *filter_nonempty("stage", "recipe"),
        *["task"] * any(row["task"] != "copy" for row in rows),
        *["model"] * bool(filter_nonempty("mean_steps", "mean_error")),
        *filter_nonempty("bits"),
        *["lineage"] * any("->" in row["lineage"] for row in rows),
        *filter_nonempty("variant"),
    ]
    counts = ["runs", "solved", *filter_nonempty("unfinished", "failed"), "generalise"]
    means = ("mean_generations", "sd_generations", "mean_testing", "mean_steps", "mean_error")
    return list(dict.fromkeys([*names, *counts, *filter_nonempty(*means)]))
