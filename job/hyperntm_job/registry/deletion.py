"""DELETE statements, within the caller's transaction."""

from collections.abc import Collection, Iterable
from itertools import batched

import sqlalchemy as sa

from hyperntm_job.registry import tables
from hyperntm_job.registry.database import RUN_IDS_PER_QUERY

DETAIL_TABLES = (tables.attempts, tables.curves, tables.champions, tables.scores)
RUN_TABLES = (*DETAIL_TABLES, tables.tags, tables.deletions, tables.members, tables.runs)
_NULL_COLUMNS = (*tables.RESULT_COLUMNS, *tables.CHAMPION_COLUMNS, "updated_at")
_PENDING_VALUES = dict.fromkeys(_NULL_COLUMNS) | tables.PENDING_STATE


def delete_members(connection: sa.Connection, store_key: str, study: str, stage: str) -> None:
    connection.execute(tables.members.delete().filter_by(store=store_key, study=study, stage=stage))


def delete_unplanned_runs(connection: sa.Connection, store_key: str) -> None:
    """Delete the pending runs that belong to no stage."""
    runs, members = tables.runs.c, tables.members.c
    is_member = sa.exists().where(members.store == runs.store, members.run_id == runs.run_id)
    pending = tables.runs.delete().filter_by(store=store_key, status="pending")
    connection.execute(pending.where(~is_member))


def reset_runs(connection: sa.Connection, store_key: str, run_ids: Collection[str]) -> None:
    """Delete these runs' rows, or reset them to pending if a study's manifest lists them."""
    runs = tables.runs
    for batch in batched(sorted(run_ids), RUN_IDS_PER_QUERY, strict=False):
        selected = (runs.c.store == store_key) & runs.c.run_id.in_(batch)
        connection.execute(runs.update().where(selected).values(_PENDING_VALUES))
    delete_rows(connection, store_key, run_ids, DETAIL_TABLES)
    delete_unplanned_runs(connection, store_key)


def delete_rows(
    connection: sa.Connection, store_key: str, run_ids: Iterable[str], targets: Iterable[sa.Table]
) -> None:
    batches = list(batched(sorted(run_ids), RUN_IDS_PER_QUERY, strict=False))
    for table in targets:
        for batch in batches:
            selected = (table.c.store == store_key) & table.c.run_id.in_(batch)
            connection.execute(table.delete().where(selected))
