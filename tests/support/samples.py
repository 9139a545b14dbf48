"""Where the sample genomes and sequences are."""

import os
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"
SOLVED = DATA / "genomes" / "cppn-solved-00.xml"
CONTROLLER = DATA / "genomes" / "neat-3-bits-00.xml"

# The paper's own champions are under the GPL, so they are not in this repository.
REFERENCE = Path(os.environ.get("HYPERNTM_TEST_DATA", "")) / "reference"
needs_reference = pytest.mark.skipif(
    not os.environ.get("HYPERNTM_TEST_DATA"), reason="HYPERNTM_TEST_DATA is not set"
)
