"""Finding environments. Only `import_environment` and `bind_environment` import a module by name:
never give them a stored value."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
lazy import gymnasium

from hyperntm.config.settings import MachineSettings
from hyperntm.environments.episodes import DEFAULT_MAX_STEPS, EnvironmentSource
from hyperntm.environments.probing import Probe, probe_environment
from hyperntm.environments.spaces import add_scaling, adopt_scaling, describe_space
from hyperntm.tasks.checks import MAX_STEPS, wrap_task_errors
from hyperntm.tasks.file_access import is_user_file
from hyperntm.tasks.sources import SourceFiles
from hyperntm.validation.errors import InputError

# An id, `module:ID`, a factory, or an environment that is already loaded.
type EnvironmentReference = str | Callable[..., Any] | EnvironmentSource

FACTORY = "<factory>"  # the setting `env` of an environment that has no id

_factories: dict[str, Callable[..., Any]] = {}  # by `task_hash`


def import_environment(reference: str) -> str:
    """Import the module of `module:ID`, if there is one, and return the registered id.

    The working directory is searched last.

    Raises:
        InputError: Gymnasium is not installed, the import fails, or the id is unknown.
    """
    _require_gymnasium()
    module, _, name = (part.strip() for part in reference.rpartition(":"))
    with wrap_task_errors(reference, kind="environment"):
        if module.lower().endswith(".py"):
            raise InputError(f"name a module and not a file, as in {Path(module).stem}:{name}")
        if module:
            if str(Path.cwd()) not in sys.path:
                sys.path.append(str(Path.cwd()))
            import_module(module)
    try:
        namespace, base, version = gymnasium.envs.registration.parse_env_id(name)
        if version is None and name not in gymnasium.registry:
            version = gymnasium.envs.registration.find_highest_version(namespace, base)
        return gymnasium.spec(gymnasium.envs.registration.get_env_id(namespace, base, version)).id
    except gymnasium.error.Error as error:
        hint = "" if module else " If a package registers it, give it as module:ID."
        cause = " ".join(str(error).split())
        raise InputError(f"unknown environment {reference!r:.200}: {cause}{hint}") from None


def bind_environment(
    reference: EnvironmentReference, options: Mapping[str, Any], scales_inputs: bool = False
) -> tuple[dict[str, Any], EnvironmentSource]:
    """Load and check an environment. Return the machine settings that identify it, and its source.

    Raises:
        InputError: The environment is unknown, unsupported, faulty or not deterministic.
    """
    _require_gymnasium()
    if isinstance(reference, str):
        name = import_environment(reference)
        env = "".join([*(part.strip() for part in reference.rpartition(":")[:2]), name])
        source, class_files = _build_source(name, _get_registered_factory(name), options)
    elif callable(reference):
        env, (source, class_files) = FACTORY, _build_source(None, reference, options)
    else:
        raise InputError(
            f"env is an id, or a function that creates an environment, not {reference!r:.60}"
        )
    probe = probe_environment(source)
    task_hash = _compute_hash(env, source, class_files, probe)
    if callable(reference):
        # A closure can differ from another in ways that the hash does not show.
        while _factories.setdefault(task_hash, reference) is not reference:
            task_hash = hashlib.sha256(task_hash.encode()).hexdigest()[:16]
    if scales_inputs:
        observation = add_scaling(source.spaces["observation"], probe.inputs)
        source = source._replace(spaces=source.spaces | {"observation": observation})
    identity = {"env": env, "task": source.name, "task_hash": task_hash, "bits": None}
    return identity | {"options": dict(options), "spaces": source.spaces}, source._replace(
        task_hash=task_hash
    )


def open_environment(
    machine: MachineSettings, options: Mapping[str, Any] | None = None
) -> EnvironmentSource:
    """The environment of `machine`, if it is Gymnasium's own or has been loaded.

    `options` are added to the machine's, once the environment is known to be unchanged.

    Raises:
        InputError: It is not available, or has changed.
    """
    if not machine.env or machine.spaces is None:
        raise InputError(
            "this genome was scored through ask and tell, so it has no episodes of its own; "
            "run it with hyperntm.Policy, or name an environment"
        )
    _require_gymnasium()
    if machine.env == FACTORY and machine.task_hash in _factories:
        factory = _factories[machine.task_hash]
        source, _ = _build_source(machine.task, factory, machine.options)
    elif machine.env != FACTORY and machine.task in gymnasium.registry:
        factory = _get_registered_factory(machine.task)
        source, class_files = _build_source(machine.task, factory, machine.options)
        if machine.task_hash:
            actual = _compute_hash(machine.env, source, class_files, probe_environment(source))
            if actual != machine.task_hash:
                raise InputError(
                    f"environment {machine.task!r} differs here from the one with task_hash "
                    f"{machine.task_hash!r}: its code or its behaviour has changed"
                )
    else:
        reference = machine.env if ":" in machine.env else "module:ID"
        raise InputError(
            f"environment {machine.task!r} is not one of Gymnasium's own, and a stored name is "
            f"never imported; name it with --env {reference!r:.200}, or with env= in Python"
        )
    if options:
        source, _ = _build_source(machine.task, factory, machine.options | dict(options))
    if adopt_scaling(source.spaces, machine) != machine.spaces:
        raise InputError(f"environment {machine.task!r} has other spaces here than the stored ones")
    return source._replace(spaces=machine.spaces, task_hash=machine.task_hash)


def _require_gymnasium() -> None:
    if not find_spec("gymnasium"):
        raise InputError("environments need Gymnasium: pip install 'hyperntm[gym]'")


def _get_registered_factory(name: str) -> Callable[..., Any]:
    """Given a spec and not a string, `make` imports no module that the id names."""
    return partial(gymnasium.make, gymnasium.registry[name], disable_env_checker=True)


def _create_instance(factory: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    options = dict(options)
    if getattr(factory, "func", None) is gymnasium.make or "max_episode_steps" not in options:
        return factory(**options)
    max_steps = options.pop("max_episode_steps")
    return gymnasium.wrappers.TimeLimit(factory(**options), max_steps)


def _build_source(
    name: str | None, factory: Callable[..., Any], options: Mapping[str, Any]
) -> tuple[EnvironmentSource, list[Path]]:
    """Also returns the user's own files that define the environment's class and its wrappers."""
    create = partial(_create_instance, factory, options)
    with wrap_task_errors(name or getattr(factory, "__name__", FACTORY), kind="environment"):
        if not isinstance(instance := create(), gymnasium.Env):
            raise InputError(f"expected a gymnasium.Env, got {type(instance).__name__}")
        with closing(instance):
            layers = [instance]
            while isinstance(layers[-1], gymnasium.Wrapper):
                layers.append(layers[-1].env)
            spaces = {
                role: describe_space(getattr(instance, f"{role}_space"), role)
                for role in ("observation", "action")
            }
            spec = instance.unwrapped.spec
    limits = [e._max_episode_steps for e in layers if isinstance(e, gymnasium.wrappers.TimeLimit)]
    name = name or (spec.id if spec else re.sub(r"\W", "_", type(layers[-1]).__name__))
    max_steps = min(int(min(limits, default=DEFAULT_MAX_STEPS)), MAX_STEPS)
    modules = [inspect.getmodule(base) for layer in layers for base in type(layer).__mro__]
    paths = {Path(path) for module in modules if (path := getattr(module, "__file__", None))}
    source = EnvironmentSource(
        name, create, spaces, max_steps, spec.reward_threshold if spec else None
    )
    return source, sorted(path for path in paths if is_user_file(str(path), None))


def _compute_hash(env: str, source: EnvironmentSource, files: list[Path], probe: Probe) -> str:
    """Empty for Gymnasium's own environments, whose ids have versions."""
    if env != FACTORY:
        spec = gymnasium.registry[source.name]
        if ":" not in env and str(spec.entry_point).startswith("gymnasium.envs."):
            return ""
        scalars = [(k, v) for k, v in spec.kwargs.items() if isinstance(v, int | float | str)]
        code = [SourceFiles.collect(path, path.parent).compute_hash() for path in files]
    else:
        scalars, code = [], []
    digest = hashlib.sha256(repr((source.max_steps, scalars, sorted(code))).encode())
    for values in probe:
        with np.errstate(over="ignore"):  # the last bits of a float64 vary with the CPU
            digest.update(values.astype(np.float32).tobytes())
    return digest.hexdigest()[:16]
