"""A genome's controller as equations, without what cannot affect its outputs."""

from hyperntm.encodings.base import Encoding
from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.evaluation.explanation.circuits import explain_circuit
from hyperntm.evaluation.explanation.equations import Equation, Explanation
from hyperntm.evaluation.explanation.networks import explain_network
from hyperntm.evaluation.inspection import decode
from hyperntm.genome.base import BaseGenome

__all__ = ["Equation", "Explanation", "explain"]


def explain(genome: BaseGenome, bits: int | None = None) -> Explanation:
    """One equation for each neuron that can affect an output, at the genome's size or at `bits`.

    Raises:
        InputError: The task is not available, or the genome does not fit it at that size.
    """
    encoding = create_genome_encoding(genome, bits)
    if isinstance(encoding, Encoding):
        return explain_network(encoding.spec, decode(genome, bits))
    return explain_circuit(encoding.resize_circuit(genome))
