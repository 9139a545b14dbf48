"""Problems: tasks in the form that gradient training uses."""

import math
from collections.abc import Container
from pathlib import Path

from hyperntm.differentiable.problems.babi import stories
from hyperntm.differentiable.problems.babi.legacy_stories import find_legacy_stories
from hyperntm.differentiable.problems.babi.problem import BABI_TASKS, BabiOptions, BabiProblem
from hyperntm.differentiable.problems.babi.story_files import get_directory_edition
from hyperntm.differentiable.problems.base import Problem
from hyperntm.differentiable.problems.bits import SupervisedProblem
from hyperntm.differentiable.problems.block_puzzle import BlockPuzzle
from hyperntm.differentiable.problems.graphs.base import GraphProblem
from hyperntm.differentiable.problems.graphs.inference import Inference
from hyperntm.differentiable.problems.graphs.shortest_path import ShortestPath
from hyperntm.differentiable.problems.graphs.traversal import Traversal
from hyperntm.differentiable.settings import MAX_ROWS, TrainingSettings
from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.episodes import has_one_hot_targets
from hyperntm.tasks.registry import create_task
from hyperntm.validation.errors import InputError

GRAPH_PROBLEMS: dict[str, type[GraphProblem]] = {
    "traversal": Traversal,
    "shortest-path": ShortestPath,
    "inference": Inference,
}
CURRICULUM_PROBLEMS: dict[str, type[Problem]] = {**GRAPH_PROBLEMS, "block-puzzle": BlockPuzzle}
PROBLEM_NAMES = (*CURRICULUM_PROBLEMS, *BABI_TASKS)  # the training-only tasks
# The settings that only some tasks accept, each with a label for those tasks and their names.
TASK_SETTINGS: dict[str, tuple[str, Container[str]]] = {
    **dict.fromkeys(
        ("max_story_tokens", "sentence_steps", "pause_steps", "focus_start", "first_tasks"),
        ("bAbI", BABI_TASKS),
    ),
    **dict.fromkeys(("lessons", "episode_steps"), ("the graph tasks", GRAPH_PROBLEMS)),
    "teacher_forcing": ("shortest path", ("shortest-path",)),
    "planning_hints": ("shortest path and inference", ("shortest-path", "inference")),
}
ROW_MULTIPLE = 32  # of a grown memory, since each size compiles separately


def create_problem(
    settings: TrainingSettings, data: Path | None = None, *, allow_legacy: bool = True
) -> tuple[Problem, TrainingSettings]:
    """The problem, and `settings` with the task's defaults and hash filled in.

    This never imports a task file.

    Args:
        data: bAbI's archive or directory.
        allow_legacy: Accept a `task_hash` of the stories as release 0.1.0 parsed them.

    Raises:
        InputError: The task is unknown or has no targets, a setting does not apply to it, or `data`
            is unreadable or does not match `task_hash`.
    """
    name = settings.task
    for key, (label, tasks) in TASK_SETTINGS.items():
        if getattr(settings, key) and name not in tasks:
            raise InputError(f"{key} applies to {label}, not to task {name!r}")
    is_interactive = CURRICULUM_PROBLEMS.get(name, Problem).is_interactive
    if settings.is_bidirectional and is_interactive:
        raise InputError(
            f"the inputs of task {name!r} depend on earlier answers, which a bidirectional "
            "controller would see in advance; set backward_hidden = 0"
        )
    if name not in CURRICULUM_PROBLEMS and name not in BABI_TASKS:
        return _create_supervised(settings)
    if settings.bits:
        raise InputError(f"task {name!r} has no size in bits")
    if settings.scoring != "bit":
        raise InputError(f"task {name!r} has its own error measure, so scoring does not apply")
    if name in CURRICULUM_PROBLEMS:
        if settings.options:
            raise InputError(f"task {name!r} has no options")
        if name in GRAPH_PROBLEMS:
            return GRAPH_PROBLEMS[name](settings.lessons, settings.episode_steps), settings
        return CURRICULUM_PROBLEMS[name](), settings
    try:
        return _create_babi(settings, data)
    except InputError:
        if not (allow_legacy and settings.task_hash):
            raise
        edition = BabiOptions.parse(settings.options).edition
        if files := find_legacy_stories(data, BABI_TASKS[name], edition, settings.task_hash):
            return BabiProblem(files, settings), settings
        raise


def list_memory_sizes(settings: TrainingSettings, problem: Problem, last_lesson: int) -> list[int]:
    """The memory's row count in each lesson up to `last_lesson`. It never falls."""
    sizes, rows = [], settings.rows
    for lesson in range(1, last_lesson + 1):
        if settings.grow_memory and (steps := problem.estimate_max_steps(lesson)) > rows:
            rows = min(math.ceil(steps / ROW_MULTIPLE) * ROW_MULTIPLE, MAX_ROWS)
        sizes.append(rows)
    return sizes


def count_choices(settings: TrainingSettings) -> int:
    """The categorical choices at each step, or 0 if the outputs are independent bits.

    This needs no bAbI data, and a user's task only with `scoring = "accuracy"`.
    """
    if settings.task in PROBLEM_NAMES:
        return CURRICULUM_PROBLEMS.get(settings.task, BabiProblem).group_count
    return int(settings.scoring == "accuracy" and _create_supervised(settings)[0].is_one_hot)


def _create_babi(settings: TrainingSettings, data: Path | None) -> tuple[Problem, TrainingSettings]:
    defaults = {"edition": edition} if (edition := get_directory_edition(data)) else {}
    options = BabiOptions.parse(defaults | settings.options)
    files, substituted_files = stories.load_dataset(
        data, BABI_TASKS[settings.task], options.edition, options.fallback_edition
    )
    digest = stories.compute_fingerprint(files)
    if settings.task_hash not in ("", digest):
        raise InputError(f"{data} holds other stories than this run's task_hash identifies")
    # A fallback is stored exactly when it supplied a file, so an unused one changes no run id.
    stored_options: dict[str, object] = {"edition": options.edition}
    if substituted_files:
        stored_options["fallback_edition"] = options.fallback_edition
        stored_options["substituted_files"] = " ".join(substituted_files)
    problem = BabiProblem(files, settings)
    return problem, settings.replace(options=stored_options, task_hash=digest)


def _create_supervised(settings: TrainingSettings) -> tuple[SupervisedProblem, TrainingSettings]:
    task = create_task(settings)
    if not isinstance(task, SupervisedTask):
        raise InputError(f"task {task.name!r} has no targets to train on; evolve it instead")
    options = task.model_dump()
    is_one_hot = settings.scoring == "accuracy" and has_one_hot_targets(task)
    problem = SupervisedProblem(task, (settings.min_length, settings.max_length), is_one_hot)
    return problem, settings.replace(bits=options.pop("bits", None), options=options)
