"""An interactive task, compiled, and runnable from Python one step at a time."""

import re
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from inspect import isfunction
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import errors, types
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import ArrayLike

from hyperntm.compiled.jit import compile_cached
from hyperntm.tasks.base import InteractiveTask, count_channels
from hyperntm.tasks.checks import (
    INVALID_INPUT_MESSAGE,
    MAX_INPUT,
    assert_same_values,
    wrap_task_errors,
)
from hyperntm.tasks.registry import activate_task
from hyperntm.validation.errors import InputError, check_range

MAX_WORLD_BYTES = 2**16
CHECKED_EPISODES = 8
HOOK_PARAMETERS = {"reset": "world, inputs", "step": "world, outputs, inputs"}
SCORE_TOLERANCE = 1e-9  # by which a sum of rewards may lie outside [0, 1]

CHANNELS_TYPE = types.float64[::1]
STEP_RESULT_TYPE = types.Tuple([types.float64, types.boolean])  # reward, terminated
OK, STEP_LIMIT_EXCEEDED, INVALID_INPUT = range(3)


class CompiledEnvironment(NamedTuple):
    step: int  # the address of a function of (world, outputs, inputs) -> STEP_RESULT_TYPE
    max_steps: int
    max_input: float


class Environment:
    """`reset` begins an episode, and `step` advances it. Both return the machine's next inputs."""

    def __init__(self, task: InteractiveTask) -> None:
        self.task, self.max_steps = task, task.max_steps()
        self.input_count = count_channels(task.inputs())
        self.output_count = count_channels(task.outputs())
        with wrap_task_errors(task.name, "world()"), activate_task(task):
            self.initial_world = _build_initial_world(task)
        self._reset, self._step = _compile_hooks(type(task), self.initial_world.dtype)

    @property
    def compiled(self) -> CompiledEnvironment:
        address = self._step.library.get_pointer_to_function(self._step.fndesc.llvm_func_name)
        return CompiledEnvironment(address, self.max_steps, MAX_INPUT)

    def reset(self, episode: int = 0, key: int = 0, guided: bool = False) -> np.ndarray:
        """Begin the episode with index `episode`. `key` seeds `world.rng`."""
        self.world, self._inputs = self.initial_world.copy(), np.zeros(self.input_count)
        self.world["episode"], self.world["rng"], self.world["guided"] = episode, key, guided
        self.steps, self.score, self.terminated = 0, 0.0, False
        with wrap_task_errors(self.task.name, "reset"):
            self._reset.entry_point(self.world[0], self._inputs)
        return self._validate_inputs()

    def step(self, outputs: ArrayLike) -> np.ndarray:
        outputs = np.array(outputs, float).reshape(self.output_count)
        with wrap_task_errors(self.task.name, "step"):
            reward, self.terminated = self._step.entry_point(self.world[0], outputs, self._inputs)
        self.steps, self.score = self.steps + 1, self.score + reward
        if self.terminated:
            self.score = float(self.validate_scores(np.array(self.score)))
            return self._inputs.copy()
        if self.steps >= self.max_steps:
            raise self.build_error(STEP_LIMIT_EXCEEDED)
        return self._validate_inputs()

    def play(
        self,
        policy: Callable[[np.ndarray], ArrayLike],
        episode: int = 0,
        key: int = 0,
        guided: bool = False,
    ) -> float:
        """Run one episode, and return its score from 0 to 1.

        Args:
            policy: Maps a step's (input_count,) inputs to its (output_count,) outputs.
            guided: Return the task's shaped fitness instead.

        Raises:
            InputError: The task's code fails, does not terminate or returns invalid values.
        """
        inputs = self.reset(episode, key, guided=guided)
        while not self.terminated:
            inputs = self.step(policy(inputs))
        return self.score

    def check_determinism(self) -> None:
        """Run a random policy, to detect most faults of a task before a search starts.

        A search interleaves episodes, so they must give the same as when they run one by one.
        """

        def record_episode(episode: int) -> Iterator[Any]:
            environment, rng = copy(self), np.random.default_rng(episode)
            yield environment.reset(episode, episode)
            while not environment.terminated:
                yield environment.step(rng.random(self.output_count))
                yield environment.score

        episodes = range(CHECKED_EPISODES)
        sequential = zip_longest(*(list(record_episode(episode)) for episode in episodes))
        interleaved = list(zip_longest(*map(record_episode, episodes)))
        with wrap_task_errors(self.task.name):
            assert_same_values(chain(*sequential), chain(*interleaved))

    def validate_scores(self, scores: np.ndarray) -> np.ndarray:
        if (invalid := ~(abs(scores - 0.5) <= 0.5 + SCORE_TOLERANCE)).any():
            raise InputError(
                f"task {self.task.name!r}: an episode's rewards sum to {scores[invalid][0]:g}, "
                "which is not a score from 0 to 1"
            )
        return scores.clip(0, 1)

    def build_error(self, status: int) -> InputError:
        cause = INVALID_INPUT_MESSAGE
        if status == STEP_LIMIT_EXCEEDED:
            cause = f"an episode did not terminate within max_steps() = {self.max_steps:,}"
        return InputError(f"task {self.task.name!r}: {cause}")

    def _validate_inputs(self) -> np.ndarray:
        if not (abs(self._inputs) <= MAX_INPUT).all():
            raise self.build_error(INVALID_INPUT)
        return self._inputs.copy()


