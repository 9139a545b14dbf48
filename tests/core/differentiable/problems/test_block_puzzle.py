"""The block puzzle against a reference solver that uses only the network's inputs."""

import numpy as np
import pytest

from hyperntm.differentiable.problems.block_puzzle import LESSONS, BlockPuzzle

MOVES = [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]
PASS = 6


def decode_board(inputs):
    columns = inputs[43:].reshape(3, 3, 6)
    return tuple(tuple(cell.argmax() for cell in column if cell.any()) for column in columns)


def decode_goal(episode):
    [cued] = episode.inputs[episode.inputs[:, 42] == 1]
    instructions = [row for row in episode.inputs[~episode.target_mask] if row[:26] @ cued[:26]]
    return [(row[26:32].argmax(), row[32:36].argmax(), row[36:42].argmax()) for row in instructions]


def count_unsatisfied(board, goal):
    coordinates = {block: (x, y) for x, stack in enumerate(board) for y, block in enumerate(stack)}

    def is_satisfied(first, relation, second):
        x, y = coordinates[second]
        return coordinates[first] == [(x, y + 1), (x, y - 1), (x - 1, y), (x + 1, y)][relation]

    return sum(not is_satisfied(*constraint) for constraint in goal)


def apply_move(board, action):
    stacks = list(map(list, board))
    if action != PASS and stacks[MOVES[action][0]] and len(stacks[MOVES[action][1]]) < 3:
        stacks[MOVES[action][1]].append(stacks[MOVES[action][0]].pop())
    return tuple(map(tuple, stacks))


def count_min_moves(board, goal):
    visited, frontier, moves = {board}, {board}, 0
    while all(count_unsatisfied(candidate, goal) for candidate in frontier):
        frontier = {
            apply_move(candidate, action) for candidate in frontier for action in range(6)
        } - visited
        visited, moves = visited | frontier, moves + 1
    return moves


@pytest.mark.parametrize("lesson", range(1, 27))
def test_transitions_rewards_and_targets_match_the_reference(lesson):
    rng = np.random.default_rng(lesson)
    for episode in BlockPuzzle().sample_held_out("test", rng, lesson, 20 if lesson < 4 else 1):
        goal, board, answers = (
            decode_goal(episode),
            decode_board(episode.inputs[0]),
            episode.sample_baseline_answers(rng),
        )
        assert (
            1
            <= count_min_moves(board, goal)
            <= episode.target_mask.sum() - 6
            <= LESSONS[lesson - 1][3][1]
        )
        for turn, step in enumerate(np.flatnonzero(episode.target_mask)):
            assert decode_board(episode.inputs[step]) == board
            episode.apply_answer(step, answers[step])
            if lesson < 4 or turn == 0:
                remaining_moves = [
                    count_min_moves(apply_move(board, action), goal) for action in range(7)
                ]
                optimal_actions = [
                    a for a in range(6) if remaining_moves[a] < remaining_moves[PASS]
                ] or [PASS]
                assert np.flatnonzero(episode.targets[step]).tolist() == optimal_actions
            next_board = apply_move(board, answers[step, 0])
            is_illegal = answers[step, 0] != PASS and next_board == board
            penalty = 0.1 * (
                is_illegal
                or count_unsatisfied(board, goal) == 0 < count_unsatisfied(next_board, goal)
            )
            assert episode.rewards[step] == pytest.approx(
                count_unsatisfied(board, goal) - count_unsatisfied(next_board, goal) - penalty
            )
            board = next_board
        assert episode.count_errors(answers) == (count_unsatisfied(board, goal), len(goal))


def test_a_tenth_of_a_batch_is_from_earlier_lessons():
    episodes = BlockPuzzle().sample_batch(np.random.default_rng(0), 3, 500)
    has_two_goals = [
        len(set(episode.inputs[~episode.target_mask, :26].argmax(1))) == 2 for episode in episodes
    ]
    # Lesson 1 always has two goals, lesson 2 half the time, and lesson 3 never.
    assert np.mean(has_two_goals) == pytest.approx(0.1 * 0.75, abs=0.035)
