"""One file in `hyperntm/algorithms/` is all that a new algorithm needs."""

from pathlib import Path

import numpy as np
import pytest

from hyperntm import Evolution, InputError, algorithms, evolve, resolve
from support.algorithms.hill_climbing import __file__ as algorithm_file

RUN = (
    "run",
    "--set=algorithm=hill_climbing",
    "--set=step_size=0.5",
    "--bits=2",
    "--no-stop",
    "--json",
)


@pytest.fixture(autouse=True)
def _add_algorithm_file(monkeypatch):
    """As if the file had been copied into the package's directory."""
    monkeypatch.setattr(
        algorithms, "__path__", [*algorithms.__path__, str(Path(algorithm_file).parent)]
    )


def test_it_runs_resumes_and_appears_in_stats(cli):
    shorter = cli(*RUN, "--generations=10").json
    resumed = cli(*RUN, "--generations=40")
    uninterrupted = cli(*RUN, "--generations=40", "--store=other").json
    assert "Resuming after 10 generations" in resumed.err
    assert (shorter["evaluations"], resumed.json["evaluations"]) == (10 * 20, 40 * 20)
    assert Path(resumed.json["champion"]).read_text() == Path(uninterrupted["champion"]).read_text()

    assert cli("run", "--bits=2", "--generations=2").code == 0
    rows = cli("stats", "--by=algorithm", "--json").json
    assert {row["algorithm"]: row["runs"] for row in rows} == {"hill_climbing": 1, "neat": 1}
    assert len(cli("runs", "--where=algorithm=neat", "--json").json) == 1


def test_it_has_only_its_own_settings():
    with pytest.raises(InputError, match="unknown setting 'species'"):
        resolve(algorithm="hill_climbing", species=3)
    with pytest.raises(InputError, match="choose from cgp, cma, hill_climbing, neat"):
        resolve(algorithm="base")
    with pytest.raises(InputError, match="has other settings"):
        Evolution(resolve().replace(algorithm="hill_climbing"))


@pytest.mark.parametrize("recipe", ["robust", "paper-seeded", "season-neat"])
def test_tell_receives_a_score_for_each_genome_and_episode(recipe, monkeypatch):
    settings, received = resolve(recipe, population=30, generations=1), []
    algorithm = algorithms.registry.get_algorithm("neat")
    tell = algorithm.tell
    monkeypatch.setattr(algorithm, "tell", lambda *args: received.append(args[2]) or tell(*args))
    evolve(settings, threads=2)
    ((mean, per_episode),) = received
    assert per_episode.shape == (30, settings.episodes)
    assert len(np.unique(per_episode)) > 1
    assert per_episode.mean(axis=1) == pytest.approx(mean, abs=1e-6)
