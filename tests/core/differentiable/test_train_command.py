import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.validation.errors import InputError


def format_overrides(**settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


LSTM = [
    "train",
    "--model=lstm",
    "--bits=2",
    "--json",
    *format_overrides(hidden=8, max_length=2, validate_every=10),
]


def test_a_dnc_learns_a_small_copy_task(cli):
    overrides = format_overrides(
        max_length=2, hidden=16, rows=4, width=4, validate_every=50, check_episodes=1000, patience=1
    )
    command = ["train", "--bits=2", "--steps=1000", *overrides, "--set=learning_rate=0.02"]
    result = cli(*command, "--json").json
    assert (result["solved"], result["error"]) == (True, 0)
    assert result["chance"] == pytest.approx(0.5, abs=0.05)
    assert "The DNC solved copy" in cli(*command).out
    [row] = cli("runs", "--where=model=dnc", "--json").json
    assert (row["run_id"], row["status"]) == (result["run_id"], "finished")

    for name in result["run_id"], result["champion"]:
        assert cli("evaluate", name, "--episodes=50", "--json").json["error"] == 0
    longer = ["evaluate", result["run_id"], "--length=10", "--episodes=32", "--json"]
    assert cli(*longer, "--set=rows=128").json["error"] == result["length-10.error"]
    assert cli(*longer).json["error"] != result["length-10.error"]
    assert "not 'hidden'" in cli("evaluate", result["run_id"], "--set=hidden=3").refusal
    assert "lessons 1 to 1" in cli("evaluate", result["run_id"], "--set=lesson=2").refusal

    assert cli("report", "--out=page.html", "--save=parts").code == 0
    figures = {path.stem for path in Path("parts").glob("*.svg")}
    assert figures == {"trained-curves", "accuracy", "weightings-1"}

    weightings = np.load(Path(result["champion"]).with_name("weightings.npz"))
    assert (weightings["write"].shape, weightings["read"].shape) == ((6, 4), (6, 1, 4))


def test_resuming_with_a_larger_budget_gives_an_identical_model(cli):
    cli(*LSTM, "--steps=15")
    resumed, uninterrupted = (
        cli(*LSTM, "--steps=30"),
        cli(*LSTM, "--steps=30", "--store=other", "--db=sqlite:///other.db"),
    )
    assert "15" in resumed.err
    assert (
        Path(resumed.json["champion"]).read_bytes()
        == Path(uninterrupted.json["champion"]).read_bytes()
    )


def test_joint_babi_reports_bidirectionality_and_the_substituted_task(cli):
    for task, split in product(range(1, 21), ("train", "test")):
        edition = "en" if (task, split) == (3, "train") else "en-10k"
        answer = "cup" if (task, split) == (3, "test") else "pen"
        Path("data", edition).mkdir(parents=True, exist_ok=True)
        Path(f"data/{edition}/qa{task}_toy_{split}.txt").write_text(f"1 What?\t{answer}\t1\n" * 2)
    command = ["train", "--model=lstm", "--task=babi", "--data=data", "--steps=10"]
    command += format_overrides(
        hidden=4, backward_hidden=2, optimiser="adam", learning_rate=0.1, warmup_steps=0
    )
    assert "fallback_edition" in cli(*command).refusal
    command.append("--set=options.fallback_edition=en")
    output, result = cli(*command).out, cli(*command, "--json").json
    assert "The bidirectional LSTM" in output
    assert "backward_hidden = 2, sentence_steps = true" in output
    assert result["aids"][:2] == ["backward_hidden", "sentence_steps"]
    assert "5.00%; 0.00% without task 3" in output
    assert (result["bidirectional"], result["failed_tasks"]) == (True, [3])
    assert (result["mean_error"], result["mean_error_without_substituted"]) == (0.05, 0)


def test_a_diverging_run_stops_and_keeps_its_best_weights(cli):
    result = cli(*LSTM, "--set=learning_rate=1e30")
    assert "diverged" in result.json["note"]
    assert (result.json["solved"], result.json["steps"] < 30) == (False, True)
    model = TrainedModel.from_bytes(Path(result.json["champion"]).read_bytes())
    assert max(abs(weight).max() for weight in model.weights.values()) < 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model=gru", "'lstm', 'ntm' or 'dnc'"),
        ("--task=traversl", "did you mean 'traversal'"),
        ("--task=babi-1", "--data"),
        ("--task=traversal --bits=3", "no size in bits"),
        ("--recipe=robust", "unknown training recipe"),
        ("--set=hiden=3", "did you mean 'hidden'"),
        ("--set=rows=2048 --set=batch=1000", "a batch would need"),
        ("--task=traversal --set=lessons=200/10/1,3/2/1 --set=batch=4096", "a batch would need"),
        ("--set=hidden=2048 --set=layers=8", "weights; the limit"),
        ("--task=shortest-path --set=backward_hidden=8", "would see in advance"),
        ("--set=teacher_forcing=true", "applies to shortest path, not"),
        ("--set=max_story_tokens=10", "applies to bAbI"),
        ("--task=traversal --set=planning_hints=true", "applies to shortest path and inference"),
        ("--task=block-puzzle --set=lessons=3/2/1", "applies to the graph tasks"),
        ("--task=traversal --set=lessons=3/2", "'3/2' is not NODES/DEGREE/LENGTH"),
        ("--task=traversal --set=lessons=9-3/2/1", "nodes must be an ascending range"),
        ("--task=inference --set=lessons=3/2/6", "length must be an ascending range within 1-5"),
        ("--task=shortest-path --set=lessons=3/2/2", "has a query of length 2"),
        ("--set=shards=3", "not a multiple of shards"),
        ("--set=decay_start=5", "without decay_steps"),
        ("--steps=0", "steps"),
        ("--seed=-1", "seed"),
    ],
)
def test_invalid_input_is_rejected_before_anything_is_written(cli, arguments, message):
    assert message in cli("train", *arguments.split()).refusal
    assert not list(Path().glob("*/**/runs"))


def test_an_invalid_model_file_is_rejected(tmp_path):
    np.savez(tmp_path / "other.npz", about=np.arange(3))
    for data in b"", b"text", (tmp_path / "other.npz").read_bytes():
        with pytest.raises(InputError, match="not a trained model"):
            TrainedModel.from_bytes(data)


def test_the_missing_jax_error_names_the_extra():
    script = "import sys; sys.modules['jax'] = None; from hyperntm_job.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "train"], capture_output=True, text=True)
    assert result.returncode == 2
    assert "[train]" in result.stderr


def test_runs_with_different_lessons_are_not_compared(cli):
    command = "train --task=traversal --model=lstm --steps=1 --set=hidden=2 --set=optimiser=adam"
    for lessons, seed in product(("3/2/1", "4/2/1"), "01"):
        assert "lessons = " in cli(*command.split(), f"--set=lessons={lessons}", "--seed", seed).out
    rows = cli("compare", "--by=lessons", "--json").json
    assert {(row["p_value"], "different lessons" in row["note"]) for row in rows} == {(None, True)}
