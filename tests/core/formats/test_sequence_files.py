import json

import pytest

from hyperntm.formats import parse_sequences
from hyperntm.validation.errors import InputError


def test_bit_strings_become_rows():
    first, second = parse_sequences('[["010", "111"],\r\n["100"]]'.encode("utf-8-sig"))
    assert first.tolist() == [[False, True, False], [True, True, True]]
    assert second.tolist() == [[True, False, False]]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "not a JSON list"),
        ({"sequences": [["0"]]}, "not a JSON list"),
        (["010"], "sequence 1 is not a list"),
        ([["0"], []], "sequence 2 is not a list"),
        ([["0"] * 10_001], "1 to 10,000"),
        ([["010"], ["111", "01"]], "sequence 2, vector 2 has 2 bits, but the first has 3"),
        ([["020"]], "not a string of 0s and 1s"),
        ([[""]], "not a string of 0s and 1s"),
        ([[101]], "not a string of 0s and 1s"),
    ],
)
def test_bad_sequences_are_located(document, cause):
    with pytest.raises(InputError, match=cause):
        parse_sequences(json.dumps(document).encode())
