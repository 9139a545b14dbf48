"""The continuous T-maze (Greve et al. 2016): find the high reward, and again when it moves."""

from operator import not_
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from hyperntm.compiled.arrays import Floats
from hyperntm.compiled.jit import inline
from hyperntm.compiled.random import below
from hyperntm.tasks.base import Channels, InteractiveTask
from hyperntm.tasks.t_maze_curriculum import (
    COVERAGE,
    LIFETIME,
    PROBE,
    begin_curriculum,
    build_curriculum_variables,
    end_coverage_round,
    step_probe,
)
from hyperntm.tasks.t_maze_driving import (
    CORRIDOR,
    HIGH,
    INTERSECTION,
    LOW,
    RAY_COUNT,
    REWARD,
    ROUND_STEPS,
    SIZE,
    WALL,
    begin_round,
    move_agent,
)

DECAY = 0.9  # in shaped fitness, a round's weight relative to the previous one
TURN_COUNT = 3  # left, none and right


class TMaze(InteractiveTask):
    name: ClassVar[str] = "t-maze"
    recipe: ClassVar[str] = "t-maze-neat"
    maze: ClassVar[tuple[str, ...]] = ("G...G", "##.##", "##S##")
    rounds: ClassVar[int] = 10
    moves: ClassVar[tuple[int, int]] = (4, 7)  # the first and last round of the reward's move

    # It changes only the shaped fitness. Its default is not stored, so that run ids do not change.
    curriculum: bool = Field(False, exclude_if=not_)

    def inputs(self) -> Channels:
        return {"wall": RAY_COUNT, "reward": 1, "junction": 1}

    def outputs(self) -> Channels:
        return {"turn": TURN_COUNT}

    def cell_width(self) -> int:
        return 2

    def max_steps(self) -> int:
        return self.rounds * (ROUND_STEPS + 1)

    def world(self) -> dict[str, Any]:
        grid = np.full((SIZE, SIZE), "#")
        grid[1 : 1 + len(self.maze), 1 : 1 + len(self.maze[0])] = list(map(list, self.maze))
        is_open, goals = grid != "#", (grid == "G").sum()
        exits = _count_neighbours(is_open)
        tiles = np.where(is_open, np.where(exits > 2, INTERSECTION, CORRIDOR), WALL).astype(np.int8)
        tiles[grid == "G"] = range(goals)
        path_lengths = np.array(
            [_compute_path_lengths(is_open, tiles == goal) for goal in range(goals)]
        )
        return {
            "tiles": tiles.ravel(),
            "path_lengths": path_lengths.reshape(goals, -1),  # to each goal, from each tile
            "start_distance": path_lengths[0, grid == "S"].item(),
            "start": np.argwhere(grid == "S")[0, ::-1] + 0.5,
            "goals": goals,
            "rounds": self.rounds,
            "moves": self.moves,
            "last_visit": np.full(SIZE * SIZE, -1, np.int8),  # the last round, for each tile
            **dict.fromkeys(("x", "y", "score"), 0.0),
            **dict.fromkeys(("heading", "round", "steps", "visited", "min_distance"), 0),
            **dict.fromkeys(("first_high", "second_high", "move_round", "discovery_round"), 0),
            "candidate_goals": 0,  # a bit for each goal that the agent cannot rule out
            **dict.fromkeys(("is_round_over", "is_optimal"), False),
            "curriculum": self.curriculum,
            **build_curriculum_variables(goals, TURN_COUNT),
        }

    @staticmethod
    def reset(world: Any, inputs: Floats) -> None:
        """Episodes cycle through the ordered pairs of goals."""
        world.first_high = world.episode % world.goals
        goal_offset = 1 + world.episode // world.goals % (world.goals - 1)
        world.second_high = (world.first_high + goal_offset) % world.goals
        world.move_round = world.moves[0] + below(world.rng, world.moves[1] - world.moves[0] + 1)
        if world.guided:
            world.discovery_round = world.episode % world.goals
            world.move_round = world.discovery_round + 2 + below(world.rng, 3)
            world.rounds = world.move_round + world.goals + 1
        world.candidate_goals = (1 << world.goals) - 1
        begin_round(world, inputs)
        if world.guided and world.curriculum:
            begin_curriculum(world, inputs)

    @staticmethod
    def step(world: Any, outputs: Floats, inputs: Floats) -> tuple[float, bool]:
        if world.stage == PROBE:
            return step_probe(world, outputs, inputs)
        if world.is_round_over:  # the step that shows the reward
            if world.stage == COVERAGE:
                return end_coverage_round(world, inputs)
            return _end_round(world, inputs)
        tile = move_agent(world, outputs, inputs)
        if world.stage == COVERAGE:  # even a round that ends in a wall advances the counter
            inputs[REWARD] = LOW * world.is_round_over
        elif tile >= 0:
            inputs[REWARD] = _reach_goal(world, tile)
        return 0.0, False


class DoubleTMaze(TMaze):
    name: ClassVar[str] = "double-t-maze"
    recipe: ClassVar[str] = "double-t-maze-curriculum"
    maze: ClassVar[tuple[str, ...]] = ("G#####G", ".#####.", ".......", ".##.##.", "G##S##G")
    rounds: ClassVar[int] = 20
    moves: ClassVar[tuple[int, int]] = (7, 13)


def _compute_path_lengths(is_open: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Each tile's path length to `goal`, by breadth-first search. Walls get the maximum."""
    path_lengths, reached = np.zeros(goal.shape, np.int8), goal
    for _ in range(SIZE):
        path_lengths += ~reached
        reached = reached | is_open & (_count_neighbours(reached) > 0)
    return path_lengths


def _count_neighbours(tiles: np.ndarray) -> np.ndarray:
    return np.sum([np.roll(tiles, delta, axis) for delta in (-1, 1) for axis in (0, 1)], axis=0)


@inline
def _end_round(world: Any, inputs: Floats) -> tuple[float, bool]:
    if world.guided and not world.is_optimal:
        return 0.0 if world.stage == LIFETIME else _compute_shaped_fitness(world), True
    world.round += 1
    world.score, world.is_optimal = world.score + world.is_optimal, False
    if world.round == world.rounds:
        return world.score / world.rounds, True
    begin_round(world, inputs)
    return 0.0, False


@inline
def _reach_goal(world: Any, goal: int) -> float:
    """Score the round, update `candidate_goals`, and return the reward."""
    world.is_optimal = world.candidate_goals >> goal & 1
    if _is_high(world, goal):
        world.candidate_goals = 1 << goal
        return HIGH
    world.candidate_goals &= ~(1 << goal)
    if not world.candidate_goals:  # the high reward has moved
        world.candidate_goals = (1 << world.goals) - 1 - (1 << goal)
    return LOW


@inline
def _is_high(world: Any, goal: int) -> bool:
    if world.guided:  # scripted: found in a fixed round, and after the move in the last candidate
        is_before_move = world.discovery_round <= world.round < world.move_round
        return is_before_move or world.round >= world.rounds - 2
    return goal == (world.first_high if world.round < world.move_round else world.second_high)


@inline
def _compute_shaped_fitness(world: Any) -> float:
    """The shaped fitness of an episode that ends in its first suboptimal round.

    That round earns up to a half, for the tiles visited and for approaching a candidate goal.
    """
    explored = min(world.visited / (world.start_distance + 1), 1)
    progress = 1 - world.min_distance / world.start_distance
    shortfall = DECAY**world.round * (1 - (1 - DECAY) * (explored + progress) / 4)
    return (1 - shortfall) / (1 - DECAY**world.rounds)
