"""`hyperntm study` against stubs of the Kubernetes and AWS Batch APIs."""

import json
import re
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from hyperntm_job.backends.aws_batch import AwsBatchBackend
from hyperntm_job.backends.kubernetes import KubernetesBackend
from hyperntm_job.runtime.errors import Interrupted
from hyperntm_job.store import open_store
from hyperntm_job.studies import launcher
from support.http_stub import serve_http
from support.study_files import TINY_SETTINGS, write_study

KUBERNETES, BATCH = "--backend=kubernetes", "--backend=aws-batch"
NOT_FOUND = 404, {"kind": "Status", "message": "not found"}


@pytest.fixture
def run_study(cli, moto_url, unreachable_database, monkeypatch):
    """Call `study run`, and interrupt it after `poll_limit` polls that take 100 s each."""
    monkeypatch.setenv("HYPERNTM_STORE", moto_url)
    study = write_study({"name": "small", **TINY_SETTINGS, "runs": 2})
    for backend in (AwsBatchBackend, KubernetesBackend):
        monkeypatch.setattr(backend, "poll_seconds", 0)
        monkeypatch.setattr(backend, "listing_seconds", 0)
    clock = SimpleNamespace(seconds=0, deadline=0)
    fake_time = SimpleNamespace(time=time.time, monotonic=lambda: clock.seconds)
    monkeypatch.setattr(launcher, "time", fake_time)
    is_active = launcher.SubmissionMonitor.is_active

    def poll(monitor):
        clock.seconds += 100
        if clock.seconds > clock.deadline:
            raise Interrupted
        return is_active(monitor)

    def run(*options, poll_limit=3):
        clock.deadline = clock.seconds + 100 * poll_limit
        with monkeypatch.context() as patch:
            patch.setattr(launcher.SubmissionMonitor, "is_active", poll)
            return cli("study", "run", study, *options)

    return run


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda respond: stack.enter_context(serve_http(respond))


class KubernetesStub:
    def __init__(self, pod_status=None):
        self.jobs, self.pod_status = {}, pod_status or {"phase": "Running"}

    def __call__(self, request):
        path, _, query = unquote(request.path).partition("?")
        name = path.rpartition("/")[2]
        if request.command == "POST":
            job = json.loads(request.body) | {"status": {}}
            job["metadata"]["uid"] = "uid"
            if "dryRun" not in query:
                self.jobs[job["metadata"]["name"]] = job
            return 201, job
        if name in ("pods", "events"):
            pod = {"metadata": {"name": "pod"}, "status": self.pod_status}
            return 200, {"items": [pod] if self.pod_status["phase"] in query else []}
        if name not in self.jobs:
            return NOT_FOUND
        return 200, self.jobs.pop(name) if request.command == "DELETE" else self.jobs[name]


@pytest.fixture
def use_contexts(monkeypatch, tmp_path):
    def write_kubeconfig(**servers):
        """The first context is the current one."""
        config = {
            "clusters": [{"name": n, "cluster": {"server": url}} for n, url in servers.items()],
            "users": [{"name": "user", "user": {"token": "token"}}],
            "contexts": [{"name": n, "context": {"cluster": n, "user": "user"}} for n in servers],
            "current-context": next(iter(servers)),
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))

    return write_kubeconfig


@pytest.mark.parametrize("new_name", ["first", "renamed"])
def test_jobs_are_found_after_a_context_switch(cli, run_study, serve, use_contexts, new_name):
    first, second = KubernetesStub(), KubernetesStub()
    first_url, second_url = serve(first), serve(second)
    use_contexts(first=first_url, second=second_url)
    assert run_study(KUBERNETES).code == 75
    use_contexts(second=second_url, **{new_name: first_url})
    assert run_study(KUBERNETES).code == 75
    assert (len(first.jobs), len(second.jobs)) == (1, 0)
    assert cli("study", "cancel", "trial", "--json").json["cancelled"] == ["small"]
    assert not first.jobs


