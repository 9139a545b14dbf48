"""The agent's motion and sensors in a T-maze, for one round."""

from typing import Any

import numpy as np

from hyperntm.compiled.arrays import Floats
from hyperntm.compiled.jit import inline

TURN_ANGLE, SPEED, SENSOR_RANGE = 22, 0.1, 3.0  # degrees, and tiles
ROUND_STEPS, STEPS_PER_TILE = 99, 20
HIGH, LOW = 1.0, 0.1
RAY_COUNT = 3
REWARD, JUNCTION = 3, 4  # inputs, after the rays' distances

# The mazes lie on a grid of one size, inside a wall. A tile is a goal's index, or one of these.
SIZE = 12
WALL, CORRIDOR, INTERSECTION = -3, -2, -1

# A unit vector for each whole degree clockwise from north, as (column, row). Rounding removes
# the last digits, in which systems' sines differ.
_ANGLES = np.radians(np.arange(360))
DIRECTIONS = np.column_stack([np.sin(_ANGLES), -np.cos(_ANGLES)]).round(10)
# How far a ray in that direction goes to cross one column, and one row.
STRIDES = 1 / np.maximum(abs(DIRECTIONS), 1e-30)


@inline
def begin_round(world: Any, inputs: Floats) -> None:
    world.x, world.y = world.start[0], world.start[1]
    world.heading = world.steps = world.visited = 0
    world.is_round_over, world.min_distance, inputs[REWARD] = False, world.start_distance, 0
    _enter_tile(world, inputs)


@inline
def move_agent(world: Any, outputs: Floats, inputs: Floats) -> int:
    """Turn, move, update the sensor inputs and `is_round_over`, and return the agent's tile."""
    if outputs[0] >= max(outputs[1], outputs[2]):
        world.heading = _rotate_heading(world.heading, -TURN_ANGLE)
    elif outputs[2] > outputs[1]:
        world.heading = _rotate_heading(world.heading, TURN_ANGLE)
    world.x += SPEED * DIRECTIONS[world.heading, 0]
    world.y += SPEED * DIRECTIONS[world.heading, 1]
    world.steps += 1
    tile = _enter_tile(world, inputs)
    is_timed_out = world.steps >= min(ROUND_STEPS, STEPS_PER_TILE * world.visited)
    world.is_round_over = tile >= 0 or tile == WALL or is_timed_out
    return tile


@inline
def _enter_tile(world: Any, inputs: Floats) -> int:
    """Record the visit to the agent's tile, fill the sensor inputs, and return the tile."""
    tile_index = int(world.y) * SIZE + int(world.x)
    tile = world.tiles[tile_index]
    if world.last_visit[tile_index] != world.round:
        world.visited, world.last_visit[tile_index] = world.visited + 1, world.round
        for goal in range(world.goals):
            if world.candidate_goals >> goal & 1:
                world.min_distance = min(world.min_distance, world.path_lengths[goal, tile_index])
    for ray in range(RAY_COUNT):
        heading = _rotate_heading(world.heading, 45 * (ray - 1))
        inputs[ray] = 0.0 if tile == WALL else _cast_ray(world, tile_index, heading) / SENSOR_RANGE
    inputs[JUNCTION] = tile == INTERSECTION
    return tile


@inline
def _cast_ray(world: Any, tile_index: int, heading: int) -> float:
    """Follow a ray from one tile's border to the next (Amanatides and Woo 1987)."""
    east, south = DIRECTIONS[heading, 0] >= 0, DIRECTIONS[heading, 1] >= 0
    across, down = STRIDES[heading, 0], STRIDES[heading, 1]
    x, y = world.x - int(world.x), world.y - int(world.y)
    to_column, to_row = (1 - x if east else x) * across, (1 - y if south else y) * down
    while True:
        distance = min(to_column, to_row)
        if to_column < to_row:
            tile_index, to_column = tile_index + (1 if east else -1), to_column + across
        else:
            tile_index, to_row = tile_index + (SIZE if south else -SIZE), to_row + down
        if distance >= SENSOR_RANGE or world.tiles[tile_index] == WALL:
            return min(distance, SENSOR_RANGE)


@inline
def _rotate_heading(heading: int, delta: int) -> int:
    heading += delta
    return heading + 360 * ((heading < 0) - (heading >= 360))
