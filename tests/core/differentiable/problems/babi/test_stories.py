"""bAbI's text and files reach the model unaltered, or are rejected."""

import shutil
import tarfile
from itertools import product

import pytest

from hyperntm.differentiable import problems
from hyperntm.differentiable.evaluation import Examiner
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.differentiable.problems.babi import legacy_stories
from hyperntm.differentiable.recipes import resolve
from hyperntm.differentiable.trainer import Trainer
from hyperntm.validation.errors import InputError
from hyperntm_job.studies.plan import load_study


def format_stories(*locations):
    return "".join(f"1 Mary went to {name}.\n2 Where is Mary?\t{name}\t1\n" for name in locations)


TEXT = format_stories("barn", "field")


def write_edition(root, text=TEXT, edition="en-10k", splits=("train", "test"), stem="qa1_toy"):
    (root / edition).mkdir(parents=True, exist_ok=True)
    for split in splits:
        (root / edition / f"{stem}_{split}.txt").write_text(text)
    return root


def resolve_babi(data, **options):
    return resolve("babi-single", data, task="babi-1", model="lstm", hidden=4, options=options)


def load_stories(data, split="test", **options):
    problem, _ = problems.create_problem(resolve_babi(data, **options), data)
    return [story for _, story in problem.splits[split]]


@pytest.mark.parametrize(
    "words",
    [
        ("room1", "room9"),
        ("1", "2"),
        ("1.5", "15"),
        ("-3", "3"),
        ("1,000", "1"),
        ("north-east", "east"),
        ("o'neil", "o\u2019neil"),
        ("कमरा", "कमरे"),
        ("US", "us"),
        ("Reading", "reading"),
        ("c++", "c#"),
    ],
)
def test_distinct_words_stay_distinct(tmp_path, words):
    stories = load_stories(write_edition(tmp_path, format_stories(*words)))
    assert [story.answers for story in stories] == [[word] for word in words]
    assert [story.tokens[3:5] for story in stories] == [[word, "."] for word in words]


def test_an_initial_capital_makes_no_new_word_and_punctuation_is_kept(tmp_path):
    text = '1 Cats purr, "loudly"!\n2 वह गई।\n3 Do cats purr?\tyes\t1\n' * 2
    story, _ = load_stories(write_edition(tmp_path, text))
    assert " ".join(story.tokens) == 'cats purr , " loudly " ! वह गई । do cats purr ? -'


def test_commas_in_answers_delimit_words_and_phrases(tmp_path):
    text = "".join(f"1 Go.\n2 Where?\t{answer}\t1\n" for answer in ("1, 2", "a b,c", "a,b c"))
    answers = [" ".join(story.answers) for story in load_stories(write_edition(tmp_path, text))]
    assert answers == ["1 2", "a b , c", "a , b c"]


def test_a_literal_dash_is_a_word_and_not_an_answer_prompt(tmp_path):
    data = write_edition(tmp_path, "1 Take 3 - 1.\n2 Which sign?\t-\t1\n" * 2)
    problem, _ = problems.create_problem(resolve_babi(data), data)
    episode, _ = problem.sample_held_out("test", None, 1, 0)
    assert episode.target_mask.tolist() == [False] * 8 + [True]
    assert episode.targets[8, 0].argmax() == episode.inputs[2].argmax()


@pytest.mark.parametrize(
    ("suffix", "cause"),
    [
        ("1 Bo left.\n", "line 5: the story .* has no question"),
        ("3 Where is Mary?\t1\n", "line 5: the number after the question"),
        ("3 Where is Mary?\tfield 1\n", "line 5: 'field 1' may end in supporting-fact ids"),
    ],
)
def test_an_incomplete_story_is_rejected(tmp_path, suffix, cause):
    with pytest.raises(InputError, match=cause):
        resolve_babi(write_edition(tmp_path, TEXT + suffix))


def test_a_missing_file_is_named_and_never_substituted(tmp_path, cli):
    write_edition(write_edition(tmp_path, edition="en"), edition="hn-10k", splits=["test"])
    for edition in "hn-10k", "en-10k":
        arguments = "--task", "babi-1", "--steps", 1, "--set", f"options.edition={edition}"
        result = cli("train", *arguments, "--data", tmp_path)
        assert f"has no {edition}/qa1_*_train.txt" in result.refusal


def test_a_requested_substitute_is_recorded_exactly_when_it_is_used(tmp_path):
    write_edition(write_edition(tmp_path, edition="en"), splits=["test"])
    assert resolve_babi(tmp_path, fallback_edition="en").to_stored()["options"] == {
        "edition": "en-10k",
        "fallback_edition": "en",
        "substituted_files": "qa1_train",
    }
    assert resolve_babi(write_edition(tmp_path), fallback_edition="en") == resolve_babi(tmp_path)
    assert resolve_babi(tmp_path).options == {"edition": "en-10k"}
    with pytest.raises(InputError, match="validation files"):
        resolve_babi(tmp_path, edition="en-valid", fallback_edition="en")


