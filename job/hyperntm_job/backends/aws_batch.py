"""AWS Batch array jobs. The job definition holds the image, the roles and the database's URL."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy import boto3
lazy from botocore import exceptions
lazy from botocore.config import Config

from hyperntm.validation.errors import InputError
from hyperntm_job.backends.base import (
    ATTEMPTS,
    CAPACITY_TIMEOUT_SECONDS,
    FINAL_EXIT_CODES,
    ArrayJob,
    ArrayState,
    Backend,
    StartBlocker,
)
from hyperntm_job.runtime.errors import TransientError

# The first rule that matches decides, and a failure that matches none is retried.
EXIT_RULES = [
    {"onStatusReason": "Host EC2*", "action": "RETRY"},
    {"onExitCode": "75", "action": "RETRY"},
    {"onReason": "OutOfMemoryError*", "action": "EXIT"},
    *({"onExitCode": str(code), "action": "EXIT"} for code in FINAL_EXIT_CODES),
]
# Batch's reasons for a job that blocks its queue, and for one that failed before it started.
_MISCONFIGURATION_REASONS = ("MISCONFIGURATION", "ACTION_REQUIRED")
_CAPACITY_REASONS = ("CAPACITY", "UNDETERMINED")
_START_FAILURE = re.compile(
    "JobStateTimeLimit|Cannot(Pull|Create|Start)Container|ResourceInitializationError"
    "|unable to assume the role"
)


@dataclass
class AwsBatchBackend(Backend):
    name = "aws-batch"
    max_array_size = 10_000
    poll_seconds = 5.0
    location_keys = ("queue", "queue_arn", "region")

    queue: str = "hyperntm"
    job_definition: str = "hyperntm"
    memory: int | None = None  # MiB; None leaves it to the job definition
    region: str | None = None  # None leaves it to boto3's settings
    queue_arn: str | None = None  # set by `check`; unlike the name, it identifies the account

    def build_request(self, array: ArrayJob) -> dict[str, Any]:
        is_single_job = array.size == 1  # Batch requires at least two jobs in an array
        limits = {"VCPU": array.cpus, "MEMORY": self.memory}
        resources = [{"type": key, "value": str(value)} for key, value in limits.items() if value]
        return {
            "jobName": array.name,
            "jobQueue": self.queue,
            "jobDefinition": self.job_definition,
            **({} if is_single_job else {"arrayProperties": {"size": array.size}}),
            "containerOverrides": {
                "command": [*array.command, *(["--index=0"] if is_single_job else [])],
                "resourceRequirements": resources,
            },
            "retryStrategy": {"attempts": ATTEMPTS, "evaluateOnExit": EXIT_RULES},
        }

    def check(self, array: ArrayJob) -> None:
        if len(str(self.build_request(array)["containerOverrides"])) > 8192:
            raise InputError("the worker's command is longer than AWS Batch allows")
        queues = self._call("describe_job_queues", jobQueues=[self.queue])["jobQueues"]
        if not any(queue["state"] == "ENABLED" for queue in queues):
            raise InputError(f"AWS Batch has no enabled job queue {self.queue!r}; see --queue")
        self.queue_arn = queues[0]["jobQueueArn"]
        query: dict[str, Any] = (
            {"jobDefinitions": [self.job_definition]}  # an ARN, or name:revision
            if ":" in self.job_definition
            else {"jobDefinitionName": self.job_definition, "status": "ACTIVE"}
        )
        if not self._call("describe_job_definitions", **query)["jobDefinitions"]:
            raise InputError(
                f"AWS Batch has no job definition {self.job_definition!r}; see --job-definition"
            )

    def submit(self, array: ArrayJob) -> None:
        self._call("submit_job", **self.build_request(array))

    def get_state(self, name: str) -> ArrayState:
        jobs = self._list_jobs(name)
        if any(map(_is_active, jobs)):
            return ArrayState.ACTIVE
        return ArrayState.ENDED if jobs else ArrayState.UNKNOWN

    def find_start_blocker(self, name: str) -> StartBlocker | None:
        for job in self._list_jobs(name):
            if job["status"] == "FAILED":
                reasons = filter(_START_FAILURE.search, self._list_reasons(job, "FAILED"))
                if (reason := next(reasons, None)) and not self._list_members(job, "SUCCEEDED"):
                    return StartBlocker(reason)
            elif _is_active(job) and not self._list_members(job, "RUNNING"):
                for reason in self._list_reasons(job, "RUNNABLE"):
                    if reason.startswith(_MISCONFIGURATION_REASONS):
                        return StartBlocker(reason)
                    if reason.startswith(_CAPACITY_REASONS):
                        return StartBlocker(reason, CAPACITY_TIMEOUT_SECONDS)
        return None

    def cancel(self, name: str) -> None:
        for job in filter(_is_active, self._list_jobs(name)):
            # cancel_job would leave the jobs that have started.
            self._call("terminate_job", jobId=job["jobId"], reason="hyperntm study cancel")

    def get_location(self) -> dict[str, str]:
        location = {"queue": self.queue, "region": self.client.meta.region_name}
        return location | ({"queue_arn": self.queue_arn} if self.queue_arn else {})

    def _list_members(self, job: dict[str, Any], status: str) -> list[dict[str, Any]]:
        """The first page of an array's children that have `status`, or else the single job."""
        if "size" not in job.get("arrayProperties", {}):
            return [job] if job["status"] == status else []
        return self._call("list_jobs", arrayJobId=job["jobId"], jobStatus=status)["jobSummaryList"]

    def _list_reasons(self, job: dict[str, Any], status: str) -> list[str]:
        return [
            reason
            for member in (job, *self._list_members(job, status))
            for reason in (member.get("container", {}).get("reason"), member.get("statusReason"))
            if reason
        ]

    def _list_jobs(self, name: str) -> list[dict[str, Any]]:
        # With a filter, jobs of every status are listed, and an array only as its parent.
        by_name = [{"name": "JOB_NAME", "values": [name]}]
        queue = self.queue_arn or self.queue
        return self._call("list_jobs", jobQueue=queue, filters=by_name)["jobSummaryList"]

    @cached_property
    def client(self) -> Any:
        # submit_job has no idempotency token, so botocore must never send a request again.
        config = Config(retries={"total_max_attempts": 1}, connect_timeout=10, read_timeout=30)
        try:
            return boto3.Session().client("batch", region_name=self.region, config=config)
        except exceptions.BotoCoreError as error:  # no region, or no such profile
            raise InputError(f"AWS Batch: {error}") from None

    def _call(self, operation: str, **arguments: Any) -> Any:
        try:
            return getattr(self.client, operation)(**arguments)
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise TransientError(f"AWS Batch is unreachable: {error}") from None
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            error_class = TransientError if status == 429 or status >= 500 else InputError
            raise error_class(f"AWS Batch: {error}") from None
        except exceptions.BotoCoreError as error:  # no credentials
            raise InputError(f"AWS Batch: {error}") from None


def _is_active(job: dict[str, Any]) -> bool:
    return job["status"] not in ("SUCCEEDED", "FAILED")
