"""Observations to a controller's inputs, and its outputs to actions.

`space` is a description in JSON values, as `hyperntm.config.spaces` defines it. Exported modules
contain the source of both functions, so each may use only NumPy and itself.
"""

import numpy as np


def encode_observations(space: dict, observations: list) -> np.ndarray:
    """Return inputs of shape (len(observations), channels), ordered as by Gymnasium's `flatten`.

    Raises ValueError if an observation does not belong to `space`.
    """
    kind, count = space["type"], len(observations)
    if kind in ("Tuple", "Dict"):
        keys = space["keys"] if kind == "Dict" else range(len(space["spaces"]))
        try:
            parts = [[observation[key] for observation in observations] for key in keys]
            is_valid = all(len(observation) == len(keys) for observation in observations)
        except (LookupError, TypeError):  # fmt: skip
            is_valid = False
        if not is_valid:
            raise ValueError(f"observation: expected a {kind.lower()} with the items {list(keys)}")
        return np.hstack([encode_observations(space["spaces"][i], p) for i, p in enumerate(parts)])
    shape = tuple(space["shape"])
    try:
        values = np.array(observations, float)
    except (TypeError, ValueError):  # fmt: skip
        raise ValueError(f"observation: expected numbers of shape {shape}") from None
    if values.shape[1:] != shape:
        raise ValueError(f"observation: expected shape {shape}, got {values.shape[1:]}")
    values = values.reshape(count, -1)
    if not np.isfinite(values).all():
        raise ValueError("observation: a value is NaN or infinite")
    if "counts" not in space:
        return (values - space["offset"]) * space["scale"] if "scale" in space else values
    counts, indices = np.array(space["counts"]), values - space["starts"]
    if (is_outside := (indices < 0) | (indices >= counts) | (indices % 1 != 0)).any():
        raise ValueError(f"observation: {values[is_outside][0]:g} is outside its {kind} space")
    inputs = np.zeros((count, space["channels"]))
    inputs[np.arange(count)[:, None], indices.astype(int) + (counts.cumsum() - counts)] = 1
    return inputs


def decode_actions(space: dict, outputs: np.ndarray) -> list:
    """Return one action for each row of `outputs`, whose values are from 0 to 1.

    A discrete choice is the first largest of its outputs, a binary one is 1 from 0.5, and a Box
    spans its bounds linearly.
    """
    kind = space["type"]
    if kind == "Discrete":
        (start,), indices = space["starts"], outputs.argmax(1)
        return (indices + start if start else indices).tolist()
    if kind in ("Tuple", "Dict"):
        ends = np.cumsum([part["channels"] for part in space["spaces"]])
        columns = np.split(outputs, ends[:-1], axis=1)
        parts = [decode_actions(space["spaces"][i], part) for i, part in enumerate(columns)]
        rows = list(zip(*parts, strict=True))
        if kind == "Tuple":
            return rows
        return [dict(zip(space["keys"], row, strict=True)) for row in rows]
    if kind == "MultiDiscrete":
        groups = np.split(outputs, np.cumsum(space["counts"])[:-1], axis=1)
        values = np.stack([group.argmax(axis=1) for group in groups], axis=1) + space["starts"]
    elif kind == "MultiBinary":
        values = outputs >= 0.5
    else:
        low, high = np.array([space["low"], space["high"]], float)  # NaN where there is no bound
        values = low * (1 - outputs) + high * outputs
        if None in space["low"] or None in space["high"]:
            odds = (outputs + 1e-6) / (1 - outputs + 1e-6)
            one_sided = np.where(np.isnan(low), high - 1 / odds, low + odds)
            values = np.where(np.isnan(values), one_sided, values)
            values = np.where(np.isnan(values), odds - 1 / odds, values)
        values = np.fmin(np.fmax(values, low), high)
        if not space["dtype"].startswith("float"):
            values = values.round()
    return [row.reshape(space["shape"]) for row in values.astype(space["dtype"])]
