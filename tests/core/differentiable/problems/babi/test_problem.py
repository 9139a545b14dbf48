"""Reading bAbI, on synthetic stories and, if it is available, on the official archive."""

import tarfile
from itertools import product

import numpy as np
import pytest

from hyperntm.differentiable import problems
from hyperntm.differentiable.problems.babi import stories
from hyperntm.differentiable.problems.babi.encoding import StoryEncoder
from hyperntm.differentiable.problems.babi.problem import BabiProblem
from hyperntm.differentiable.recipes import resolve
from hyperntm.differentiable.settings import TrainingSettings, list_aids
from hyperntm.differentiable.trainer import Trainer
from hyperntm.validation.errors import InputError
from hyperntm_job.studies.plan import load_study

TEXT = (
    "1 Ada took the pen.\n2 Ada took the cup.\n3 What has Ada? \tpen,cup\t1 2\n"
    "4 Ada left the pen.\n5 What has Ada?\tcup\t2\n"
    "1 Bo took the cup.\n2 What has Bo?\tcup\t1\n"
)


def write_dataset(root, data=None, edition="en-10k"):
    (root / "tasks" / edition).mkdir(parents=True)
    for split in "train", "test":
        (root / "tasks" / edition / f"qa8_lists_{split}.txt").write_bytes(data or TEXT.encode())
    return root / "tasks"


def resolve_babi(data):
    return resolve("babi-single", data, task="babi-8")


def test_a_question_is_correct_only_when_all_its_words_are(tmp_path):
    problem, _ = problems.create_problem(resolve_babi(data := write_dataset(tmp_path)), data)
    words = np.array(list(problem.symbols))
    _, story = problem.sample_held_out("test", None, 1, 0)
    text = " ".join(words[story.inputs.argmax(1)])
    assert text.endswith("the cup . what has ada ? - - ada left the pen . what has ada ? -")
    answers = story.targets.argmax(2)
    assert words[answers[story.target_mask, 0]].tolist() == ["pen", "cup", "cup"]
    assert story.count_errors(answers) == (0, 2)
    assert story.count_errors(story.sample_baseline_answers(None)) == (1, 2)  # "cup" each time
    assert story.count_errors(answers * 0) == (2, 2)
    [training_story], [validation_story] = problem.splits["train"], problem.splits["validation"]
    assert training_story != validation_story


@pytest.mark.parametrize("sentence_steps", [False, True])
def test_pauses_precede_each_answer_and_keep_the_questions_apart(tmp_path, sentence_steps):
    settings = resolve_babi(data := write_dataset(tmp_path))
    settings = settings.replace(sentence_steps=sentence_steps, pause_steps=2)
    problem, _ = problems.create_problem(settings, data)
    _, story = problem.sample_held_out("test", None, 1, 0)
    answer_steps = [5, 6, 11] if sentence_steps else [16, 17, 29]
    assert np.flatnonzero(story.target_mask).tolist() == answer_steps
    pauses = [step - offset for step in answer_steps[::2] for offset in (2, 1)]
    assert np.flatnonzero(~story.inputs.any(1)).tolist() == pauses
    assert story.count_errors(story.targets.argmax(2)) == (0, 2)
    assert problem.estimate_max_steps(1) == len(story.inputs)


def test_a_sentence_step_has_all_words_and_those_near_either_end():
    words = ["a", "b", "c", "d", "e", ".", "-"]
    encoder = StoryEncoder({word: index for index, word in enumerate(words)}, sentence_steps=True)
    inputs, answer_steps = encoder.encode_tokens("a b c d e . e a a - -".split())
    inputs = inputs.reshape(4, 3, len(words))
    assert inputs[0].tolist() == [
        [1, 1, 1, 1, 1, 1, 0],
        [1, 0.5, 0, 0, 0, 0, 0],
        [0, 0, 0, 0.5, 1, 1, 0],
    ]
    assert inputs[1, 0].tolist() == [2, 0, 0, 0, 1, 0, 0]  # it has no question mark
    assert answer_steps.tolist() == [2, 3]


def test_the_default_recipe_leaves_the_named_ones_unchanged(tmp_path):
    data = write_dataset(tmp_path)
    default = resolve(None, data, task="babi-8")
    assert default == resolve("extended-babi-single", data, task="babi-8")
    assert "sentence_steps" in list_aids(default.to_stored())
    assert not list_aids(resolve("paper-babi", data, task="babi-8").to_stored())


def test_only_training_stories_are_cut_and_only_after_a_whole_answer(tmp_path):
    data = write_dataset(tmp_path)

    def get_answers(limit):
        problem, _ = problems.create_problem(
            resolve_babi(data).replace(max_story_tokens=limit), data
        )
        assert problem.splits["test"][-1][1].answers == ["pen", "cup", "cup"]
        [(_, story)] = problem.splits["train"]
        return len(story.tokens), story.answers

    assert get_answers(26) == get_answers(100) == (26, ["pen", "cup", "cup"])
    assert get_answers(16) == get_answers(25) == (16, ["pen", "cup"])
    with pytest.raises(InputError, match="leaves task 8 no question"):
        get_answers(15)


