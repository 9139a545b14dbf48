"""A study's runs and their ancestry, derived from its manifests alone.

Equal runs are shared between studies, and `spec.json` names the parent and the recipe of whichever
command came first. A manifest names those of its own study.
"""

import logging
from collections.abc import Iterable

from hyperntm.validation.errors import InputError
from hyperntm_job.registry import Registry
from hyperntm_job.registry.writing import PlannedRun
from hyperntm_job.runs.spec import RunSpec, StartingGenome
from hyperntm_job.store import Store
from hyperntm_job.studies.manifest import Manifest, StudyRepository, derive_spec

log = logging.getLogger(__name__)


def index_stages(store: Store, registry: Registry, study: str, stages: Iterable[str]) -> None:
    """Replace the members of these stages with those that their manifests list."""
    selected, specs = set(stages), dict[str, RunSpec]()

    def get_spec(run_id: str) -> RunSpec:
        return specs.get(run_id) or RunSpec.read(store, f"runs/{run_id}/spec.json")

    for manifest in _read_manifests(StudyRepository(store, study)):
        members = []
        for item in manifest.items:
            try:
                if item.scale:
                    spec = get_spec(item.run_id)
                else:
                    parent = item.parent
                    start = _describe_start(parent, get_spec(parent)) if parent else None
                    spec = derive_spec(manifest.cells[item.cell], item.seed, start)
                    specs[item.run_id] = spec
            except (InputError, IndexError) as error:
                log.warning("skipping run %s of study %s: %s", item.run_id, study, error)
            else:
                members.append(PlannedRun(item.run_id, spec, item.scale))
        if manifest.stage in selected:
            registry.replace_stage(study, manifest.stage, manifest.position, members)


def _read_manifests(repository: StudyRepository) -> list[Manifest]:
    """The intact manifests, with every stage after its source."""
    manifests = []
    for key in repository.list_manifest_keys():
        try:
            manifests.append(Manifest.read(repository.store, key))
        except InputError as error:
            log.warning("skipping a stage of study %s: %s", repository.study, error)
    return sorted(manifests, key=lambda manifest: manifest.position)


def _describe_start(parent_id: str | None, parent: RunSpec) -> StartingGenome:
    """A start without its genome, so that a deleted or damaged champion loses no child's row."""
    return StartingGenome(
        genome="", digest="", parent=parent_id, lineage=parent.lineage, experiment=parent.experiment
    )
