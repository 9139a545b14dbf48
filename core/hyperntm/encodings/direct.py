"""The direct encoding: the genome is the controller."""

from hyperntm.compiled.arrays import Precision
from hyperntm.encodings.base import Decoder, Encoding
lazy from hyperntm.network.construction import NetworkBuilder


class DirectEncoding(Encoding):
    functions = ("sigmoid",)
    is_scalable = False

    @property
    def genome_shape(self) -> tuple[int, int]:
        return self.spec.layout.input_count, self.spec.layout.output_count

    def create_decoder(self, precision: Precision, batch_size: int, max_genes: int) -> Decoder:
        return NetworkBuilder(precision, self.genome_shape, batch_size, max_genes)
