"""Kubernetes, against a real API server and Job controller with real MinIO and PostgreSQL."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from hyperntm.validation.errors import InputError
from hyperntm_job.backends import ArrayJob, ArrayState
from hyperntm_job.backends.kubernetes import KubernetesBackend
from hyperntm_job.runs.record import Attempt, AttemptEnd, RunRecord
from hyperntm_job.store import open_store
from support.cluster import FakeKubelet, run_kubectl, start_control_plane
from support.study_files import TINY_SETTINGS, read_champions, write_study

pytestmark = pytest.mark.services

INFRA = Path(__file__).parents[3] / "infra/kubernetes"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_control_plane(tmp_path_factory.mktemp("cluster")) as (admin, launcher):
        assert run_kubectl(admin, "apply", "-f", INFRA / "hyperntm.yaml").returncode == 0
        yield admin, launcher


@pytest.fixture
def kubelet(cluster, minio_url, postgres_url, monkeypatch):
    """The set-up of docs/kubernetes.md. Commands have only the launcher role's permissions."""
    admin, launcher = cluster
    monkeypatch.setenv("KUBECONFIG", str(launcher))
    monkeypatch.setenv("HYPERNTM_STORE", minio_url)
    monkeypatch.setenv("HYPERNTM_DB", postgres_url)
    names = [name for name in os.environ if name.startswith(("AWS_", "HYPERNTM_DB"))]
    Path("worker.env").write_text("".join(f"{name}={os.environ[name]}\n" for name in names))
    secret = ("secret", "generic", "hyperntm", "--from-env-file=worker.env")
    assert run_kubectl(admin, "--namespace=hyperntm", "create", *secret).returncode == 0
    with closing(FakeKubelet(admin)) as kubelet:
        yield kubelet
    run_kubectl(admin, "--namespace=hyperntm", "delete", "jobs,secrets", "--all")


def poll_kubelet(kubelet):
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        kubelet.tick()
        yield
        time.sleep(0.1)
    pytest.fail(f"timed out after these exits: {kubelet.exits}")


def find_checkpointed_pids(store):
    """The process ids of the workers that have saved a checkpoint in their first attempt."""
    saved = {key.split("/")[1] for key in store.list_keys("runs/") if "/checkpoints/" in key}
    journals = [RunRecord.read(store, run_id).journal for run_id in saved]
    return {journal[0].pid for journal in journals if len(journal) == 1}


def test_a_study_whose_pods_are_killed_has_the_champions_of_a_local_one(cli, kubelet, minio_url):
    slow = {**TINY_SETTINGS, "stop": False, "generations": 1000}
    study = write_study(
        {"name": "small", **slow, "bits": 3, "runs": 2},
        {"name": "transfer", **slow, "bits": 5, "runs": 2, "from": {"stage": "small"}},
    )
    local = ("--store=local", "--db=sqlite:///local.db")
    assert cli("study", "run", study, *local).code == 0

    store = open_store(minio_url)
    failures = [
        lambda pod: kubelet.running[pod].kill(),
        lambda pod: kubelet.running[pod].terminate(),
        kubelet.evict_pod,
    ]
    failed_pids = set()
    arguments = ["study", "run", study, "--backend=kubernetes", "--checkpoint-seconds=0", "--json"]
    command = subprocess.Popen(
        [sys.executable, "-m", "hyperntm_job", *arguments], stdout=subprocess.PIPE
    )
    try:
        for _ in poll_kubelet(kubelet):
            target_pids = find_checkpointed_pids(store) - failed_pids if failures else ()
            for pod, process in kubelet.running.items():
                if failures and process.pid in target_pids:
                    failures.pop(0)(pod)
                    failed_pids.add(process.pid)
            if command.poll() is not None:
                break
    finally:
        command.kill()
    document = json.loads(command.communicate()[0])

    assert (command.returncode, document["finished"], document["failed"]) == (0, 4, 0)
    assert sorted(code for *_, code in kubelet.exits) == [0, 0, 0, 0, 75, 137, 137]
    assert read_champions(cli) == read_champions(cli, *local)
    journals = [RunRecord.read(store, run_id).journal for run_id in read_champions(cli)]
    resumed = [j[-1] for j in journals if sum(isinstance(event, Attempt) for event in j) > 1]
    assert [isinstance(end, AttemptEnd) and end.first_step > 0 for end in resumed] == [True] * 3


