"""Workers and studies on S3, through a proxy that drops and counts requests."""

import os
import time

import pytest

from support.proxy import open_proxy
from support.study_files import TINY_SETTINGS, build_three_stages, write_study


@pytest.fixture(params=["moto", pytest.param("minio", marks=pytest.mark.services)])
def proxy(request, monkeypatch):
    monkeypatch.setenv("HYPERNTM_STORE", request.getfixturevalue(f"{request.param}_url"))
    monkeypatch.setenv("HYPERNTM_DB", "sqlite:///index.db")
    with open_proxy(os.environ["AWS_ENDPOINT_URL"]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


def start_outage_at(proxy, method, path_part):
    """Drop 4 requests from the first that matches, which outlasts boto3's own retry."""
    dropped = []

    def should_drop(actual_method, path):
        is_first = actual_method == method and path_part in path
        if is_dropped := len(dropped) < 4 and (bool(dropped) or is_first):
            dropped.append(path)
        return is_dropped

    proxy.should_drop = should_drop
    return dropped


def test_a_worker_waits_for_the_store_at_start_up(cli, proxy):
    (row,) = cli("study", "freeze", write_study({"name": "one", **TINY_SETTINGS}), "--json").json
    dropped = start_outage_at(proxy, "GET", "manifest.json")
    assert len(cli("worker", row["manifest"], "--index=0", "--json").json["runs"]) == 1
    assert len(dropped) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "path_part"),
    [("PUT", "journal/000001"), ("GET", "champion.json"), ("PUT", "scores/")],
)
def test_an_outage_costs_a_study_no_attempt(cli, proxy, fake_backend, method, path_part):
    dropped = start_outage_at(proxy, method, path_part)
    document = cli("study", "run", write_study(*build_three_stages()), "--json").json
    assert [row["finished"] for row in document["stages"]] == [6, 6, 6]
    assert (len(dropped), len(fake_backend.submitted)) == (4, 3)


def test_a_worker_gives_up_after_the_outage_timeout(cli, proxy, monkeypatch):
    from hyperntm_job.execution.timeouts import Timeouts

    (row,) = cli("study", "freeze", write_study({"name": "one", **TINY_SETTINGS}), "--json").json
    timeouts = Timeouts(retry_seconds=0, outage_seconds=0.01)
    monkeypatch.setattr(Timeouts, "for_store", lambda _: timeouts)
    proxy.should_drop = lambda method, path: True
    assert cli("worker", row["manifest"], "--index=0").code == 75


def test_a_search_sends_no_requests_between_checkpoints(cli, proxy, monkeypatch):
    from hyperntm.evolution import Evolution

    counts, step = [], Evolution.step

    def count_requests_during_step(self, state):
        if state.generation == 2:
            counts.append(proxy.request_counts.total())
            time.sleep(4.5)  # longer than a file system's heartbeat interval
            counts.append(proxy.request_counts.total())
        return step(self, state)

    monkeypatch.setattr(Evolution, "step", count_requests_during_step)
    cli("run", "--recipe=paper-seeded", "--generations=3", "--set=population=20")
    assert counts[0] == counts[1]
