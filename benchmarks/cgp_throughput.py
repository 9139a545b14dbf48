"""Print the rollouts a CPU second of the `cgp` kernel on `reverse-string`, and the peak memory.

A rollout is one genome on 192 episodes: 64 of length 1 to 4, and 128 of length 5 to 16. The genomes
are those of real searches. Cache hits are not counted, and no rollout is aborted.
"""

import resource
import time

import numpy as np

from hyperntm import Evolution, resolve
from hyperntm.encodings.cgp.layout import build_layout
from hyperntm.rollout.bitsliced.evaluator import BitslicedEvaluator
from hyperntm.rollout.bitsliced.packing import pack_episodes
from hyperntm.tasks.registry import create_task


def main():
    settings = resolve(task="reverse-string", generations=20, stop=False)
    task, rng = create_task(settings), np.random.default_rng(0)
    lengths = [*rng.integers(1, 5, 64).tolist(), *rng.integers(5, 17, 128).tolist()]
    episodes = [task.episode(rng, length) for length in lengths]
    rollout_count = elapsed = 0
    for seed in range(10):
        with Evolution(settings, seed) as evolution:
            state, evaluator = evolution.begin(), None
            while not evolution.finished(state):
                state, _ = evolution.step(state)
                population = state.population
                layout = build_layout(population.champion.interface, population.shape)
                evaluator = evaluator or BitslicedEvaluator(layout)  # 20 generations, one shape
                batch = pack_episodes(layout.interface, episodes)  # a new object empties the cache
                start_time = time.process_time()
                evaluator.count_errors(population.genomes, batch)
                elapsed += time.process_time() - start_time
            rollout_count += evaluator.rollout_count
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{rollout_count / elapsed:,.0f} rollouts a CPU second; {peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
