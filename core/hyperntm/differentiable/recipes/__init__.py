"""Recipes for gradient training. The built-in ones are the TOML files in this directory."""

from pathlib import Path
from typing import Any

from hyperntm.differentiable import problems
from hyperntm.differentiable.problems import PROBLEM_NAMES
from hyperntm.differentiable.problems.babi.problem import BABI_TASKS
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.recipes.loader import RecipeLoader, merge_layers
from hyperntm.tasks.built_in import BUILT_IN_TASKS
from hyperntm.tasks.registry import bind_task, list_task_names, load_task
from hyperntm.validation.errors import InputError, build_unknown_name_error

LOADER = RecipeLoader(Path(__file__).parent, "training recipe")

ONE_HOT_RECIPE = "one-hot"
ONE_HOT_TASKS = tuple(
    name for name, module in BUILT_IN_TASKS.items() if module.startswith(("chomsky.", "popgym"))
)


def resolve(
    recipe: str | Path | None = None, data: Path | None = None, /, **overrides: Any
) -> TrainingSettings:
    """The complete settings: the task's base recipe, then `recipe`, then `overrides`.

    Without a recipe, `get_default_recipe` chooses one.

    `data` is bAbI's archive or directory. `task` may be a class, an instance, `file.py:Class` or
    `module:Class`. The last two import code, so never pass a stored value.

    Raises:
        InputError: A recipe, task or setting is unknown or invalid, or the data is unreadable.
    """
    layers = [*(LOADER.load_layers(recipe) if recipe else []), overrides]
    task = merge_layers(layers).get("task", "copy")
    if isinstance(task, str) and not {":", "."} & set(task):
        known_names = [*list_task_names(), *PROBLEM_NAMES]
        if task not in known_names and task.lower() not in known_names:
            raise build_unknown_name_error("task", task, known_names)
    task_class = None if str(task).lower() in PROBLEM_NAMES else load_task(task)
    name = task_class.name if task_class else task.lower()
    if task_class and name in PROBLEM_NAMES:
        raise InputError(f"{name!r} is a built-in task's name; give yours another")
    is_user_task = task_class is not None and not task_class.is_built_in()
    base_recipe = get_base_recipe(name, is_user_task=is_user_task)
    defaults = LOADER.load_layers(base_recipe)
    if not recipe:
        defaults += LOADER.load_layers(get_default_recipe(name, is_user_task=is_user_task))
    if task_class and base_recipe == ONE_HOT_RECIPE:
        defaults.append({"min_length": task_class.lengths[0], "max_length": task_class.lengths[1]})
    settings = TrainingSettings.parse(
        merge_layers([*defaults, *layers, {"task": name, "task_hash": ""}])
    )
    settings = bind_task(settings, task_class) if task_class else settings
    return problems.create_problem(settings, data)[1]


def get_default_recipe(task: str, *, is_user_task: bool = False) -> str:
    """The name of the built-in recipe that `task` uses when none is named.

    `is_user_task` distinguishes a user's task from a built-in one of the same name.
    """
    base_recipe = get_base_recipe(task, is_user_task=is_user_task)
    return f"extended-{base_recipe}" if base_recipe.startswith("babi") else base_recipe


def get_base_recipe(task: str, *, is_user_task: bool = False) -> str:
    """The name of the built-in recipe that supplies the settings which a recipe leaves out."""
    if is_user_task:
        return "supervised"
    if task in ONE_HOT_TASKS:
        return ONE_HOT_RECIPE
    if task in LOADER.paths and task in (*BUILT_IN_TASKS, *PROBLEM_NAMES):
        return task
    return "babi-single" if task in BABI_TASKS else "supervised"
