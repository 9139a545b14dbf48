"""The block world: a 3 x 3 board of stacks, with a state space small enough to enumerate."""

from functools import cache
from itertools import permutations, product

import numpy as np

SIDE = 3
MAX_BLOCKS = 6
MOVES = list(permutations(range(SIDE), 2))  # source column, destination column
PASS = len(MOVES)
RELATIONS = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])  # above, below, left, right

Board = tuple[tuple[int, ...], ...]  # each column, from the bottom
Constraint = tuple[int, int, int]  # block, relation, block
Goal = list[Constraint]


class BlockWorld:
    """Every board with `block_count` blocks. Methods identify a board by its index."""

    def __init__(self, block_count: int) -> None:
        heights = [h for h in product(range(SIDE + 1), repeat=SIDE) if sum(h) == block_count]
        self.boards: list[Board] = [
            (order[:left], order[left : left + middle], order[left + middle :])
            for left, middle, _ in heights
            for order in permutations(range(block_count))
        ]
        indices = {board: index for index, board in enumerate(self.boards)}
        # transitions[board, action] is the next board. An illegal move acts as a pass.
        self.transitions = np.array(
            [[indices[_apply_move(b, *m)] for m in MOVES] + [indices[b]] for b in indices]
        )
        self.coordinates = np.zeros((len(indices), block_count, 2), np.int8)  # column, height
        self.observations = np.zeros((len(indices), SIDE, SIDE, MAX_BLOCKS), bool)
        for board, index in indices.items():
            for column, stack in enumerate(board):
                for height, block in enumerate(stack):
                    self.coordinates[index, block] = column, height
                    self.observations[index, column, height, block] = True
        # Each episode repeats these calls, which would take most of its generation time.
        self.find_boards_at_distance = cache(self._find_boards_at_distance)
        self.list_constraints = cache(self._list_constraints)

    def compute_distances(self, sources: np.ndarray | int) -> np.ndarray:
        """(boards,): the minimum move count to any of `sources`, by breadth-first search."""
        distances = np.full(len(self.boards), -1)
        distances[sources] = moves = 0
        while len(reached := self.transitions[distances == moves]):
            moves += 1
            distances[reached[distances[reached] < 0]] = moves
        return distances

    def count_satisfied(self, goal: Goal) -> np.ndarray:
        """(boards,): the number of constraints in `goal` that each board satisfies."""
        first, relation, second = np.array(goal).T
        offsets = self.coordinates[:, first] - self.coordinates[:, second]
        return (offsets == RELATIONS[relation]).all(2).sum(1)

    def _find_boards_at_distance(self, start: int, distance: int) -> np.ndarray:
        return np.flatnonzero(self.compute_distances(start) == distance)

    def _list_constraints(self, board: int) -> list[Constraint]:
        """For each pair of adjacent blocks, the satisfied constraint followed by its converse."""
        offsets = self.coordinates[board, :, None] - self.coordinates[board]
        matches = np.argwhere((offsets[:, None] == RELATIONS[:, None]).all(3)).tolist()
        return [item for a, r, b in matches if a < b for item in ((a, r, b), (b, r ^ 1, a))]


get_block_world = cache(BlockWorld)


def _apply_move(board: Board, source: int, target: int) -> Board:
    stacks = list(board)
    if board[source] and len(board[target]) < SIDE:
        stacks[source], stacks[target] = board[source][:-1], board[target] + board[source][-1:]
    return tuple(stacks)
