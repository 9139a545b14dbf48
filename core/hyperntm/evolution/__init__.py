"""The generation loop: ask an algorithm for genomes, evaluate them, and tell it their scores."""

lazy from hyperntm.evolution.loop import Evolution, EvolutionResult, evolve
lazy from hyperntm.evolution.state import Metrics, State

__all__ = ["Evolution", "EvolutionResult", "Metrics", "State", "evolve"]
