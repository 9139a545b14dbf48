"""Kubernetes Indexed Jobs. A Secret gives the pods the database's URL and the S3 settings."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError
lazy from kubernetes.client import ApiException
lazy from urllib3.exceptions import HTTPError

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
from hyperntm_job.backends.kubeconfig import ClusterConnection, connect_to_cluster
from hyperntm_job.backends.pod_diagnosis import diagnose_job_events, diagnose_pending_pod
from hyperntm_job.backends.pod_spec import merge_pod_spec
from hyperntm_job.runtime.errors import TransientError

LABEL_KEY, LABEL_VALUE = "app.kubernetes.io/name", "hyperntm"
FAILURE_RULES = [
    # A drained, pre-empted or lost node costs the job none of its attempts.
    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    {"action": "FailIndex", "onExitCodes": {"operator": "In", "values": list(FINAL_EXIT_CODES)}},
]


@dataclass
class KubernetesBackend(Backend):
    name = "kubernetes"
    location_keys = ("namespace", "context", "server")

    namespace: str = "hyperntm"
    image: str = field(default_factory=lambda: f"hyperntm:{version('hyperntm')}")
    secret: str = "hyperntm"
    jobs: int = 100  # pods at once, of each stage
    memory: int = 2048  # MiB
    pod: dict[str, Any] = field(default_factory=dict)  # overrides of the pod's spec
    context: str | None = None  # None: the kubeconfig's current one
    server: str | None = None  # only selects among the kubeconfig's contexts

    def build_request(self, array: ArrayJob) -> dict[str, Any]:
        labels = {LABEL_KEY: LABEL_VALUE}
        pod = merge_pod_spec(self._build_pod_spec(array), self.pod)
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": array.name, "namespace": self.namespace, "labels": labels},
            "spec": {
                "completionMode": "Indexed",
                "completions": array.size,
                "parallelism": min(array.size, self.jobs),
                "backoffLimitPerIndex": ATTEMPTS - 1,
                "podFailurePolicy": {"rules": FAILURE_RULES},
                "ttlSecondsAfterFinished": 24 * 3600,
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }

    def _build_pod_spec(self, array: ArrayJob) -> dict[str, Any]:
        memory = {"memory": f"{self.memory}Mi"}
        worker = {
            "name": "worker",
            "image": self.image,
            "command": [arg.replace("$", "$$") for arg in array.command],  # escapes $(VARIABLE)
            "envFrom": [{"secretRef": {"name": self.secret}}],
            "resources": {"requests": {"cpu": str(array.cpus)} | memory, "limits": memory},
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
        }
        return {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [worker],
            "volumes": [{"name": "tmp", "emptyDir": {}}],
        }

    def check(self, array: ArrayJob) -> None:
        self._create(array, dry_run="All")

    def submit(self, array: ArrayJob) -> None:
        self._create(array)

    def get_state(self, name: str) -> ArrayState:
        job = self._call("read_namespaced_job", name=name, ignore=404)
        if job is None:
            if self.server not in (None, self._connection.server):
                raise InputError(
                    f"Kubernetes: Job {name} was submitted to {self.server} (context"
                    f" {self.context!r}), and no context of the kubeconfig names that server"
                )
            return ArrayState.UNKNOWN
        return ArrayState.ENDED if _has_ended(job) else ArrayState.ACTIVE

    def find_start_blocker(self, name: str) -> StartBlocker | None:
        job = self._call("read_namespaced_job", name=name, ignore=404)
        if job is None or job.spec.suspend or job.status.ready or _has_ended(job):
            return None
        selector = f"batch.kubernetes.io/controller-uid={job.metadata.uid}"
        running = self._list_pods(selector, "Running")
        if running is None:
            cause = "no pod is ready, and the role may not list pods to find the reason"
            return StartBlocker(cause, CAPACITY_TIMEOUT_SECONDS)
        if running:
            return None
        if pending := self._list_pods(selector, "Pending"):
            blockers = map(diagnose_pending_pod, pending)
            blocker = min(blockers, key=lambda blocker: blocker.timeout_seconds)
        elif rejection := diagnose_job_events(self._list_events(job)):
            blocker = rejection
        else:
            return None
        needs_capacity = blocker.timeout_seconds == CAPACITY_TIMEOUT_SECONDS
        if needs_capacity and self._list_pods(f"{LABEL_KEY}={LABEL_VALUE}", "Running"):
            return StartBlocker(blocker.cause, math.inf)  # other stages will release capacity
        return blocker

    def cancel(self, name: str) -> None:
        # Without a propagation policy the pods would keep running.
        self._call("delete_namespaced_job", name=name, propagation_policy="Background", ignore=404)

    def get_location(self) -> dict[str, str]:
        context, server = self._connection.context, self._connection.server
        return {"namespace": self.namespace, "context": context, "server": server}

    def _list_pods(self, selector: str, phase: str) -> list[Any] | None:
        """A sample of the pods in `phase`, or None without the permission to list them."""
        selectors = {"label_selector": selector, "field_selector": f"status.phase={phase}"}
        return self._list_objects("list_namespaced_pod", limit=10, **selectors)

    def _list_events(self, job: Any) -> list[Any]:
        selector = f"involvedObject.uid={job.metadata.uid}"
        return self._list_objects("list_namespaced_event", field_selector=selector) or []

    def _list_objects(self, operation: str, **arguments: Any) -> list[Any] | None:
        response = self._call(operation, api=self._connection.core_api, ignore=403, **arguments)
        return None if response is None else response.items

    def _create(self, array: ArrayJob, **options: str) -> None:
        arguments = {"body": self.build_request(array), "field_validation": "Strict", **options}
        self._call("create_namespaced_job", ignore=409, api=None, **arguments)

    @cached_property
    def _connection(self) -> ClusterConnection:
        return connect_to_cluster(self.context, self.server)

    @cached_property
    def client(self) -> Any:
        return self._connection.batch_api

    def _call(self, operation: str, *, ignore: int, api: Any = None, **arguments: Any) -> Any:
        """The response, or None if the API server returns the HTTP status `ignore`."""
        call = getattr(api or self.client, operation)
        try:
            return call(namespace=self.namespace, _request_timeout=30, **arguments)
        except HTTPError as error:
            raise TransientError(f"Kubernetes is unreachable: {error}") from None
        except ValidationError as error:  # the client's own check of `pod`, or of a login page
            raise InputError(f"Kubernetes: {error}") from None
        except ValueError:
            raise TransientError("Kubernetes: the response is not valid JSON") from None
        except ApiException as error:
            message = _parse_status_message(error.body)
            # A proxy's 404 says nothing about whether the Job exists.
            if error.status == ignore and message is not None:
                return None
            summary = f"Kubernetes: {error.status} {error.reason}"
            if not 400 <= error.status < 500 or error.status in (408, 429):
                raise TransientError(summary) from None
            raise InputError(f"Kubernetes: {message}" if message else summary) from None


def _has_ended(job: Any) -> bool:
    conditions = {c.type for c in job.status.conditions or () if c.status == "True"}
    return bool(conditions & {"Complete", "Failed"})


def _parse_status_message(body: str | bytes | None) -> str | None:
    """Return the message of the API server's `Status` object, or None for any other body."""
    try:
        status = json.loads(body or "")
    except ValueError:
        return None
    return str(status.get("message", "")) if isinstance(status, dict) else None
