"""The command line: parsing and printing."""

import sys
from typing import NoReturn

from hyperntm_job.cli.process import run_process
lazy from hyperntm_job.cli.app import invoke


def main() -> NoReturn:
    run_process(lambda: invoke(sys.argv[1:]))  # the import of `invoke` can be interrupted too
