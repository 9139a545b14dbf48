"""Describing Gymnasium's spaces in JSON values."""

from collections.abc import Iterable
from itertools import chain, repeat
from math import prod
from typing import Any

import numpy as np
lazy from gymnasium import spaces

from hyperntm.config.settings import MachineSettings
from hyperntm.config.spaces import MAX_SPACE_CHANNELS
from hyperntm.validation.errors import InputError

type Description = dict[str, Any]  # of one space, as `hyperntm.config.spaces` defines it


def describe_space(space: Any, role: str) -> Description:
    """`role` is "observation" or "action". Raises `InputError` for an unsupported space."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        is_dict = isinstance(space, spaces.Dict)
        parts = [describe_space(p, role) for p in (space.values() if is_dict else space)]  # type: ignore[union-attr]
        return describe_composite(parts, list(space) if is_dict else None)
    kinds = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete
    if not isinstance(space, kinds):
        raise InputError(
            f"the {role} space {type(space).__name__} is not supported; "
            "use Discrete, MultiDiscrete, MultiBinary, Box, Tuple or Dict"
        )
    kind, shape = next(k.__name__ for k in kinds if isinstance(space, k)), space.shape or ()
    counts = np.ravel(getattr(space, "nvec", getattr(space, "n", 0))).tolist()
    channels = sum(counts) if "Discrete" in kind else prod(shape)
    if not 1 <= channels <= MAX_SPACE_CHANNELS:
        raise InputError(
            f"the {role} space needs {channels:,} channels; "
            f"the limit is from 1 to {MAX_SPACE_CHANNELS:,}"
        )
    fields = {"type": kind, "channels": channels, "shape": list(shape), "dtype": str(space.dtype)}
    if isinstance(space, spaces.Box):
        return fields | {"low": _list_bounds(space.low), "high": _list_bounds(space.high)}
    if isinstance(space, spaces.MultiBinary):
        return fields
    return fields | {"counts": counts, "starts": np.ravel(space.start).tolist()}


def describe_composite(parts: list[Description], keys: list[Any] | None) -> Description:
    """A Dict with `keys`, or else a Tuple."""
    fields = {"type": "Tuple"} if keys is None else {"type": "Dict", "keys": keys}
    return fields | {"channels": sum(part["channels"] for part in parts), "spaces": parts}


def has_box(space: Description) -> bool:
    return space["type"] == "Box" or any(map(has_box, space.get("spaces", ())))


def add_scaling(space: Description, samples: np.ndarray) -> Description:
    """`space`, with an offset and a scale that standardize each Box over `samples`.

    `samples` are unscaled inputs of shape (steps, channels). The results are rounded, because they
    are part of a run's id and the last bits of a simulation can vary with the CPU.
    """
    if "spaces" in space:
        ends = np.cumsum([part["channels"] for part in space["spaces"]])
        columns = np.split(samples, ends[:-1], axis=1)
        return space | {"spaces": list(map(add_scaling, space["spaces"], columns, strict=True))}
    if space["type"] != "Box":
        return space
    low, high = np.array([space["low"], space["high"]], float)
    mean, deviation = samples.mean(axis=0), samples.std(axis=0)
    # A value that a random policy hardly changes can still vary over its whole range.
    is_constant = deviation <= 1e-9 * abs(mean)
    deviation = np.where(is_constant, np.fmax(abs(mean), 1), deviation)
    deviation = np.where(is_constant & (high > low), (high - low) / 2, deviation)
    scale = 2 ** -np.log2(deviation).round()
    return space | {
        "offset": ((mean * scale).round() / scale + 0).tolist(),
        "scale": scale.tolist(),
    }


def copy_scaling(space: Description, source: Description) -> Description:
    """`space`, in which each Box is scaled as the one at its position in `source`, or else not."""
    if "spaces" in space:
        sources: Iterable[Description] = chain(source.get("spaces", ()), repeat({}))
        return space | {"spaces": list(map(copy_scaling, space["spaces"], sources, strict=False))}
    space = {key: value for key, value in space.items() if key not in ("offset", "scale")}
    if "scale" in source and (space["type"], space["channels"]) == ("Box", source["channels"]):
        return space | {"offset": source["offset"], "scale": source["scale"]}
    return space


def adopt_scaling(spaces: dict[str, Any], machine: MachineSettings) -> dict[str, Any]:
    """`spaces`, with the input scaling under which the genomes of `machine` were evolved."""
    source = machine.spaces["observation"] if machine.spaces else {}
    return spaces | {"observation": copy_scaling(spaces["observation"], source)}


def _list_bounds(bounds: np.ndarray) -> list[float | None]:
    """Many environments write the largest float32 for "no bound"."""
    return [bound if abs(bound) < 1e38 else None for bound in bounds.astype(float).ravel().tolist()]
