"""The figures by which joint bAbI results are compared."""

import re
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

PASS_THRESHOLD = 0.05  # the highest error that passes a task


class JointSummary(NamedTuple):
    mean_error: float
    failed_tasks: list[int]
    substituted_tasks: list[int]  # those with a file from `options.fallback_edition`
    mean_error_without_substituted: float | None  # None if no task, or every task, has one


def summarize_tasks(tests: Mapping[str, float], options: Mapping[str, Any]) -> JointSummary | None:
    """The summary of a run's `babi-N.error` results; None if it has none."""
    matches = (re.fullmatch(r"babi-(\d+)\.error", name) for name in tests)
    if not (errors := {int(match[1]): tests[match[0]] for match in matches if match}):
        return None
    substituted = set(map(int, re.findall(r"qa(\d+)_", options.get("substituted_files", ""))))
    others = [error for task, error in errors.items() if task not in substituted]
    return JointSummary(
        fmean(errors.values()),
        sorted(task for task, error in errors.items() if error > PASS_THRESHOLD),
        sorted(substituted),
        fmean(others) if substituted and others else None,
    )
