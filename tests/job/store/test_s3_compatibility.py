"""S3-compatible servers that differ from AWS."""

import base64
import hashlib

import pytest

from hyperntm.validation.errors import InputError
from hyperntm_job.store import open_store
from support.http_stub import serve_http


@pytest.mark.parametrize("status", [200, 501], ids=["ignored", "not-implemented"])
def test_a_server_without_conditional_writes_is_rejected(status, monkeypatch):
    paths = []

    def respond(request):
        paths.append(request.path)
        return status, b""

    with serve_http(respond) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        store = open_store("s3://bucket/prefix")
        for _ in range(2):
            with pytest.raises(InputError, match="If-None-Match"):
                store.create("key", b"data")
    assert "/bucket/prefix/key" not in paths


def test_the_probe_runs_once_and_is_not_listed(moto_url):
    for expected_probe_count in (2, 1):
        store, requests = open_store(moto_url), []
        store.client.meta.events.register(
            "before-send.s3.PutObject", lambda request, log=requests, **_: log.append(request)
        )
        assert store.create(f"a{expected_probe_count}", b"")
        assert store.create(f"b{expected_probe_count}", b"")
        assert len(requests) == 2 + expected_probe_count
    assert store.list_keys("") == ["a1", "a2", "b1", "b2"]


def test_requests_carry_md5_and_no_newer_checksum(monkeypatch):
    requests = []

    def respond(request):
        requests.append({name.lower(): value for name, value in request.headers.items()})
        return 200, b""

    with serve_http(respond) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        store = open_store("s3://bucket")
        store.put("key", b"data")
        store.get("key")
    assert [name for headers in requests for name in headers if "checksum" in name] == []
    assert base64.b64decode(requests[0]["content-md5"]) == hashlib.md5(b"data").digest()