def test_cancel_names_a_cluster_that_the_kubeconfig_lacks(cli, run_study, serve, use_contexts):
    first_url = serve(KubernetesStub())
    use_contexts(default=first_url)
    run_study(KUBERNETES)
    use_contexts(default=serve(KubernetesStub()))
    assert first_url in cli("study", "cancel", "trial").refusal


def test_a_submission_that_records_only_its_namespace_is_found(
    cli, run_study, serve, use_contexts, moto_url
):
    cluster = KubernetesStub()
    use_contexts(only=serve(cluster))
    run_study(KUBERNETES)
    store, key = open_store(moto_url), "studies/trial/stages/small/submissions/0001.json"
    manifest = json.loads(store.get(key))
    manifest["submission"]["location"] = {"namespace": "hyperntm"}
    store.put(key, json.dumps(manifest).encode())
    assert run_study(KUBERNETES).code == 75
    assert len(cluster.jobs) == 1
    assert cli("study", "cancel", "trial", "--json").json["cancelled"] == ["small"]


def make_waiting_status(reason):
    container = {"name": "worker", "image": "x", "imageID": "", "ready": False, "restartCount": 0}
    state = {"waiting": {"reason": reason, "message": "details"}}
    return {"phase": "Pending", "containerStatuses": [container | {"state": state}]}


UNSCHEDULABLE = {
    "phase": "Pending",
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
}


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (make_waiting_status("ImagePullBackOff"), "ImagePullBackOff: details"),
        (make_waiting_status("CreateContainerConfigError"), "CreateContainerConfigError"),
        (UNSCHEDULABLE, "Unschedulable"),
    ],
)
def test_pods_that_never_start_end_the_wait(run_study, serve, use_contexts, status, cause):
    cluster = KubernetesStub(status)
    use_contexts(only=serve(cluster))
    response = run_study(KUBERNETES, poll_limit=40)
    assert response.code == 2
    assert cause in response.err.splitlines()[-1]
    assert not cluster.jobs


def test_an_autoscaler_has_time_to_add_nodes(run_study, serve, use_contexts):
    cluster = KubernetesStub(UNSCHEDULABLE)
    use_contexts(only=serve(cluster))
    assert run_study(KUBERNETES, poll_limit=10).code == 75
    assert len(cluster.jobs) == 1


def test_an_earlier_job_that_cannot_start_is_replaced(run_study, serve, use_contexts):
    cluster = KubernetesStub(make_waiting_status("InvalidImageName"))
    use_contexts(only=serve(cluster))
    run_study(KUBERNETES, poll_limit=0)
    (earlier_name,) = cluster.jobs
    run_study(KUBERNETES, poll_limit=1)
    assert list(cluster.jobs) not in ([], [earlier_name])


def test_pod_spec_is_merged_into_the_defaults(run_study):
    Path("pod.toml").write_text("""
        securityContext = { fsGroup = 7 }
        volumes = [{ name = "data", emptyDir = {} }]
        [[containers]]
        name = "worker"
        envFrom = [{ configMapRef = { name = "extra" } }]
        volumeMounts = [{ name = "data", mountPath = "/data" }]
        resources = { limits = { "nvidia.com/gpu" = "1" } }
    """)
    response = run_study(KUBERNETES, "--pod-spec=pod.toml", "--dry-run", "--json")
    pod = response.json["requests"][0]["spec"]["template"]["spec"]
    assert pod["securityContext"].keys() == {"fsGroup", "runAsNonRoot", "seccompProfile"}
    assert [volume["name"] for volume in pod["volumes"]] == ["tmp", "data"]
    (worker,) = pod["containers"]
    assert worker["resources"]["limits"].keys() == {"memory", "nvidia.com/gpu"}
    assert (len(worker["envFrom"]), len(worker["volumeMounts"])) == (2, 2)
    assert worker["securityContext"]["capabilities"] == {"drop": ["ALL"]}


