"""Copy each champion's address and two scores into `runs`, and index the order of a listing."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

IS_OF_RUN = "run_id = runs.run_id AND store = runs.store"


def upgrade() -> None:
    for test in ("testing", "generalisation"):
        op.add_column("runs", sa.Column(test, sa.Double))
        score = f"SELECT max(score) FROM scores WHERE {IS_OF_RUN} AND test = '{test}'"
        op.execute(f"UPDATE runs SET {test} = ({score})")
    op.add_column("runs", sa.Column("champion", sa.Text))
    op.execute(f"UPDATE runs SET champion = (SELECT address FROM champions WHERE {IS_OF_RUN})")
    op.create_index("runs_by_time", "runs", ["store", "updated_at", "run_id"])
