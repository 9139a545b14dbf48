"""The parent of a run that was first started from a file.

A run's id covers its starting genome but not where that came from, so `--from FILE` and
`--from RUN` can name one run. `spec.json` is never rewritten; `origin.json` adds the parent.
"""

from hyperntm_job.runs.documents import StoredDocument
from hyperntm_job.runs.spec import RunSpec
from hyperntm_job.runtime.errors import DamagedFileError
from hyperntm_job.store import Store

ORIGIN_FILE = "origin.json"


class Origin(StoredDocument):
    recipe: str
    parent: str
    lineage: str  # the parent's
    experiment: str | None  # the parent's


def record_origin(store: Store, spec: RunSpec) -> None:
    """Store the parent of `spec`, if the run already exists without one."""
    start, spec_key = spec.start, f"runs/{spec.run_id}/spec.json"
    if start is None or start.parent is None or store.get(spec_key) is None:
        return
    try:
        stored = RunSpec.read(store, spec_key)
    except DamagedFileError:
        return  # the worker replaces it with `spec`, which has the parent
    if _starts_from_file(stored):
        fields = start.model_dump(include={"parent", "lineage", "experiment"})
        Origin(recipe=spec.recipe, **fields).create(store, _get_origin_key(spec))


def apply_origin(store: Store, spec: RunSpec) -> RunSpec:
    """The spec with the parent and the recipe of its `origin.json`, if it has one."""
    key = _get_origin_key(spec)
    if spec.start is None or not _starts_from_file(spec) or store.get(key) is None:
        return spec
    origin = Origin.read(store, key)
    start = spec.start.replace(**origin.model_dump(exclude={"recipe"}))
    return spec.replace(recipe=origin.recipe, start=start)


def _starts_from_file(spec: RunSpec) -> bool:
    return spec.start is not None and spec.start.parent is None


def _get_origin_key(spec: RunSpec) -> str:
    return f"runs/{spec.run_id}/{ORIGIN_FILE}"
