"""neat-python driving a plain Python tape on copy: `python benchmarks/peer_neat.py BITS`.

Prints its evaluations a CPU second over two generations, with `paper-neat`'s network and work.
"""

import random
import sys
import tempfile
import time
from typing import Any

import neat

BITS = int(sys.argv[1])
WIDTH = BITS + 3
GENES = "".join(
    f"""
{gene}_init_mean = {mean}
{gene}_init_stdev = {spread}
{gene}_init_type = gaussian
{gene}_min_value = -10
{gene}_max_value = 10
{gene}_mutate_power = 1
{gene}_mutate_rate = {spread / 200}
{gene}_replace_rate = 0"""
    for gene, mean, spread in [("weight", 0, 2), ("bias", 0, 2), ("response", 1, 0)]
)
CONFIG = f"""
[NEAT]
fitness_criterion = max
fitness_threshold = 2
no_fitness_termination = True
pop_size = 100
reset_on_extinction = False
seed = 0
[DefaultGenome]
num_inputs = {2 + BITS + WIDTH}
num_outputs = {BITS + WIDTH + 5}
num_hidden = 0
feed_forward = True
initial_connection = full_direct
activation_default = sigmoid
activation_options = sigmoid
activation_mutate_rate = 0
aggregation_default = sum
aggregation_options = sum
aggregation_mutate_rate = 0
compatibility_disjoint_coefficient = 1
compatibility_weight_coefficient = 0.5
conn_add_prob = 0.09
conn_delete_prob = 0.05
node_add_prob = 0.0005
node_delete_prob = 0
enabled_default = True
enabled_mutate_rate = 0
single_structural_mutation = False
structural_mutation_surer = default
{GENES}
[DefaultSpeciesSet]
compatibility_threshold = 30
[DefaultStagnation]
species_fitness_func = max
max_stagnation = 100
species_elitism = 1
[DefaultReproduction]
elitism = 1
survival_threshold = 0.2
min_species_size = 1
"""


def score_copy_episode(network: Any, length: int) -> float:
    vectors = [[random.getrandbits(1) for _ in range(BITS)] for _ in range(length)]
    blank = [0] * BITS
    input_steps = [[1, 0, *blank], *([0, 0, *vector] for vector in vectors), [0, 1, *blank]]
    tape, head, total = [[0.0] * WIDTH], 0, 0.0
    for step, inputs in enumerate(input_steps + [[0, 0, *blank]] * length):
        outputs = network.activate(inputs + tape[head])
        key, (write, jump, *shifts) = outputs[BITS:-5], outputs[-5:]
        if write >= 0.5:
            tape[head] = key
        if jump >= 0.5:
            distances = [sum(abs(a - b) for a, b in zip(key, c, strict=True)) / WIDTH for c in tape]
            head = distances.index(min(distances)) if min(distances) <= 0.5 else len(tape) - 1
        head += shifts.index(max(shifts)) - 1
        if not 0 <= head < len(tape):
            head = max(head, 0)
            tape.insert(head, [0.0] * WIDTH)
        if step >= len(input_steps):
            pairs = zip(outputs, vectors[step - len(input_steps)], strict=False)
            total += sum(max(0, 1 - 4 * abs(output - bit)) for output, bit in pairs)
    return total / BITS / length


def evaluate_population(genomes: Any, config: Any) -> None:
    for _, genome in genomes:
        network = neat.nn.FeedForwardNetwork.create(genome, config)
        genome.fitness = (
            sum(score_copy_episode(network, random.randint(1, 10)) for _ in range(50)) / 50
        )
        scored.append(genome.fitness)


with tempfile.NamedTemporaryFile("w") as file:
    print(CONFIG, file=file, flush=True)
    classes = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
    population = neat.Population(neat.Config(*classes, neat.DefaultStagnation, file.name))
scored: list[float] = []
start_time = time.process_time()
population.run(evaluate_population, 2)
print(len(scored) / (time.process_time() - start_time))
