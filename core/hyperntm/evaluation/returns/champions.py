"""One genome of any encoding in an environment."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from hyperntm.config.limits import MAX_EPISODES, MAX_SEED
from hyperntm.encodings.base import Encoding
from hyperntm.environments.episodes import (
    EnvironmentSource,
    EpisodeRunner,
    SequentialPolicy,
    derive_episode_seeds,
)
from hyperntm.environments.registry import (
    EnvironmentReference,
    bind_environment,
    import_environment,
    open_environment,
)
from hyperntm.environments.spaces import adopt_scaling
from hyperntm.evaluation.machines import Machine, load_machine
from hyperntm.evaluation.returns.players import EpisodeRequest, NetworkPlayer
from hyperntm.evaluation.sampling import RandomStream
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import Genome
from hyperntm.tasks.base import Episode
from hyperntm.validation.errors import InputError, check_range


def load_source(
    genome: BaseGenome,
    env: EnvironmentReference | None = None,
    options: Mapping[str, Any] | None = None,
) -> EnvironmentSource:
    """The genome's own environment, or `env` under the genome's input scaling.

    `options` are added to the genome's, which apply to its own environment only.

    Raises:
        InputError: The environment is not available, or its channels do not fit the genome.
    """
    machine, options = genome.machine, dict(options or {})
    if isinstance(env, EnvironmentSource):
        return env
    if env is None:
        return open_environment(machine, options)
    if machine.env and (not isinstance(env, str) or import_environment(env) == machine.task):
        options = machine.options | options
    source, loaded = bind_environment(env, options)[1], load_machine(genome)
    actual = loaded.input_count, sum(loaded.outputs.values())
    expected = source.spaces["observation"]["channels"], source.spaces["action"]["channels"]
    if actual != expected:
        raise InputError(
            f"a genome with {actual[0]} inputs and {actual[1]} outputs does not fit environment "
            f"{source.name!r}, which needs {expected[0]} and {expected[1]}"
        )
    return source._replace(spaces=adopt_scaling(source.spaces, machine))


def list_test_seeds(episodes: int, seed: int) -> list[int]:
    """Raises `InputError` if an argument is out of range."""
    check_range("episodes", episodes, 1, MAX_EPISODES)
    check_range("the seed", seed, 0, MAX_SEED)
    return derive_episode_seeds((RandomStream.TEST, seed), episodes)


def play_genome(genome: BaseGenome, source: EnvironmentSource, seeds: list[int]) -> np.ndarray:
    """Return an `OUTCOME` for each seed. `source` comes from `load_source`."""
    machine = load_machine(genome)
    if isinstance(machine.controller, Encoding) and machine.input_dtype is np.float64:
        genomes = GenomeBatch.concatenate(cast(Genome, genome).genes)
        request = EpisodeRequest(genomes, np.zeros(len(seeds), int), np.array(seeds))
        with NetworkPlayer(machine.controller, source) as player:
            return player.play_request(request)
    return _play_sequentially(machine, source, seeds, lambda _: None)


def record_episode(genome: BaseGenome, source: EnvironmentSource, seed: int) -> Episode:
    """The inputs of the first test episode of `seed`. It has no targets."""
    rows: list[np.ndarray] = []
    _play_sequentially(load_machine(genome), source, list_test_seeds(1, seed), rows.append)
    targets = np.zeros((len(rows), source.spaces["action"]["channels"]))
    return Episode(np.array(rows), targets, np.zeros(len(rows), bool))


def check_no_sizes(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name} has no meaning in an environment")


def _play_sequentially(
    machine: Machine,
    source: EnvironmentSource,
    seeds: list[int],
    callback: Callable[[np.ndarray], object],
) -> np.ndarray:
    stepper = machine.create_stepper()

    def compute_outputs(inputs: np.ndarray) -> np.ndarray:
        callback(inputs)
        return stepper.step(inputs.astype(machine.input_dtype))

    with EpisodeRunner(source) as runner:
        return runner.play_episodes(SequentialPolicy(compute_outputs, stepper.reset), seeds)
