"""Copy sequences: a JSON list of sequences, each a list of bit strings."""

import numpy as np

from hyperntm.config.limits import MAX_BITS, MAX_EPISODES, MAX_LENGTH
from hyperntm.formats.files import check_size, load_json
from hyperntm.validation.errors import InputError

EXPECTED_FORMAT = 'a JSON list of sequences, such as [["010", "111"], ["000"]]'


def parse_sequences(data: bytes | str) -> list[np.ndarray]:
    """Boolean arrays of shape (length, bits), all with the same number of bits."""
    check_size(data)
    document = load_json(data, EXPECTED_FORMAT)
    if not isinstance(document, list) or not document:
        raise InputError(f"not {EXPECTED_FORMAT}")
    if len(document) > MAX_EPISODES:
        raise InputError(f"{len(document):,} sequences exceed the limit of {MAX_EPISODES:,}")
    sequences, bits = [], 0
    for number, vectors in enumerate(document, 1):
        if not isinstance(vectors, list) or not 0 < len(vectors) <= MAX_LENGTH:
            raise InputError(f"sequence {number} is not a list of 1 to {MAX_LENGTH:,} bit strings")
        for position, vector in enumerate(vectors, 1):
            location = f"sequence {number}, vector {position}"
            if not isinstance(vector, str) or not vector or vector.strip("01"):
                raise InputError(f"{location} is {vector!r:.40}, not a string of 0s and 1s")
            bits = bits or len(vector)
            if len(vector) != bits:
                raise InputError(f"{location} has {len(vector)} bits, but the first has {bits}")
        if bits > MAX_BITS:
            raise InputError(f"{bits:,} bits exceed the limit of {MAX_BITS:,}")
        digits = np.frombuffer("".join(vectors).encode(), np.uint8)
        sequences.append(digits.reshape(-1, bits) == ord("1"))
    return sequences
