import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

RELEASED_NAMES = {
    "hyperntm": """resolve evolve evaluate parse_genome to_json InputError SupervisedTask
        InteractiveTask Evolution.begin Evolution.finished Evolution.step Evolution.champion
        Settings.replace SupervisedTask.inputs SupervisedTask.outputs SupervisedTask.cell_width
        SupervisedTask.episode SupervisedTask.edge_episode InteractiveTask.world
        InteractiveTask.max_steps""",
    "hyperntm.evolution": "State.to_arrays State.from_arrays",
    "hyperntm.evaluation": "decode trace",
    "hyperntm.formats": "parse_genome parse_genomes parse_sequences to_json to_sharpneat",
    "hyperntm.compiled.random": "uniform below signed normal",
    "hyperntm.tasks.environment": "Environment.play",
    "hyperntm.differentiable.recipes": "resolve",
    "hyperntm.differentiable.trainer": "Trainer",
    "hyperntm.differentiable.evaluation": "Examiner.test",
}


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_released_names_are_importable_at_their_paths(module):
    if "differentiable" in module:
        pytest.importorskip("jax")
    for name in RELEASED_NAMES[module].split():
        assert callable(resolve_name(f"{module}:{name}"))


def test_the_examples_in_the_manual_run(capsys):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert capsys.readouterr().out.startswith("True 0.999")
    assert names["larger"].solved
