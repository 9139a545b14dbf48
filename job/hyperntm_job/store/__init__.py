"""The store, the source of truth for every run: a directory, or a prefix in S3."""

import re

from hyperntm.validation.errors import InputError
from hyperntm_job.store.base import Store
from hyperntm_job.store.file_system import FileSystemStore
from hyperntm_job.store.paths import expand_path, require_utf8
lazy from hyperntm_job.store.s3 import S3Store

__all__ = ["Store", "expand_path", "is_url", "open_store", "read_address"]

DEFAULT_DIRECTORY = "hyperntm-data"


def open_store(address: str | None = None) -> Store:
    """The store at an address. Nothing is read or written yet."""
    if address and is_url(address):
        return S3Store(*_parse_s3_address(address))
    return FileSystemStore(expand_path(address or DEFAULT_DIRECTORY))


def read_address(address: str, limit: int) -> bytes:
    """The content of a file or an s3:// object that a user named, if at most `limit` bytes."""
    if is_url(address):
        bucket, key = _parse_s3_address(address)
        data = S3Store(bucket, "").download(key, limit + 1) if key else None
        if data is None:
            raise InputError(f"cannot read {address}: no such object")
    else:
        try:
            with expand_path(address).open("rb") as file:
                data = file.read(limit + 1)
        except OSError as error:
            raise InputError(f"cannot read {address}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{address} is larger than the limit of {limit:,} bytes")
    return data


def is_url(address: str) -> bool:
    return bool(re.match(r"\s*([a-z][a-z0-9+]+:/|s3:|s3//)", address, re.IGNORECASE))


def _parse_s3_address(address: str) -> tuple[str, str]:
    require_utf8(address, "the S3 address")
    match = re.fullmatch(r"(?i:s3)://([\w.-]{3,255})((?:/[^/]+)*)/?", address.strip())
    if not match or {".", ".."} & set(match[2].split("/")):
        # The address is not repeated, as it may hold a password.
        raise InputError(
            "malformed address: give a path or s3://bucket/prefix, with the endpoint in"
            " AWS_ENDPOINT_URL and credentials in boto3's usual settings"
        )
    return match[1], match[2].removeprefix("/")
