"""The season task (Lüders et al. 2017): learn and retain which foods are poisonous."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from hyperntm.compiled.arrays import Floats, Ints
from hyperntm.compiled.jit import inline
from hyperntm.compiled.random import below
from hyperntm.tasks.base import Channels, InteractiveTask

YEARS, SEASONS, DAYS = 3, 2, 5
MAX_FOODS = 16  # in a season
STEPS_PER_FOOD, SCORED_STEP = 4, 2  # the steps of one food, and the index of the scored one
EAT_THRESHOLD, AVOID_THRESHOLD = 0.7, 0.3
REWARD, PUNISHMENT = -2, -1  # the last two inputs


class Season(InteractiveTask):
    name: ClassVar[str] = "season"
    recipe: ClassVar[str] = "season-hyperneat"

    foods: int = Field(2, ge=2, le=MAX_FOODS, multiple_of=2)

    def inputs(self) -> Channels:
        # The foods are aligned with the key, and punishment with the write control.
        return {"food": SEASONS * self.foods, "reward": [(0.75, 1)], "punishment": [(0, 1)]}

    def outputs(self) -> Channels:
        return {"eat": [(1, -1)]}  # aligned with the last value read

    def cell_width(self) -> int:
        return SEASONS * self.foods

    def max_steps(self) -> int:
        return YEARS * SEASONS * DAYS * self.foods * STEPS_PER_FOOD

    def world(self) -> dict[str, Any]:
        return {
            "foods": self.foods,
            "poisonous": np.zeros(SEASONS * MAX_FOODS, bool),
            "food_order": np.arange(MAX_FOODS),  # today's order of the season's foods
            "days": DAYS,
            "day": 0,
            "order_index": 0,
            "food": 0,
            "food_step": 0,
            "total_reward": 0.0,
        }

    @staticmethod
    def reset(world: Any, inputs: Floats) -> None:
        if world.guided:
            # With five days to a season, forgetting the last one still scores 0.93.
            world.days = 1 + world.episode % 2
        for season in range(SEASONS):
            _shuffle(world.food_order, world.foods, world.rng)
            for i in range(world.foods // 2):
                world.poisonous[season * world.foods + world.food_order[i]] = True
        _present_food(world, inputs)

    @staticmethod
    def step(world: Any, outputs: Floats, inputs: Floats) -> tuple[float, bool]:
        if world.food_step == SCORED_STEP:
            output, is_poisonous = outputs[0], world.poisonous[world.food]
            is_correct = output < AVOID_THRESHOLD if is_poisonous else output > EAT_THRESHOLD
            inputs[REWARD], inputs[PUNISHMENT] = is_correct, not is_correct
            is_first_exposure = world.day in (0, world.days)
            # Shaped fitness grows with the output's distance from the wrong action.
            reward = abs(is_poisonous - output) if world.guided else is_correct
            world.total_reward += reward * (not is_first_exposure)
        world.food_step += 1
        if world.food_step < STEPS_PER_FOOD:
            return 0.0, False

        inputs[world.food] = inputs[REWARD] = inputs[PUNISHMENT] = 0
        world.food_step, world.order_index = 0, world.order_index + 1
        if world.order_index == world.foods:
            world.order_index, world.day = 0, world.day + 1
        if world.day == YEARS * SEASONS * world.days:
            return world.total_reward / ((world.day - SEASONS) * world.foods), True
        _present_food(world, inputs)
        return 0.0, False


@inline
def _present_food(world: Any, inputs: Floats) -> None:
    if world.order_index == 0:
        _shuffle(world.food_order, world.foods, world.rng)
    season = world.day // world.days % SEASONS
    world.food = season * world.foods + world.food_order[world.order_index]
    inputs[world.food] = 1


@inline
def _shuffle(items: Ints, count: int, rng: Ints) -> None:
    for i in range(1, count):
        j = below(rng, i + 1)
        items[i], items[j] = items[j], items[i]
