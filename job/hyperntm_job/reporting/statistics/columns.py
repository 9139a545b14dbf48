"""Operations on the columns of many runs, without a Python loop over their rows."""

from collections.abc import Hashable, Sequence
from itertools import count

import numpy as np

from hyperntm_job.registry.run_table import RunTable
from hyperntm_job.reporting.statistics.groups import Run


def build_table(runs: Sequence[Run]) -> RunTable:
    """`runs` must not be empty."""
    columns = {key: [run[key] for run in runs] for key in runs[0] if key != "settings"}
    return RunTable(columns, {run["settings_hash"]: run["settings"] for run in runs})


def list_runs(table: RunTable, indices: np.ndarray) -> list[Run]:
    rows = table.select_rows(indices.tolist()).to_rows()
    return [row | {"settings": table.settings[row["settings_hash"]]} for row in rows]


def find_finished(table: RunTable) -> np.ndarray:
    return np.array(table.columns["status"], object) == "finished"


def number_values(values: Sequence[Hashable]) -> np.ndarray:
    """Equal values get one number, from 0 in the order of their first appearance."""
    numbers = dict(zip(dict.fromkeys(values), count()))
    if len(numbers) == 1:
        return np.zeros(len(values), int)
    return np.fromiter(map(numbers.__getitem__, values), int, len(values))


def number_combinations(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the sorted distinct rows, and the index of each one's first row."""
    numbers, first_indices = columns[0], np.zeros(0, int)
    for column in [column for column in columns[1:] if column.any()] or [0 * numbers]:
        keys = numbers * (column.max() + 1) + column
        _, first_indices, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return numbers, first_indices
