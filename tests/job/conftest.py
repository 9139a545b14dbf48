import socket
from dataclasses import replace

import pytest

from hyperntm_job import backends
from hyperntm_job.backends import ArrayState
from hyperntm_job.backends.local import LocalBackend
from hyperntm_job.cli.app import invoke
from hyperntm_job.execution import worker
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.registry import Registry
from hyperntm_job.store import open_store
from support.toy_search import ToySearch

SERVICES = pytest.mark.services
DEFAULT_DATABASE = "sqlite:///hyperntm-data/hyperntm.db"
SHORT_TIMEOUTS = Timeouts(
    heartbeat_seconds=0.02, poll_seconds=0.02, tick_seconds=0.01, retry_seconds=0.02
)


@pytest.fixture(
    params=[
        "directory",
        "moto",
        pytest.param("minio", marks=SERVICES),
        pytest.param("seaweedfs", marks=SERVICES),
    ]
)
def any_store(request):
    kind = request.param
    return open_store(None if kind == "directory" else request.getfixturevalue(f"{kind}_url"))


@pytest.fixture(
    params=[
        "sqlite",
        *(pytest.param(kind, marks=SERVICES) for kind in ("postgres", "pgbouncer", "postgres_tls")),
    ]
)
def db_url(request):
    if request.param == "sqlite":
        return DEFAULT_DATABASE
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def run_toy(monkeypatch):
    """Run the toy search. Further keyword arguments override `SHORT_TIMEOUTS`."""
    # The hook is passed as the worker's `data`, so that two workers can run concurrently.
    monkeypatch.setattr(worker, "open_search", lambda spec, _, hook: ToySearch(spec, hook))

    def run(
        spec, store=None, db=None, before_step=lambda _: None, checkpoint_seconds=60, **seconds
    ):
        store, timeouts = store or open_store(), replace(SHORT_TIMEOUTS, **seconds)
        registry = Registry(store, db or DEFAULT_DATABASE)
        return worker.Worker(store, registry, 1, checkpoint_seconds, before_step, timeouts).run(
            spec
        )

    return run


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "/dev/null")


@pytest.fixture
def unreachable_database(monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # but not listening
        port = reserved.getsockname()[1]
        monkeypatch.setenv("HYPERNTM_DB", f"postgresql://user:hunter2@127.0.0.1:{port}/away")
        yield


@pytest.fixture
def fake_backend(monkeypatch):
    """Replaces the local back end. Its queue persists across commands, and each poll runs a job."""

    class FakeBackend(LocalBackend):
        poll_seconds = 0
        submitted = []  # noqa: RUF012 (shared by all instances on purpose)
        queued = {}  # noqa: RUF012
        drops_job = staticmethod(lambda array, index: False)

        def submit(self, array):
            self.submitted.append(array)
            self.queued[array.name] = list(range(array.size))

        def get_state(self, name):
            if name not in self.queued:
                return ArrayState.UNKNOWN
            if not self.queued[name]:
                return ArrayState.ENDED
            index = self.queued[name].pop(0)
            (array,) = (array for array in self.submitted if array.name == name)
            if not self.drops_job(array, index):
                invoke([*array.command[1:], f"--index={index}"])
            return ArrayState.ACTIVE

    monkeypatch.setitem(backends.BACKENDS, "local", FakeBackend)
    return FakeBackend
