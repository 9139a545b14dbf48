"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Double, Integer, Text

revision = "0001"
down_revision = None

Timestamp = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "settings",
        *_create_key_columns(settings_hash=Text),
        *_create_required_columns(algorithm=Integer, settings=JSON),
    )
    op.create_table(
        "runs",
        *_create_key_columns(run_id=Text),
        *_create_required_columns(status=Text, kind=Text, recipe=Text, task=Text),
        *_create_nullable_columns(model=Text, bits=Integer),
        *_create_required_columns(seed=BigInteger, settings_hash=Text),
        *_create_nullable_columns(parent=Text),
        *_create_required_columns(lineage=Text, experiment=Text, solved=Boolean),
        *_create_nullable_columns(solved_at=BigInteger, steps=BigInteger, evaluations=BigInteger),
        *_create_nullable_columns(fitness=Double, error=Double, lesson=Integer, note=Text),
        *_create_nullable_columns(search_cpu_seconds=Double, updated_at=Timestamp),
        *_create_required_columns(revision=Integer),
        sa.ForeignKeyConstraint(["settings_hash"], ["settings.settings_hash"]),
    )
    op.create_table(
        "attempts",
        *_create_key_columns(run_id=Text, attempt=Integer),
        *_create_required_columns(
            host=Text, cpu=Text, threads=Integer, versions=JSON, started_at=Timestamp
        ),
        *_create_nullable_columns(ended_at=Timestamp, ending=Text, message=Text),
        *_create_nullable_columns(first_step=BigInteger, last_step=BigInteger),
        _create_run_reference(),
    )
    op.create_table(
        "curves",
        *_create_key_columns(run_id=Text, step=BigInteger),
        *_create_nullable_columns(
            evaluations=BigInteger, fitness=Double, mean_score=Double, mean_genes=Double
        ),
        *_create_nullable_columns(simplifying=Integer, lesson=Integer, loss=Double, error=Double),
        _create_run_reference(),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "champions",
        *_create_key_columns(run_id=Text),
        *_create_required_columns(address=Text, sha256=Text, size=BigInteger),
        _create_run_reference(),
    )
    op.create_table(
        "scores",
        *_create_key_columns(run_id=Text, test=Text, bits=Integer),
        *_create_required_columns(score=Double),
        _create_run_reference(),
    )
    op.create_table(
        "members",
        *_create_key_columns(study=Text, stage=Text, run_id=Text, scale_bits=Integer),
        *_create_required_columns(position=Integer),
        _create_run_reference(),
    )


ColumnType = type[sa.types.TypeEngine] | sa.types.TypeEngine


def _create_key_columns(**columns: ColumnType) -> list[sa.Column]:
    return [sa.Column(name, column_type, primary_key=True) for name, column_type in columns.items()]


def _create_required_columns(**columns: ColumnType) -> list[sa.Column]:
    return [sa.Column(name, column_type, nullable=False) for name, column_type in columns.items()]


def _create_nullable_columns(**columns: ColumnType) -> list[sa.Column]:
    return [sa.Column(name, column_type) for name, column_type in columns.items()]


def _create_run_reference() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["run_id"], ["runs.run_id"])
