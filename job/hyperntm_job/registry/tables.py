"""The schema, which docs/database.md describes. Every change needs a migration."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, Table, Text

Timestamp = sa.DateTime(timezone=True)  # always UTC, as SQLite keeps no zone
metadata = sa.MetaData()

type Row = dict[str, Any]

MEASURE_COLUMNS = ("steps", "evaluations", "fitness", "error", "lesson")
RESULT_COLUMNS = (*MEASURE_COLUMNS, "solved", "solved_at", "note", "search_cpu_seconds")
# Copied from `scores` and `champions`, since joins would triple the time of a listing.
TEST_COLUMNS = ("testing", "generalisation")
CHAMPION_COLUMNS = (*TEST_COLUMNS, "champion")
# In `members`, these override the columns of `runs`: studies share runs, but not their ancestry.
ANCESTRY_COLUMNS = ("recipe", "parent", "lineage", "experiment")
PENDING_STATE = {"status": "pending", "solved": False, "revision": 0}


def _create_store_key() -> Column:
    return Column("store", Text, primary_key=True, server_default="")


def _create_run_table(name: str, *columns: Column, **options: Any) -> Table:
    """A table whose rows belong to one run: `run_id`, then `columns`, then `store`."""
    foreign_key = sa.ForeignKeyConstraint(["run_id", "store"], ["runs.run_id", "runs.store"])
    run_id = Column("run_id", Text, primary_key=True)
    return Table(name, metadata, run_id, *columns, _create_store_key(), foreign_key, **options)


settings = Table(
    "settings",
    metadata,
    Column("settings_hash", Text, primary_key=True),
    Column("algorithm", Integer, nullable=False),
    Column("settings", JSON, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("model", Text),
    Column("bits", Integer),
    Column("seed", BigInteger, nullable=False),
    Column("settings_hash", Text, sa.ForeignKey("settings.settings_hash"), nullable=False),
    Column("parent", Text),  # no foreign key: runs are indexed in any order
    Column("lineage", Text, nullable=False),
    Column("experiment", Text, nullable=False),
    Column("solved", Boolean, nullable=False),
    Column("solved_at", BigInteger),
    Column("steps", BigInteger),
    Column("evaluations", BigInteger),
    Column("fitness", Double),
    Column("error", Double),
    Column("lesson", Integer),
    Column("note", Text),
    Column("search_cpu_seconds", Double),
    Column("updated_at", Timestamp),
    Column("revision", Integer, nullable=False),
    _create_store_key(),
    Column("budget", BigInteger),
    Column("testing", Double),
    Column("generalisation", Double),
    Column("champion", Text),
    sa.Index("runs_by_time", "store", "updated_at", "run_id"),
)

attempts = _create_run_table(
    "attempts",
    Column("attempt", Integer, primary_key=True),
    Column("host", Text, nullable=False),
    Column("cpu", Text, nullable=False),
    Column("threads", Integer, nullable=False),
    Column("versions", JSON, nullable=False),
    Column("started_at", Timestamp, nullable=False),
    Column("ended_at", Timestamp),
    Column("ending", Text),
    Column("message", Text),
    Column("first_step", BigInteger),
    Column("last_step", BigInteger),
)

curves = _create_run_table(
    "curves",
    Column("step", BigInteger, primary_key=True),
    Column("evaluations", BigInteger),
    Column("fitness", Double),
    Column("mean_score", Double),
    Column("mean_genes", Double),
    Column("simplifying", Integer),
    Column("lesson", Integer),
    Column("loss", Double),
    Column("error", Double),
    Column("cpu_seconds", Double),
    Column("species", Integer),
    Column("restarts", Integer),
    sqlite_with_rowid=False,
)

champions = _create_run_table(
    "champions",
    Column("address", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
)

scores = _create_run_table(
    "scores",
    Column("test", Text, primary_key=True),
    Column("bits", Integer, primary_key=True),  # 0 for a task with no size
    Column("score", Double, nullable=False),
)

members = Table(
    "members",
    metadata,
    Column("study", Text, primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("run_id", Text, primary_key=True),
    Column("scale_bits", Integer, primary_key=True),  # 0 unless the stage scales this champion
    Column("position", Integer, nullable=False),  # of the stage in its study
    _create_store_key(),
    sa.ForeignKeyConstraint(["run_id", "store"], ["runs.run_id", "runs.store"]),
    *(Column(name, Text) for name in ANCESTRY_COLUMNS),
    sa.Index("members_by_run", "run_id", "store"),
)

# These two mirror keys of the store, which may name a run that has no row.
tags, deletions = (
    Table(
        name,
        metadata,
        Column("run_id", Text, primary_key=True),
        Column(column, Text, primary_key=True),
        _create_store_key(),
    )
    for name, column in (("tags", "tag"), ("deletions", "token"))
)
