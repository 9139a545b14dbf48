"""neat-python on a Gymnasium environment with discrete actions, for environment_results.py.

It has a population of 150, a usual configuration for small control tasks, and one episode for
each genome. Each generation's best genome is validated by hyperntm's own rule.
"""

import tempfile
import time
from typing import Any

import gymnasium
import neat
import numpy as np

from hyperntm.evolution.returns import (
    BATCH_FACTOR,
    MIN_VALIDATION_EPISODES,
    RARE_FAILURE_EPISODES,
    ReturnSample,
)

GENES = "".join(
    f"""
{gene}_init_mean = {mean}
{gene}_init_stdev = {deviation}
{gene}_init_type = gaussian
{gene}_min_value = -30
{gene}_max_value = 30
{gene}_mutate_power = 0.5
{gene}_mutate_rate = {rate}
{gene}_replace_rate = {0.1 * deviation}"""
    for gene, mean, deviation, rate in [
        ("weight", 0, 1, 0.8),
        ("bias", 0, 1, 0.7),
        ("response", 1, 0, 0),
    ]
)
CONFIG = """
[NEAT]
fitness_criterion = max
fitness_threshold = 0
no_fitness_termination = True
pop_size = 150
reset_on_extinction = True
seed = {seed}
[DefaultGenome]
num_inputs = {inputs}
num_outputs = {outputs}
num_hidden = 0
feed_forward = {feed_forward}
initial_connection = full_direct
activation_default = sigmoid
activation_options = sigmoid
activation_mutate_rate = 0
aggregation_default = sum
aggregation_options = sum
aggregation_mutate_rate = 0
compatibility_disjoint_coefficient = 1
compatibility_weight_coefficient = 0.5
conn_add_prob = 0.5
conn_delete_prob = 0.5
node_add_prob = 0.2
node_delete_prob = 0.2
enabled_default = True
enabled_mutate_rate = 0.01
single_structural_mutation = False
structural_mutation_surer = default
{genes}
[DefaultSpeciesSet]
compatibility_threshold = 3
[DefaultStagnation]
species_fitness_func = max
max_stagnation = 20
species_elitism = 2
[DefaultReproduction]
elitism = 2
survival_threshold = 0.2
min_species_size = 2
"""


def solve_with_neat_python(
    env: str, target: float, limit: float, seed: int, is_recurrent: bool = False
) -> dict:
    start_time, rng = time.process_time(), np.random.default_rng(seed)
    environment: Any = gymnasium.make(env, disable_env_checker=True)
    network_class = neat.nn.RecurrentNetwork if is_recurrent else neat.nn.FeedForwardNetwork
    sizes = {
        "inputs": environment.observation_space.shape[0],
        "outputs": environment.action_space.n,
    }
    with tempfile.NamedTemporaryFile("w") as file:
        text = CONFIG.format(seed=seed, feed_forward=not is_recurrent, genes=GENES, **sizes)
        print(text, file=file, flush=True)
        classes = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
        config = neat.Config(*classes, neat.DefaultStagnation, file.name)

    def play_episode(genome: Any, episode_seed: int) -> float:
        network, total = network_class.create(genome, config), 0.0
        observation, terminated, truncated = environment.reset(seed=episode_seed)[0], False, False
        while not (terminated or truncated):
            outputs = network.activate(observation.tolist())
            action = outputs.index(max(outputs))
            observation, reward, terminated, truncated, _ = environment.step(action)
            total += reward
        return total

    def evaluate_population(genomes: Any, _: Any) -> None:
        nonlocal sample, failure
        episode_seed = int(rng.integers(2**31))
        for _, genome in genomes:
            genome.fitness = play_episode(genome, episode_seed)
        best, sample = max((g for _, g in genomes), key=lambda g: g.fitness), ReturnSample()
        failure = min(genome.fitness for _, genome in genomes)
        while not sample.size or (
            sample.mean >= target and not sample.reaches_target(target, failure)
        ):
            if sample.size >= RARE_FAILURE_EPISODES:
                break
            missing = MIN_VALIDATION_EPISODES - sample.size
            count = (
                min(missing, BATCH_FACTOR * sample.size or 2) if missing > 0 else sample.size // 2
            )
            seeds = rng.integers(2**31, size=count).tolist()
            sample = sample.extend(np.array([play_episode(best, each) for each in seeds]))

    population, sample, failure = neat.Population(config), ReturnSample(), 0.0
    while not sample.reaches_target(target, failure) and time.process_time() - start_time < limit:
        population.run(evaluate_population, 1)
    return {
        "solved": sample.reaches_target(target, failure),
        "seconds": time.process_time() - start_time,
    }
