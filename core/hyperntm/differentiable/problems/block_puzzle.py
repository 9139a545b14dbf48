"""The block puzzle (Mini-SHRDLU): store several labelled goals, then satisfy the cued one."""

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.base import (
    IntRange,
    Problem,
    TrainingEpisode,
    parse_curriculum,
    sample_integer,
)
from hyperntm.differentiable.problems.block_world import PASS, BlockWorld, Goal, get_block_world

# The offset of each one-hot field in an input. The goal's letter is at offset 0.
FIRST_OFFSET, RELATION_OFFSET, SECOND_OFFSET, CUE_OFFSET, BOARD_OFFSET = 26, 32, 36, 42, 43
INPUT_SIZE = 97
EXTRA_MOVES = 6
PENALTY = 0.1  # for an illegal move, or for undoing a finished goal

# Goals, blocks, constraints per goal, and moves to the board from which a goal is sampled.
LESSONS = parse_curriculum("""
    2/3/1/1        2-3/3-4/1-2/1  3/4/1-2/1-2    3-4/4-5/2/1-2  4/5/2/2        4-5/5-6/2-3/2
    5/6/2-3/2-3    5-6/6/3/2-3    6/6/3/3        6-7/6/3-4/3    7/6/3-4/3-4    7-8/6/4/3-4
    8/6/4/4        8-9/6/4-5/4    9/6/4-5/4-5    9-10/6/5/4-5   10/6/5/5       10/6/5-6/5
    10/6/5-6/5-6   10/6/6/5-6     10/6/6/6       10/6/6/6       10/6/6/6-7     10/6/6/6-7
    10/6/6/7       10/6/1-6/1-7""")


class PuzzleEpisode(TrainingEpisode):
    """Targets are the optimal moves. Rewards count constraints gained, less `PENALTY`."""

    is_interactive = True

    def __init__(
        self, world: BlockWorld, start: int, goals: dict[int, Goal], cue: int, moves: int
    ) -> None:
        self.world, self.start, self.board = world, start, start
        self.satisfied_counts, self.goal_size = world.count_satisfied(goals[cue]), len(goals[cue])
        self.distances = world.compute_distances(self.satisfied_counts == self.goal_size)
        instructions = [
            (letter, FIRST_OFFSET + first, RELATION_OFFSET + relation, SECOND_OFFSET + second)
            for letter, goal in goals.items()
            for first, relation, second in goal
        ]
        self.inputs = np.zeros((len(instructions) + moves, INPUT_SIZE), np.float32)
        self.inputs[np.arange(len(instructions))[:, None], instructions] = 1
        self.inputs[len(instructions), [cue, CUE_OFFSET]] = 1
        self.inputs[:, BOARD_OFFSET:] = world.observations[start].ravel()
        self.targets = np.zeros((len(self.inputs), 1, PASS + 1), np.float32)
        self.targets[len(instructions) :, 0, PASS] = 1
        self.rewards = np.zeros(len(self.inputs), np.float32)

    def apply_answer(self, step: int, answer: np.ndarray) -> None:
        board, action = self.board, answer[0]
        self.board = next_board = self.world.transitions[board, action]
        if distance := self.distances[board]:
            is_optimal = self.distances[self.world.transitions[board]] < distance
            self.targets[step] = is_optimal / np.count_nonzero(is_optimal)
        is_illegal = action != PASS and next_board == board
        is_undone = not distance and self.distances[next_board] > 0
        gain = self.satisfied_counts[next_board] - self.satisfied_counts[board]
        self.rewards[step] = gain - PENALTY * (is_illegal or is_undone)
        if step + 1 < len(self.inputs):
            self.inputs[step + 1, BOARD_OFFSET:] = self.world.observations[next_board].ravel()

    def count_errors(self, answers: np.ndarray) -> tuple[int, int]:
        """The number of constraints that the final board violates, and the goal's size."""
        board = self.start
        for action in answers[self.target_mask, 0]:
            board = self.world.transitions[board, action]
        return self.goal_size - int(self.satisfied_counts[board]), self.goal_size


class BlockPuzzle(Problem):
    input_size, group_count, class_count = INPUT_SIZE, 1, PASS + 1
    solved_threshold = 0.15
    lesson_count = len(LESSONS)
    is_interactive = True

    def sample_episode(self, rng: Generator, lesson: int) -> TrainingEpisode:
        goal_counts, block_counts, sizes, depths = LESSONS[lesson - 1]
        world = get_block_world(sample_integer(rng, block_counts))
        depth = sample_integer(rng, depths)
        start = int(rng.integers(len(world.boards)))
        boards = world.find_boards_at_distance(start, depth)
        letters = rng.permutation(26)[: sample_integer(rng, goal_counts)].tolist()
        goals = {letter: _sample_goal(rng, world, start, boards, sizes) for letter in letters}
        cue = letters[rng.integers(len(letters))]
        return PuzzleEpisode(world, start, goals, cue, depth + EXTRA_MOVES)


def _sample_goal(
    rng: Generator, world: BlockWorld, start: int, boards: np.ndarray, sizes: IntRange
) -> Goal:
    """Constraints that hold on one of `boards`, and not all on `start`.

    Their number is drawn from `sizes`, and limited to the board's pairs of adjacent blocks.
    """
    size, initially_satisfied = sample_integer(rng, sizes), set(world.list_constraints(start))
    while True:
        candidates = world.list_constraints(boards[rng.integers(len(boards))])
        pairs = rng.permutation(len(candidates) // 2)[:size]
        goal = [candidates[2 * pair + rng.integers(2)] for pair in pairs]
        if not initially_satisfied.issuperset(goal):
            return goal
