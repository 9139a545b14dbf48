"""The T-mazes' curriculum: shaped fitness that selects memory first, and steering after it.

The optimal policy needs a counter that a low reward advances, modulo the goal count, and that a
high reward does not change. Scores from driving show no counter until the agent can also steer by
it. So the curriculum has three kinds of episode, in a cycle of EPISODE_CYCLE:

- A probe simulates rounds of a few steps, and reads the controller's state from its outputs.
- Coverage follows a hard probe, if that scores 1. It scores the goals that the states reach.
- A lifetime is an episode of the plain shaped fitness that scores 1 if it is perfect, and else 0.
"""

from typing import Any

import numpy as np

from hyperntm.compiled.arrays import Floats
from hyperntm.compiled.jit import inline
from hyperntm.compiled.random import below, uniform
from hyperntm.tasks.t_maze_driving import HIGH, JUNCTION, LOW, RAY_COUNT, REWARD, begin_round

NO_STAGE, PROBE, COVERAGE, LIFETIME = range(4)

# By episode index: six easy probes, four hard probes that lead to coverage, and two lifetimes.
UNGATED_PROBE, FIRST_COVERAGE, FIRST_LIFETIME, EPISODE_CYCLE = 0, 6, 10, 12
LOW_REWARD, HIGH_PROBABILITY, SENSOR_NOISE = range(3)  # the columns of PROBES
PROBES = np.array(
    [
        (0.4, 0.0, 0.0),  # UNGATED_PROBE: each step is a round, so the counter needs no write gate
        (0.4, 0.0, 0.0),  # a gate that tells 0.4 from 0 arises more often than one for LOW
        (0.4, 0.0, 0.3),
        (0.4, 0.0, 1.0),
        (LOW, 0.0, 1.0),
        (0.4, 0.4, 1.0),
        (LOW, 0.4, 1.0),  # the hard probe
    ]
)
PROBE_ROUNDS = 20  # enough that a controller driven by the random inputs seldom passes by chance
READOUT_STEP = 2  # of a round; the first steps have the start position's inputs
MIN_PROBE_STEPS, PROBE_STEP_RANGE = 4, 3  # a round has 4, 5 or 6 steps
# Two states count as equal or as distinct by the similarity of their outputs. The margin between
# the thresholds keeps a slowly drifting state from counting as both.
MIN_EQUAL_SIMILARITY, MAX_DISTINCT_SIMILARITY = 0.8, 0.5


def build_curriculum_variables(goal_count: int, output_count: int) -> dict[str, Any]:
    return {
        "stage": NO_STAGE,
        "start_distances": np.zeros(RAY_COUNT),
        "state_odds": np.zeros((goal_count, output_count)),  # the outputs at each counter value
        **dict.fromkeys(("probe_round", "probe_step", "probe_step_count"), 0),
        **dict.fromkeys(("counter", "distinct_pairs"), 0),
        "periods": 0b11 << goal_count - 1,  # a bit for each period that the states may yet have
    }


@inline
def begin_curriculum(world: Any, inputs: Floats) -> None:
    """Call this after `begin_round`, whose inputs it records."""
    world.stage = PROBE if world.episode % EPISODE_CYCLE < FIRST_LIFETIME else LIFETIME
    for ray in range(RAY_COUNT):
        world.start_distances[ray] = inputs[ray]
    if world.episode % EPISODE_CYCLE == UNGATED_PROBE:
        inputs[REWARD] = PROBES[UNGATED_PROBE, LOW_REWARD]


@inline
def step_probe(world: Any, outputs: Floats, inputs: Floats) -> tuple[float, bool]:
    """The first `goals` rounds record a state for each counter value, and all later rounds must
    repeat them. If they do, the score is the proportion of state pairs that are distinct.

    The period may also be `goals - 1`: mutations lead from a period of 2 to one of 4 by way of 3.
    """
    world.probe_step += 1
    is_ungated = world.episode % EPISODE_CYCLE == UNGATED_PROBE
    if is_ungated or world.probe_step == READOUT_STEP:
        if not _check_state(world, outputs):
            return 0.0, True
        if world.probe_round == PROBE_ROUNDS:
            return _end_probe(world)
        world.probe_step_count = MIN_PROBE_STEPS + below(world.rng, PROBE_STEP_RANGE)
    if is_ungated:
        world.probe_round, world.counter = world.probe_step, world.probe_step
    elif world.probe_step >= READOUT_STEP:
        _fill_probe_inputs(world, inputs)
    return 0.0, False


