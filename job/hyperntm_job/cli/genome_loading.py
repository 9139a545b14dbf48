"""The genome that a command's argument and options name."""

import dataclasses
from typing import NamedTuple

from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.environments.episodes import EnvironmentSource
from hyperntm.genome.base import BaseGenome
from hyperntm.recipes.loader import merge_layers
from hyperntm.tasks.registry import create_task
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.lookup import find_genome
from hyperntm_job.cli import options
from hyperntm_job.store import open_store
lazy from hyperntm.environments.registry import import_environment
lazy from hyperntm.evaluation.returns.champions import load_source


class BoundGenome(NamedTuple):
    genome: BaseGenome
    source: EnvironmentSource | None  # if the command names an environment or its options
    task_differs: bool
    is_unfinished: bool  # it is the best so far of an unfinished run


def load_genome(
    name: str,
    store: str | None,
    task: str | None,
    env: str | None,
    network: int | None,
    bits: int | None,
    assignments: list[str] | None,
) -> BoundGenome:
    """The genome, with `--task`, `--bits` and `--set` applied to its machine settings.

    In an environment, `options` are the environment's, and the genome keeps its own.
    """
    values = options.parse_overrides(assignments, bits=bits)
    if fixed := values.keys() & {"task", "task_hash", "encoding", "env", "spaces"}:
        raise InputError(
            f"--set cannot change a genome's {min(fixed)}; --task or --env names another task"
        )
    if env is not None:
        import_environment(env)  # rebuilding a damaged champion may need it
    loaded = find_genome(name, open_store(store), task, network, bits)
    values, machine = merge_layers([values]), loaded.genome.machine
    keywords = values.pop("options", {}) if env is not None or machine.spaces else {}
    genome = apply_overrides(loaded.genome, values) if values or task else loaded.genome
    is_unfinished = loaded.unfinished is not None
    if env is None and not keywords:
        return BoundGenome(genome, None, loaded.task_differs, is_unfinished)
    source = load_source(genome, env, machine.replace(options=keywords).options)
    differs = (source.name, source.task_hash) != (machine.task, machine.task_hash)
    return BoundGenome(genome, source, differs, is_unfinished)


def apply_overrides(genome: BaseGenome, values: dict) -> BaseGenome:
    create_task(genome.machine)  # finds a user's task by its hash, under its own options
    machine = genome.machine.parse(merge_layers([genome.machine.model_dump(), values]))
    genome = dataclasses.replace(genome, machine=machine)
    create_genome_encoding(genome)
    return genome
