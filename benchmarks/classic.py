"""Prints the classic methods' published results beside imapsort's, as the Markdown tables of docs/methods.md.

    python benchmarks/classic.py ENRON_DIR LINGSPAM_DIR [--default-only]

ENRON_DIR holds enron1 to enron6. LINGSPAM_DIR holds bare and lemm_stop, each with part1 to part10.
"""

import argparse
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from imapsort.classifier import spam as spam_module
from imapsort.classifier.baselines.discrete import Bernoulli
from imapsort.classifier.baselines.tokenizer import Bag
from imapsort.domain.labels import Example
from imapsort.domain.options import CLASSIC_METHODS, DEFAULT_METHOD, LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.evaluation.account import Outcome, Settings
from imapsort.evaluation.corpus import read_index
from imapsort.evaluation.metrics import compute_metrics, count_false_negatives_at
from imapsort.evaluation.protocols import cross_validate, train_then_test

Examples = Sequence[Example]

# Ham lost / spam missed, with word n-grams up to 1, 2 and 3.
PUBLISHED_ENRON = {
    "multinomial-tf": ("53 / 132", "38 / 70", "42 / 76"),
    "multinomial-boolean": ("45 / 140", "28 / 72", "34 / 81"),
    "bernoulli": ("123 / 274", "46 / 119", "44 / 126"),
}
PUBLISHED_LINGSPAM = {"bare": "1.0 / 0.845", "lemm_stop": "1.0 / 0.8966", "lemm_stop, balanced": "0.9896 / 0.9838"}


class CountsModuloTwo(Bernoulli):
    """The published "Bernoulli" row: a token that occurs an even number of times counts as absent."""

    def _build_bag(self, parsed_message: ParsedMessage) -> Bag:
        keys, counts = super()._build_bag(parsed_message)
        return Bag(keys[counts % 2 == 1], counts[counts % 2 == 1])


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def format_errors(outcomes: Sequence[Outcome]) -> str:
    metrics = compute_metrics(outcomes)
    return f"{metrics.false_positives.count} / {metrics.false_negative_count}"


def print_enron_table(directory: Path, is_default_only: bool) -> None:
    training = [example for number in range(1, 6) for example in read_index(directory / f"enron{number}")]
    test = read_index(directory / "enron6")

    def print_method_row(title: str, method: str, published: Sequence[str]) -> None:
        runs = [
            train_then_test(training, test, Settings(LearnerOptions(method=method, ngrams=ngrams)))
            for ngrams in range(1, len(published) + 1)
        ]
        cells = [
            f"{format_errors(run)} ({figure})" if figure else format_errors(run)
            for run, figure in zip(runs, published, strict=True)
        ]
        best = min(count_false_negatives_at(run, 28) for run in runs)
        print_row(title, *cells, *[""] * (3 - len(cells)), str(best))

    print_heading("method", "1-grams (published)", "up to 2", "up to 3", "fewest missed when losing 28")
    for method in () if is_default_only else CLASSIC_METHODS:
        if method == "bernoulli":
            with mock.patch.object(spam_module, "BASELINE_LEARNERS", {method: CountsModuloTwo}):
                print_method_row("`bernoulli` on counts modulo 2", method, PUBLISHED_ENRON[method])
            print_method_row("`bernoulli`", method, [""] * 3)
        else:
            print_method_row(f"`{method}`", method, PUBLISHED_ENRON.get(method, [""]))
    print_method_row(f"**default** (`{DEFAULT_METHOD}`)", DEFAULT_METHOD, [""])


def balance_classes(fold: Examples) -> Examples:
    spam = [example for example in fold if example.label.spam]
    return spam + random.Random(1).sample([example for example in fold if not example.label.spam], len(spam))


def print_lingspam_row(corpus: str, folds: Sequence[Examples], method: str, published: str = "") -> None:
    outcomes = list(cross_validate(folds, Settings(LearnerOptions(method=method))))
    metrics = compute_metrics(outcomes)
    kept = metrics.false_positives.total - metrics.false_positives.count
    ratios = f"{kept / metrics.false_positives.total:.4f} / {kept / (kept + metrics.false_negative_count):.4f}"
    title = f"**default** (`{method}`)" if method == DEFAULT_METHOD else f"`{method}`"
    print_row(title, corpus, published, ratios, format_errors(outcomes), str(count_false_negatives_at(outcomes, 0)))


def print_lingspam_table(directory: Path, is_default_only: bool) -> None:
    corpora: dict[str, list[Examples]] = {
        name: [read_index(directory / name / f"part{number}") for number in range(1, 11)]
        for name in ("bare", "lemm_stop")
    }
    corpora["lemm_stop, balanced"] = [balance_classes(fold) for fold in corpora["lemm_stop"]]
    print_heading("method", "corpus", "published", "measured", "ham lost / spam missed", "missed when losing none")
    for name in () if is_default_only else corpora:
        print_lingspam_row(name, corpora[name], "subject-body", PUBLISHED_LINGSPAM[name])
    print_lingspam_row("bare", corpora["bare"], DEFAULT_METHOD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("enron", type=Path)
    parser.add_argument("lingspam", type=Path)
    parser.add_argument("--default-only", action="store_true", help="measure only each table's last row")
    arguments = parser.parse_args()
    try:
        print_enron_table(arguments.enron, arguments.default_only)
        print()
        print_lingspam_table(arguments.lingspam, arguments.default_only)
    except ImapsortError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
