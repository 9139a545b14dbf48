"""The memory of an exported circuit."""

import numpy as np


class Head:
    """A head on an unbounded tape, which maps the origin and each written position to its bits."""

    def __init__(self, tape: dict[int, np.ndarray]) -> None:
        self.tape, self.position, self.blank = tape, 0, tape[0]

    def read(self) -> np.ndarray:
        return self.tape.get(self.position, self.blank)

    def write(self, key: np.ndarray) -> None:
        self.tape[self.position] = key

    def jump(self, key: np.ndarray, priority: bool) -> None:
        """Go to the leftmost cell nearest `key`, or with `priority` to the leftmost greatest."""
        positions = sorted(self.tape)
        if priority:
            self.position = max(positions, key=lambda position: self.tape[position].tobytes())
        else:
            distances = (np.array([self.tape[position] for position in positions]) != key).sum(1)
            self.position = positions[distances.argmin()]


def count_down(count: int, value: float, first: float, step: float, decrement: bool) -> int:
    """A nonzero `value` loads its rank in first, first + step, ...; else the count may fall."""
    if value:
        return min(max(1 + round((value - first) / step), 1), 255)
    return max(count - int(decrement), 0)
