"""Resolving the unique prefix of a run id."""

import re
from collections.abc import Collection

from hyperntm.validation.errors import InputError
from hyperntm_job.runs.markers import DELETIONS
from hyperntm_job.runs.spec import RUN_ID_REGEX
from hyperntm_job.store import Store

PREFIX_REGEX = re.compile(r"[0-9a-f]{1,16}|[0-9a-f]{16}-([0-9]{1,10}n?)?")
MAX_LISTED_MATCHES = 20


def resolve_prefix(store: Store, prefix: str, planned_ids: Collection[str] = ()) -> str | None:
    """The id of a stored or planned run: `prefix` itself, or else the only one that starts with it.

    The id of a removed run gives None, and never a run with a longer budget.

    Raises:
        InputError: Several ids start with `prefix`.
    """
    if RUN_ID_REGEX.fullmatch(prefix) and store.list_keys(f"runs/{prefix}/"):
        return prefix  # without listing all runs
    run_ids = {
        *filter(RUN_ID_REGEX.fullmatch, store.list_directories(f"runs/{prefix}")),
        *planned_ids,
    }
    if prefix in run_ids:
        return prefix
    if DELETIONS.list_pairs(store, prefix):
        return None
    matches = sorted(run_id for run_id in run_ids if run_id.startswith(prefix))
    if len(matches) > 1:
        listing = ", ".join(matches[:MAX_LISTED_MATCHES])
        ellipsis = ", ..." * (len(matches) > MAX_LISTED_MATCHES)
        raise InputError(
            f"the prefix {prefix} is ambiguous; {len(matches):,} runs match: {listing}{ellipsis}"
        )
    return matches[0] if matches else None
