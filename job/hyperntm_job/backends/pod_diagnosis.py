"""Why a Kubernetes Job has no running pod, from its events and its pods' statuses."""

import re
from collections.abc import Sequence
from typing import Any

from hyperntm_job.backends.base import (
    CAPACITY_TIMEOUT_SECONDS,
    CONFIGURATION_TIMEOUT_SECONDS,
    StartBlocker,
)

_TIMEOUTS_BY_WAITING_REASON = {
    "InvalidImageName": 0.0,
    "ErrImageNeverPull": 0.0,
    "ErrImagePull": CONFIGURATION_TIMEOUT_SECONDS,
    "ImagePullBackOff": CONFIGURATION_TIMEOUT_SECONDS,
    "CreateContainerConfigError": CONFIGURATION_TIMEOUT_SECONDS,
    "CreateContainerError": CONFIGURATION_TIMEOUT_SECONDS,
}
# The first pattern that matches a FailedCreate event decides.
_TIMEOUTS_BY_REJECTION = {
    r"violates PodSecurity|is invalid|usage per (Container|Pod)|must specify": 0.0,
    r"exceeded quota.* used: ([^=]+=0,)+ limited": 0.0,  # one pod exceeds the whole quota
    r"exceeded quota": CAPACITY_TIMEOUT_SECONDS,
    r"forbidden|denied": CONFIGURATION_TIMEOUT_SECONDS,
}


def diagnose_pending_pod(pod: Any) -> StartBlocker:
    status = pod.status
    blockers = [
        StartBlocker(
            f"{waiting.reason}: {waiting.message or container.image}",
            _TIMEOUTS_BY_WAITING_REASON.get(waiting.reason, CAPACITY_TIMEOUT_SECONDS),
        )
        for container in (status.init_container_statuses or []) + (status.container_statuses or [])
        if (waiting := container.state and container.state.waiting)
    ]
    blockers += [
        StartBlocker(f"{condition.reason}: {condition.message}", CAPACITY_TIMEOUT_SECONDS)
        for condition in status.conditions or ()
        if (condition.type, condition.status) == ("PodScheduled", "False")
    ]
    pending = StartBlocker(f"pod {pod.metadata.name} is Pending", CAPACITY_TIMEOUT_SECONDS)
    return min(blockers, key=lambda blocker: blocker.timeout_seconds, default=pending)


def diagnose_job_events(events: Sequence[Any]) -> StartBlocker | None:
    """Return the rejection if the Job controller's last attempt to create a pod failed."""
    attempts = [event for event in events if event.reason in ("FailedCreate", "SuccessfulCreate")]
    last_attempt = max(
        attempts,
        key=lambda event: (
            event.last_timestamp or event.metadata.creation_timestamp,
            event.reason == "SuccessfulCreate",  # timestamps have a resolution of 1 s
        ),
        default=None,
    )
    if last_attempt is None or last_attempt.reason != "FailedCreate":
        return None
    for pattern, timeout_seconds in _TIMEOUTS_BY_REJECTION.items():
        if re.search(pattern, last_attempt.message):
            return StartBlocker(last_attempt.message, timeout_seconds)
    return StartBlocker(last_attempt.message, CAPACITY_TIMEOUT_SECONDS)
