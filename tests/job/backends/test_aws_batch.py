"""AWS Batch, against moto and stubbed replies. Neither applies its limits, so these tests do."""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import boto3
import pytest
from botocore.stub import Stubber
from botocore.validate import validate_parameters

from hyperntm.validation.errors import InputError
from hyperntm_job.backends import ArrayJob, ArrayState
from hyperntm_job.backends.aws_batch import AwsBatchBackend
from hyperntm_job.cli.app import invoke
from hyperntm_job.runtime.errors import TransientError
from support.study_files import TINY_SETTINGS, build_three_stages, read_champions, write_study

ARRAY = ArrayJob("name", 2, ("hyperntm", "worker"))
REMOTE = "--backend=aws-batch"

pytestmark = pytest.mark.usefixtures("unreachable_database")


def check_limits(request):
    operation = boto3.client("batch").meta.service_model.operation_model("SubmitJob")
    validate_parameters(request, operation.input_shape)
    assert re.fullmatch(r"[A-Za-z0-9][\w-]{0,127}", request["jobName"])
    assert 2 <= request.get("arrayProperties", {"size": 2})["size"] <= 10_000
    assert len(json.dumps(request["containerOverrides"])) <= 8192
    assert 1 <= request["retryStrategy"]["attempts"] <= 10
    assert len(request["retryStrategy"]["evaluateOnExit"]) <= 5
    assert "dependsOn" not in request  # one failed child would fail all that follows
    assert "hunter2" not in json.dumps(request)


@pytest.fixture
def queue(moto_url):
    """A queue and a job definition in moto, both under the name that this returns."""
    from moto.core.config import default_user_config

    default_user_config["batch"] = {"use_docker": False}
    name, batch = uuid.uuid4().hex, boto3.Session().client("batch")
    role = boto3.Session().client("iam").create_role(RoleName=name, AssumeRolePolicyDocument="{}")
    compute = batch.create_compute_environment(
        computeEnvironmentName=name, type="UNMANAGED", serviceRole=role["Role"]["Arn"]
    )
    order = [{"order": 1, "computeEnvironment": compute["computeEnvironmentArn"]}]
    batch.create_job_queue(
        jobQueueName=name, state="ENABLED", priority=1, computeEnvironmentOrder=order
    )
    container = {"image": "hyperntm", "vcpus": 1, "memory": 1792}
    batch.register_job_definition(
        jobDefinitionName=name, type="container", containerProperties=container
    )
    return name


def test_replaying_the_recorded_jobs_completes_the_study(cli, queue, moto_url, monkeypatch):
    submit, requests = AwsBatchBackend.submit, []

    def submit_and_replay(self, array):
        submit(self, array)
        requests.append(self.build_request(array))
        (summary,) = (job for job in self._list_jobs(array.name) if ":" not in job["jobId"])
        (job,) = self.client.describe_jobs(jobs=[summary["jobId"]])["jobs"]
        size = job.get("arrayProperties", {}).get("size")
        for index in range(size or 1):
            with monkeypatch.context() as container:
                if size:
                    container.setenv("AWS_BATCH_JOB_ARRAY_INDEX", str(index))
                assert invoke(job["container"]["command"][1:]) == 0

    monkeypatch.setattr(AwsBatchBackend, "submit", submit_and_replay)
    monkeypatch.setattr(AwsBatchBackend, "poll_seconds", 0)
    monkeypatch.setattr(AwsBatchBackend, "max_array_size", 2)
    small, transfer, _ = build_three_stages()
    study = write_study(small | {"bits": 3}, transfer | {"runs": 3, "pack": 2})
    options = (f"--store={moto_url}", f"--queue={queue}", f"--job-definition={queue}")
    document = cli("study", "run", study, REMOTE, *options, "--json").json
    assert (document["finished"], document["failed"]) == (6, 0)
    assert [request.get("arrayProperties") for request in requests] == [
        {"size": 2},
        None,
        {"size": 2},
    ]
    for request in requests:
        check_limits(request)
    monkeypatch.delenv("HYPERNTM_DB")
    assert cli("db", "sync", f"--store={moto_url}").code == 0
    assert len(read_champions(cli, f"--store={moto_url}")) == 6


