"""Evolve networks with an external memory.

settings = hyperntm.resolve("robust", bits=9)
champion = hyperntm.evolve(settings, seed=0).champion
hyperntm.evaluate(champion, bits=1000, length=100).fitness
"""

lazy from hyperntm.config.settings import Settings
lazy from hyperntm.evaluation import evaluate
lazy from hyperntm.evolution import Evolution, evolve
lazy from hyperntm.formats import parse_genome, to_json
lazy from hyperntm.genome.genome import Genome
lazy from hyperntm.optimizer import Optimizer
lazy from hyperntm.policy import Policy
lazy from hyperntm.recipes import resolve
lazy from hyperntm.tasks.base import InteractiveTask, SupervisedTask
lazy from hyperntm.validation.errors import InputError

__all__ = [
    "Evolution",
    "Genome",
    "InputError",
    "InteractiveTask",
    "Optimizer",
    "Policy",
    "Settings",
    "SupervisedTask",
    "evaluate",
    "evolve",
    "parse_genome",
    "resolve",
    "to_json",
]
