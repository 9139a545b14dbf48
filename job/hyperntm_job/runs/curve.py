"""A learning curve: rows of numbers, cheap to extend and to save."""

from array import array
from collections.abc import Mapping
from math import isfinite, nan
from typing import Self

import numpy as np

from hyperntm_job.runs.archive import pack, unpack

# Only `cpu_seconds` differs between repeats of a run.
EVOLUTION_COLUMNS = (
    *("step", "evaluations", "cpu_seconds", "fitness", "mean_score", "mean_genes"),
    *("simplifying", "species", "restarts"),
)
TRAINING_COLUMNS = ("step", "cpu_seconds", "lesson", "loss", "error")
CURVE_COLUMNS = tuple(dict.fromkeys((*EVOLUTION_COLUMNS, "restart", *TRAINING_COLUMNS)))
COUNT_COLUMNS = {"step", "evaluations", "simplifying", "species", "restarts", "lesson"}


class Curve:
    """A value that a row lacks, such as one that an earlier release did not record, is NaN."""

    def __init__(self) -> None:
        # One attribute, so that another thread never sees names and values of different widths.
        self._table: tuple[dict[str, None], array[float]] = {}, array("d")

    def __len__(self) -> int:
        names, values = self._table
        return len(values) // max(len(names), 1)

    def append(self, step: int, metrics: Mapping[str, float]) -> None:
        row = {"step": step, **metrics}
        if not row.keys() <= self._table[0].keys():
            columns, missing = self.get_columns(), np.full(len(self), nan)
            self._set_columns(columns | {name: columns.get(name, missing) for name in row})
        names, values = self._table
        values.extend([row.get(name, nan) for name in names])

    def get_columns(self, row_count: int | None = None) -> dict[str, np.ndarray]:
        """A copy of the first `row_count` rows, or of all. Another thread may be appending."""
        row_count = len(self) if row_count is None else row_count
        names, values = self._table
        table = np.frombuffer(values[: row_count * len(names)]).reshape(row_count, len(names))
        return dict(zip(names, table.T, strict=True))

    def get_last_row(self) -> dict[str, float]:
        """Its finite values; empty for an empty curve."""
        row = {
            name: float(values[-1]) for name, values in self.get_columns().items() if len(values)
        }
        return {k: int(v) if k in COUNT_COLUMNS else v for k, v in row.items() if isfinite(v)}

    def to_table(self) -> dict[str, np.ndarray]:
        """All `CURVE_COLUMNS`, then any others. `restarts` counts those before each row's step."""
        table = {name: np.full(len(self), nan) for name in CURVE_COLUMNS} | self.get_columns()
        return table | {"restarts": table["restart"].cumsum() - table["restart"]}

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> Self:
        curve = cls()
        if columns:
            if next(iter(columns)) != "step" or any(c.ndim != 1 for c in columns.values()):
                raise ValueError("the learning curve is malformed")
            curve._set_columns(columns)
        return curve

    def to_bytes(self) -> bytes:
        """The result's curve file. It omits the timings, so that it is reproducible."""
        return pack({k: v for k, v in self.get_columns().items() if k != "cpu_seconds"})

    def serialize_timings(self) -> bytes:
        return pack({k: v for k, v in self.get_columns().items() if k == "cpu_seconds"})

    @classmethod
    def from_bytes(cls, data: bytes, timings: bytes | None = None) -> Self:
        return cls.from_columns(unpack(data) | (unpack(timings) if timings else {}))

    def _set_columns(self, columns: Mapping[str, np.ndarray]) -> None:
        values = np.stack(list(columns.values()), 1).astype(float)
        self._table = dict.fromkeys(columns), array("d", values.tobytes())
