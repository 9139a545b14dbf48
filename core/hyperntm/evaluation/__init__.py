"""Evaluating genomes: whole populations for selection, and single genomes exactly."""

lazy from hyperntm.evaluation.exact import Evaluation, evaluate
lazy from hyperntm.evaluation.explanation import Explanation, explain
lazy from hyperntm.evaluation.graphs import DecodedNetwork
lazy from hyperntm.evaluation.inspection import decode, trace
lazy from hyperntm.evaluation.traces import Trace

__all__ = [
    "DecodedNetwork",
    "Evaluation",
    "Explanation",
    "Trace",
    "decode",
    "evaluate",
    "explain",
    "trace",
]