def test_the_built_in_study_requests_a_substitute_for_task_3(tmp_path):
    for task, edition in product(range(1, 21), ("en", "en-10k")):
        write_edition(tmp_path, edition=edition, stem=f"qa{task}_toy")
    (tmp_path / "en-10k/qa3_toy_train.txt").unlink()
    cells = [cell for stage in load_study("training", tmp_path).stages for cell in stage.cells]
    substitutions = [cell.spec.settings["options"].get("substituted_files") for cell in cells]
    assert list(filter(None, substitutions)) == ["qa3_train"] * 3


@pytest.mark.parametrize("archive_format", [None, "gztar", "zip"])
@pytest.mark.parametrize("other", ["en-10k/qa1_copy_train.txt", "old/en-10k/qa1_toy_train.txt"])
def test_two_files_for_one_task_are_both_named(tmp_path, archive_format, other):
    data = write_edition(tmp_path / "data")
    (data / other).parent.mkdir(parents=True, exist_ok=True)
    (data / other).write_text(format_stories("hall", "yard"))
    if archive_format:
        data = tmp_path / shutil.make_archive("babi", archive_format, data)
    with pytest.raises(InputError, match=other) as error:
        resolve_babi(data)
    assert str(error.value).count("_train.txt") == 2


@pytest.mark.parametrize("edition", ["en-valid", "en-valid-10k"])
def test_the_valid_editions_use_their_own_validation_files(tmp_path, edition):
    write_edition(tmp_path, edition=edition, stem="qa1")
    write_edition(tmp_path, format_stories("hall"), edition, ["valid"], "qa1")
    assert len(load_stories(tmp_path, "train", edition=edition)) == 2
    assert [s.answers for s in load_stories(tmp_path, "validation", edition=edition)] == [["hall"]]


def test_a_zip_archive_gives_the_same_run(tmp_path):
    data = write_edition(tmp_path / "data/tasks")
    archive = tmp_path / shutil.make_archive("babi", "zip", data.parent)
    assert resolve_babi(archive) == resolve_babi(data)


def test_the_directory_of_an_edition_selects_that_edition(tmp_path):
    write_edition(tmp_path, edition="hn")
    assert resolve_babi(tmp_path / "hn") == resolve_babi(tmp_path, edition="hn")
    with pytest.raises(InputError, match="has no en-10k/"):
        resolve_babi(tmp_path / "hn", edition="en-10k")


def test_a_corrupt_archive_is_rejected(tmp_path):
    with tarfile.open(archive := tmp_path / "babi.tar.gz", "w:gz", compresslevel=0) as file:
        file.add(write_edition(tmp_path / "data"), "tasks")
    archive.write_bytes(archive.read_bytes().replace(b"barn", b"born"))
    with pytest.raises(InputError, match="CRC"):
        resolve_babi(archive)


def create_legacy_model(directory, words):
    """A model as release 0.1.0 stored it, on stories that it read as `format_stories(*words)`."""
    data = write_edition(directory, format_stories(*words))
    trainer = Trainer(resolve_babi(data), 0, data)
    model = TrainedModel(trainer.settings, trainer.begin().average, 0, 1)
    return TrainedModel.from_bytes(model.to_bytes()), Examiner(model, data).test()


def test_a_model_of_the_old_tokenizer_still_evaluates(tmp_path, caplog):
    model, expected = create_legacy_model(tmp_path / "tokens", ["room", "hall"])
    data = write_edition(tmp_path / "data", format_stories("room1", "hall2") + "1 Bo left.\n")
    legacy_stories._warn_once.cache_clear()
    assert Examiner(model, data).test() == expected
    assert "release 0.1.0" in caplog.text


def test_a_model_of_an_unrecorded_substitute_still_evaluates(tmp_path):
    model, expected = create_legacy_model(tmp_path / "tokens", ["barn", "field"])
    data = write_edition(tmp_path / "data", edition="en")
    assert Examiner(model, data).test() == expected
    write_edition(data, format_stories("hall", "yard"))  # the files that were missing
    assert Examiner(model, data).test() == expected
    with pytest.raises(InputError, match="has no hn/"):
        Examiner(model, data, **{"options.edition": "hn"})


def test_the_official_stories_keep_their_hash(shared_data):
    archive = shared_data / "data/babi_tasks_1-20_v1-2.tar.gz"
    settings = resolve(None, archive, task="babi", options={"edition": "en"})
    assert settings.task_hash == "696ade6110004b27"