def test_a_wrong_queue_or_definition_is_rejected_before_anything_is_stored(cli, queue, moto_url):
    from hyperntm_job.store import open_store

    command = ("study", "run", "quick", REMOTE, f"--store={moto_url}")
    assert "no enabled job queue 'hyperntm'" in cli(*command).refusal
    assert "no job definition 'hyperntm'" in cli(*command, f"--queue={queue}").refusal
    assert open_store(moto_url).list_keys("") == []


def test_a_dry_run_of_more_than_one_array_needs_no_account(cli, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    study = write_study({"name": "s" * 40, **TINY_SETTINGS, "runs": 20_001}, name="t" * 40)
    options = ("--store=s3://bucket", "--threads=4", "--dry-run", "--json")
    requests = cli("study", "run", study, REMOTE, *options).json["requests"]
    assert [r.get("arrayProperties") for r in requests] == [{"size": 10_000}] * 2 + [None]
    assert len({request["jobName"] for request in requests}) == 3
    last = requests[-1]["containerOverrides"]
    assert last["command"][-3:] == ["--threads=4", "--offset=20000", "--index=0"]
    assert last["resourceRequirements"] == [{"type": "VCPU", "value": "4"}]
    for request in requests:
        check_limits(request)


@pytest.mark.parametrize(
    ("failure", "action"),
    [
        ({"onExitCode": "75"}, "RETRY"),
        ({"onExitCode": "137"}, "RETRY"),
        ({"onStatusReason": "Host EC2 (instance i-1) terminated.", "onExitCode": "1"}, "RETRY"),
        ({"onExitCode": "2"}, "EXIT"),
        ({"onExitCode": "137", "onReason": "OutOfMemoryError: Container killed"}, "EXIT"),
    ],
)
def test_which_failures_are_retried(failure, action):
    from fnmatch import fnmatchcase

    matches = (
        rule["action"]
        for rule in AwsBatchBackend().build_request(ARRAY)["retryStrategy"]["evaluateOnExit"]
        if all(fnmatchcase(failure.get(key, ""), rule[key]) for key in rule.keys() - {"action"})
    )
    assert next(matches, "RETRY") == action


@pytest.fixture
def stubbed():
    backend = AwsBatchBackend()
    with Stubber(backend.client) as stubber:
        yield backend, stubber
        stubber.assert_no_pending_responses()


def stub_job_listing(stubber, *statuses):
    jobs = [{"jobId": status.lower(), "jobName": "name", "status": status} for status in statuses]
    expected_parameters = {
        "jobQueue": "hyperntm",
        "filters": [{"name": "JOB_NAME", "values": ["name"]}],
    }
    stubber.add_response("list_jobs", {"jobSummaryList": jobs}, expected_parameters)


def test_an_array_is_active_from_submission_until_it_ends(stubbed):
    backend, stubber = stubbed
    for status in ("SUBMITTED", "PENDING", "RUNNABLE", "STARTING", "RUNNING"):
        stub_job_listing(stubber, "FAILED", status)
        assert backend.get_state("name") is ArrayState.ACTIVE
    stub_job_listing(stubber, "FAILED")
    assert backend.get_state("name") is ArrayState.ENDED
    stub_job_listing(stubber)
    assert backend.get_state("name") is ArrayState.UNKNOWN


def test_cancelling_terminates_jobs_that_have_started(stubbed):
    backend, stubber = stubbed
    stub_job_listing(stubber, "RUNNING", "SUCCEEDED")
    stubber.add_response(
        "terminate_job", {}, {"jobId": "running", "reason": "hyperntm study cancel"}
    )
    backend.cancel("name")


@pytest.mark.parametrize(
    ("status", "error_class"), [(429, TransientError), (500, TransientError), (403, InputError)]
)
def test_only_transient_errors_are_retried(stubbed, status, error_class):
    backend, stubber = stubbed
    stubber.add_client_error("submit_job", http_status_code=status)
    with pytest.raises(error_class, match="AWS Batch"):
        backend.submit(ARRAY)


def test_the_template_passes_cfn_lint():
    template = Path(__file__).parents[3] / "infra/aws/hyperntm.yaml"
    lint = [Path(sys.executable).with_name("cfn-lint"), template]
    result = subprocess.run(lint, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