@inline
def end_coverage_round(world: Any, inputs: Floats) -> tuple[float, bool]:
    """After `goals` rounds, each goal earns as much for being approached as for being reached.

    Each episode omits another goal, so that lexicase selection keeps a lineage for each subset.
    """
    world.round += 1
    if world.round < world.goals:
        begin_round(world, inputs)
        return 0.0, False
    total = 0.0
    for goal in range(world.goals):
        distance = world.start_distance
        for tile_index in range(len(world.last_visit)):
            if world.last_visit[tile_index] >= 0:
                distance = min(distance, world.path_lengths[goal, tile_index])
        if goal != world.episode % world.goals:
            total += 1 - distance / world.start_distance + (distance == 0)
    return total / (4 * (world.goals - 1)), True


@inline
def _check_state(world: Any, outputs: Floats) -> bool:
    """Record or compare the state that `outputs` show. Return whether the probe can still score."""
    if world.probe_round < world.goals:
        for i in range(len(outputs)):
            world.state_odds[world.counter, i] = _compute_odds(outputs[i])
        for other in range(world.counter):
            similarity = _compute_similarity(world, other, outputs)
            world.distinct_pairs += similarity < MAX_DISTINCT_SIMILARITY
    for period in range(world.goals - 1, world.goals + 1):
        if world.periods >> period & 1:
            similarity = _compute_similarity(world, world.counter % period, outputs)
            world.periods ^= (similarity < MIN_EQUAL_SIMILARITY) << period
    return world.periods > 0 and (world.distinct_pairs > 0 or world.probe_round < world.goals - 1)


@inline
def _end_probe(world: Any) -> tuple[float, bool]:
    """A hard probe and its coverage are each worth a half."""
    score = 2 * world.distinct_pairs / (world.goals * (world.goals - 1))
    if world.episode % EPISODE_CYCLE < FIRST_COVERAGE:
        return score, True
    world.stage = COVERAGE
    return score / 2, score < 1


@inline
def _fill_probe_inputs(world: Any, inputs: Floats) -> None:
    """Random sensors, a reward with the last of them, and then the next round's start position."""
    probe = min(world.episode % EPISODE_CYCLE, FIRST_COVERAGE)
    remaining = world.probe_step_count - world.probe_step
    noise = PROBES[probe, SENSOR_NOISE] if remaining else 0.0
    for ray in range(RAY_COUNT):
        distance = world.start_distances[ray]
        inputs[ray] = distance + noise * (uniform(world.rng) - distance)
    inputs[JUNCTION], inputs[REWARD] = noise * below(world.rng, 2) if remaining > 1 else 0.0, 0
    if remaining == 1:
        world.probe_round += 1
        is_high = uniform(world.rng) < PROBES[probe, HIGH_PROBABILITY]
        if is_high and world.probe_round >= world.goals:
            inputs[REWARD] = HIGH
        else:
            inputs[REWARD], world.counter = PROBES[probe, LOW_REWARD], world.counter + 1
    elif not remaining:
        world.probe_step = 0


@inline
def _compute_similarity(world: Any, counter: int, outputs: Floats) -> float:
    """1 for equal outputs, falling exponentially with the L1 distance between their logits."""
    similarity = 1.0
    for i in range(len(outputs)):
        odds, recorded = _compute_odds(outputs[i]), world.state_odds[counter, i]
        similarity *= min(odds, recorded) / max(odds, recorded)
    return similarity


@inline
def _compute_odds(output: float) -> float:
    """The offsets keep the odds of a saturated output finite and positive."""
    return (output + 1e-30) / (1 - output + 1e-14)
