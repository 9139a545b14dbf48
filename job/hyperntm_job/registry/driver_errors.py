"""Classification of database driver errors as permanent or transient.

Neither driver gives a code for a failed connection, so the message decides.
"""

import re

from hyperntm.validation.errors import InputError
from hyperntm_job.runtime.errors import TransientError

_PERMANENT_ERRORS = re.compile(
    "authentication failed|no password supplied|pg_hba.conf|does not exist|permission denied"
    "|not permitted to log in|no schema has been selected|unsupported startup parameter"
    "|(invalid|bad) .*(option|value)|certificate verify failed|does not match host name"
    "|does not support SSL|SSL required|unrecognized configuration parameter|syntax error"
    "|not a database|malformed|unable to open|readonly"
    "|no such (table|column|function|database|user)"
)
_TRANSIENT_ERRORS = re.compile(
    "too many (clients|connections)|connection slots|no more connections|the database system is"
)
_SCHEMA_PRIVILEGE_ERRORS = re.compile("permission denied for schema|no schema has been selected")
_SERVER_ADDRESS = re.compile(r"connection to server (.*?) failed:")
_QUOTED_NAME = re.compile(r'"[^"]*"')


def classify_driver_error(message: str, database_name: str) -> InputError | TransientError:
    """Return the error to raise for a driver's `message`, which has a line for each attempt."""
    lines = _drop_encryption_fallbacks(message.strip().split("\n"))
    prefix = f"cannot use the database {database_name}"
    if cause := _find_line(lines, _TRANSIENT_ERRORS):
        return TransientError(f"{prefix}: {cause}")
    if cause := _find_line(lines, _SCHEMA_PRIVILEGE_ERRORS):
        return InputError(
            f"{prefix}: {cause}; as the database's owner, run"
            " `GRANT USAGE, CREATE ON SCHEMA public TO <role>` in that database"
        )
    if cause := _find_line(lines, _PERMANENT_ERRORS):
        return InputError(f"{prefix}: {cause}")
    return TransientError(f"{prefix}: {lines[0]}")


def _find_line(lines: list[str], pattern: re.Pattern[str]) -> str | None:
    return next((line for line in lines if pattern.search(_QUOTED_NAME.sub("", line))), None)


def _drop_encryption_fallbacks(lines: list[str]) -> list[str]:
    """Remove `pg_hba.conf` rejections from servers that also failed for another reason.

    libpq tries each server both with and without TLS. A server that allows only one of the two
    always rejects the other, so that rejection says nothing about the cause.
    """
    addresses = [match and match[1] for match in map(_SERVER_ADDRESS.search, lines)]
    attempts = list(zip(addresses, lines, strict=True))
    failed_otherwise = {address for address, line in attempts if "pg_hba.conf" not in line} - {None}
    return [
        line
        for address, line in attempts
        if "pg_hba.conf" not in line or address not in failed_otherwise
    ]
