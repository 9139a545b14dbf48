"""The rows of `hyperntm runs`, as a subquery."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from hyperntm_job.registry import tables
from hyperntm_job.run_types.evolution import EVOLUTION

HEARTBEAT_SECONDS = 10.0  # between a worker's updates of its row
STALE_SECONDS = 25.0
STATUSES = ("pending", "running", "stale", "interrupted", "failed", "finished")
STAGE_KEYS = ("study", "stage")


def build_view(store_key: str, membership: sa.ColumnElement[bool] | None = None) -> sa.Subquery:
    """A row for each run, or for each of its `members` rows that meet `membership`."""
    runs, last_names = tables.runs.c, (*tables.CHAMPION_COLUMNS, "budget")
    is_stale = runs.updated_at < datetime.now(UTC) - timedelta(seconds=STALE_SECONDS)
    columns: dict[str, sa.ColumnElement] = {
        column.name: column
        for column in runs
        if column.name not in ("revision", "store", *last_names)
    }
    columns["status"] = sa.case(((runs.status == "running") & is_stale, "stale"), else_=runs.status)
    columns["generations"] = sa.case((runs.kind == EVOLUTION.kind, runs.steps))
    columns |= {name: runs[name] for name in last_names}
    source: sa.FromClause = tables.runs
    if membership is not None:
        members = tables.members.c
        is_member = (members.run_id == runs.run_id) & (members.store == runs.store)
        source = source.outerjoin(tables.members, is_member & membership)
        columns |= {
            key: sa.func.coalesce(members[key], runs[key]) for key in tables.ANCESTRY_COLUMNS
        }
        columns |= {key: members[key] for key in (*STAGE_KEYS, "position")}
    query = sa.select(*(column.label(name) for name, column in columns.items()))
    return query.select_from(source).where(runs.store == store_key).subquery()
