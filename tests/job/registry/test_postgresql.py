"""PostgreSQL as it is deployed: behind a pooler, with TLS only, full, and with few privileges."""

import re
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from hyperntm.validation.errors import InputError
from hyperntm_job.registry.database import Database
from hyperntm_job.runtime.errors import TransientError


def create_engine(url):
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)


def create_role(url):
    """Return the name and URL of a new role with every privilege on the database itself."""
    url, role = sa.make_url(url), f"role_{uuid.uuid4().hex}"
    with create_engine(url).connect() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role} LOGIN")
        connection.exec_driver_sql(f"GRANT ALL ON DATABASE {url.database} TO {role}")
    return role, url.set(username=role).render_as_string()


@pytest.mark.services
def test_a_full_tls_only_server_is_a_transient_error(postgres_limited_url):
    _, role_url = create_role(postgres_limited_url)
    for url in (role_url, postgres_limited_url):  # a superuser has reserved connections
        with ExitStack() as connections:
            with suppress(sa.exc.OperationalError):
                while True:
                    connections.enter_context(create_engine(url).connect())
            for query in ("", "?sslmode=allow", "?sslmode=require"):
                with pytest.raises(TransientError, match=r"too many clients|connection slots"):
                    Database(url + query).prepare()
    Database(postgres_limited_url).prepare()


@pytest.mark.services
def test_rejections_of_a_tls_only_server_stay_permanent(postgres_tls_url):
    with pytest.raises(InputError, match=r"pg_hba\.conf"):
        Database(f"{postgres_tls_url}?sslmode=disable").prepare()
    with pytest.raises(InputError, match="does not exist"):
        Database(f"{postgres_tls_url}_missing").prepare()


@pytest.mark.services
def test_requiring_tls_of_a_server_without_it_is_a_permanent_error(postgres_url):
    with pytest.raises(InputError, match="does not support SSL"):
        Database(f"{postgres_url}?sslmode=require").prepare()


def test_a_missing_unix_socket_is_a_transient_error(tmp_path):
    with pytest.raises(TransientError):
        Database(f"postgresql:///runs?host={tmp_path}").prepare()


@pytest.mark.services
def test_repeated_statements_work_through_pgbouncer(pgbouncer_url):
    database = Database(pgbouncer_url)
    for _ in range(6):  # more clients than the pool has sessions
        with database.transaction(write=True) as connection:
            for number in range(10):
                assert connection.scalar(sa.select(sa.literal(number))) == number


@pytest.mark.services
def test_a_missing_schema_privilege_names_the_documented_grant(postgres_url):
    role, role_url = create_role(postgres_url)
    with pytest.raises(InputError, match="GRANT USAGE, CREATE ON SCHEMA public"):
        Database(role_url).prepare()
    page = (Path(__file__).parents[3] / "docs/postgresql.md").read_text()
    (grant,) = re.findall(r"^GRANT .* ON SCHEMA .*;", page, re.MULTILINE)
    with create_engine(postgres_url).connect() as connection:
        connection.exec_driver_sql(grant.replace("hyperntm", role))
    Database(role_url).prepare()
