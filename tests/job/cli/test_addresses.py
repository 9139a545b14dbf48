"""Invalid store addresses and database URLs."""

import pytest

from hyperntm.validation.errors import InputError
from hyperntm_job.store import read_address

SERVER = "postgresql://me@127.0.0.1:1"


@pytest.mark.parametrize(
    "url",
    [
        f"{SERVER}/postgres&password=hunter2",
        f"{SERVER}/postgres;password=hunter2",
        f"{SERVER}/postgres password=hunter2",
        f"{SERVER}/postgres%3Fpassword=hunter2",
        f"{SERVER}/postgres?sslmode=require;password=hunter2",
        f"{SERVER}/postgres?sslmode=require?password=hunter2",
        f"{SERVER}/postgres?password=a&hunter2=b",
        f"{SERVER}/postgres?pasword=hunter2",
        "postgresql://me;password=hunter2@127.0.0.1:1/postgres",
        "sqlite:///runs.db;password=hunter2",
    ],
)
def test_a_mistyped_url_is_rejected_without_its_password(cli, url):
    assert "hunter2" not in cli("db", "sync", "--db", url).refusal


@pytest.mark.parametrize(
    "query",
    [
        "prepare_threshold=0",
        "pgbouncer=true",
        "plugin=x",
        "autocommit=1",
        "connect_timeout=soon",
        "sslmode=require&sslmode=disable",
    ],
)
def test_a_wrong_url_parameter_is_named(cli, query):
    assert query.partition("=")[0] in cli("db", "sync", "--db", f"{SERVER}/runs?{query}").refusal


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--store=~nouser/x", "home directory"),
        ("--db=sqlite:///~nouser/x.db", "home directory"),
        ("--store=data\udcff", "UTF-8"),
        ("--store=s3://bucket/\udcff", "UTF-8"),
        ("--db=sqlite:///\udcff.db", "UTF-8"),
        (f"--db={SERVER}/\udcff", "UTF-8"),
        (f"--store={'x' * 300}", "too long"),
    ],
)
def test_an_unusable_path_is_rejected(cli, option, message):
    assert message in cli("db", "sync", option).refusal


def test_a_file_in_an_unknown_home_directory_is_rejected():
    with pytest.raises(InputError, match="home directory"):
        read_address("~nouser/genome.json", 100)
