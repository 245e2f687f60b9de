"""Prints the tables of docs/accuracy.md, with bogofilter beside imapsort if it is installed.

    python benchmarks/accuracy.py recent RECENT_DIR
    python benchmarks/accuracy.py replay CORPUS_DIR...
    python benchmarks/accuracy.py first-day CORPUS_DIR...
    python benchmarks/accuracy.py stress CORPUS_DIR...
    python benchmarks/accuracy.py evasion CORPUS_DIR...
    python benchmarks/accuracy.py samples CORPUS_DIR...

A CORPUS_DIR is as `imapsort evaluate` takes it. RECENT_DIR holds three: personal, lists-mixed and lists-ham.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace
from scenarios import (
    Mail,
    Scenario,
    build_evasions,
    build_first_day,
    draw_sample,
    iterate_recent_scenarios,
    migrate_provider,
    read_corpus,
    replace_content,
    select_class,
    split_corpus,
)

from imapsort.domain.labels import Example, Label, LabelConfidence
from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.evaluation.account import LabelUpdate, Outcome, Settings, SimulatedAccount
from imapsort.evaluation.corpus import concatenate_examples
from imapsort.evaluation.metrics import compute_metrics, count_false_negatives_at
from imapsort.evaluation.protocols import replay_examples, train_then_test
from imapsort.evaluation.simulation import simulate_corrections
from imapsort.parsing.message import parse_message
from imapsort.policy.labeling import EXPLICIT_HAM

SETTINGS = Settings(LearnerOptions())
HAS_BOGOFILTER = shutil.which("bogofilter") is not None
BOGOFILTER_THRESHOLD = 0.99  # Its default.
PADDING_WORD_COUNT = 150
EVASION_SAMPLE_SIZE = 300


@lru_cache(maxsize=8192)
def parse_cached(raw: bytes) -> ParsedMessage:
    return parse_message(raw)


def build_examples(corpus: Sequence[Mail], confidence: LabelConfidence = LabelConfidence.INFERRED) -> list[Example]:
    return concatenate_examples(
        [[Example(0, parse_cached(raw), Label(is_spam, confidence), 0) for is_spam, raw in corpus]]
    )


def run_imapsort(scenario: Scenario) -> list[Outcome]:
    return train_then_test(build_examples(scenario.history), build_examples(scenario.arrivals), SETTINGS)


def run_bogofilter(scenario: Scenario, *, is_online: bool = False) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as directory:

        def run_batch(mode: str, batch: Sequence[Mail]) -> list[bytes]:
            paths = [Path(directory, f"{index}.eml") for index in range(len(batch))]
            for path, mail in zip(paths, batch, strict=True):
                path.write_bytes(mail.raw)
            command = ["bogofilter", "-C", "-d", directory, mode, "-b"]
            return subprocess.run(command, input=b"\n".join(map(bytes, paths)), capture_output=True).stdout.splitlines()

        def learn_batch(batch: Sequence[Mail]) -> None:
            for mode, is_spam in (("-n", False), ("-s", True)):
                if subset := select_class(batch, is_spam=is_spam):
                    run_batch(mode, subset)

        learn_batch(scenario.history)
        outcomes = []
        for batch in [[mail] for mail in scenario.arrivals] if is_online else [scenario.arrivals]:
            # It prints nothing until its database exists.
            scores = [float(line.split()[-1]) for line in run_batch("-TT", batch)] or [0.5] * len(batch)
            for mail, score in zip(batch, scores, strict=True):
                outcomes.append(Outcome(mail.is_spam, score, score >= BOGOFILTER_THRESHOLD))
            if is_online:
                learn_batch(batch)
    return outcomes


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def format_sizes(outcomes: Sequence[Outcome]) -> str:
    spam_count = sum(outcome.is_spam for outcome in outcomes)
    return f"{len(outcomes) - spam_count:,} / {spam_count:,}"


def format_decisions(outcomes: Sequence[Outcome]) -> str:
    metrics = compute_metrics(outcomes)
    return f"{metrics.false_positives.count} / {metrics.true_positives.share:.1%}"


def format_ranking(outcomes: Sequence[Outcome]) -> str:
    return f"{compute_metrics(outcomes).one_minus_roca_percent:.3f}"


def format_bogofilter(scenario: Scenario) -> tuple[str, str]:
    """bogofilter gives no scores until it has learned spam."""
    if not (HAS_BOGOFILTER and any(mail.is_spam for mail in scenario.history)):
        return "", ""
    outcomes = run_bogofilter(scenario)
    return format_decisions(outcomes), format_ranking(outcomes)


def print_recent_table(directories: Sequence[Path]) -> None:
    print_heading("scenario", "ham / spam", "lost / caught", "1-ROCA%", "bogofilter: lost / caught", "1-ROCA%")
    for name, scenario in iterate_recent_scenarios(directories[0]):
        outcomes = run_imapsort(scenario)
        cells = format_sizes(outcomes), format_decisions(outcomes), format_ranking(outcomes)
        print_row(f"`{name}`", *cells, *format_bogofilter(scenario))


def print_replay_table(directories: Sequence[Path]) -> None:
    def format_replay(outcomes: Sequence[Outcome]) -> tuple[str, str]:
        return format_decisions(outcomes[len(outcomes) // 4 :]), format_ranking(outcomes)

    print_heading("corpus", "ham / spam", "lost / caught", "1-ROCA%", "bogofilter: lost / caught", "1-ROCA%")
    for directory in directories:
        corpus = read_corpus(directory)
        outcomes = list(replay_examples(build_examples(corpus, LabelConfidence.EXPLICIT), SETTINGS))
        peer_cells = format_replay(run_bogofilter(Scenario([], corpus), is_online=True)) if HAS_BOGOFILTER else ("", "")
        print_row(
            f"`{directory.name}`", format_sizes(outcomes[len(outcomes) // 4 :]), *format_replay(outcomes), *peer_cells
        )


def print_first_day_table(directories: Sequence[Path]) -> None:
    print_heading(
        *("corpus", "ham / spam", "lost / caught", "caught at 0.2% lost", "1-ROCA%"),
        *("bogofilter: lost / caught", "1-ROCA%", "with corrections", "and with slips"),
    )
    for directory in directories:
        scenario = build_first_day(read_corpus(directory), seed=1)
        outcomes = run_imapsort(scenario)
        metrics = compute_metrics(outcomes)
        missed_count = count_false_negatives_at(outcomes, metrics.false_positives.total // 500)
        history, arrivals = map(build_examples, scenario)
        simulations = (
            simulate_corrections(history, arrivals, SETTINGS, 0),
            simulate_corrections(history, arrivals, SETTINGS),
        )
        print_row(
            *(f"`{directory.name}`", format_sizes(outcomes), format_decisions(outcomes)),
            *(f"{1 - missed_count / metrics.true_positives.total:.1%}", format_ranking(outcomes)),
            *format_bogofilter(scenario),
            *(format_decisions(list(simulation)[len(arrivals) // 2 :]) for simulation in simulations),
        )


def iterate_stress_outcomes(corpus: Sequence[Mail]) -> Iterator[tuple[str, list[Outcome]]]:
    first_day = build_first_day(corpus, seed=1)
    yield "a fifth of the Inbox is spam", run_imapsort(build_first_day(corpus, seed=1, spam_per_ham=0.25))
    yield "40 messages in Junk", run_imapsort(build_first_day(corpus, seed=1, junk_size=40))
    yield "an empty Junk", run_imapsort(split_corpus(corpus, junk_size=0))
    yield "just moved to another provider", run_imapsort(migrate_provider(first_day))

    history, arrivals = map(build_examples, first_day)
    account = SimulatedAccount(SETTINGS, history)
    ham_words = " ".join(example.parsed_message.text for example in history[-400:] if not example.label.spam).split()
    passage = " ".join(ham_words[:PADDING_WORD_COUNT])
    padded = [
        example._replace(
            parsed_message=replace(example.parsed_message, text=f"{example.parsed_message.text} {passage}")
        )
        if example.label.spam
        else example
        for example in arrivals
    ]
    yield "spam padded with a visible passage of the user's own mail", account.decide_examples(padded)

    scores = [outcome.score for outcome in account.decide_examples(arrivals)]
    highest = sorted(concatenate_examples([arrivals], len(history)), key=lambda item: scores[item.id - len(history)])[
        -3:
    ]
    account.apply_updates(LabelUpdate(example, EXPLICIT_HAM) for example in highest)
    yield "the three highest-scoring messages rescued", account.decide_examples(arrivals)
    account.classifier.fit(history + [example._replace(label=EXPLICIT_HAM) for example in highest])
    yield "the same, after a fit from scratch", account.decide_examples(arrivals)


def print_stress_table(directories: Sequence[Path]) -> None:
    columns = [dict(iterate_stress_outcomes(read_corpus(directory))) for directory in directories]
    print_heading("lost / caught", *(f"`{directory.name}`" for directory in directories))
    for name in columns[0]:
        print_row(name, *(format_decisions(column[name]) for column in columns))


def iterate_evasion_cells(corpus: Sequence[Mail]) -> Iterator[tuple[str, str]]:
    history, arrivals = split_corpus(corpus, junk_size=200)
    account = SimulatedAccount(SETTINGS, build_examples(history))
    salt = " ".join(parse_cached(mail.raw).text for mail in select_class(history, is_spam=False)[-50:])
    spam = select_class(arrivals, is_spam=True)[:EVASION_SAMPLE_SIZE]
    for name, set_content in build_evasions(salt).items():
        outcomes = account.decide_examples(build_examples([replace_content(mail, set_content) for mail in spam]))
        yield name, f"{compute_metrics(outcomes).true_positives.share:.1%}"


def print_evasion_table(directories: Sequence[Path]) -> None:
    columns = [dict(iterate_evasion_cells(read_corpus(directory))) for directory in directories]
    print_heading("disguise", *(f"`{directory.name}`" for directory in directories))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


def print_sample_table(directories: Sequence[Path]) -> None:
    print_heading("corpus", "ham / spam", "lost / caught in each sample")
    for directory in directories:
        corpus = read_corpus(directory)
        samples = [run_imapsort(draw_sample(corpus, seed, ham_count=600, spam_count=300)) for seed in range(8)]
        print_row(f"`{directory.name}`", format_sizes(samples[0]), "; ".join(map(format_decisions, samples)))


TABLES = frozendict(
    {
        "recent": print_recent_table,
        "replay": print_replay_table,
        "first-day": print_first_day_table,
        "stress": print_stress_table,
        "evasion": print_evasion_table,
        "samples": print_sample_table,
    }
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("directories", metavar="DIR", nargs="+", type=Path)
    arguments = parser.parse_args()
    try:
        TABLES[arguments.table](arguments.directories)
    except ImapsortError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
