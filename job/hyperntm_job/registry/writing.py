"""A run's record as rows. Writing the same record again changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
lazy from sqlalchemy.dialects import postgresql

from hyperntm_job.registry import tables
from hyperntm_job.registry.tables import Row
from hyperntm_job.run_types import get_run_type
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.record import Attempt, AttemptEnd, RunRecord
from hyperntm_job.runs.spec import RunSpec


class PlannedRun(NamedTuple):
    """A member of a stage. `spec` may lack its starting genome, so `run_id` is given apart."""

    run_id: str
    spec: RunSpec
    scale_bits: int = 0


def add_members(connection: sa.Connection, stage_row: Row, members: Sequence[PlannedRun]) -> None:
    """Add a stage's members, and a pending row for each run that has no row yet."""
    _add_settings(connection, [member.spec for member in members])
    run_rows = [_build_pending_row(stage_row["store"], each.run_id, each.spec) for each in members]
    member_rows = [
        stage_row
        | {name: row[name] for name in ("run_id", *tables.ANCESTRY_COLUMNS)}
        | {"scale_bits": member.scale_bits}
        for member, row in zip(members, run_rows, strict=True)
    ]
    insert_missing(connection, tables.runs, run_rows)
    insert_missing(connection, tables.members, member_rows)


def write_record(
    connection: sa.Connection,
    store_key: str,
    record: RunRecord,
    curve: Curve | None,
    progress: Mapping[str, float],
) -> None:
    """`curve` is None if the run's curve file is missing or damaged."""
    key, result, runs = {"run_id": record.run_id, "store": store_key}, record.result, tables.runs
    _add_settings(connection, [record.spec])
    row = _build_run_row(store_key, record, progress)
    if curve is None:
        row["revision"] -= 1  # so that `sync_runs` reads the run again, after the file is repaired
    insert = _build_insert(connection, runs)
    # The revision excludes late updates from a former owner, and the row lock orders writers.
    upsert = insert.on_conflict_do_update(
        index_elements=list(runs.primary_key),
        set_=dict(insert.excluded),
        where=sa.true() if result else runs.c.revision <= insert.excluded.revision,
    )
    # The row count, since SQLite has RETURNING only from 3.35.
    if not connection.execute(upsert.execution_options(preserve_rowcount=True), row).rowcount:
        return
    _delete_children(connection, key, tables.attempts)
    insert_missing(connection, tables.attempts, [row | key for row in _build_attempt_rows(record)])
    if result is None:
        _delete_children(connection, key, tables.scores, tables.champions, tables.curves)
        return
    own_bits = record.spec.settings.get("bits")
    scores = [(test, own_bits, value) for test, value in result.tests.items()]
    scores += [(score.test, score.bits, score.value) for score in record.scores]
    rows = [key | {"test": t, "bits": b or 0, "score": v} for t, b, v in scores]
    if rows:
        insert = _build_insert(connection, tables.scores)
        values = {"score": insert.excluded.score}
        upsert = insert.on_conflict_do_update(index_elements=tables.scores.primary_key, set_=values)
        connection.execute(upsert, rows)
    champions, sha256 = tables.champions, result.files.get(result.champion, "")
    indexed_sha256 = connection.scalar(sa.select(champions.c.sha256).filter_by(**key))
    _delete_children(connection, key, champions)
    champion = {"address": record.champion_address, "sha256": sha256, "size": result.size}
    connection.execute(champions.insert(), key | champion)
    has_curve = connection.scalar(sa.select(tables.curves.select().filter_by(**key).exists()))
    if curve is not None and (indexed_sha256 != sha256 or not has_curve):
        _delete_children(connection, key, tables.curves)
        _add_curve(connection, key, curve)


def insert_missing(connection: sa.Connection, table: sa.Table, rows: list[Row]) -> None:
    if rows:
        # All writers use one order, which prevents deadlocks.
        rows.sort(key=lambda row: [row[column.name] for column in table.primary_key])
        connection.execute(_build_insert(connection, table).on_conflict_do_nothing(), rows)


