"""A store in S3, or in a compatible server that honours `If-None-Match`."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore import exceptions as boto
from botocore.config import Config
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from hyperntm.validation.errors import InputError
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store.base import KEY_REGEX, Store, validate_key

_CONFIG = Config(
    # boto3's own time-outs of 60 s would hide an outage for minutes.
    connect_timeout=3,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Some S3-compatible servers reject boto3's default CRC checksums, or store their chunked
    # encoding as content. Uploads carry Content-MD5 instead.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_PROBE_NAME = ".conditional-write-probe"  # not a valid key, so listings omit it
_TRANSIENT_ERRORS = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    boto.FlexibleChecksumError,
    boto.CredentialRetrievalError,
)
_TRANSIENT_CODES = {"RequestTimeout", "ExpiredToken", "IncompleteBody", "BadDigest"}


def _get_http_status(error: BaseException) -> int:
    if isinstance(error, boto.ClientError):
        return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return 0


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        self.bucket = bucket
        self.prefix = f"{prefix}/" if prefix else ""
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._has_conditional_writes = False
        try:
            with self._translate_errors():
                self.client = boto3.Session().client("s3", config=_CONFIG)
        except InputError:
            raise
        except ValueError:
            raise InputError("the S3 endpoint is malformed; check AWS_ENDPOINT_URL") from None

    def get(self, key: str) -> bytes | None:
        return self.download(self.prefix + validate_key(key))

    def download(self, name: str, limit: int | None = None) -> bytes | None:
        """Any object of the bucket, or its first `limit` bytes."""
        with self._translate_errors():
            try:
                body = self.client.get_object(Bucket=self.bucket, Key=name)["Body"]
            except self.client.exceptions.NoSuchKey:
                return None
            data = body.read(limit)
            # Only a read at the end checks the length.
            return data if len(data) == limit else data + body.read()

    def create(self, key: str, data: bytes) -> bool:
        name = self.prefix + validate_key(key)
        with self._translate_errors():
            self._require_conditional_writes()
            # The key may exist because our own request was sent twice.
            return self._create(name, data) or self.get(key) == data

    def _require_conditional_writes(self) -> None:
        """Refuse a server that overwrites despite `If-None-Match`, since fencing depends on it.

        The probe object remains, so later processes need only one request.
        """
        if self._has_conditional_writes:
            return
        name = self.prefix + _PROBE_NAME
        if self._create(name, b"probe") and self._create(name, b"probe"):
            raise InputError(
                f"cannot use the store {self.url}: the server ignores `If-None-Match: *`, so two"
                " workers could overwrite each other's results; use one with conditional writes,"
                " such as AWS S3, SeaweedFS or MinIO"
            )
        self._has_conditional_writes = True

    @retry(
        retry=retry_if_exception(lambda error: _get_http_status(error) == 409),
        wait=wait_random_exponential(0.05),
        stop=stop_after_attempt(6),
        reraise=True,
    )
    def _create(self, name: str, data: bytes) -> bool:
        """Return False if the server refuses the write because `name` exists."""
        try:
            self._upload(name, data, IfNoneMatch="*")
        except boto.ClientError as error:
            if _get_http_status(error) == 412:
                return False
            if _get_http_status(error) == 501:
                raise InputError(
                    f"cannot use the store {self.url}: the server does not implement"
                    " conditional writes (`If-None-Match: *`)"
                ) from None
            raise
        return True

    def put(self, key: str, data: bytes) -> None:
        with self._translate_errors():
            self._upload(self.prefix + validate_key(key), data)

    def _upload(self, name: str, data: bytes, **conditions: Any) -> None:
        checksum = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        self.client.put_object(
            Bucket=self.bucket, Key=name, Body=data, ContentMD5=checksum, **conditions
        )

    def delete(self, key: str) -> None:
        with self._translate_errors():
            self.client.delete_object(Bucket=self.bucket, Key=self.prefix + validate_key(key))

    def list_keys(self, prefix: str) -> list[str]:
        keys = (e["Key"].removeprefix(self.prefix) for e in self._list_objects(prefix, "Contents"))
        return sorted(filter(KEY_REGEX.fullmatch, keys))

    def list_directories(self, prefix: str) -> set[str]:
        entries = self._list_objects(prefix, "CommonPrefixes", Delimiter="/")
        return {entry["Prefix"].split("/")[-2] for entry in entries}

    def get_identity(self) -> str:
        return f"{self.client.meta.endpoint_url} {self.url}"

    def _list_objects(self, prefix: str, field: str, **options: Any) -> list[dict[str, Any]]:
        with self._translate_errors():
            pages: Any = self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=self.prefix + prefix, **options
            )
            return [entry for page in pages for entry in page.get(field, [])]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except boto.ClientError as error:
            details, status = error.response.get("Error", {}), _get_http_status(error)
            is_transient = status in (408, 409, 429) or (status >= 500 and status != 501)
            is_transient |= details.get("Code") in _TRANSIENT_CODES
            error_class = TransientError if is_transient else InputError
            cause = f"{details.get('Message')} ({details.get('Code')})"
            raise error_class(f"cannot use the store {self.url}: {cause}") from None
        except boto.BotoCoreError as error:
            error_class = TransientError if isinstance(error, _TRANSIENT_ERRORS) else InputError
            cause = re.sub(r"://\S*@", "://", str(error))  # an endpoint may hold a password
            raise error_class(f"cannot use the store {self.url}: {cause}") from None
