"""Finding runs by id prefix, including those that a study has planned but not started."""

import re
from functools import cached_property

from hyperntm.validation.errors import InputError
from hyperntm_job.runs.prefixes import PREFIX_REGEX, resolve_prefix
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runs.spec import RUN_ID_REGEX
from hyperntm_job.store import Store
lazy from hyperntm_job.studies.manifest import Manifest, create_start_loader

_QUOTED_ID_REGEX = re.compile(rf'"({RUN_ID_REGEX.pattern})"'.encode())


class RunFinder:
    """Reads only the store, so it works while the database is unreachable."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def resolve_id(self, name: str) -> str:
        """Raises `InputError` unless `name` is an id, or the prefix of exactly one."""
        prefix = name.strip().lower()
        if not PREFIX_REGEX.fullmatch(prefix):
            raise InputError(f"{name!r:.60} is not a run id or its prefix; see `hyperntm runs`")
        run_id = resolve_prefix(self.store, prefix, self._manifests)
        if run_id is None:
            raise InputError(f"there is no run {prefix} in the store {self.store.url}")
        return run_id

    def read_record(self, name: str) -> RunRecord:
        """The record of a run, as in `resolve_id`. That of a planned run has an empty journal."""
        run_id = self.resolve_id(name)
        if record := RunRecord.read(self.store, run_id):
            return record
        for key in self._manifests.get(run_id, ()):
            manifest = Manifest.read(self.store, key)
            for item in manifest.items:
                if item.run_id == run_id and not item.scale:
                    spec = manifest.build_spec(item, create_start_loader(self.store))
                    return RunRecord(self.store, spec)
        raise InputError(f"there is no run {run_id} in the store {self.store.url}")

    def list_studies(self, run_id: str) -> list[str]:
        """The studies that include the run, scale its champion or start from it."""
        return sorted({key.split("/")[1] for key in self._manifests.get(run_id, ())})

    @cached_property
    def _manifests(self) -> dict[str, list[str]]:
        """Their keys, by the run ids in their text. Unlike parsing, this survives damage."""
        keys: dict[str, list[str]] = {}
        for key in self.store.list_keys("studies/"):
            if key.endswith("/manifest.json"):
                matches = _QUOTED_ID_REGEX.findall(self.store.get(key) or b"")
                for run_id in {match[0].decode() for match in matches}:
                    keys.setdefault(run_id, []).append(key)
        return keys
