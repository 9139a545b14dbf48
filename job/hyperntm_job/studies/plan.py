"""From a study file to checked stages, and from a stage to its manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, product
from math import ceil
from pathlib import Path

from hyperntm.tasks.registry import get_task_reference
from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm.validation.toml import read_toml
from hyperntm_job.runs.spec import StartingGenome, compute_digest
from hyperntm_job.runtime.errors import prefix_errors
from hyperntm_job.studies.cells import Cell, check_scaling, expand_grid, select_cells
from hyperntm_job.studies.manifest import Manifest, WorkItem, derive_spec
from hyperntm_job.studies.schema import MAX_RUNS, Stage, StudyFile

BUILT_IN_STUDIES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

SEEDS_PER_STAGE = 10 * MAX_RUNS


@dataclass(frozen=True, eq=False)
class StagePlan:
    study: str
    position: int
    stage: Stage
    cells: Sequence[Cell]
    source: StagePlan | None
    source_cells: frozenset[int]  # indices of the source's cells that `from` selects

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def first_seed(self) -> int:
        return self.position * SEEDS_PER_STAGE if self.stage.seed is None else self.stage.seed

    @cached_property
    def digest(self) -> str:
        """A hash of everything that determines the stage's runs."""
        source = self.source and (self.source.digest, sorted(self.source_cells))
        cells = [cell.spec.settings_hash for cell in self.cells]
        runs, scale = self.stage.runs, self.stage.scale
        return compute_digest(self.position, self.first_seed, runs, scale, source, cells)

    def build_manifest(self, champions: Sequence[StartingGenome] = ()) -> Manifest:
        """The stage's work, given the solved champions of its source."""
        if self.stage.scale:
            pairs = product(champions, self.stage.scale)
            items = [WorkItem(str(champion.parent), scale=bits) for champion, bits in pairs]
        else:
            items = list(self._plan_runs(champions or [None]))
        return Manifest(
            study=self.study,
            stage=self.name,
            position=self.position,
            digest=self.digest,
            pack=self.stage.pack,
            cells=[cell.spec for cell in self.cells],
            items=items,
        )

    def _plan_runs(self, starts: Sequence[StartingGenome | None]) -> Iterator[WorkItem]:
        # Repeats are the outer loop: more of them keep the earlier seeds, and an unfinished
        # stage has covered its cells evenly.
        repeats = ceil(self.stage.runs / len(starts)) * len(starts)
        if (runs := repeats * len(self.cells)) > SEEDS_PER_STAGE:
            raise InputError(
                f"stage {self.name!r} would have {runs:,} runs; choose fewer champions"
            )
        for repeat, start in zip(range(repeats), cycle(starts)):
            for index, cell in enumerate(self.cells):
                seed = self.first_seed + repeat * len(self.cells) + index
                run_id = derive_spec(cell.spec, seed, start).run_id
                yield WorkItem(run_id, index, seed, start.parent if start else None)


@dataclass(frozen=True)
class Study:
    name: str
    stages: Sequence[StagePlan]


def load_study(name: str, data: Path | None = None) -> Study:
    """A built-in study or a TOML file, checked from end to end. This imports its users' tasks."""
    is_file = name.lower().endswith(".toml")
    if not is_file and name not in BUILT_IN_STUDIES:
        raise build_unknown_name_error("study", name, BUILT_IN_STUDIES)
    path = Path(name) if is_file else BUILT_IN_STUDIES[name]
    content = read_toml(path)
    with prefix_errors(name):
        study = StudyFile.parse(content)
    plans: dict[str, StagePlan] = {}
    for position, table in enumerate(study.stages):
        with prefix_errors(f"{name}, stage {table.get('name', position + 1)!r:.60}"):
            stage = Stage.from_table(table)
            if stage.name in plans:
                raise InputError("an earlier stage has this name")
            source, source_cells = _resolve_source(stage, plans)
            parents = [source.cells[index] for index in sorted(source_cells)] if source else []
            check_scaling(parents, stage.scale)
            cells = [] if stage.scale else expand_grid(stage, parents, path.parent, data)
            plans[stage.name] = StagePlan(study.name, position, stage, cells, source, source_cells)
    return Study(study.name, list(plans.values()))


def list_task_references(plan: StagePlan) -> list[str]:
    """The task references, as the study file gives them, that a stage's workers must load."""
    cells = [*plan.cells, *(plan.source.cells if plan.source else ())]
    references = {get_task_reference(cell.spec.settings["task_hash"]) for cell in cells}
    return sorted(filter(None, references))


def list_environment_references(plan: StagePlan) -> list[str]:
    """The same for environments. The cells come from the study file, and not from the store."""
    references = {cell.spec.settings.get("env", "") for cell in plan.cells}
    return sorted(reference for reference in references if ":" in reference)


def _resolve_source(
    stage: Stage, earlier: dict[str, StagePlan]
) -> tuple[StagePlan | None, frozenset[int]]:
    if stage.source is None:
        return None, frozenset()
    conditions = dict(stage.source)
    name = conditions.pop("stage")
    if name not in earlier:
        known = f"those are {', '.join(earlier)}" if earlier else "this is the first"
        raise InputError(f"`from` names {name!r:.60}, which is not an earlier stage; {known}")
    if earlier[name].stage.scale:
        raise InputError(f"`from` names {name!r}, which only tests champions")
    return earlier[name], select_cells(earlier[name].cells, conditions)
