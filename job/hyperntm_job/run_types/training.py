"""Gradient training as a run type."""

import json
import re
import time
from collections.abc import Mapping
from pathlib import Path

lazy import numpy as np

from hyperntm_job.run_types.base import ResultDescription, RunType, Values
lazy from hyperntm.compiled.cache import get_cache_directory
lazy from hyperntm.differentiable import runtime
lazy from hyperntm.differentiable.evaluation import Examiner
lazy from hyperntm.differentiable.models.trained import TrainedModel
lazy from hyperntm.differentiable.problems import PROBLEM_NAMES
lazy from hyperntm.differentiable.problems.babi.summary import JointSummary, summarize_tasks
lazy from hyperntm.differentiable.recipes import LOADER, get_default_recipe, resolve
lazy from hyperntm.differentiable.settings import TRAINING_VERSION, TrainingSettings, list_aids
lazy from hyperntm.differentiable.state import TrainingState
lazy from hyperntm.differentiable.trainer import Trainer
lazy from hyperntm.recipes.loader import RecipeLoader
lazy from hyperntm_job.runs.archive import pack
lazy from hyperntm_job.runs.record import Outcome, RunRecord
lazy from hyperntm_job.runs.spec import RunSpec

MODEL_FILE = "model.npz"
WEIGHTINGS_FILE = "weightings.npz"


def build_training_spec(recipe: str | Path, settings: TrainingSettings, seed: int) -> RunSpec:
    fields = {"kind": TRAINING.kind, "algorithm": TRAINING_VERSION, "seed": seed}
    return RunSpec.from_settings(recipe, settings, **fields)


def start_jax() -> None:
    runtime.configure_jax(get_cache_directory() / "jax")


def format_error(error: float, chance: float) -> str:
    """In significant figures, so that one wrong bit in a million does not print as 0."""
    return f"{100 * error:.3g}% (chance {chance:.0%})"


def _format_summary(summary: JointSummary) -> dict[str, str]:
    failed, substituted = (
        ", ".join(map(str, tasks)) for tasks in (summary.failed_tasks, summary.substituted_tasks)
    )
    mean = f"{summary.mean_error:.2%}"
    if (other_mean := summary.mean_error_without_substituted) is not None:
        mean += f"; {other_mean:.2%} without task {substituted}, whose data is substituted"
    return {"mean of tasks": mean, "failed tasks": failed or "none"}


class TrainingSearch:
    def __init__(self, spec: RunSpec, threads: int, data: Path | None) -> None:
        start_jax()
        spec.check_version(TRAINING_VERSION)
        settings = TrainingSettings.parse(spec.settings)
        self._trainer = trainer = Trainer(settings, spec.seed, data, threads)
        self._data = data
        self.begin, self.finished = trainer.begin, trainer.finished
        self.from_arrays, self.get_cpu_seconds = trainer.restore, time.process_time

    def prepare(self) -> None:
        self._trainer.step(self.begin())

    def is_past_solution(self, state: TrainingState) -> bool:
        """A state does not record the step at which it passed the last lesson."""
        return state.lessons_passed == self._trainer.problem.lesson_count

    def step(self, state: TrainingState) -> tuple[TrainingState, Mapping[str, float] | None]:
        state, metrics = self._trainer.step(state)
        return state, metrics and metrics.to_columns()

    def to_arrays(self, state: TrainingState) -> Mapping[str, np.ndarray]:
        return state.to_arrays()

    def conclude(self, state: TrainingState) -> tuple[Outcome, Mapping[str, bytes]]:
        model = self._trainer.champion(state)
        examiner = Examiner(model, self._data)
        problem, test = examiner.problem, examiner.test(seed=self._trainer.seed)
        tests = {"chance": test.chance}
        if problem.lesson_count > 1:
            tests["lessons_passed"] = state.lessons_passed
        for name, score in examiner.run_generalisation_tests().items():
            tests |= {f"{name}.error": score.error, f"{name}.chance": score.chance}
        solved = model.lesson == problem.lesson_count and test.error <= problem.solved_threshold
        diverged = (
            f"diverged by step {state.step:,}; the best weights, of step {model.step:,}, are kept"
        )
        outcome = Outcome(
            solved=solved,
            solved_at=model.step if solved else None,
            error=test.error,
            lesson=model.lesson if problem.lesson_count > 1 else None,
            note=diverged if state.diverged else None,
            champion=MODEL_FILE,
            size=sum(weight.size for weight in model.weights.values()),
            tests=tests,
        )
        files = {MODEL_FILE: model.to_bytes()}
        if weightings := examiner.record_weightings():
            files[WEIGHTINGS_FILE] = pack(weightings)
        return outcome, files

    def close(self) -> None:
        self._trainer.close()