def test_bad_input_is_not_retried_and_does_not_stop_the_other_indexes(kubelet):
    backend = KubernetesBackend(jobs=1)
    array = ArrayJob("refused", 2, ("hyperntm", "--no-such-option"))
    backend.submit(array)
    backend.submit(array)
    for _ in poll_kubelet(kubelet):
        if backend.get_state(array.name) is ArrayState.ENDED:
            break
    assert kubelet.exits == [("refused", 0, 2), ("refused", 1, 2)]


def test_jobs_outlive_their_command_until_they_are_cancelled(cli, kubelet, monkeypatch):
    from hyperntm_job.runtime.errors import Interrupted
    from hyperntm_job.studies.launcher import SubmissionMonitor

    def interrupt(_):
        raise Interrupted

    def list_pods():
        return [pod for pod in kubelet.list_pods() if pod.metadata.name.startswith("t" * 40)]

    # The longest names and the most indexes, which must still make a pod's host name.
    study = write_study({"name": "s" * 40, **TINY_SETTINGS, "runs": 10_001}, name="t" * 40)
    with monkeypatch.context() as patch:
        patch.setattr(SubmissionMonitor, "is_active", interrupt)
        response = cli("study", "run", study, "--backend=kubernetes", "--jobs=2")
    assert (response.code, "The jobs keep running" in response.err) == (75, True)
    deadline = time.monotonic() + 60
    while len(list_pods()) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert cli("study", "status", "t" * 40, "--json").json["stages"][0]["state"] == "active"

    assert cli("study", "cancel", "t" * 40, "--json").json["cancelled"] == ["s" * 40]
    while list_pods():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"namespace": "other"}, "forbidden"), ({"pod": {"nodeSelecter": {}}}, "nodeSelecter")],
)
def test_what_the_server_would_reject_is_found_beforehand(cluster, monkeypatch, options, message):
    monkeypatch.setenv("KUBECONFIG", str(cluster[1]))
    with pytest.raises(InputError, match=message):
        KubernetesBackend(**options).check(ArrayJob("checked", 2, ("hyperntm",)))


def test_the_single_run_manifest_is_valid_and_restricted(cluster):
    checks = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    result = run_kubectl(cluster[0], "create", *checks, "-f", INFRA / "run.yaml")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("pod_spec", "cause"),
    [
        ("securityContext = { runAsNonRoot = false }", "violates PodSecurity"),
        ("hostNetwork = true", "host namespaces"),
    ],
)
def test_a_job_whose_pods_are_not_admitted_ends_the_wait(kubelet, pod_spec, cause):
    Path("pod.toml").write_text(pod_spec)
    study = write_study({"name": "small", **TINY_SETTINGS, "runs": 2})
    arguments = ["study", "run", study, "--backend=kubernetes", "--pod-spec=pod.toml"]
    command = [sys.executable, "-m", "hyperntm_job", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_pod_uses_its_in_cluster_configuration(cluster, monkeypatch):
    kubeconfig = json.loads(cluster[1].read_text())
    server = kubeconfig["clusters"][0]["cluster"]
    Path("token").write_text(kubeconfig["users"][0]["user"]["token"])
    module = "kubernetes.config.incluster_config"
    monkeypatch.setattr(f"{module}.SERVICE_TOKEN_FILENAME", "token")
    monkeypatch.setattr(f"{module}.SERVICE_CERT_FILENAME", server["certificate-authority"])
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", server["server"].rpartition(":")[2])
    KubernetesBackend().check(ArrayJob("checked", 2, ("hyperntm",)))
