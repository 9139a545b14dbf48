"""Finding and repairing what is damaged in a study's part of the store, and in its runs."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from hyperntm.validation.errors import InputError
from hyperntm_job.recovery.repair import find_damaged_runs, repair_run
from hyperntm_job.run_types import open_search
from hyperntm_job.runtime.errors import DamagedFileError
from hyperntm_job.store import Store
from hyperntm_job.studies.manifest import Manifest, StudyRepository, create_start_loader

log = logging.getLogger(__name__)


def read_intact_manifests(
    repository: StudyRepository, delete_damaged: bool
) -> Iterator[tuple[str, Manifest]]:
    """The key and the content of each stage's manifest, and of each submission.

    The study file and the runs determine a manifest, so a deleted one is written again.
    """
    for key in repository.store.list_keys(repository.get_key("stages/")):
        if key.endswith("/manifest.json") or key.split("/")[4:5] == ["submissions"]:
            try:
                manifest = Manifest.read(repository.store, key)
                if manifest.submission is None:
                    _check_run_ids(repository.store, manifest)
            except DamagedFileError as error:
                log.warning("%s; planning it again", error)
                if delete_damaged:
                    repository.store.delete(key)
            else:
                yield key, manifest


def repair_runs(store: Store, run_ids: Iterable[str], data: Path | None) -> set[str]:
    """Rebuild the damaged files of finished runs. Returns the runs that must be run again."""
    reopened = set()
    for record in find_damaged_runs(store, run_ids):
        if not repair_run(record, partial(open_search, record.spec, 1, data)).result:
            reopened.add(record.run_id)
    return reopened


def _check_run_ids(store: Store, manifest: Manifest) -> None:
    load_start = create_start_loader(store)
    for item in manifest.items:
        if not (item.parent or item.scale):
            try:
                manifest.build_spec(item, load_start)
            except InputError as error:
                raise DamagedFileError(str(error)) from None
