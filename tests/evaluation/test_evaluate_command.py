import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from imapsort.cli.evaluate import evaluate
from imapsort.errors import ImapsortError
from tests.classifier.sample_mail import build_message
from tests.support.cli_account import run_cli


def write_corpus(directory, numbers, listing="index"):
    directory.mkdir(exist_ok=True)
    lines = []
    for number in numbers:
        mail = build_message(number, number % 4 == 0)
        (directory / f"mail {number}").write_text(f"Subject: {mail.subject}\n\n{mail.text}")
        lines.append(f"{'ham' if number % 4 else 'spam'} mail {number}\n")
    (directory / listing).write_text("".join(lines))
    return directory


def run_evaluate(*arguments):
    return CliRunner().invoke(evaluate, list(map(str, arguments)), obj=SimpleNamespace(config_path=None))


def get_report(*arguments):
    result = run_evaluate(*arguments, "--json")
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def test_replay_reports_and_writes_scores_and_curves(tmp_path):
    scores, plot = tmp_path / "scores.tsv", tmp_path / "curves.png"
    result = run_evaluate(write_corpus(tmp_path / "mail", range(400)), "--scores", scores, "--plot", plot)
    lines = [line.split("\t") for line in scores.read_text().splitlines()]
    caught = sum(verdict == "spam" for _, _, verdict in lines)
    assert [label for label, _, _ in lines] == ["spam", "ham", "ham", "ham"] * 100
    assert len(lines[-1][1]) > 10
    assert all(verdict == "ham" for _, _, verdict in lines[:40]), "too little is learned to move any of these"
    assert all(verdict == "ham" for label, _, verdict in lines if label == "ham")
    assert caught >= 30
    assert f"spam caught  {caught} of 100" in result.stdout
    assert "After the first quarter" in result.stdout
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_history_is_learned_and_the_index_only_judged(tmp_path):
    directory = write_corpus(write_corpus(tmp_path, range(300), "history"), range(300, 340))
    report = get_report(directory)
    assert (report["overall"]["spam_caught"]["of"], report["last_half"]) == (10, None)
    assert report["overall"]["recall"] >= 0.8
    assert get_report(directory, "--feedback", "corrections")["last_half"]["spam_caught"]["of"] == 5


def test_training_directories_and_folds(tmp_path):
    parts = [write_corpus(tmp_path / f"part{part}", range(part * 100, part * 100 + 100)) for part in range(3)]
    trained = get_report(parts[0], "--train", parts[1], "--train", parts[2])
    assert "200 messages" in trained["trial"]
    assert trained["overall"]["recall"] > 0.6
    assert get_report("--folds", *parts)["overall"]["spam_caught"]["of"] == 75
    assert "twice" in str(run_evaluate("--folds", parts[0], parts[0]).exception)


def test_learner_options_reach_the_classifier(tmp_path):
    directory = write_corpus(write_corpus(tmp_path, range(300), "history"), range(300, 400))
    assert get_report(directory, "--acceptable-loss", "50%")["overall"]["ham_lost"]["count"] > 0
    assert get_report(directory, "--method", "graham", "--ngrams", 2, "--option", "top_tokens=50")["method"] == "graham"


def test_an_account_is_evaluated_with_its_own_settings_and_quarantined_mail(harness):
    for number in range(4):
        harness.deliver_spam(f"offer {number}")
    harness.run()
    harness.write_config()
    report = json.loads(run_cli("evaluate", "--account", "personal", "--json"))
    assert (report["overall"]["spam_caught"]["count"], report["overall"]["spam_caught"]["of"]) == (4, 4)
    path = harness.write_config()
    path.write_text(
        path.read_text() + '\n[accounts.personal.learner]\nmethod = "graham"\nngrams = 2\nacceptable_loss = "1%"\n'
    )
    for arguments, method in (([], "graham"), (["--method", "svm"], "svm")):
        report = json.loads(run_cli("evaluate", "--account", "personal", "--json", *arguments))
        assert (report["method"], report["acceptable_loss"]) == (method, 0.01)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_saved_on_windows(tmp_path, encoding):
    index = write_corpus(tmp_path, range(4)) / "index"
    index.write_bytes((index.read_text() + "\n").replace("\n", "\r\n").encode(encoding))
    assert get_report(tmp_path)["overall"]["ham_lost"]["of"] == 3


@pytest.mark.parametrize(
    ("index", "arguments", "expected_text"),
    [
        (None, [], "Cannot read"),
        ("", [], "lists no messages"),
        ("ham mail 1\nmaybe mail 1\n", [], "line 2: cannot understand"),
        ("ham\n", [], "line 1: cannot understand"),
        ("ham gone\n", [], "line 1: cannot read"),
        ("ham mail 1\n", ["--method", "magic"], "magic"),
        ("ham mail 1\n", ["--option", "colour=red"], "colour"),
        ("ham mail 1\n", ["--acceptable-loss", "0.1"], "would mean 10%"),
        ("ham mail 1\n", ["--option", "acceptable_loss=0.1"], "would mean 10%"),
        ("ham mail 1\n", ["--option", "ngrams"], "KEY=VALUE"),
        ("ham mail 1\n", ["--scores", "no/such/folder"], "no directory"),
    ],
)
def test_bad_input_is_explained(tmp_path, index, arguments, expected_text):
    listing = write_corpus(tmp_path, [1]) / "index"
    listing.unlink()
    if index is not None:
        listing.write_text(index)
    error = run_evaluate(tmp_path, *arguments).exception
    assert isinstance(error, ImapsortError)
    assert expected_text in str(error)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["a", "b"],
        ["--folds", "a"],
        ["a", "--account", "home"],
        ["a", "--batch", "5"],
        ["a", "--task", "folders", "--ngrams", "2"],
    ],
)
def test_arguments_that_select_no_protocol_are_refused(arguments):
    assert run_evaluate(*arguments).exit_code == 2
