import json
from pathlib import Path

import pytest

from support.samples import SOLVED

PRINTING_TASK = """
from hyperntm.tasks.copy import Copy

print("loading")

class Verbose(Copy):
    def episode(self, rng, length):
        print("drawing")
        return super().episode(rng, length)
"""


@pytest.mark.parametrize(
    "command", [("evaluate", "--episodes=1", "--json"), ("export", "--json"), ("export",)]
)
def test_what_a_task_prints_stays_out_of_a_document(cli, command):
    Path("verbose.py").write_text(PRINTING_TASK)
    response = cli(*command, SOLVED, "--task", "verbose.py:Verbose")
    assert "Verbose" in json.dumps(response.json)
    assert "loading" in response.err
