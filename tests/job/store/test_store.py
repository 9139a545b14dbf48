"""One contract for every store, and what is particular to each."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.stub import Stubber

from hyperntm.validation.errors import InputError
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store import open_store, read_address


@pytest.fixture
def store(any_store):
    return any_store


def test_a_key_is_created_once(store):
    assert store.get("a/b") is None
    assert store.create("a/b", b"first")
    assert not store.create("a/b", b"second")
    assert store.create("a/b", b"first"), "a resent request is no conflict"
    assert store.get("a/b") == b"first"


def test_one_of_many_creators_wins(store, request):
    if request.node.callspec.id == "moto":
        pytest.skip("moto checks and writes without a lock")
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: store.create("key", bytes([n])), range(8)))
    assert won.count(True) == 1
    assert store.get("key") == bytes([won.index(True)])


def test_put_replaces_and_delete_can_be_repeated(store):
    store.put("a", b"1")
    store.put("a", b"")
    assert store.get("a") == b""
    store.delete("a")
    store.delete("a")
    assert store.list_keys("") == []


def test_keys_are_listed_by_prefix_in_order(store):
    for key in ("r/ab/2", "r/ab/1/x", "r/ac", "r/b", "s"):
        store.put(key, b"")
    assert store.list_keys("r/a") == ["r/ab/1/x", "r/ab/2", "r/ac"]
    assert store.list_keys("r/ab/") == ["r/ab/1/x", "r/ab/2"]
    assert store.list_keys("none/") == []


@pytest.mark.parametrize("key", ["../x", "/x", "a//b", "a/../../x", "a/", "", "a\\b", "a\n"])
def test_no_key_leaves_the_store(store, key):
    with pytest.raises(InputError, match="not a valid key"):
        store.put(key, b"")


def test_an_address_reads_back_within_a_limit(store):
    store.put("a/b.json", b"12345")
    assert read_address(store.get_address("a/b.json"), 5) == b"12345"
    with pytest.raises(InputError, match="larger than"):
        read_address(store.get_address("a/b.json"), 4)
    with pytest.raises(InputError, match="cannot read"):
        read_address(store.get_address("a/c.json"), 5)


def test_a_link_cannot_lead_out_of_a_directory(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "data/runs").symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="leaves the store"):
        open_store("data").create("runs/x", b"")
    assert not list((tmp_path / "outside").iterdir())


def test_a_full_disk_leaves_nothing_half_written(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(TransientError, match="No space left"):
        open_store("data").create("x", b"123")
    assert not list((tmp_path / "data").iterdir())


@pytest.mark.parametrize(
    "address", ["s3://", "s3:/bucket", "s3://me:secret@bucket", "gs://bucket", "s3://bucket//a"]
)
def test_a_malformed_address_is_rejected_without_being_repeated(address):
    with pytest.raises(InputError, match="malformed address") as caught:
        open_store(address)
    assert "secret" not in str(caught.value)


def test_a_missing_bucket_is_bad_input(moto_url):
    with pytest.raises(InputError, match="NoSuchBucket"):
        open_store("s3://missing").get("a")


def test_an_endpoint_that_is_unreachable_is_a_transient_error(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://me:secret@127.0.0.1:1")
    with pytest.raises(TransientError, match="Could not connect") as caught:
        open_store("s3://bucket").list_keys("")
    assert "secret" not in str(caught.value)


def test_a_conflict_is_tried_again_and_listings_have_pages():
    store = open_store("s3://bucket/p")
    with Stubber(store.client) as stub:
        stub.add_client_error("put_object", "PreconditionFailed", http_status_code=412)  # probe
        stub.add_client_error("put_object", "ConditionalRequestConflict", http_status_code=409)
        stub.add_response("put_object", {})
        first = {"Contents": [{"Key": "p/a"}], "IsTruncated": True, "NextContinuationToken": "t"}
        stub.add_response("list_objects_v2", first)
        stub.add_response("list_objects_v2", {"Contents": [{"Key": "p/../b"}, {"Key": "p/c"}]})
        assert store.create("a", b"")
        assert store.list_keys("") == ["a", "c"]


@pytest.mark.services
def test_refused_credentials_are_bad_input(minio_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(InputError, match="SignatureDoesNotMatch") as caught:
        open_store(minio_url).list_keys("")
    assert "not-the-secret" not in str(caught.value)
