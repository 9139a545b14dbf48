"""`hyperntm show`. It reads only the store, and imports no task."""

import json
import os
import shlex
import time
from dataclasses import replace
from typing import Any
lazy import textwrap

from hyperntm_job.cli import options
from hyperntm_job.cli.output import print_output
from hyperntm_job.reporting.tabular import escape_unprintable
lazy from hyperntm_job.cli.command_line import build_command
lazy from hyperntm_job.execution.lease import find_live_owner
lazy from hyperntm_job.recovery.progress import read_latest_snapshot
lazy from hyperntm_job.run_types import add_omitted_settings
lazy from hyperntm_job.runs.markers import TAGS
lazy from hyperntm_job.runs.origin import apply_origin
lazy from hyperntm_job.runs.record import Attempt, AttemptEnd, RunRecord
lazy from hyperntm_job.runs.settings import flatten_options
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.run_finder import RunFinder

_RESULT_KEYS = (
    *("steps", "evaluations", "search_cpu_seconds", "solved", "solved_at"),
    *("fitness", "error", "lesson", "note"),
)


def show_run(
    run: options.RunArgument,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show a run's status, result, settings and tags, and the command that repeats it."""
    store = open_store(store_address)
    finder = RunFinder(store)
    record = finder.read_record(run)
    record = replace(record, spec=apply_origin(store, record.spec))
    spec, command = record.spec, build_command(record)
    if store_address and store_address != os.environ.get("HYPERNTM_STORE"):
        command += ["--store", store.url]
    is_stale = record.status == "running" and not find_live_owner(record)
    document = {
        "run_id": spec.run_id,
        "status": "stale" if is_stale else record.status,
        "kind": spec.kind,
        "recipe": spec.recipe,
        "task": spec.settings["task"],
        "seed": spec.seed,
        "budget": spec.budget,
        **dict.fromkeys(_RESULT_KEYS),
        **_describe_progress(record),
        "parent": spec.start and spec.start.parent,
        "parent_steps": spec.start and spec.start.parent_steps,
        "lineage": spec.lineage,
        "studies": finder.list_studies(spec.run_id),
        "tags": TAGS.list_texts(store, spec.run_id),
        "attempts": _describe_attempts(record),
        "settings": add_omitted_settings(spec.kind, spec.settings),
        "command": shlex.join(command),
    }
    print_output(document, _format_document(record, document), as_json)


def _describe_progress(record: RunRecord) -> dict[str, Any]:
    """The result, or else the last row of the curve so far."""
    if result := record.result:
        scaling = {f"{score.test}.{score.bits}": score.value for score in record.scores}
        values = result.model_dump(include=set(_RESULT_KEYS))
        return values | {"scores": result.tests | scaling, "champion": record.champion_address}
    event = record.last_event
    values = {"note": event.message} if isinstance(event, AttemptEnd) else {}
    if snapshot := read_latest_snapshot(record):
        values |= {"steps": snapshot.steps, "search_cpu_seconds": snapshot.cpu_seconds}
        last_row = snapshot.curve.get_last_row()
        values |= {key: value for key, value in last_row.items() if key in _RESULT_KEYS}
    return values | {"scores": {}, "champion": None}


def _describe_attempts(record: RunRecord) -> list[dict[str, str]]:
    return [
        {
            "host": event.host,
            "started_at": time.strftime("%FT%TZ", time.gmtime(event.started_at)),
        }
        for event in record.journal
        if isinstance(event, Attempt)
    ]


def _format_document(record: RunRecord, document: dict[str, Any]) -> str:
    spec, unit = record.spec, record.spec.budget_key
    progress = f"{document['steps'] or 0:,} of {spec.budget:,}"
    attempts = [f"{each['started_at']} on {each['host']}" for each in document["attempts"]]
    measures = {key: document[key] for key in ("fitness", "error", "lesson")} | document["scores"]
    suffix = "" if record.result else " at the last checkpoint"
    cpu_seconds, solved_at = document["search_cpu_seconds"], document["solved_at"]
    lines = {
        "status": document["status"],
        **{key: document[key] for key in ("note", "recipe", "task", "seed")},
        "from": spec.describe_start(),
        unit: progress + suffix,
        "solved": record.result and (f"in {unit[:-1]} {solved_at:,}" if solved_at else "no"),
        "CPU seconds": cpu_seconds and f"{cpu_seconds:,.1f}",
        **{key: f"{value:.6g}" for key, value in measures.items() if value is not None},
        "champion": document["champion"],
        **{key: ", ".join(document[key]) for key in ("studies", "tags")},
        "attempts": attempts and f"{len(attempts)}, the last at {attempts[-1]}",
    }
    settings = flatten_options(document["settings"]).items()
    assignments = " ".join(f"{k}={json.dumps(v, separators=(',', ':'))}" for k, v in settings)
    text = [
        f"Run {spec.run_id}",
        *(f"  {label:<15} {value}" for label, value in lines.items() if value or value == 0),
        "Settings",
        *(f"  {line}" for line in textwrap.wrap(assignments, 96, break_on_hyphens=False)),
        "Command",
        f"  {document['command']}",
    ]
    return "\n".join(map(escape_unprintable, text))
