"""The record of one episode, for a machine of any encoding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

MAX_TRACE_VALUES = 2**25
MAX_TAPE_HISTORY_VALUES = 2**21  # for each tape; beyond it a trace keeps only the last step


class HeadTrace(NamedTuple):
    """One head, with a row for each step. Values are from 0 to 1; a control is on from 0.5."""

    tape: int  # an index into `Trace.tapes`
    key: np.ndarray  # (steps, cell width)
    write: np.ndarray  # (steps,)
    jump: np.ndarray  # (steps,)
    shift: np.ndarray  # (steps, 3): left, stay, right; the first largest applies
    read: np.ndarray  # (steps, cell width), at the end of the step
    position: np.ndarray  # (steps,), at the end of the step; the initial cell is 0


class TapeTrace(NamedTuple):
    """One tape's contents at the end of every step, or of only the last if the tape is large."""

    first_position: int  # of `cells[:, 0]`, on the scale of `HeadTrace.position`
    cells: np.ndarray  # (steps or 1, cells, cell width); NaN before a cell exists


class Trace(NamedTuple):
    """One episode. Each array has a row for each step.

    The fields from `key` to `head` are those of `heads[0]`. Without heads they describe an idle
    head on cells of width 0.
    """

    inputs: np.ndarray
    outputs: np.ndarray
    targets: np.ndarray
    mask: np.ndarray  # all false in an interactive task, which has no targets
    key: np.ndarray
    write: np.ndarray
    jump: np.ndarray
    shift: np.ndarray
    read: np.ndarray
    head: np.ndarray  # its position
    heads: tuple[HeadTrace, ...]
    registers: Mapping[str, np.ndarray]  # by name: (steps, width), at the end of the step
    tapes: tuple[TapeTrace, ...]

    @classmethod
    def build(
        cls,
        inputs: np.ndarray,
        outputs: np.ndarray,
        targets: np.ndarray,
        mask: np.ndarray,
        heads: Sequence[HeadTrace],
        registers: Mapping[str, np.ndarray],
        tapes: Sequence[TapeTrace],
    ) -> Self:
        """A trace whose fields from `key` to `head` are filled in from `heads`."""
        _, *first_head = heads[0] if heads else _build_idle_head(len(inputs))
        memory = tuple(heads), registers, tuple(tapes)
        return cls._make((inputs, outputs, targets, mask, *first_head, *memory))


class TapeRecorder:
    """Collects a growing tape's contents step by step, within MAX_TAPE_HISTORY_VALUES."""

    def __init__(self) -> None:
        self._step_count = 0
        self._snapshots: list[tuple[int, np.ndarray]] = []

    def record_step(self, first_position: int, cells: np.ndarray) -> None:
        """`cells` is (cells, width). It may be a view, if only a later step changes it."""
        self._step_count += 1
        if self._step_count * cells.size <= MAX_TAPE_HISTORY_VALUES:
            self._snapshots.append((first_position, cells.copy()))
        else:
            self._snapshots = [(first_position, cells)]

    def build_trace(self) -> TapeTrace:
        """Call this after at least one `record_step`."""
        first_position, last_cells = self._snapshots[-1]
        history = np.full((len(self._snapshots), *last_cells.shape), np.nan)
        for row, (position, cells) in zip(history, self._snapshots, strict=True):
            row[position - first_position :][: len(cells)] = cells
        return TapeTrace(first_position, history)


def _build_idle_head(step_count: int) -> HeadTrace:
    empty, off = np.zeros((step_count, 0)), np.zeros(step_count)
    stay = np.tile([0.0, 1.0, 0.0], (step_count, 1))
    return HeadTrace(0, empty, off, off, stay, empty, np.zeros(step_count, np.int64))