def _delete_children(connection: sa.Connection, key: Row, *children: sa.Table) -> None:
    for table in children:
        connection.execute(table.delete().filter_by(**key))


def _build_insert(connection: sa.Connection, table: sa.Table) -> Any:
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    return postgresql.insert(table)


def _add_settings(connection: sa.Connection, specs: Sequence[RunSpec]) -> None:
    rows = [
        {"settings_hash": key, "algorithm": spec.algorithm, "settings": spec.settings}
        for key, spec in {spec.settings_hash: spec for spec in specs}.items()
    ]
    insert_missing(connection, tables.settings, rows)


def _build_pending_row(store_key: str, run_id: str, spec: RunSpec) -> Row:
    return {
        "run_id": run_id,
        "store": store_key,
        "budget": spec.budget,
        "kind": spec.kind,
        "recipe": spec.recipe,
        "task": spec.settings["task"],
        "model": spec.settings.get(get_run_type(spec.kind).model_key),
        "bits": spec.settings.get("bits"),
        "seed": spec.seed,
        "settings_hash": spec.settings_hash,
        "parent": spec.start and spec.start.parent,
        "lineage": spec.lineage,
        "experiment": spec.experiment,
        **tables.PENDING_STATE,
    }


def _build_run_row(store_key: str, record: RunRecord, progress: Mapping[str, float]) -> Row:
    row, event = dict.fromkeys(tables.runs.c.keys()), record.last_event
    row |= _build_pending_row(store_key, record.run_id, record.spec)
    row |= {"status": record.status, "revision": record.epoch + len(record.scores)}
    if isinstance(event, AttemptEnd):
        row |= {"steps": event.last_step, "note": event.message}
        row["updated_at"] = _to_datetime(event.ended_at)
    elif event:
        row["updated_at"] = datetime.now(UTC) if progress else _to_datetime(event.started_at)
        finite = {name: value for name, value in progress.items() if np.isfinite(value)}
        row |= {name: finite[name] for name in tables.MEASURE_COLUMNS if name in finite}
    if record.result:
        row |= {name: getattr(record.result, name) for name in tables.RESULT_COLUMNS}
        row |= {name: record.result.tests.get(name) for name in tables.TEST_COLUMNS}
        row["champion"] = record.champion_address
    return row


def _build_attempt_rows(record: RunRecord) -> Iterator[Row]:
    pairs = zip_longest(record.journal, record.journal[1:])
    attempts = [(event, successor) for event, successor in pairs if isinstance(event, Attempt)]
    for number, (attempt, successor) in enumerate(attempts, 1):
        row = dict.fromkeys(tables.attempts.c.keys()) | {"run_id": record.run_id, "attempt": number}
        row |= attempt.model_dump(include={"host", "cpu", "threads", "versions"})
        row["started_at"] = _to_datetime(attempt.started_at)
        if isinstance(successor, AttemptEnd):
            row |= successor.model_dump(include={"message", "first_step", "last_step"})
            row |= {"ending": successor.reason, "ended_at": _to_datetime(successor.ended_at)}
        elif successor:
            row |= {"ending": "lost", "ended_at": _to_datetime(successor.started_at)}
        yield row


def _add_curve(connection: sa.Connection, key: Row, curve: Curve) -> None:
    """Insert through the driver, since SQLAlchemy's per-row overhead would dominate."""
    columns = {}
    for name, values in curve.to_table().items():
        if name in tables.curves.c and name not in key and (is_finite := np.isfinite(values)).any():
            dtype = tables.curves.c[name].type.python_type
            converted = np.where(is_finite, values, 0).astype(dtype)
            columns[name] = np.where(is_finite, converted, np.array(None))
    if not len(curve):
        return
    rows = zip(*map(repeat, key.values()), *columns.values(), strict=False)
    names = ", ".join([*key, *columns])
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        placeholders = ", ".join("?" * (len(key) + len(columns)))
        cursor.executemany(f"INSERT INTO curves ({names}) VALUES ({placeholders})", rows)
    else:
        with cursor.copy(f"COPY curves ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def _to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
