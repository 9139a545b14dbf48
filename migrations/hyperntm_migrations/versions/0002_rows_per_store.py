"""Key every row by its store, and add each run's budget and each study member's ancestry.

Existing rows get the store "". A store's next query replaces them with rows of its own.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

PRIMARY_KEYS = {
    "runs": ["run_id"],
    "attempts": ["run_id", "attempt"],
    "curves": ["run_id", "step"],
    "champions": ["run_id"],
    "scores": ["run_id", "test", "bits"],
    "members": ["study", "stage", "run_id", "scale_bits"],
}
# PostgreSQL's own names, which batch mode also gives to SQLite's unnamed constraints.
NAMING = {"pk": "%(table_name)s_pkey", "fk": "%(table_name)s_%(column_0_name)s_fkey"}


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        op.execute("PRAGMA legacy_alter_table = ON")  # or a user's view blocks the table copies
    else:
        for table in PRIMARY_KEYS.keys() - {"runs"}:
            op.drop_constraint(f"{table}_run_id_fkey", table)
    for table, key in PRIMARY_KEYS.items():
        options = {"sqlite_with_rowid": table != "curves"}
        with op.batch_alter_table(table, naming_convention=NAMING, table_kwargs=options) as batch:
            batch.add_column(sa.Column("store", sa.Text, nullable=False, server_default=""))
            batch.drop_constraint(f"{table}_pkey", type_="primary")
            batch.create_primary_key(f"{table}_pkey", [*key, "store"])
            if table != "runs":
                name, columns = f"{table}_run_id_store_fkey", ["run_id", "store"]
                if connection.dialect.name == "sqlite":
                    batch.drop_constraint(f"{table}_run_id_fkey", type_="foreignkey")
                batch.create_foreign_key(name, "runs", columns, columns)
    for name in ("recipe", "parent", "lineage", "experiment"):
        op.add_column("members", sa.Column(name, sa.Text))
    op.create_index("members_by_run", "members", ["run_id", "store"])
    op.add_column("runs", sa.Column("budget", sa.BigInteger))
    # A run id is 16 hexadecimal digits, "-", the budget, and "n" under --no-stop.
    op.execute("UPDATE runs SET budget = CAST(rtrim(substr(run_id, 18), 'n') AS BIGINT)")
