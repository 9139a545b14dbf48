import shutil
from pathlib import Path

import pytest

SMALL = ("--bits", 2, "--generations", 3, "--set", "population=20", "--threads", 1)


@pytest.fixture
def start_run(cli):
    """Finish a small run, and return its id."""
    return lambda *arguments: cli("run", *SMALL, "--json", *arguments).json["run_id"]


@pytest.fixture
def interrupt_run(cli, monkeypatch):
    """Run a command, interrupt its search after `steps`, and return the run's id."""
    from hyperntm_job.execution import worker
    from hyperntm_job.runtime.errors import Interrupted

    open_search = worker.open_search

    def interrupt(steps, *arguments):
        run_ids = []

        def open_limited_search(spec, *rest):
            search = open_search(spec, *rest)
            step, remaining = search.step, iter(range(steps))

            def step_or_interrupt(state):
                if next(remaining, None) is None:
                    raise Interrupted
                return step(state)

            search.step = step_or_interrupt
            run_ids.append(spec.run_id)
            return search

        with monkeypatch.context() as patch:
            patch.setattr(worker, "open_search", open_limited_search)
            response = cli(*arguments)
        assert response.code == 75, response.err
        return run_ids[0]

    return interrupt


@pytest.fixture
def golden_store():
    """The store of release 0.1.0, as the default store."""
    return shutil.copytree(Path(__file__).parents[2] / "golden/store", Path("hyperntm-data"))
