"""The interactive tasks against their definitions, with policies that see only the inputs."""

import math
from itertools import permutations
from statistics import fmean

import numpy as np
import pytest

from hyperntm.tasks.environment import Environment
from hyperntm.tasks.season import Season
from hyperntm.tasks.t_maze import DoubleTMaze, TMaze
from hyperntm.tasks.t_maze_curriculum import PROBE


class SeasonPolicy:
    """Eats each food until that is punished, and from then on refuses it."""

    def __init__(self, forgets=False):
        self.avoided, self.forgets, self.season = set(), forgets, 0

    def __call__(self, inputs):
        *foods, _, punishment = inputs
        food = foods.index(1)
        if self.forgets and self.season != (season := 2 * food // len(foods)):
            self.avoided, self.season = set(), season
        if punishment:
            self.avoided.add(food)
        return food not in self.avoided


@pytest.mark.parametrize("foods", [2, 4, 16])
def test_season_policies_score_what_the_definition_predicts(foods):
    environment = Environment(Season(foods=foods))
    for key in range(5):
        assert environment.play(SeasonPolicy(), key=key) == 1
        assert (
            environment.play(lambda _: 0.71, key=key)
            == environment.play(lambda _: 0.29, key=key)
            == 0.5
        )
        assert (
            environment.play(lambda _: 0.7, key=key)
            == environment.play(lambda _: 0.3, key=key)
            == 0
        )
        # Wrong about half of the foods on the first day of 4 seasons, of 28 days that count.
        assert environment.play(SeasonPolicy(forgets=True), key=key) == pytest.approx(1 - 2 / 28)


def test_an_episode_shows_each_food_once_a_day_with_feedback_at_the_fourth_step():
    environment, poisonous_sets, orders = Environment(Season(foods=4)), set(), set()
    for key in range(100):
        observations = []
        environment.play(
            lambda inputs, observations=observations: observations.append(inputs) or 1, key=key
        )
        shown = np.reshape(
            observations, (3, 2, 5, 4, 4, 10)
        )  # year, season, day, food, step, channel
        foods, (rewarded, punished) = shown[..., :8].argmax(-1), np.moveaxis(shown[..., 8:], -1, 0)
        assert (shown[..., :8].sum(-1) == 1).all()
        assert (foods == foods[..., :1]).all()
        assert (np.sort(foods[..., 0]) == np.arange(8).reshape(2, 1, 4)).all()
        assert (rewarded + punished == [0, 0, 0, 1]).all()
        poisonous_sets.add(frozenset(foods[punished == 1]))
        orders.add(tuple(foods[1, 0, 2, :, 0]))
    assert {len(diet) for diet in poisonous_sets} == {4}
    assert len(poisonous_sets) > 30  # of 36
    assert len(orders) > 20  # of 24


# The route to each goal, as tiles east and north of the start.
ROUTES = {
    TMaze: [[(0, 2), (x, 2)] for x in (-2, 2)],
    DoubleTMaze: [[(0, 2), (x, 2), (x, y)] for y in (4, 0) for x in (-3, 3)],
}
LEFT, AHEAD, RIGHT = np.eye(3)


class MazePolicy:
    """Steers by dead reckoning. `choose` selects a goal, given each past (goal, reward)."""

    def __init__(self, maze, choose):
        self.routes, self.choose, self.history, self.log = ROUTES[maze], choose, [], []
        self.start_round()

    def start_round(self):
        self.goal = self.choose(self.history, len(self.routes))
        self.route, self.position, self.heading = list(self.routes[self.goal]), np.zeros(2), 0

    def __call__(self, inputs):
        self.log.append((self.position, self.heading, inputs))
        if inputs[3]:
            self.history.append((self.goal, inputs[3]))
            self.start_round()
            return AHEAD
        if math.dist(self.position, self.route[0]) < 0.3:
            self.route.pop(0)
        bearing = math.degrees(math.atan2(*(self.route[0] - self.position)))
        turn = np.clip(round(((bearing - self.heading + 180) % 360 - 180) / 22), -1, 1)
        self.heading += 22 * turn
        self.position = self.position + 0.1 * compute_direction(self.heading)
        return (LEFT, AHEAD, RIGHT)[turn + 1]


def compute_direction(heading):
    return np.array([math.sin(math.radians(heading)), math.cos(math.radians(heading))])


def choose_optimal_goal(history, goals):
    goal, reward = history[-1] if history else (0, 1)
    return goal if reward == 1 else (goal + 1) % goals


@pytest.mark.parametrize(("maze", "moves"), [(TMaze, range(4, 8)), (DoubleTMaze, range(7, 14))])
def test_maze_policies_score_what_the_definition_predicts(maze, moves):
    environment, rounds, pairs = Environment(maze()), maze.rounds, []
    goals = range(len(ROUTES[maze]))
    for episode in range(len(goals) * (len(goals) - 1)):
        perfect = MazePolicy(maze, choose_optimal_goal)
        assert environment.play(perfect, episode, episode) == 1
        highs = [goal for goal, reward in perfect.history if reward == 1]
        pairs.append((highs[0], highs[-1]))
        moved = perfect.history.index((highs[0], 0.1))
        assert moved in moves

        # A fixed goal scores until it has been seen to be low, and after it is seen high.
        expected = {highs[0]: moved + 1, highs[-1]: rounds - moved}.get(0, 1) / rounds
        assert environment.play(MazePolicy(maze, lambda *_: 0), episode, episode) == pytest.approx(
            expected
        )
    assert sorted(pairs) == list(permutations(goals, 2))


@pytest.mark.parametrize(("maze", "moves"), [(TMaze, range(4, 8)), (DoubleTMaze, range(7, 14))])
def test_the_reward_moves_in_any_round_of_its_range(maze, moves):
    environment, values = Environment(maze()), []
    for key in range(300):
        environment.reset(0, key)
        values.append(int(environment.world["move_round"][0]))
    assert set(values) == set(moves)
    assert fmean(values) == pytest.approx(fmean(moves), abs=0.4)


def test_the_season_guide_shortens_an_episode_and_still_gives_the_optimal_policy_1():
    environment = Environment(Season())
    assert environment.play(SeasonPolicy(), 1, guided=True) == 1
    assert environment.steps <= 96


@pytest.mark.parametrize("maze", [TMaze, DoubleTMaze])
def test_the_maze_guide_makes_the_optimal_policy_search_every_goal_and_gives_it_1(maze):
    environment, goals, stays = Environment(maze()), len(ROUTES[maze]), set()
    for key in range(24):
        perfect = MazePolicy(maze, choose_optimal_goal)
        assert environment.play(perfect, key, key, guided=True) == 1
        rewards = [reward for _, reward in perfect.history]
        stays.add(stay := rewards.count(1) - 2)
        assert rewards == [0.1] * (key % goals) + [1] * stay + [0.1] * (goals - 1) + [1] * 2
    assert stays == {2, 3, 4}


def test_the_maze_guide_ranks_policies_by_how_far_they_get():
    def cycle_goals(history, goals):
        return len(history) % goals

    def keep_first_high_goal(history, goals):
        found = [goal for goal, reward in history if reward == 1]
        return found[0] if found else len(history)

    environment = Environment(DoubleTMaze())
    choices = (lambda *_: 0), cycle_goals, keep_first_high_goal, choose_optimal_goal
    policies = [lambda _: LEFT, lambda _: AHEAD, *(MazePolicy(DoubleTMaze, c) for c in choices)]
    scores = [environment.play(policy, episode=2, guided=True) for policy in policies]
    assert scores == sorted(set(scores))


class CounterPolicy:
    """A counter that a low reward advances. In a probe it shows as the level of the outputs.

    In the maze, the policy drives to `goals[counter]` as `MazePolicy` does.
    """

    def __init__(self, environment, goals, holds=True, min_reward=0.05):
        self.environment, self.goals, self.counter = environment, goals, 0
        self.holds, self.min_reward, self.driver = holds, min_reward, None

    def __call__(self, inputs):
        level = (1 + self.counter) / 6  # as in the machine, a write shows from the next step on
        if inputs[3] > self.min_reward and not (self.holds and inputs[3] == 1):
            self.counter = (self.counter + 1) % len(self.goals)
        if self.environment.world["stage"] == PROBE:
            return np.full(3, level)
        maze = type(self.environment.task)
        self.driver = self.driver or MazePolicy(maze, lambda *_: self.goals[self.counter])
        return self.driver(inputs)


def score_curriculum(maze, goals, **policy):
    """The scores of the easy probes, of the hard probes with coverage, and of the lifetimes."""
    environment = Environment(maze(curriculum=True))
    scores = [
        environment.play(CounterPolicy(environment, goals, **policy), episode, episode, guided=True)
        for episode in range(12)
    ]
    return scores[:6], scores[6:10], scores[10:]


@pytest.mark.parametrize("maze", [TMaze, DoubleTMaze])
def test_the_curriculum_gives_the_optimal_policy_1(maze):
    assert score_curriculum(maze, range(len(ROUTES[maze]))) == ([1] * 6, [1] * 4, [1] * 2)


@pytest.mark.parametrize(
    ("goals", "policy", "easy", "hard"),
    [
        ([0], {}, [0] * 6, 0),
        ([0, 1], {}, [4 / 6] * 6, 2 / 6),  # 4 of the 6 pairs of states are distinct
        ([0, 1, 2], {}, [5 / 6] * 6, 5 / 12),
        ([0, 1, 2, 3, 0], {}, [0] * 6, 0),
        ([0, 1, 2, 3], {"holds": False}, [1, 1, 1, 1, 1, 0], 0),
        ([0, 1, 2, 3], {"min_reward": 0.2}, [1, 1, 1, 1, 0, 1], 0),
    ],
)
def test_the_probes_score_each_part_of_the_counter(goals, policy, easy, hard):
    assert score_curriculum(DoubleTMaze, goals, **policy)[:2] == (easy, [hard] * 4)


def test_coverage_omits_one_goal_in_each_episode():
    _, coverage, lifetimes = score_curriculum(DoubleTMaze, [0, 1, 2, 2])
    missed_goal = (1 - 2 / 7) / 2  # the agent passes 2 tiles from it, and starts 7 from it
    assert sorted(coverage) == pytest.approx([0.5 + (2 + missed_goal) / 6] * 3 + [1])
    assert lifetimes == [0, 0]


def test_a_controller_that_remembers_its_sensors_fails_the_probes():
    def store_junction(inputs):
        history.append(inputs[4])
        return np.full(3, 0.2 + 0.6 * sum(history[-4:-3]))

    environment = Environment(DoubleTMaze(curriculum=True))
    for key in range(50):
        history = []
        assert environment.play(store_junction, 3 + key % 7, key, guided=True) == 0


def test_the_curriculum_changes_no_unguided_episode():
    logs = []
    for curriculum in False, True:
        policy = MazePolicy(DoubleTMaze, lambda history, goals: len(history) % goals)
        score = Environment(DoubleTMaze(curriculum=curriculum)).play(policy, 3, 3)
        logs.append((score, [inputs.tolist() for *_, inputs in policy.log]))
    assert logs[0] == logs[1]


def test_a_round_ends_in_a_wall():
    environment = Environment(DoubleTMaze())
    assert environment.play(lambda _: AHEAD) == 0
    assert environment.steps in (20 * (25 + 1), 20 * (26 + 1))  # the wall is 2.5 tiles ahead


def test_a_round_ends_at_twenty_steps_for_each_tile_visited():
    """Endless left turns make a circle about half a tile wide, which must fit in the start tile."""
    environment = Environment(TMaze())
    environment.reset()
    environment.world["x"] += 0.25
    while not environment.world["is_round_over"]:
        environment.step(LEFT)
    assert (environment.steps, environment.world["visited"]) == (20, 1)
    assert environment.step(LEFT).tolist() == environment.reset().tolist()


def test_sensors_agree_with_intersecting_each_ray_and_each_wall():
    values = np.pad(list(map(list, DoubleTMaze.maze)), 1, constant_values="#")
    rows, columns = np.nonzero(values == "#")
    centres = np.column_stack([columns - 4, 5 - rows])
    policy = MazePolicy(DoubleTMaze, lambda history, goals: len(history) % goals)
    Environment(DoubleTMaze()).play(policy)
    for position, heading, inputs in policy.log[:300]:
        for angle, sensed in zip((-45, 0, 45), inputs, strict=False):
            ray = compute_direction(heading + angle) + 1e-15
            near, far = np.sort([(centres + side - position) / ray for side in (-0.5, 0.5)], axis=0)
            enters, leaves = near.max(axis=1), far.min(axis=1)
            if abs(enters - leaves).min() > 1e-6:  # not exactly through a corner
                nearest = enters[(enters < leaves) & (leaves > 0)].min()
                assert 3 * sensed == pytest.approx(min(nearest, 3), abs=1e-6)
        if abs(position % 1 - 0.5).min() > 1e-6:
            assert inputs[4] == (position.round().tolist() in ([-3, 2], [0, 2], [3, 2]))
