"""The interface of a run type. Its modules import lazily, since queries read their attributes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

lazy import numpy as np

lazy from hyperntm.config.settings import StoredSettings
lazy from hyperntm.recipes.loader import RecipeLoader
lazy from hyperntm_job.runs.record import Outcome, RunRecord
lazy from hyperntm_job.runs.spec import RunSpec

type Values = Mapping[str, Any]  # settings by name


class Search[State](Protocol):
    """One run's computation. It does no I/O, and `step` does not mutate a state.

    Another thread may be serializing an earlier state.
    """

    def prepare(self) -> None:
        """Compile or load the kernels. This is not counted as search time."""

    def get_cpu_seconds(self) -> float:
        """The CPU time so far of this process and of the search's worker processes."""

    def begin(self) -> State:
        """The initial state."""

    def finished(self, state: State) -> bool:
        """Whether the budget is spent, or the run stops at this state's solution."""

    def is_past_solution(self, state: State) -> bool:
        """Whether a run that stops at its solution may have ended before this state."""

    def step(self, state: State) -> tuple[State, Mapping[str, float] | None]:
        """The next state, and a row for the learning curve if this step has one."""

    def to_arrays(self, state: State) -> Mapping[str, np.ndarray]:
        """The checkpoint's arrays. Their keys are stored, so they must never change."""

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> State:
        """Raises `ValueError` unless `arrays` holds a valid state of this search."""

    def conclude(self, state: State) -> tuple[Outcome, Mapping[str, bytes]]:
        """Test the champion, and return the outcome and the result's files by name."""

    def close(self) -> None:
        """Release threads and other resources."""


class ResultDescription(NamedTuple):
    """What a result's printout holds besides the parts that all run types share."""

    headline: str
    lines: dict[str, Any]  # by label; an empty one is omitted
    json_fields: dict[str, Any]


class RunType(ABC):
    """Evolution or gradient training, as the worker, the registry and studies use them.

    Its settings have `task`, `task_hash`, `bits`, `options`, `stop`, and a budget that is named
    `generations` or `steps`.
    """

    kind: ClassVar[str]  # stored in specs and rows, and part of each run id
    command: ClassVar[str]
    model_key: ClassVar[str]  # the setting that fills the column `model`
    has_genomes: ClassVar[bool] = False  # whether a champion can start another run
    libraries: ClassVar[tuple[str, ...]]  # whose versions can change a result
    depends_on_cpu: ClassVar[bool] = False

    @abstractmethod
    def get_recipe_loader(self) -> RecipeLoader: ...

    @abstractmethod
    def get_settings_class(self, values: Values, recipe: str | None) -> type[StoredSettings]:
        """The class of the stored settings `values`, or of `values` as overrides of `recipe`.

        `recipe` is None for stored settings; an empty one is the task's own.

        Raises:
            InputError: The algorithm or the recipe is unknown.
        """

    @abstractmethod
    def plan_run(self, recipe: str | None, values: Values, seed: int, data: Path | None) -> RunSpec:
        """Resolve `recipe`, or else the task's own, under `values`. This imports no kernel.

        Raises:
            InputError: A recipe, task or setting is unknown, invalid or past a limit.
        """

    @abstractmethod
    def open_search(self, spec: RunSpec, threads: int, data: Path | None) -> Search:
        """Raises `InputError` for bad input, before anything is compiled."""

    @abstractmethod
    def extract_files(self, spec: RunSpec, arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """The result files that a final state yields without its task. The caller verifies them."""

    @abstractmethod
    def describe_result(self, record: RunRecord) -> ResultDescription:
        """Raises `InputError` if the run has not finished."""
