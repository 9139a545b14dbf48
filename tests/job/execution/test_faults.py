"""After any fault, a run ends with the result of an uninterrupted one."""

import io
import pickle
import threading
import time
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.validation.errors import InputError
from hyperntm_job.execution import lease
from hyperntm_job.execution.sync import sync_runs
from hyperntm_job.recovery.checkpoints import list_trusted_checkpoints
from hyperntm_job.recovery.repair import read_result_file
from hyperntm_job.registry import Registry, tables
from hyperntm_job.runs import archive
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runtime.errors import Interrupted, TransientError
from hyperntm_job.store import open_store
from support.toy_search import ToySearch, assert_as_if_uninterrupted, build_toy_spec
from support.waiting import wait_until

SPEC = build_toy_spec()
DATABASE = "sqlite:///hyperntm-data/hyperntm.db"


def interrupt_run(run_toy, spec, step, store=None, error=Interrupted):
    """Leave the run with `step` steps done."""

    def before_step(number):
        if number > step:
            raise error

    with pytest.raises(error):
        run_toy(spec, store, before_step=before_step)


def run_and_list_steps(run_toy, spec, store=None, **timeouts):
    steps = []
    assert_as_if_uninterrupted(run_toy(spec, store, before_step=steps.append, **timeouts))
    return steps


def list_checkpoints(store, spec=SPEC):
    return store.list_keys(f"runs/{spec.run_id}/checkpoints/")


def read_attempts(store=None):
    rows = Registry(store or open_store(), DATABASE).read(
        tables.attempts.select().order_by("attempt")
    )
    return [(row["ending"], row["first_step"], row["last_step"]) for row in rows]


def test_a_run_resumes_where_it_stopped_and_is_then_done(run_toy, any_store):
    for step in (4, 9, 15):
        interrupt_run(run_toy, SPEC, step, any_store)
    assert len(list_checkpoints(any_store)) == 2
    assert run_and_list_steps(run_toy, SPEC, any_store) == [16, 17, 18, 19, 20]
    keys = any_store.list_keys("")
    assert run_and_list_steps(run_toy, SPEC, any_store) == []
    assert any_store.list_keys("") == keys
    assert read_attempts(any_store) == [
        ("interrupted", 0, 4),
        ("interrupted", 4, 9),
        ("interrupted", 9, 15),
        ("finished", 15, 20),
    ]


def test_a_failure_is_recorded_and_keeps_the_work_before_it(run_toy):
    interrupt_run(run_toy, SPEC, 7, error=ZeroDivisionError)
    (row,) = Registry(open_store()).list_runs()
    assert (row["status"], row["note"], row["steps"]) == ("failed", "ZeroDivisionError", 7)
    assert run_and_list_steps(run_toy, SPEC)[0] == 8


@pytest.mark.parametrize(
    ("earlier", "later", "first_step"),
    [
        ({"generations": 6}, {"generations": 9}, [7]),
        ({"generations": 9}, {"generations": 6}, [1]),
        ({"stop": True}, {"stop": False}, [11]),
        ({"stop": False}, {"stop": True}, [1]),  # the first went past the solution
        ({"generations": 6}, {"stop": True}, [7]),
        ({"generations": 10}, {"stop": True}, []),
        ({"generations": 11}, {"stop": True}, [1]),
        ({"stop": True, "generations": 50}, {"generations": 15}, [11]),
        ({"stop": True}, {"stop": True, "generations": 50}, []),
        ({"generations": 6}, {"generations": 9, "seed": 1}, [1]),
    ],
)
def test_a_run_resumes_from_one_that_it_passes_through(run_toy, earlier, later, first_step):
    before = run_toy(build_toy_spec(solves_at=10, **earlier))
    assert run_and_list_steps(run_toy, build_toy_spec(solves_at=10, **later))[:1] == first_step
    assert before.reload().journal == before.journal


def test_a_damaged_checkpoint_falls_back_with_a_warning(run_toy, any_store, caplog):
    interrupt_run(run_toy, SPEC, 4, any_store)
    interrupt_run(run_toy, SPEC, 9, any_store)
    newest = list_checkpoints(any_store)[-1]
    any_store.put(newest, any_store.get(newest)[:-100])
    assert run_and_list_steps(run_toy, SPEC, any_store)[0] == 5
    assert f"damaged checkpoint {newest}" in caplog.text


