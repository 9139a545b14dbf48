"""Training steps of PyPI's `dnc`, for `train_speed.py`. It runs in the peer's own environment.

It reads the sizes as JSON from its argument. For each line on standard input it takes one step,
and prints the CPU and wall seconds.
"""

import json
import sys
import time

import torch
from dnc import DNC

size = json.loads(sys.argv[1])
torch.set_num_threads(1)
torch.set_flush_denormal(True)  # as XLA does; subnormal arithmetic is slow
torch.manual_seed(0)
network = DNC(
    input_size=size["symbols"],
    hidden_size=size["hidden"],
    num_layers=1,
    num_hidden_layers=1,
    nr_cells=size["rows"],
    cell_size=size["width"],
    read_heads=size["read_heads"],
    batch_first=True,
)
optimiser = torch.optim.Adam(network.parameters(), 3e-3)
for _ in sys.stdin:
    symbols = torch.randint(size["symbols"], (size["batch"], size["steps"]))
    inputs = torch.nn.functional.one_hot(symbols, size["symbols"]).float()
    cpu, wall = time.process_time(), time.perf_counter()
    optimiser.zero_grad()
    outputs, _ = network(inputs, (None, None, None), reset_experience=True)
    torch.nn.functional.cross_entropy(outputs.flatten(0, 1), symbols.flatten()).backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    optimiser.step()
    print(time.process_time() - cpu, time.perf_counter() - wall, flush=True)
