"""Parsing of database URLs. No message repeats a URL, since it may contain a password."""

import re

import sqlalchemy as sa
lazy from psycopg import pq

from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm_job.store.paths import expand_path, require_utf8

_SQLITE_PARAMETERS = {"timeout", "check_same_thread"}
_SECRET_PARAMETERS = {"password", "sslpassword"}
_REPEATABLE_PARAMETERS = {"host", "port"}
_PASSWORD_ASSIGNMENT = re.compile(r"(password|passwd|pwd)\s*[=:]", re.IGNORECASE)


def parse_database_url(text: str) -> sa.URL:
    """Return the URL with its driver named and, for SQLite, its path made absolute."""
    require_utf8(text, "the database URL")
    try:
        url = sa.make_url(text.strip())
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("none")
    driver = url.drivername.lower()
    if driver in ("sqlite", "sqlite+pysqlite") and _is_sqlite_file(url):
        _check_parameters(url, _SQLITE_PARAMETERS)
        path = expand_path(str(url.database)).absolute()
        return url.set(drivername="sqlite", database=str(path))
    if driver in ("postgres", "postgresql", "postgresql+psycopg") and _is_server_address(url):
        _check_parameters(url, _list_libpq_parameters())
        return url.set(drivername="postgresql+psycopg")
    raise InputError(
        "malformed database URL: give sqlite:///FILE or"
        " postgresql://USER:PASSWORD@HOST/NAME?KEY=VALUE&KEY=VALUE,"
        " with any @ in the password written as %40"
    )


def _is_sqlite_file(url: sa.URL) -> bool:
    return (
        url.database not in (None, "", ":memory:")
        and not (url.host or url.username)
        and not _PASSWORD_ASSIGNMENT.search(str(url.database))
    )


def _is_server_address(url: sa.URL) -> bool:
    """False if a wrong delimiter may have moved the password into a part that errors repeat."""
    if re.search(r"[@&;=\0]", f"{url.host}{url.database}") or re.search("[=\0]", f"{url.username}"):
        return False
    for key, values in url.normalized_query.items():
        value = " ".join(values)
        if key in _SECRET_PARAMETERS:
            continue
        if _PASSWORD_ASSIGNMENT.search(value) or ("@" in value and key != "user"):
            return False
    return 0 <= (url.port or 0) < 2**16


def _list_libpq_parameters() -> set[str]:
    try:
        return {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    except ImportError:
        raise InputError("PostgreSQL needs `pip install 'hyperntm[postgres]'`") from None


def _check_parameters(url: sa.URL, supported: set[str]) -> None:
    """SQLAlchemy would pass any other parameter to the driver as a keyword argument."""
    for key, values in url.normalized_query.items():
        if key not in supported:
            # After an unescaped & in a password, the key is the rest of that password.
            if url.query.keys() & _SECRET_PARAMETERS or not key.isidentifier():
                raise InputError("the database URL has an unknown parameter; write & as %26")
            raise build_unknown_name_error("database URL parameter", key, supported)
        if len(values) > 1 and key not in _REPEATABLE_PARAMETERS:
            raise InputError(f"the database URL repeats the parameter {key!r}")
