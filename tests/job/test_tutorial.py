"""The tutorial and the README's example work as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def find_blocks(page, header_pattern):
    return re.findall(rf"```{header_pattern}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_script(script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.check_output(
        ["sh", "-ec", script], env=os.environ | {"PATH": path}, text=True
    )


def test_the_tutorial_deploys_a_working_policy():
    page = "docs/tutorial.md"
    for name, source in find_blocks(page, 'python title="(.*?)"'):
        Path(name).write_text(source)
    output = run_script("".join(find_blocks(page, "sh")))
    assert "Fitness 10.000000" in output
    assert output.endswith(*find_blocks(page, "text"))


def test_the_readmes_task_is_solved_and_exported():
    Path("task.py").write_text(*find_blocks("README.md", "python"))
    command, *others = find_blocks("README.md", "sh")[1].splitlines()
    run_id = re.search(r"[0-9a-f]{16}-\d+", run_script(command))[0]
    assert "is_odd = " in run_script("\n".join(others).replace("RUN", run_id))
    program = "import machine; p = machine.Policy(); print([int(*p.step([b])) for b in (1, 0, 1)])"
    assert run_script(f"python -c '{program}'") == "[1, 1, 0]\n"
