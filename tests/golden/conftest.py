import json
import shlex
import shutil
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parent


@pytest.fixture
def run_command(cli):
    """Run a recorded command line, with its inputs at the recorded relative paths."""
    shutil.copytree(GOLDEN / "inputs", "inputs")

    def run(command, *arguments):
        command = command.replace("../data", shlex.quote(str(GOLDEN.parent / "data")))
        return cli(*shlex.split(command), *arguments, "--json")

    return run


@pytest.fixture(scope="session")
def expected():
    return json.loads((GOLDEN / "expected.json").read_text())