@pytest.mark.parametrize(
    ("status", "body", "exit_code"),
    [
        (401, b"<html>Unauthorized</html>", 2),
        (403, b"", 2),
        (403, b"\xff", 2),
        (403, b"[]", 2),
        (401, {"error": "expired"}, 2),
        (404, b"no such route", 2),
        (502, b"<html>Bad Gateway</html>", 75),
        (200, b"<html>Log in</html>", 2),
    ],
)
def test_a_proxy_response_is_a_one_line_error(
    run_study, serve, use_contexts, status, body, exit_code
):
    use_contexts(proxy=serve(lambda _: (status, body)))
    response = run_study(KUBERNETES)
    assert response.code == exit_code
    assert response.err.splitlines()[-1].startswith("error: Kubernetes: ")


@pytest.mark.parametrize("text", ["token: [hunter2", "hunter2", "[1]", "contexts: 3", "{}", ""])
def test_a_malformed_kubeconfig_is_rejected(run_study, monkeypatch, text):
    Path("kubeconfig").write_text(text)
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    message = run_study(KUBERNETES).refusal
    assert "Kubernetes" in message
    assert "hunter2" not in message


class BatchStub:
    """Keeps jobs by the region in each request's signature. Every child has the same status."""

    def __init__(self, status="RUNNING", reason=""):
        self.jobs, self.child = {}, {"status": status, "statusReason": reason}

    def __call__(self, request):
        region = re.search(r"/([\w-]+)/batch/", request.headers["Authorization"])[1]
        jobs, body = self.jobs.setdefault(region, {}), json.loads(request.body)
        match request.path.removeprefix("/v1/"):
            case "describejobqueues":
                arn = f"arn:aws:batch:{region}:1:job-queue/hyperntm"
                return 200, {"jobQueues": [{"state": "ENABLED", "jobQueueArn": arn}]}
            case "describejobdefinitions":
                return 200, {"jobDefinitions": [{}]}
            case "submitjob":
                status = "FAILED" if self.child["status"] == "FAILED" else "PENDING"
                job = {"jobId": body["jobName"], "status": status, "arrayProperties": {"size": 2}}
                jobs[body["jobName"]] = job
            case "terminatejob":
                jobs[body["jobId"]]["status"] = "FAILED"
            case "listjobs" if "arrayJobId" in body:
                matches = body["jobStatus"] == self.child["status"]
                return 200, {"jobSummaryList": [self.child] if matches else []}
            case "listjobs":
                job = jobs.get(body["filters"][0]["values"][0])
                return 200, {"jobSummaryList": [job] if job else []}
        return 200, {}


def test_jobs_are_found_after_a_region_switch(cli, run_study, serve, monkeypatch):
    batch = BatchStub()
    monkeypatch.setenv("AWS_ENDPOINT_URL_BATCH", serve(batch))
    assert run_study(BATCH).code == 75
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)  # as in a new process
    assert run_study(BATCH).code == 75
    assert not batch.jobs["eu-west-1"]
    assert cli("study", "cancel", "trial", "--json").json["cancelled"] == ["small"]
    assert [job["status"] for job in batch.jobs["us-east-1"].values()] == ["FAILED"]


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ("RUNNABLE", "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT - too large"),
        ("RUNNABLE", "ACTION_REQUIRED - CE(s) associated with the job queue are invalid."),
        ("RUNNABLE", "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY - none left"),
        ("FAILED", "Canceled by JobStateTimeLimit action due to reason: MISCONFIGURATION"),
        ("FAILED", "CannotPullContainerError: not found"),
    ],
)
def test_batch_jobs_that_never_start_end_the_wait(run_study, serve, monkeypatch, status, reason):
    batch = BatchStub(status, reason)
    monkeypatch.setenv("AWS_ENDPOINT_URL_BATCH", serve(batch))
    response = run_study(BATCH, poll_limit=40)
    assert response.code == 2
    assert reason in response.err.splitlines()[-1]
    assert [job["status"] for jobs in batch.jobs.values() for job in jobs.values()] == ["FAILED"]
