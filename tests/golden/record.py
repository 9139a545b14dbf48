"""Record what a release computes and stores, through its command line alone.

Usage: python record.py OUTPUT_DIRECTORY, with that release installed. See README.md.
"""

import hashlib
import json
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

INPUTS = Path(__file__).parent / "inputs"
HYPERNTM = [sys.executable, "-m", "hyperntm_job"]

SHORT = "--generations 25 --no-stop --set population=60"
EVOLUTION_COMMANDS = [
    "run",
    "run --bits 5 --seed 1",
    *(f"run --recipe paper-{name} --bits 3 {SHORT}" for name in ("seeded", "unseeded", "neat")),
    *(f"run --recipe paper-{name} --bits 3 {SHORT}" for name in ("text", "text-neat")),
    *(
        f"run --recipe {task}-{encoding} {SHORT}"
        for task in ("repeat-copy", "associative-recall", "season", "t-maze", "double-t-maze")
        for encoding in ("neat", "hyperneat")
    ),
    f"run --recipe paper-neat --bits 9 {SHORT}",  # begins by simplifying
    f"run --recipe hyperneat --bits 2 --set hidden_layers=[3,2] {SHORT}",
    "run --recipe neat --bits 2 --generations 200 --set population=40 --set restart_after=15",
    "run --recipe paper-seeded --bits 3 --generations 200 --no-stop --set population=30"
    " --set sampling=fixed --set add_node=0.2 --set add_link=0.3",  # alternates both phases
    "run --from ../data/genome-version-1.json --bits 17 --generations 10 --set population=60",
]
USER_TASK_COMMANDS = [
    f"run --task inputs/reverse.py:Reverse --recipe robust --bits 3 {SHORT}",
    f"run --task inputs/cue.py:Cue --recipe neat {SHORT}",
]
TINY = "--set hidden=8 --set rows=8 --set width=4 --set batch=4 --set validation_episodes=32"
TRAINING = f"--steps 20 --set validate_every=5 {TINY}"
TRAINING_COMMANDS = [
    f"train --model dnc --bits 2 {TRAINING}",
    f"train --model ntm --bits 2 --set optimiser=rmsprop --set layer_norm=false {TRAINING}",
    f"train --model lstm --task babi-1 --data inputs/babi {TRAINING}",
    f"train --model lstm --task traversal {TRAINING}",
    f"train --model lstm --task block-puzzle --set imitation_steps=10 {TRAINING}",
]
INTERRUPTED_COMMANDS = [
    "run --recipe paper-seeded --bits 2 --generations 1200 --no-stop --set population=30",
    "run --recipe season-neat --generations 800 --no-stop --set population=20",
    f"train --model dnc --bits 2 --seed 1 --steps 600 --no-stop --set validate_every=50 {TINY}",
]


def build_arguments(command, store):
    storage = ["--store", str(store), "--db", f"sqlite:///{store}/hyperntm.db", "--json"]
    return [*shlex.split(command), *storage]


def run_command(command, store):
    arguments = [*HYPERNTM, *build_arguments(command, store)]
    return json.loads(subprocess.check_output(arguments, cwd=INPUTS.parent))


def summarize_run(document):
    """The parts of a `run --json` or `train --json` document, and of its files, that are pinned."""
    champion = Path(document["champion"])
    with np.load(champion.with_name("curve.npz")) as archive:
        curve = {name: archive[name] for name in archive if name != "format"}
    result = {k: v for k, v in document.items() if k not in ("champion", "search_cpu_seconds")}
    if champion.suffix == ".npz":
        return {"result": result, "curve": {name: curve[name].tolist() for name in curve}}
    genome = json.loads(champion.read_bytes())
    return {
        "result": result,
        "champion_sha256": hashlib.sha256(champion.read_bytes()).hexdigest(),
        "links_sha256": hashlib.sha256(json.dumps(genome["links"]).encode()).hexdigest(),
        "curve_sha256": {name: hashlib.sha256(curve[name].tobytes()).hexdigest() for name in curve},
    }


def interrupt_command(command, store):
    """Send SIGTERM as soon as the run has a checkpoint."""
    existing = set(store.glob("runs/*/checkpoints/*.npz"))
    arguments = [*HYPERNTM, *build_arguments(command, store), "--checkpoint-seconds=0.1"]
    with subprocess.Popen(arguments, cwd=INPUTS.parent) as process:
        while process.poll() is None and set(store.glob("runs/*/checkpoints/*.npz")) <= existing:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 75, command


def record_results(store):
    groups = {
        "evolution": EVOLUTION_COMMANDS,
        "user_tasks": USER_TASK_COMMANDS,
        "training": TRAINING_COMMANDS,
        "interrupted": INTERRUPTED_COMMANDS,
    }
    return {
        group: {command: summarize_run(run_command(command, store)) for command in commands}
        for group, commands in groups.items()
    }


def record_store(store):
    for command in EVOLUTION_COMMANDS[4], USER_TASK_COMMANDS[0], TRAINING_COMMANDS[0]:
        run_command(command, store)
    for command in INTERRUPTED_COMMANDS:
        interrupt_command(command, store)
    run_command("study run inputs/finished.toml --jobs 1", store)
    (stage,) = run_command("study freeze inputs/unfinished.toml", store)
    run_command(f"worker {stage['manifest']} --index 1", store)
    return {
        "runs": run_command("runs", store),
        "stats": run_command("stats --study finished", store),
    }


def main(output_directory):
    with tempfile.TemporaryDirectory() as scratch:
        expected = record_results(Path(scratch))
    store = Path("/var/tmp/hyperntm-golden")  # the database keeps this path in champions' addresses
    store.mkdir()
    expected["store"] = record_store(store)
    shutil.move(store, output_directory / "store")
    (output_directory / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