class TrainingRunType(RunType):
    kind = "train"
    command = "train"
    model_key = "model"
    libraries = ("numpy", "jax", "jaxlib", "optax")
    depends_on_cpu = True

    def get_recipe_loader(self) -> RecipeLoader:
        return LOADER

    def get_settings_class(self, values: Values, recipe: str | None) -> type[TrainingSettings]:
        return TrainingSettings

    def plan_run(self, recipe: str | None, values: Values, seed: int, data: Path | None) -> RunSpec:
        settings = resolve(recipe, data, **values)
        is_user_task = bool(settings.task_hash) and settings.task not in PROBLEM_NAMES
        recipe = recipe or get_default_recipe(settings.task, is_user_task=is_user_task)
        return build_training_spec(recipe, settings, seed)

    def open_search(self, spec: RunSpec, threads: int, data: Path | None) -> TrainingSearch:
        return TrainingSearch(spec, threads, data)

    def extract_files(self, spec: RunSpec, arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """The champion is the best validated model, or else the last step's average weights."""
        settings, step = TrainingSettings.parse(spec.settings), int(arrays[".step"])
        if step % settings.validate_every:
            return {}  # choosing between the two takes one more validation
        matches = (re.fullmatch(r"\.best\.weights\['(.+)'\]", name) for name in arrays)
        weights = {match[1]: arrays[match[0]] for match in matches if match}
        model = TrainedModel(
            settings, weights, int(arrays[".best.step"]), int(arrays[".best.lesson"])
        )
        return {MODEL_FILE: model.to_bytes()}

    def describe_result(self, record: RunRecord) -> ResultDescription:
        settings, result = record.spec.settings, record.get_result()
        model, tests = settings["model"], result.tests
        verb = "solved" if result.solved else "did not solve"
        is_bidirectional = bool(settings.get("backward_hidden"))
        name = f"{'bidirectional ' * is_bidirectional}{model.upper()}"
        headline = f"The {name} {verb} {settings['task']} in {result.steps:,} steps."
        aids = list_aids(settings)
        summary = summarize_tasks(tests, settings["options"])
        lesson = f" of lesson {result.lesson}" if result.lesson else ""
        names = [key.removesuffix(".error") for key in tests if key.endswith(".error")]
        differences = "; ".join(result.replay_differences)
        lines = {
            "training": f"{result.search_cpu_seconds:.1f} CPU s",
            "aids": ", ".join(f"{key} = {json.dumps(settings[key])}" for key in aids),
            "lessons passed": lesson and f"{tests['lessons_passed']:.0f}",
            "error": f"{format_error(result.error or 0, tests['chance'])} on held-out data{lesson}",
            **{n: format_error(tests[f"{n}.error"], tests[f"{n}.chance"]) for n in names},
            **(_format_summary(summary) if summary else {}),
            "model": f"{record.champion_address} ({result.size:,} weights)",
            "replay": differences and f"not bit-exact: {differences}",
        }
        keys = {"solved", "solved_at", "steps", "error", "lesson", "note"}
        fields = {"model": model, **result.model_dump(include=keys), "bit_exact": not differences}
        fields |= {"bidirectional": is_bidirectional, "aids": aids}
        fields |= summary._asdict() if summary else {}
        return ResultDescription(headline, lines, fields)


TRAINING = TrainingRunType()
