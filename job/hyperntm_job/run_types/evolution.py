"""Evolution as a run type."""

from collections.abc import Mapping
from pathlib import Path

lazy import numpy as np

from hyperntm.validation.errors import InputError
from hyperntm_job.run_types.base import ResultDescription, RunType, Values
lazy from hyperntm.algorithms.registry import get_settings_class, parse_settings
lazy from hyperntm.config.settings import ALGORITHM_VERSION, Settings
lazy from hyperntm.encodings.registry import ENCODINGS, create_encoding
lazy from hyperntm.evaluation.exact import run_paper_tests
lazy from hyperntm.evolution import Evolution
lazy from hyperntm.evolution.state import State
lazy from hyperntm.formats import parse_genome, to_json
lazy from hyperntm.genome.base import BaseGenome
lazy from hyperntm.recipes import LOADER, get_default_recipe, resolve
lazy from hyperntm.recipes.loader import RecipeLoader, merge_layers
lazy from hyperntm.tasks.base import SupervisedTask
lazy from hyperntm.tasks.registry import create_task
lazy from hyperntm_job.runs.record import Outcome, RunRecord
lazy from hyperntm_job.runs.spec import RunSpec, StartingGenome, compute_digest

CHAMPION_FILE = "champion.json"
_TEST_DESCRIPTIONS = {"testing": "on new episodes", "generalisation": "on long ones"}


def build_evolution_spec(
    recipe: str | Path, settings: Settings, seed: int, start: StartingGenome | None = None
) -> RunSpec:
    fields = {"kind": EVOLUTION.kind, "algorithm": ALGORITHM_VERSION, "start": start}
    return RunSpec.from_settings(recipe, settings, seed=seed, **fields)


def compute_genome_digest(genome: BaseGenome) -> str:
    """Independent of the file format, and of machine settings that later releases may add."""
    return compute_digest(*genome.list_fingerprint_values())


def restore_best_genome(spec: RunSpec, arrays: Mapping[str, np.ndarray]) -> BaseGenome:
    """The champion of a checkpoint's state. Some encodings need the run's task to be loaded."""
    machine, array = parse_settings(spec.settings).machine, arrays["champion"]
    genome = ENCODINGS[machine.encoding].restore_champion(machine, array)
    return create_encoding(machine).build_champion(array) if genome is None else genome


class EvolutionSearch:
    def __init__(self, spec: RunSpec, threads: int) -> None:
        spec.check_version(ALGORITHM_VERSION)
        start = parse_genome(spec.start.genome.encode()) if spec.start else None
        if start and spec.start and compute_genome_digest(start) != spec.start.digest:
            raise InputError(f"the starting genome of run {spec.run_id} is damaged")
        self._evolution = Evolution(parse_settings(spec.settings), spec.seed, start, threads)
        self.begin, self.finished = self._evolution.begin, self._evolution.finished
        self.prepare, self.close = self._evolution.prepare, self._evolution.close
        self.get_cpu_seconds = self._evolution.get_cpu_seconds

    def is_past_solution(self, state: State) -> bool:
        return state.solved_at is not None and state.solved_at < state.generation

    def step(self, state: State) -> tuple[State, Mapping[str, float]]:
        state, metrics = self._evolution.step(state)
        return state, metrics.to_columns()

    def to_arrays(self, state: State) -> Mapping[str, np.ndarray]:
        return state.to_arrays()

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> State:
        return State.from_arrays(arrays)

    def conclude(self, state: State) -> tuple[Outcome, Mapping[str, bytes]]:
        champion = self._evolution.champion(state)
        outcome = Outcome(
            solved=state.solved,
            solved_at=state.solved_at,
            evaluations=state.evaluations,
            fitness=state.fitness,
            champion=CHAMPION_FILE,
            size=champion.size,
            tests=run_paper_tests(champion),
        )
        return outcome, {CHAMPION_FILE: to_json(champion).encode()}


class EvolutionRunType(RunType):
    kind = "evolve"
    command = "run"
    model_key = "encoding"
    has_genomes = True
    libraries = ("numpy",)  # its generators sample the initial populations

    def get_recipe_loader(self) -> RecipeLoader:
        return LOADER

    def get_settings_class(self, values: Values, recipe: str | None) -> type[Settings]:
        if "algorithm" not in values and recipe is not None:
            recipe = recipe or get_default_recipe(values.get("task", "copy"), values)
            values = merge_layers(LOADER.load_layers(recipe))
        return get_settings_class(values)

    def plan_run(self, recipe: str | None, values: Values, seed: int, data: Path | None) -> RunSpec:
        recipe = recipe or get_default_recipe(values.get("task", "copy"), values)
        return build_evolution_spec(recipe, resolve(recipe, **values), seed)

    def open_search(self, spec: RunSpec, threads: int, data: Path | None) -> EvolutionSearch:
        return EvolutionSearch(spec, threads)

    def extract_files(self, spec: RunSpec, arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        machine = parse_settings(spec.settings).machine
        genome = ENCODINGS[machine.encoding].restore_champion(machine, arrays["champion"])
        return {} if genome is None else {CHAMPION_FILE: to_json(genome).encode()}

    def describe_result(self, record: RunRecord) -> ResultDescription:
        spec, result = record.spec, record.get_result()
        task, bits = spec.settings["task"], spec.settings["bits"]
        cpu_seconds = result.search_cpu_seconds
        problem = f"{bits}-bit {task}" if bits else task
        if result.solved:
            headline = f"Solved {problem} in generation {result.solved_at:,}."
        elif spec.settings["target"] is None:
            headline = f"Evolved {problem}, which has no target, to generation {result.steps:,}."
        else:
            headline = f"Did not solve {problem} by generation {result.steps:,}."
        settings = parse_settings(spec.settings)
        measure = "accuracy " if settings.scoring == "accuracy" else ""
        measure = "mean return " if settings.spaces else measure
        descriptions = {name: measure + text for name, text in _TEST_DESCRIPTIONS.items()}
        task_definition = create_task(settings)
        if task_definition.test_lengths and isinstance(task_definition, SupervisedTask):
            first, last = task_definition.test_lengths
            descriptions["generalisation"] = f"accuracy on lengths {first:,} to {last:,}"
        unit = "active neurons" if settings.encoding == "cgp" else "genes"
        lines = {
            "from": spec.describe_start(),
            "search": f"{result.evaluations:,} evaluations in {cpu_seconds:.1f} CPU s",
            "fitness": f"{result.fitness:.6f} {measure}in training",
            **{k: f"{v:.6f} {descriptions.get(k, '')}" for k, v in result.tests.items()},
            "champion": f"{record.champion_address} ({result.size} {unit})",
        }
        json_fields = {
            "parent": spec.start and spec.start.parent,
            "parent_unfinished": bool(spec.start and spec.start.parent_steps),
            "lineage": spec.lineage,
            "generations": result.steps,
            "budget": spec.budget,
            **result.model_dump(include={"solved", "solved_at", "evaluations", "fitness"}),
        }
        return ResultDescription(headline, lines, json_fields)


EVOLUTION = EvolutionRunType()
