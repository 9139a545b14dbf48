"""The neurons and the memory of an exported network."""

import base64
import zlib

import numpy as np


def sigmoid(total: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-4.9 * total, 709.7827)))  # the most that exp can take


class Tape:
    """Cells by position. The tape grows when a head moves past either end."""

    def __init__(
        self, width: int, blank: float, interpolates: bool, jump_threshold: float, spare_cell: bool
    ) -> None:
        self.blank = np.full(width, blank)
        self.cells = {0: self.blank}
        self.interpolates, self.spare_cell = interpolates, spare_cell
        self.jump_threshold = jump_threshold

    def read(self, position: int) -> np.ndarray:
        return self.cells.setdefault(position, self.blank)

    def write(self, position: int, key: np.ndarray, strength: float) -> None:
        strength = strength if self.interpolates else float(strength >= 0.5)
        cell = self.cells[position]
        if self.spare_cell and 1 - strength * self.measure_distances(cell, key) <= 0.9:
            self.cells.setdefault(position + 1, self.blank)  # keeps a blank cell at the right end
        self.cells[position] = cell * (1 - strength) + key * strength

    def find_cell(self, key: np.ndarray) -> int:
        """The first cell that matches `key`, else the most similar one, else the right end."""
        positions = sorted(self.cells)
        cells = np.array([self.cells[position] for position in positions])
        similarities = 1 - self.measure_distances(cells, key)
        similarities[similarities > 0.9999] = 1
        is_found = similarities.max() >= self.jump_threshold
        return positions[similarities.argmax() if is_found else -1]

    @staticmethod
    def measure_distances(cells: np.ndarray, key: np.ndarray) -> np.ndarray:
        return np.abs(cells - key).cumsum(-1)[..., -1] / len(key)  # `sum` rounds in another order


class Head:
    def __init__(self, tape: Tape) -> None:
        self.tape, self.position = tape, 0
        self.cell = np.zeros_like(tape.blank)  # what it read at the end of the previous step

    def write(self, strength: float, key: np.ndarray) -> None:
        self.key = key
        self.tape.write(self.position, key, strength)

    def move(self, jump: float, left: float, stay: float, right: float) -> None:
        if jump >= 0.5:
            self.position = self.tape.find_cell(self.key)
        self.position += int(np.argmax([left, stay, right])) - 1
        self.cell = self.tape.read(self.position)


class SparseNetwork:
    """A network that is too large for equations. Its nodes are inputs, hidden, then outputs."""

    def __init__(self, input_count: int, depth: int, packed_arrays: list[bytes]) -> None:
        sources, targets, weights, bias = (
            zlib.decompress(base64.b64decode(text)) for text in packed_arrays
        )
        self.sources = np.frombuffer(sources, "<i4").cumsum()
        self.targets = np.frombuffer(targets, "<i4").cumsum()
        self.weights, self.bias = np.frombuffer(weights, "<f8"), np.frombuffer(bias, "<f8")
        self.input_count, self.depth = input_count, depth

    def compute_nodes(self, inputs: np.ndarray) -> np.ndarray:
        nodes = np.pad(inputs, (0, len(self.bias) - self.input_count))
        for _ in range(self.depth):  # each pass completes one more layer
            totals = self.bias.copy()
            np.add.at(totals, self.targets, nodes[self.sources] * self.weights)
            nodes[self.input_count :] = sigmoid(totals[self.input_count :])
        return nodes
