"""File formats for genomes and sequences. Only `to_python` imports numba."""

import re

from hyperntm.formats import native, sharpneat
from hyperntm.formats.files import check_size, read_file
from hyperntm.formats.native import to_json
from hyperntm.formats.sequences import parse_sequences
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError
lazy from hyperntm.formats.python import to_python

__all__ = [
    "parse_genome",
    "parse_genomes",
    "parse_sequences",
    "read_file",
    "to_json",
    "to_python",
    "to_sharpneat",
]

# Formats that are mistaken for ours, by the start of the file.
_UNSUPPORTED_FORMATS = {
    # The input and output counts and then the connectivity, among comments.
    rb"(?:\s|#.*+)*+\d+[ \t]+\d+(?:\s|#.*+)++a?cyclic\b": (
        "this is a SharpNEAT 4 .net file, which is not supported; "
        "only SharpNEAT 2's XML and hyperntm's JSON are"
    ),
    rb"PK\x03\x04": "this is a zip or .npz archive, not a genome in JSON or SharpNEAT XML",
}


def parse_genome(
    data: bytes | str, network: int | None = None, bits: int | None = None
) -> BaseGenome:
    """The genome in our JSON or in SharpNEAT XML.

    `network` is the id of one of an XML file's networks; the default is the fittest. `bits` is
    the size of a direct controller whose XML does not give it, and is otherwise ignored.
    """
    if _is_xml(data):
        return sharpneat.parse_one(data, network, bits)
    if network is not None:
        raise InputError("a JSON genome holds one network, so there is none to select")
    return native.parse(data)


def parse_genomes(data: bytes | str) -> list[BaseGenome]:
    """Every genome of a file, in the file's order."""
    return [*sharpneat.parse_all(data)] if _is_xml(data) else [native.parse(data)]


def to_sharpneat(genome: BaseGenome) -> str:
    """One <Network> of SharpNEAT XML. Raises `InputError` for a genome that is not a network."""
    if not isinstance(genome, Genome):
        raise InputError("SharpNEAT XML cannot hold a cgp genome; export it as JSON")
    return sharpneat.to_sharpneat(genome)


def _is_xml(data: bytes | str) -> bool:
    """Whether the format is XML or else JSON. Raises `InputError` for a known other format."""
    check_size(data)
    encoded = data.encode(errors="replace") if isinstance(data, str) else data
    content = encoded.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")  # past byte-order marks
    for pattern, message in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, content):
            raise InputError(message)
    return content.startswith(b"<")
