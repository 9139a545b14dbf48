"""Connections, transactions and the schema's version, on SQLite and PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import hyperntm_migrations as migrations
from hyperntm.validation.errors import InputError
from hyperntm_job.registry.driver_errors import classify_driver_error
from hyperntm_job.registry.tables import Row, metadata
from hyperntm_job.registry.urls import parse_database_url

BUSY_TIMEOUT_SECONDS = 15
RUN_IDS_PER_QUERY = 1000
_SCHEMA_LOCK = 0x68_6E_74_6D  # an arbitrary advisory lock id
_VERSION = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


class Database:
    """No connection is held between transactions, so thousands of workers can share a server."""

    def __init__(self, url: str) -> None:
        self.url = parse_database_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.name = self.url.set(query={}).render_as_string(hide_password=True)
        self._file = Path(str(self.url.database))
        self._is_ready = False
        # With no isolation level, sqlite3 does not issue BEGIN itself.
        sqlite = {"timeout": BUSY_TIMEOUT_SECONDS, "isolation_level": None}
        # A pooler in transaction mode shares sessions, so prepared statements would collide.
        postgres: dict[str, int | None] = {"prepare_threshold": None}
        if "connect_timeout" not in self.url.query:
            postgres["connect_timeout"] = 5
        try:
            self._engine = sa.create_engine(
                self.url, poolclass=sa.NullPool, connect_args=sqlite if self.is_sqlite else postgres
            )
        except sa.exc.ArgumentError, ValueError:
            raise InputError(f"the options of the database URL {self.name} are invalid") from None

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        if self.is_sqlite and not write and not self._file.exists():
            with sa.create_engine("sqlite://", poolclass=sa.NullPool).begin() as connection:
                metadata.create_all(connection)  # a query must not create the file
                yield connection
            return
        self.prepare()
        with self._begin_transaction(write) as connection:
            yield connection

    def read(self, query: sa.Select) -> list[Row]:
        with self.transaction() as connection:
            result = connection.execute(query)
            names = [str(name) for name in result.keys()]  # noqa: SIM118 (it is no dict)
            return [dict(zip(names, row, strict=True)) for row in result.all()]

    def read_columns(self, query: sa.Select) -> dict[str, Sequence[Any]]:
        """The driver's own values: SQLite gives a time as text, and a bool as an int."""
        with self.transaction() as connection, connection.execute(query) as result:
            names, rows = [*map(str, result.keys())], result.cursor.fetchall()
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        return dict(zip(names, columns, strict=True))

    def prepare(self) -> None:
        """Create or upgrade the schema if necessary. Many processes may do so concurrently."""
        if self._is_ready:
            return
        if self.is_sqlite:
            try:
                self._file.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot create {self.name}: {error.strerror}") from None
        with self._begin_transaction(write=False) as connection:
            revision = self._read_revision(connection)
        if revision != migrations.HEAD:
            with self._begin_transaction(write=True) as connection:
                if not self.is_sqlite:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
                self._upgrade(connection)
        self._is_ready = True

    def _upgrade(self, connection: sa.Connection) -> None:
        revision = self._read_revision(connection)
        if revision is None:
            if conflicts := metadata.tables.keys() & sa.inspect(connection).get_table_names():
                raise InputError(f"{self.name} has another program's table {min(conflicts)!r}")
            # Equivalent to applying every migration, without importing Alembic.
            metadata.create_all(connection, checkfirst=False)
            _VERSION.create(connection, checkfirst=True)
            connection.execute(_VERSION.insert().values(version_num=migrations.HEAD))
        elif revision != migrations.HEAD:
            migrations.upgrade(connection)

    def _read_revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(_VERSION.name):
            return None
        revision = connection.scalar(_VERSION.select())
        if revision is not None and revision not in migrations.REVISIONS:
            raise InputError(
                f"{self.name} has schema {revision!r:.40}, from a newer hyperntm or another"
                f" program; this release knows up to {migrations.HEAD!r}, so upgrade it"
            )
        return revision

    @contextmanager
    def _begin_transaction(self, write: bool) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif write:  # a paused worker must not keep its locks
                    connection.exec_driver_sql(
                        "SET LOCAL idle_in_transaction_session_timeout = '30s'"
                    )
                yield connection
        except (sa.exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            self._is_ready = False  # the database may be empty after the outage
            raise classify_driver_error(str(getattr(error, "orig", error)), self.name) from None
