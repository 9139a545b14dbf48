"""One sample for each search.

Runs that differ only in their budget or in `--no-stop` are prefixes of one trajectory.
"""

from collections.abc import Iterable, Mapping
from typing import Any


def get_search_id(run_id: str) -> str:
    return run_id.partition("-")[0]


def select_samples[T: Mapping[str, Any]](runs: Iterable[T]) -> list[T]:
    """For each search, the finished run with the most steps, or else the unfinished one.

    The choice ignores scores, since the best of several records would be a biased sample.
    """
    samples: dict[str, T] = {}
    for run in runs:
        search_id = get_search_id(run["run_id"])
        if search_id not in samples or _get_rank(run) > _get_rank(samples[search_id]):
            samples[search_id] = run
    return list(samples.values())


def _get_rank(run: Mapping[str, Any]) -> tuple:
    return run["status"] == "finished", run["steps"] or 0, run["budget"], run["run_id"]
