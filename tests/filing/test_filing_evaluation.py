import json

import pytest
from click.testing import CliRunner

from imapsort.cli.main import cli
from imapsort.evaluation.filing import FilingOutcome, summarize_outcomes
from tests.support.filing_samples import build_raw_message


def write_corpus(directory, entries):
    for number, (_, topic) in enumerate(entries):
        (directory / f"{number}.eml").write_bytes(build_raw_message(topic, number))
    (directory / "index").write_text("".join(f"{folder} {number}.eml\n" for number, (folder, _) in enumerate(entries)))


def run_evaluate(*arguments):
    return CliRunner().invoke(cli, ["evaluate", "--task", "folders", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def corpus_directory(tmp_path):
    """The folder "chess" first appears after the 100 messages of initial training."""
    entries = [("garden", "garden"), ("shop", "shop"), ("inbox", "family"), ("inbox", "family")] * 30
    write_corpus(tmp_path, entries + [("chess", "chess")] * 10)
    return tmp_path


def test_scores_list_every_judged_message(corpus_directory):
    scores_path = corpus_directory / "scores.tsv"
    report = json.loads(run_evaluate(corpus_directory, "--scores", scores_path, "--json").stdout)
    rows = [tuple(line.split("\t")) for line in scores_path.read_text().splitlines()]

    assert len(rows) == report["judged"] == 30
    assert rows[:3] == [("garden", "garden", "filed"), ("shop", "shop", "filed"), ("inbox", "inbox", "kept")]
    assert rows[20][1] != "chess"
    assert rows[-1] == ("chess", "chess", "filed")
    assert report["filed"] == sum(row[2] == "filed" for row in rows)


def test_a_batch_is_judged_before_any_of_it_is_learned(corpus_directory):
    scores_path = corpus_directory / "scores.tsv"
    result = run_evaluate(corpus_directory, "--batch", 100, "--scores", scores_path)
    assert "\tchess\t" not in scores_path.read_text()
    assert "accuracy   100.0%" in result.stdout


def test_accuracy_averages_batches_and_omits_unknown_folders_but_precision_does_not():
    outcomes = [
        FilingOutcome(0, "a", "a", is_filed=True, is_folder_known=True, batch_index=0),
        FilingOutcome(1, "b", "a", is_filed=True, is_folder_known=False, batch_index=0),
        FilingOutcome(2, "b", "a", is_filed=False, is_folder_known=True, batch_index=1),
        FilingOutcome(3, "b", "b", is_filed=False, is_folder_known=True, batch_index=1),
    ]
    report = summarize_outcomes(outcomes, 0.95, 2)
    assert (report.accuracy, report.precision, report.filed_share) == (0.75, 0.5, 0.5)


def test_a_corpus_with_nothing_to_judge_is_refused(tmp_path):
    write_corpus(tmp_path, [("garden", "garden")] * 3)
    result = run_evaluate(tmp_path)
    assert result.exit_code == 1
    assert "lists 3 messages" in result.stderr
