"""The size limits of docs/settings.md. Each lies above real use."""

MAX_BITS = 1_000_000
MAX_LENGTH = 10_000
MAX_EPISODES = 100_000
MAX_SEED = 2**63 - 1
MAX_THREADS = 1024

MAX_GENES = 1_000_000  # in a genome
MAX_WEIGHT = 1e6
MAX_TAPE_VALUES = 210_000_000  # steps times cell width: at most 13 GB, if the head never returns

MAX_CIRCUIT_CHANNELS = 2**16  # that a cgp genome addresses one by one, or that its search has
MAX_POSSIBLE_LINKS = 2**24  # in a controller that is evolved: about 2,000 bits
MAX_POPULATION_GENES = 2**25  # in the first generation
MAX_POPULATION_SCORES = 2**28  # genomes times episodes
MAX_TRAINING_VALUES = 2**27  # episodes times length times inputs