def _build_initial_world(task: InteractiveTask) -> np.ndarray:
    """An array of one record, whose size is a whole number of 64-bit words."""
    values = {"episode": np.array(0), "rng": np.zeros(1, np.int64), "guided": np.array(False)}
    for name, value in task.world().items():
        value = np.asarray(value)
        if name in values:
            raise InputError(f"every world has its own {name!r}; choose another name")
        if value.dtype.kind not in "biuf":
            raise InputError(f"{name!r} must be a bool, a number or an array of them")
        # numba's records cannot hold an array of bools.
        values[name] = value.astype(np.uint8) if value.ndim and value.dtype == bool else value
    fields = np.dtype([(name, v.dtype, v.shape) for name, v in values.items()], align=True)
    check_range("its size in bytes", fields.itemsize, 0, MAX_WORLD_BYTES)
    world = np.zeros(1, fields)
    for name, value in values.items():
        world[name] = value
    return world


@cache
def _compile_hooks(task: type[InteractiveTask], fields: np.dtype) -> tuple[Any, Any]:
    """The compiled overloads of `reset` and `step`, callable without type dispatch."""
    world = numba.from_dtype(fields)
    signatures = {
        "reset": types.none(world, CHANNELS_TYPE),
        "step": STEP_RESULT_TYPE(world, CHANNELS_TYPE, CHANNELS_TYPE),
    }
    # Users' code is not cached: numba would miss an edit to a helper in another file.
    compiler = compile_cached if task.is_built_in() else _compile_with_bounds_checks
    compiled = []
    for name, signature in signatures.items():
        with wrap_task_errors(task.name, name):
            function = getattr(task, name, None)
            function = getattr(function, "py_func", function)  # in case it has been given to njit
            if not isfunction(function) or function.__code__.co_argcount != len(signature.args):
                raise InputError(f"the task needs a static method {name}({HOOK_PARAMETERS[name]})")
            dispatcher: Any = compiler(function, signature)
        compiled += dispatcher.overloads.values()
    return compiled[0], compiled[1]


@global_compiler_lock
def _compile_with_bounds_checks(function: Callable[..., Any], signature: Any) -> Any:
    # Unlike njit's option, this setting also checks the indices of the helpers that it calls.
    previous, numba.config.BOUNDSCHECK = numba.config.BOUNDSCHECK, 1
    try:
        return numba.njit(signature)(function)
    except KeyError as error:  # numba's way to report a field that a record lacks
        raise InputError(f"world() has no variable {error}") from error
    except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
        # numba's message has the failed pipeline, the cause, candidates and the source location.
        text = re.sub(r"\x1b\[\d+m|Failed in .*", "", str(error))
        cause = " ".join(text.strip().split("\n\n")[0].split())[:200]
        location = re.search(r'File "(.*)", line (\d+)', text)
        where = f" ({location[1]}, line {location[2]})" if location else ""
        raise InputError(f"numba cannot compile it: {cause}{where}") from error
    finally:
        numba.config.BOUNDSCHECK = previous
