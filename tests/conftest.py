"""Fixtures for all tests, which isolate them from the user's data, credentials and cloud."""

import json
import logging
import os
import signal
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from hyperntm.compiled.cache import get_cache_directory

# Compiled code has no bounds checks of its own. This must be set before numba is imported.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# Otherwise the first test with an empty kernel cache would log one more line.
logging.getLogger("hyperntm.compiled.jit").disabled = True
# Under nohup, the commands that tests start would inherit SIG_IGN and ignore the tests' hangups.
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

CLOSED_PORT = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def _isolate_environment(monkeypatch, tmp_path):
    """Work in an empty directory, with dummy credentials and a loopback endpoint."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYPERNTM_CACHE", str(get_cache_directory()))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))  # for the indexes of S3 stores
    retained = (
        ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") if "HYPERNTM_TEST_S3" in os.environ else ()
    )
    for name in list(os.environ):
        if (
            name.startswith(("AWS_", "KUBERNETES_", "HYPERNTM_STORE", "HYPERNTM_DB"))
            and name not in retained
        ):
            monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": CLOSED_PORT,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, os.environ.get(name, value))


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The error message, after asserting exit code 2, no output and one line on stderr."""
        assert (self.code, self.out) == (2, ""), self
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def cli(capsys):
    """Call `hyperntm` in this process: cli("runs", "--json").json."""
    from hyperntm_job.cli.app import invoke

    def call(*arguments):
        capsys.readouterr()
        code = invoke([str(argument) for argument in arguments])
        return CommandResult(code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def shared_data():
    return Path(_require_variable("HYPERNTM_TEST_DATA"))


@pytest.fixture(scope="session")
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def moto_url(moto_endpoint, monkeypatch):
    """The address of an empty store in moto, which child processes reach too."""
    return _create_bucket(moto_endpoint, monkeypatch)


@pytest.fixture
def minio_url(monkeypatch):
    """The address of an empty store in the real MinIO."""
    return _create_bucket(_require_variable("HYPERNTM_TEST_S3"), monkeypatch)


@pytest.fixture
def seaweedfs_url(monkeypatch):
    """The address of an empty store in the real SeaweedFS."""
    return _create_bucket(_require_variable("HYPERNTM_TEST_SEAWEEDFS"), monkeypatch)


@pytest.fixture
def postgres_url():
    """The URL of an empty database in the real PostgreSQL."""
    return _create_database("HYPERNTM_TEST_POSTGRES")


@pytest.fixture
def pgbouncer_url():
    """The same, through PgBouncer in transaction mode."""
    return _create_database("HYPERNTM_TEST_PGBOUNCER")


@pytest.fixture
def postgres_tls_url():
    """The same, on a server that accepts only TLS."""
    return _create_database("HYPERNTM_TEST_POSTGRES_TLS")


@pytest.fixture
def postgres_limited_url():
    """The same, on a TLS-only server with five connections. Only one test may use it."""
    return _create_database("HYPERNTM_TEST_POSTGRES_LIMITED")


def _create_database(variable):
    import sqlalchemy as sa

    url, name = sa.make_url(_require_variable(variable)), f"test_{uuid.uuid4().hex}"
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return url.set(database=name).render_as_string(hide_password=False)


def _create_bucket(endpoint, monkeypatch):
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    bucket = f"test-{uuid.uuid4().hex}"
    boto3.Session().client("s3").create_bucket(Bucket=bucket)
    return f"s3://{bucket}/data"


def _require_variable(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")