def test_a_restart_logs_a_warning(run_toy, caplog):
    store, other = open_store(), build_toy_spec(seed=1)
    interrupt_run(run_toy, SPEC, 4)
    interrupt_run(run_toy, other, 4)
    store.put(list_checkpoints(store)[0], store.get(list_checkpoints(store, other)[0]))
    assert run_and_list_steps(run_toy, SPEC)[0] == 1
    assert "belongs to another run" in caplog.text
    assert "starts again from the beginning" in caplog.text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data())
def test_any_damage_to_an_archive_is_detected(data):
    packed = bytearray(archive.pack({"a": np.arange(5), "b/c": np.zeros(2, "i4,f8")}))
    assert archive.unpack(bytes(packed))["a"].tolist() == [0, 1, 2, 3, 4]
    index = data.draw(st.integers(0, len(packed) - 1))
    packed[index] ^= data.draw(st.integers(1, 255))
    for damaged in (packed, packed[:index]):
        with pytest.raises(ValueError, match="checksum"):
            archive.unpack(bytes(damaged))


def test_a_pickle_with_a_valid_checksum_is_not_run():
    class Trap:
        def __reduce__(self):
            return Path("executed").touch, ()

    in_array = io.BytesIO()
    with zipfile.ZipFile(in_array, "w") as file, file.open("format.npy", "w") as member:
        np.save(member, np.array([Trap()]))
    for body in (in_array.getvalue(), pickle.dumps(Trap())):
        with pytest.raises(ValueError, match="cannot be read"):
            archive.unpack(body + sha256(body).digest())
    assert not Path("executed").exists()


def test_a_result_that_cannot_be_reproduced_is_never_substituted(run_toy, monkeypatch, caplog):
    record = run_toy(SPEC)
    Path(record.champion_address).write_text("1")
    record.store.delete(list_checkpoints(record.store)[0])
    monkeypatch.setattr(ToySearch, "begin", lambda _: (0, 2))  # like training on another CPU
    monkeypatch.setattr(
        "hyperntm_job.recovery.repair.open_search", lambda spec, *_: ToySearch(spec)
    )
    with pytest.raises(InputError, match="than the recorded one"):
        read_result_file(record)
    repeated = run_toy(SPEC)
    assert "computing a new result" in caplog.text
    assert repeated.result.fitness != record.result.fitness
    assert int(read_result_file(repeated)) / 2147483647 == repeated.result.fitness


def test_a_rebuilt_archive_may_be_compressed_differently(run_toy, monkeypatch):
    record = run_toy(SPEC)
    record.store.delete(record.get_result_key("curve.npz"))
    compressor = zlib.compressobj
    monkeypatch.setattr(zlib, "compressobj", lambda _, *arguments: compressor(0, *arguments))
    assert run_and_list_steps(run_toy, SPEC) == []
    assert (
        sha256(read_result_file(record, "curve.npz")).hexdigest()
        != record.result.files["curve.npz"]
    )
    assert record.find_damaged_files() == []


def test_a_claim_whose_response_was_lost_is_not_waited_for(run_toy, monkeypatch):
    store, keys = open_store(), set()

    def create(key, data):
        is_created = open_store().create(key, data)
        if key not in keys:
            keys.add(key)
            raise TransientError("timed out")
        return is_created

    monkeypatch.setattr(store, "create", create)
    assert len(run_and_list_steps(run_toy, SPEC, store)) == 20
    assert read_attempts() == [("finished", 0, 20)]


def test_a_newer_format_is_rejected(run_toy):
    spec_file = Path(open_store().get_address(run_toy(SPEC).get_key("spec.json")))
    spec_file.write_text(spec_file.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="has format 2; upgrade"):
        run_toy(SPEC)


class Outage:
    """Makes a store's writes fail while `is_active` is true."""

    def __init__(self, store, monkeypatch):
        self.is_active, self.failure_count = False, 0
        for name in ("create", "put"):
            monkeypatch.setattr(store, name, self._guard(getattr(store, name)))

    def _guard(self, write):
        def guarded(*arguments):
            if self.is_active:
                self.failure_count += 1
                raise TransientError("No space left on device")
            return write(*arguments)

        return guarded


