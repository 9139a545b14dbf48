"""Task base classes. Subclass `SupervisedTask` or `InteractiveTask`; fields become its options."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hyperntm.validation.schema import Schema

# A group of channels: their number, or the (x, y) of each on the substrate.
Channels = Mapping[str, int | ArrayLike]


def count_channels(groups: Channels) -> int:
    return sum(get_group_sizes(groups).values())


def list_channel_names(groups: Channels) -> list[str]:
    sizes = get_group_sizes(groups).items()
    return [name if size == 1 else f"{name} {i}" for name, size in sizes for i in range(size)]


def make_names_unique(names: Iterable[str]) -> list[str]:
    """A channel may have the name of another signal. The later one gets its index as a suffix."""
    unique_names: dict[str, None] = {}
    for index, name in enumerate(names):
        while name in unique_names:
            name += f" #{index}"
        unique_names[name] = None
    return list(unique_names)


def get_group_sizes(groups: Mapping[str, Any]) -> dict[str, int]:
    return {name: len(g) if np.ndim(g) else int(g) for name, g in groups.items()}


class Episode(NamedTuple):
    inputs: np.ndarray  # (steps, input channels)
    targets: np.ndarray  # (steps, output channels), within [0, 1]
    mask: np.ndarray  # (steps,), true where the outputs are scored


class Task(Schema):
    name: ClassVar[str]  # the class's, unless it gives another
    recipe: ClassVar[str | None] = None  # used when a run names none; None selects by the targets
    lengths: ClassVar[tuple[int, int]] = (1, 10)  # the usual range, in which champions are tested
    long_length: ClassVar[int | None] = None  # at which champions are tested for generalisation
    test_lengths: ClassVar[tuple[int, int] | None] = None  # a range that no search may see

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.name = cls.__dict__.get("name", cls.__name__)

    def inputs(self) -> Channels:
        """The input groups by name, in the order of their channels."""
        raise NotImplementedError("the task needs a method called inputs")

    def outputs(self) -> Channels:
        """The output groups by name, in the order of their channels."""
        raise NotImplementedError("the task needs a method called outputs")

    def cell_width(self) -> int:
        """The width of a tape cell, unless the settings give one."""
        return getattr(self, "bits", None) or count_channels(self.outputs())

    @classmethod
    def get_default_bits(cls) -> int | None:
        """A field called `bits` is the task's size, which `--bits` sets."""
        return cls.model_fields["bits"].default if "bits" in cls.model_fields else None

    @classmethod
    def get_validation_length(cls) -> int | None:
        """The length of a search's long checks: `long_length`, unless `test_lengths` reserve it."""
        is_reserved = cls.test_lengths and (cls.long_length or 0) >= cls.test_lengths[0]
        return None if is_reserved else cls.long_length

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("hyperntm.")


class SupervisedTask(Task):
    """The inputs do not depend on what the machine does."""

    long_length: ClassVar[int | None] = 100

    def episode(self, rng: np.random.Generator, length: int) -> tuple[ArrayLike, ...]:
        """Inputs, targets and mask of one episode, shaped as in `Episode`."""
        raise NotImplementedError("the task needs a method called episode")

    def edge_episode(self, rng: np.random.Generator, length: int) -> tuple[ArrayLike, ...]:
        """An episode in which rare, hard inputs are common. `edge_vectors` trains on these."""
        return self.episode(rng, length)


class InteractiveTask(Task):
    """An environment, defined by two static methods that numba compiles. `world` is its state.

    `reset(world, inputs)` begins an episode and fills in the machine's first inputs.
    `step(world, outputs, inputs)` fills in the next ones, and returns `(reward, terminated)`.
    An episode's rewards must sum to a score from 0 to 1.
    """

    recipe: ClassVar[str | None] = "interactive"
    reset: ClassVar[Callable[..., None]]
    step: ClassVar[Callable[..., tuple[float, bool]]]

    def world(self) -> Mapping[str, ArrayLike]:
        """The variables of `world`, with the values, and so the types, that `reset` finds in them.

        It also has `episode`, the episode's index; `rng`, its source of random numbers; and
        `guided`, which is true for shaped fitness, used only in selection, under `guide = "task"`.
        """
        return {}

    def max_steps(self) -> int:
        """An episode that has not terminated after this many steps raises `InputError`."""
        return 10_000
