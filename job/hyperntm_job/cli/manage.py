"""`hyperntm tag` and `hyperntm rm`."""

import logging
import sys
from typing import Annotated

from typer import Argument, Option, confirm

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.output import print_output, print_stderr
from hyperntm_job.reporting.tabular import escape_unprintable
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.runtime.threads import map_concurrently
lazy from hyperntm_job.execution.removal import read_idle_record, remove_run
lazy from hyperntm_job.registry import Condition, Registry
lazy from hyperntm_job.runs.markers import TAGS, parse_tag
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.refresh import open_existing_registry, refresh_index
lazy from hyperntm_job.studies.run_finder import RunFinder

log = logging.getLogger(__name__)


def tag_runs(
    run: options.RunArgument,
    names: Annotated[list[str], Argument(metavar="NAME...", help="The tags: any line of text.")],
    remove: Annotated[bool, Option("--remove", help="Remove these tags instead.")] = False,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Tag a run, so that --where tag=NAME selects it."""
    tags, store = [*map(parse_tag, names)], open_store(store_address)
    registry, run_id = Registry(store, db), RunFinder(store).resolve_id(run)
    if remove and (missing := set(tags).difference(TAGS.list_texts(store, run_id))):
        raise InputError(f"run {run_id} has no tag {min(missing)!r}")
    for tag in tags:
        (TAGS.remove if remove else TAGS.add)(store, run_id, tag)
    update_markers(registry)
    tags = TAGS.list_texts(store, run_id)
    text = escape_unprintable(f"Tags of run {run_id}: {', '.join(tags) or 'none'}")
    print_output({"run_id": run_id, "tags": tags}, text, as_json)


def remove_runs(
    runs: options.RunsArgument = None,
    where: options.WhereOption = None,
    is_confirmed: Annotated[bool, Option("--yes", "-y", help="Delete without asking.")] = False,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Delete runs from the store. It refuses those that are running, or belong to a study."""
    if bool(runs) == bool(where):
        raise InputError("either name runs, or choose them with --where")
    if where:
        registry = open_existing_registry(store_address, db)
        refresh_index(registry)
        finder = RunFinder(registry.store)
        table = registry.read_run_table([*map(Condition.parse, where)])
        if not (run_ids := list(table.columns["run_id"])):
            raise InputError(f"no run matches {' '.join(where)}")
    else:
        registry = Registry(open_store(store_address), db)
        finder = RunFinder(registry.store)
        run_ids = list(dict.fromkeys(map(finder.resolve_id, runs or ())))
    store, count = registry.store, f"{len(run_ids):,} run{'s' * (len(run_ids) > 1)}"
    _check_studies(finder, run_ids)
    descriptions = map_concurrently(lambda run_id: _describe_removal(finder, run_id), run_ids)
    print_stderr("\n  ".join([f"To delete from {store.url}:", *descriptions]))
    print_stderr("Runs that started from these, or resumed their checkpoints, stay whole.")
    if not is_confirmed:
        if not (sys.stdin and sys.stdin.isatty() and confirm(f"Delete {count}?", err=True)):
            raise InputError(f"nothing was deleted; give --yes to delete {count}")
        _check_studies(RunFinder(store), run_ids)  # one may have started during the prompt
    try:
        map_concurrently(lambda run_id: remove_run(store, run_id), run_ids)
    finally:
        update_markers(registry)
    print_output({"removed": run_ids}, f"Deleted {count}.", as_json)


def update_markers(registry: Registry) -> None:
    """Index the store's tags and deletions. The store has them, so a failure is only logged."""
    try:
        registry.sync_markers()
    except (TransientError, InputError) as error:
        log.warning("%s; the store keeps the change, and `hyperntm db sync` indexes it", error)


def _check_studies(finder: RunFinder, run_ids: list[str]) -> None:
    for run_id in run_ids:
        if studies := finder.list_studies(run_id):
            raise InputError(
                f"run {run_id} belongs to study {', '.join(studies)}, so nothing was deleted;"
                f" to discard that study, delete {finder.store.get_address('studies/')}{studies[0]}"
            )


def _describe_removal(finder: RunFinder, run_id: str) -> str:
    store = finder.store
    if record := read_idle_record(store, run_id):
        spec, status = record.spec, "stale" if record.status == "running" else record.status
        parts = [status, f"{spec.settings['task']}, recipe {spec.recipe}, seed {spec.seed}"]
    else:
        parts = ["damaged"]
    parts.append(f"{len(store.list_keys(f'runs/{run_id}/'))} files")
    if tags := TAGS.list_texts(store, run_id):
        parts.append(f"tagged {', '.join(tags)}")
    return escape_unprintable(f"{run_id}  {'; '.join(parts)}")
