"""`imapsort evaluate`: measure accuracy on labeled mail."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
lazy import msgspec

from imapsort.cli.common import get_accounts
from imapsort.cli.output import print_json, print_text, show_progress
from imapsort.config.validation import parse_precision, parse_rate
from imapsort.domain.filing import DEFAULT_FILING_PRECISION
from imapsort.domain.options import LearnerOptions
from imapsort.errors import ImapsortError
lazy from imapsort.actions.stored_messages import load_stored_messages
lazy from imapsort.classifier.spam import create_learner
lazy from imapsort.evaluation import filing, plans, report
lazy from imapsort.evaluation.account import Outcome, Settings

EXAMPLES = """\b
Examples:
  imapsort evaluate --account personal
  imapsort evaluate corpus --scores scores.tsv --plot curves.png
  imapsort evaluate first-day --feedback corrections
  imapsort evaluate enron6 --train enron1 --train enron2 --method graham
  imapsort evaluate --folds part*
  imapsort evaluate filed-mail --task folders --batch 100
"""
DIRECTORY = click.Path(path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command(epilog=EXAMPLES)
@click.argument("directories", metavar="[CORPUS_DIR]...", nargs=-1, type=DIRECTORY)
@click.option("--account", metavar="NAME", help="Replay this account's own mail, with its settings.")
@click.option("--train", metavar="DIR", multiple=True, type=DIRECTORY, help="Train on this corpus instead. Repeatable.")
@click.option("--folds", is_flag=True, help="Cross-validate: judge each CORPUS_DIR after training on the others.")
@click.option(
    "--feedback",
    type=click.Choice(["corrections"]),
    help="Go on learning only as a live account would, from a user who corrects late and makes slips.",
)
@click.option("--method", metavar="NAME", help="The learning method.  [default: svm]")
@click.option("--ngrams", metavar="N", type=int, help="For the classic methods: word n-grams of length 1 to N.")
@click.option("--option", metavar="KEY=VALUE", multiple=True, help="Any other learner option. Repeatable.")
@click.option(
    "--acceptable-loss",
    metavar="SHARE",
    help="The share of wanted mail that may be quarantined, as 0.1% or 0.001.  [default: 0.1%]",
)
@click.option("--plot", type=OUTPUT_FILE, help="Draw the ROC and learning curves to a .png, .svg or .pdf file.")
@click.option(
    "--task",
    type=click.Choice(["spam", "folders"]),
    default="spam",
    help="folders: measure filing, on an index of `FOLDER FILE` lines.  [default: spam]",
)
@click.option(
    "--batch",
    metavar="N",
    type=click.IntRange(1),
    help="With --task folders: judge N messages before learning them.  [default: 1]",
)
@click.option("--filing-precision", metavar="SHARE", help="With --task folders: as in the config.  [default: 95%]")
@click.option("--scores", type=OUTPUT_FILE, help="Write a line of tab-separated results for each message judged.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def evaluate(
    directories: tuple[Path, ...],
    task: str,
    batch: int | None,
    filing_precision: str | None,
    scores: Path | None,
    as_json: bool,
    **spam_options: Any,
) -> None:
    """Measure the filter on labelled mail.

    CORPUS_DIR holds one file for each message, and an `index` of `ham FILE` and `spam FILE` lines in order of
    arrival. Each message is judged, and then its label is learned. If the directory also has a `history` in the same
    form, that is learned first, as folders of uncertain content, and the index is only judged.
    """
    _check_output_directories(scores, spam_options["plot"])
    if task == "folders":
        if len(directories) != 1 or any(value not in (None, False, ()) for value in spam_options.values()):
            raise click.UsageError(
                "--task folders takes one CORPUS_DIR, --batch, --filing-precision, --scores and --json."
            )
        _evaluate_filing(directories[0], batch or 1, filing_precision, scores, as_json)
    elif batch or filing_precision:
        raise click.UsageError("--batch and --filing-precision need --task folders.")
    else:
        _evaluate_spam(directories, scores, as_json, **spam_options)


def _evaluate_spam(
    directories: Sequence[Path],
    scores: Path | None,
    as_json: bool,
    *,
    account: str | None,
    train: Sequence[Path],
    folds: bool,
    feedback: str | None,
    plot: Path | None,
    option: Sequence[str],
    **named_options: object,
) -> None:
    overrides = _parse_assignments(option) | {key: value for key, value in named_options.items() if value is not None}
    draw_curves = _import_plotting() if plot else None
    if account is not None:
        if directories or train or folds or feedback:
            raise click.UsageError("--account takes no CORPUS_DIR, --train, --folds or --feedback.")
        (config,) = get_accounts([account])
        options = _override_options(config.learner, overrides)
        settings = Settings(options, config.trusted_words, config.trusted_senders, config.blocked_senders)
        plan = plans.plan_account(config.name, load_stored_messages(config), settings)
    elif folds:
        if len(directories) < 2 or train or feedback:
            raise click.UsageError("--folds needs two or more directories, and takes no --train or --feedback.")
        options = _override_options(LearnerOptions(), overrides)
        plan = plans.plan_folds(directories, Settings(options))
    elif len(directories) == 1:
        options = _override_options(LearnerOptions(), overrides)
        plan = plans.plan_corpus(directories[0], train, Settings(options), uses_corrections=feedback is not None)
    else:
        raise click.UsageError("Name one CORPUS_DIR, or several with --folds, or use --account NAME.")
    outcomes = _collect_outcomes(plan.outcomes, plan.max_outcome_count)
    summary = report.build_report(plan.title, options, outcomes, is_online=plan.is_online)
    _print_report(summary, report.format_report(summary), as_json)
    if scores:
        _write_text(scores, report.format_scores(outcomes))
    if plot and draw_curves:
        draw_curves(outcomes, plan.title.partition("\n")[0], plot)


def _evaluate_filing(
    directory: Path, batch_size: int, precision_text: str | None, scores: Path | None, as_json: bool
) -> None:
    precision = _parse_option("--filing-precision", parse_precision, precision_text or DEFAULT_FILING_PRECISION)
    corpus = filing.read_folder_corpus(directory)
    outcome_count = len(corpus) - filing.INITIAL_TRAINING_COUNT
    outcomes = _collect_outcomes(filing.replay_corpus(corpus, precision, batch_size), outcome_count)
    summary = filing.summarize_outcomes(outcomes, precision, batch_size)
    _print_report(summary, filing.format_report(summary), as_json)
    if scores:
        _write_text(scores, filing.format_scores(outcomes))


def _parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    values: dict[str, object] = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise ImapsortError(f"--option {assignment} has no value.", "Write it as --option KEY=VALUE.")
        values[key.strip().replace("-", "_")] = value.strip()
    return values


def _override_options(options: LearnerOptions, overrides: Mapping[str, object]) -> LearnerOptions:
    """Another method does not inherit the options that are specific to the configured one."""
    is_same_method = overrides.get("method", options.method) == options.method
    values: dict[str, object] = (
        msgspec.structs.asdict(options) if is_same_method else {"acceptable_loss": options.acceptable_loss}
    )
    values.update(overrides)
    if "acceptable_loss" in overrides:
        values["acceptable_loss"] = _parse_option("acceptable_loss", parse_rate, overrides["acceptable_loss"])
    try:
        options = msgspec.convert(values, LearnerOptions, strict=False)
    except msgspec.ValidationError as error:
        names = ", ".join(LearnerOptions.__struct_fields__)
        raise ImapsortError(f"Cannot use these learner options: {error}.", f"The options are: {names}.") from error
    create_learner(options)  # Reports a missing extra before any mail is read.
    return options


def _parse_option(name: str, parse: Callable[[object], float], value: object) -> float:
    """`parse` is the parser of the matching config key."""
    try:
        return parse(value)
    except ValueError as error:
        raise ImapsortError(f"{name}: {error.args[0]}", *error.args[1:]) from None


def _collect_outcomes[Item](outcomes: Iterable[Item], total: int) -> list[Item]:
    collected = []
    with show_progress() as report_progress:
        for outcome in outcomes:
            collected.append(outcome)
            report_progress("Judging", len(collected), total)
    return collected


def _print_report(summary: msgspec.Struct, text: str, as_json: bool) -> None:
    if as_json:
        print_json(summary)
    else:
        print_text(text)


def _import_plotting() -> Callable[[Sequence[Outcome], str, Path], None]:
    try:
        from imapsort.evaluation.plot import draw_curves
    except ImportError as error:
        raise ImapsortError("--plot needs matplotlib.", "Install imapsort with its `plot` extra.") from error
    return draw_curves


def _check_output_directories(*paths: Path | None) -> None:
    """Fail before a long run rather than after it."""
    for path in paths:
        if path and not path.parent.is_dir():
            raise ImapsortError(
                f"Cannot write {path}: there is no directory {path.parent}.", "Create it, or name another file."
            )


def _write_text(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise ImapsortError(f"Cannot write {path} ({error.strerror}).", "Name another file.") from error