def test_the_search_continues_while_the_store_is_unreachable(run_toy, monkeypatch, caplog):
    store, steps = open_store(), []
    outage = Outage(store, monkeypatch)

    def before_step(step):
        steps.append(step)
        if step == 3:
            wait_until(lambda: list_checkpoints(store))
            outage.is_active = True
            wait_until(lambda: outage.failure_count)
            assert list_checkpoints(store), "no checkpoint is pruned before a newer one is stored"

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_toy, SPEC, store, None, before_step, 0)
        wait_until(lambda: len(steps) == 20)
        failure_count = outage.failure_count
        wait_until(lambda: outage.failure_count > failure_count + 2)
        outage.is_active = False
        assert_as_if_uninterrupted(running.result())
    assert len(steps) == 20
    assert caplog.text.count("No space left") == 1


def test_a_store_that_stays_unreachable_is_a_transient_error(run_toy, monkeypatch):
    store = open_store()
    outage = Outage(store, monkeypatch)
    with pytest.raises(TransientError, match="No space left"):
        run_toy(
            SPEC,
            store,
            before_step=lambda _: setattr(outage, "is_active", True),
            outage_seconds=0.05,
        )
    assert RunRecord.read(store, SPEC.run_id).result is None


def test_nothing_is_written_where_an_unmounted_directory_was(run_toy):
    with pytest.raises(TransientError, match="missing from the store"):
        run_toy(
            SPEC,
            open_store("a"),
            before_step=lambda n: n == 5 and Path("a").rename("b"),
            outage_seconds=0.05,
            heartbeat_seconds=60,
        )
    assert not Path("a").exists()


def test_a_run_survives_the_loss_of_its_database_and_sync_indexes_it(run_toy, caplog):
    record = run_toy(SPEC, db="postgresql://me:secret@127.0.0.1:1/runs")
    assert_as_if_uninterrupted(record)
    assert "db sync" in caplog.text
    assert "secret" not in caplog.text
    assert sync_runs(record.store, Registry(open_store())) == (1, {SPEC.run_id})
    assert read_attempts() == [("finished", 0, 20)]


def test_a_second_worker_waits_and_returns_the_first_one_s_result(run_toy, any_store, caplog):
    caplog.set_level("INFO", "hyperntm_job")
    with ThreadPoolExecutor() as pool:
        started = threading.Event()

        def before_step(_):
            started.set()
            wait_until(lambda: "Waiting for the worker" in caplog.text)

        first = pool.submit(run_toy, SPEC, any_store, None, before_step)
        started.wait()
        assert run_and_list_steps(run_toy, SPEC, any_store) == []
        assert_as_if_uninterrupted(first.result())
    assert read_attempts(any_store) == [("finished", 0, 20)]


@pytest.mark.parametrize("paused_before", ["checkpoints/", "result-", "journal/000002"])
def test_nothing_that_a_former_owner_writes_is_used(run_toy, any_store, paused_before, monkeypatch):
    """The first worker pauses after it has checked its lease."""
    paused_store, is_paused, resume = (
        open_store(any_store.url),
        threading.Event(),
        threading.Event(),
    )

    def create(key, data):
        if paused_before in key:
            is_paused.set()
            resume.wait(30)
        return any_store.create(key, data)

    monkeypatch.setattr(paused_store, "create", create)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run_toy, SPEC, paused_store)
        is_paused.wait()
        second = run_toy(SPEC, any_store, lease_seconds=0.2)
        resume.set()
        assert first.result().journal == second.journal
    assert_as_if_uninterrupted(second)
    assert "result-2" in second.champion_address
    assert [ending for ending, *_ in read_attempts(any_store)] == ["lost", "finished"]


def test_a_checkpoint_from_after_a_takeover_is_not_trusted(run_toy):
    store = open_store()
    interrupt_run(run_toy, SPEC, 4)
    (inherited,) = list_checkpoints(store)
    record = lease.acquire_lease(RunRecord.read(store, SPEC.run_id), 1, 0)
    store.create(record.get_key("checkpoints/0000000009-000001.npz"), store.get(inherited))
    assert list_trusted_checkpoints(record) == [inherited]
    assert list_trusted_checkpoints(lease.acquire_lease(record, 1, 0)) == [inherited]


def test_an_owner_whose_clock_is_ahead_is_taken_over_nevertheless(run_toy):
    interrupt_run(run_toy, SPEC, 4)
    record = lease.acquire_lease(RunRecord.read(open_store(), SPEC.run_id), 1, 0)
    record.store.put(record.get_key("heartbeats/000003"), str(time.time() + 3600).encode())
    assert run_and_list_steps(run_toy, SPEC, lease_seconds=0.1)[0] == 5
