"""The encodings, by the value of the setting `encoding`."""

from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.cgp.encoding import CgpEncoding
from hyperntm.encodings.direct import DirectEncoding
from hyperntm.encodings.hyperneat.encoding import HyperNeatEncoding
from hyperntm.genome.base import BaseGenome

NETWORK_ENCODINGS: dict[str, type[Encoding]] = {
    "direct": DirectEncoding,
    "hyperneat": HyperNeatEncoding,
}
ENCODINGS: dict[str, type[Encoding | CgpEncoding]] = {"cgp": CgpEncoding, **NETWORK_ENCODINGS}


def create_encoding(machine: MachineSettings) -> Encoding | CgpEncoding:
    return ENCODINGS[machine.encoding].from_machine(machine)


def create_genome_encoding(genome: BaseGenome, bits: int | None = None) -> Encoding | CgpEncoding:
    """The encoding that runs `genome`, at its own size or at `bits`.

    Raises:
        InputError: The task is not available, or the genome does not fit it at that size.
    """
    encoding = create_encoding(genome.machine)  # finds a user's task by its hash, at its own size
    if bits is not None:
        encoding = create_encoding(genome.machine.replace(bits=bits))
    encoding.check_genome(genome)
    return encoding