def test_settings_are_independent_of_the_storage_format(tmp_path):
    clean = write_dataset(tmp_path / "clean")
    windows = ("\ufeff" + TEXT.upper().replace("\n", " \r\n\r\n")).encode()
    with tarfile.open(archive := tmp_path / "babi.tar.gz", "w:gz") as file:
        file.add(clean, "tasks_1-20_v1-2")
    for data in (
        archive,
        clean.parent,
        clean / "en-10k",
        write_dataset(tmp_path / "windows", windows),
    ):
        assert resolve_babi(data) == resolve_babi(clean)
    assert {path.name for path in tmp_path.iterdir()} == {"clean", "windows", "babi.tar.gz"}

    edited = write_dataset(tmp_path / "edited", TEXT.replace("pen", "key").encode())
    assert resolve_babi(edited) != resolve_babi(clean)
    with pytest.raises(InputError, match="other stories"):
        problems.create_problem(resolve_babi(clean), edited)


@pytest.mark.parametrize(
    "line",
    [
        b"Bo left.",
        b"3 What has Bo?",
        b"3 Bo left.\tcup\t1",
        b"7 Bo left.",
        b"3 B\xe9 left.",
        b"3 Bo le",
    ],
)
def test_a_malformed_story_names_its_file_and_line(tmp_path, line):
    with pytest.raises(InputError, match=r"qa8_lists_train\.txt, line 8: "):
        resolve_babi(write_dataset(tmp_path, TEXT.encode() + line))


def test_the_missing_data_error_gives_the_download_url(tmp_path):
    for data in None, tmp_path / "absent", tmp_path:
        with pytest.raises(InputError, match=stories.DATA_URL):
            resolve_babi(data)


def test_a_truncated_archive_is_rejected(tmp_path):
    with tarfile.open(archive := tmp_path / "babi.tar.gz", "w:gz") as file:
        file.add(write_dataset(tmp_path), "tasks")
    archive.write_bytes(archive.read_bytes()[:150])
    with pytest.raises(InputError, match="cannot read"):
        resolve_babi(archive)


def test_the_built_in_study_and_recipes_take_all_twenty_tasks(tmp_path):
    data = write_dataset(tmp_path) / "en-10k"
    for task, split in product(range(1, 21), ("train", "test")):
        (data / f"qa{task}_lists_{split}.txt").write_text(TEXT.replace("Bo", "Bo" * task))
    cells = [cell for stage in load_study("training", data).stages for cell in stage.cells]
    assert len({cell.spec.settings["task_hash"] for cell in cells} - {""}) == 20
    problem, joint = problems.create_problem(resolve("paper-babi-lstm", data), data)
    assert (joint.hidden, len(problem.create_generalisation_tests(None))) == (512, 20)


def test_focus_samples_the_tasks_with_errors_and_resumes_exactly(tmp_path):
    (data := tmp_path / "en-10k").mkdir()
    for task, split in product(range(1, 21), ("train", "test")):
        answers = ["pen", "cup" if task == 7 else "pen"]  # the second story validates
        text = "".join(f"1 Task{task} has?\t{answer}\t1\n" for answer in answers)
        (data / f"qa{task}_toy_{split}.txt").write_text(text)
    overrides = {"model": "lstm", "hidden": 4, "optimiser": "adam", "learning_rate": 0.1}
    settings = resolve("babi", data, focus_start=10, validate_every=10, dropout=0, **overrides)
    trainer = Trainer(settings, 0, data)
    states = [trainer.begin()]
    for _ in range(14):
        states.append(trainer.step(states[-1])[0])

    def compute_share(state):
        rng, symbol = np.random.default_rng(0), trainer.problem.symbols["task7"]
        batches = (
            trainer._sampler.sample_episodes(rng, state, 1, trainer.network) for _ in range(99)
        )
        return np.mean([episode.inputs[0, symbol] for batch in batches for episode in batch])

    assert compute_share(states[9]) == pytest.approx(1 / 20, abs=0.04)
    assert compute_share(states[10]) == pytest.approx(1.02 / (1.02 + 19 * 0.02), abs=0.1)
    resumed = Trainer(settings, 0, data)
    state, _ = resumed.step(resumed.restore(states[13].to_arrays()))
    np.testing.assert_equal(state.to_arrays(), states[14].to_arrays())

    trainer = Trainer(settings.replace(first_tasks="7, 9"), 0, data)
    assert compute_share(states[9]) == pytest.approx(1 / 2, abs=0.15)
    with pytest.raises(InputError, match="first_tasks is '7 21'"):
        Trainer(settings.replace(first_tasks="7 21"), 0, data)


def test_the_official_archive_has_159_symbols_and_1000_test_questions_a_task(shared_data):
    archive = shared_data / "data/babi_tasks_1-20_v1-2.tar.gz"
    problem = BabiProblem(
        stories.load_dataset(archive, range(1, 21), "en").files, TrainingSettings()
    )
    assert problem.input_size == 159
    tests = problem.create_generalisation_tests(None).values()
    assert [
        sum(story.count_errors(story.sample_baseline_answers(None))[1] for story in test)
        for test in tests
    ] == [1000] * 20
