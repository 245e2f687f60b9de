"""`imapsort learn`, `run`, `pause` and `resume`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
lazy from msgspec.structs import replace

from imapsort.cli.common import (
    Duration,
    account_arguments,
    get_accounts,
    get_config_file,
    json_option,
    run_for_each_account,
)
from imapsort.cli.output import print_entries, print_error, print_text, show_progress
from imapsort.errors import ImapsortError
from imapsort.text import format_count
lazy from imapsort.actions.reports import Entry
lazy from imapsort.actions.setup import format_exclusion
lazy from imapsort.actions.sorting import (
    LearnResult,
    SortResult,
    learn_from_files,
    learn_from_server,
    preview_sort,
    sort_once,
)
lazy from imapsort.actions.status import format_pause, pause_account, resume_account
lazy from imapsort.config.accounts import Account
lazy from imapsort.service import control
lazy from imapsort.service.supervisor import run_service
lazy from imapsort.sync.progress import Progress
lazy from imapsort.sync.session import archive_database

MAX_LISTED_ENTRIES = 20  # For each kind of move.

LEARN_EXAMPLES = """\b
Examples:
  imapsort learn
  imapsort learn personal --limit 10000
  imapsort learn --from old-spam.mbox --as spam
"""
RUN_EXAMPLES = """\b
Examples:
  imapsort run              keep sorting until stopped
  imapsort run --once       sort what is new, and exit
  imapsort run --dry-run    show what that would do
"""
PAUSE_EXAMPLES = """\b
Examples:
  imapsort pause                  until you resume
  imapsort pause work --for 2h
  imapsort resume
"""


@click.command("learn", epilog=LEARN_EXAMPLES)
@account_arguments
@click.option(
    "--from",
    "paths",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Learn from an mbox, a Maildir or .eml files instead of the server. Repeatable.",
)
@click.option(
    "--as", "label", type=click.Choice(["spam", "ham", "wanted"]), help="What the --from mail is. Ham is wanted mail."
)
@click.option(
    "--limit",
    type=click.IntRange(1, 20_000),
    metavar="N",
    help="The newest N of each kind, up to 20,000.  [default: 5,000; with --from, 20,000]",
)
@click.option("--start-over", is_flag=True, help="Set the stored state aside first, for example if it is damaged.")
@json_option
def learn_mail(
    names: tuple[str, ...],
    paths: tuple[Path, ...],
    label: str | None,
    limit: int | None,
    start_over: bool,
    as_json: bool,
) -> None:
    """Learn from Junk, the Inbox and your other folders.

    It changes nothing on the server. You can interrupt it: the next run goes on from where it stopped.
    """
    if bool(paths) != bool(label):
        raise click.UsageError("--from and --as go together, as in: --from junk.mbox --as spam")

    def learn_account(account: Account) -> LearnResult:
        if start_over and (archive_path := archive_database(account)) and not as_json:
            print_text(f"{account.name}: the earlier state is now {archive_path}")
        with show_learning_progress() as progress:
            if paths:
                return learn_from_files(account, paths, is_spam=label == "spam", limit=limit, progress=progress)
            return learn_from_server(account, limit, progress)

    run_for_each_account(get_accounts(names), learn_account, print_learn_result, as_json)


@contextmanager
def show_learning_progress() -> Iterator[Progress]:
    try:
        with show_progress() as progress:
            yield progress
    except KeyboardInterrupt:
        print_text("\nStopped. `imapsort learn` goes on from here.")
        raise


def print_learn_result(account: Account, result: LearnResult) -> None:
    totals = f"{result.ham:,} wanted and {result.spam:,} spam messages"
    junk = f" Junk is {' and '.join(map(repr, result.junk_folders))}." if result.junk_folders else ""
    lines = [
        f"{account.name}: {'has learned from' if result.changed else 'nothing new. It knows'} {totals}.{junk}",
        *(format_exclusion(name, reason) for name, reason in result.excluded_folders.items()),
        *(f"Skipped {count:,} {reason}." for reason, count in result.skipped.items()),
        *(batch.text for batch in result.batches),
        *result.notices,
        result.advice,
    ]
    print_text("\n".join(filter(None, lines)))


@click.command("run", epilog=RUN_EXAMPLES)
@account_arguments
@click.option("--once", is_flag=True, help="Make one pass, and exit.")
@click.option("--dry-run", is_flag=True, help="Show what one pass would do. Change and save nothing.")
@json_option
def sort_mail(names: tuple[str, ...], once: bool, dry_run: bool, as_json: bool) -> None:
    """Sort new mail, and learn from your corrections."""

    def sort_account(account: Account) -> SortResult:
        with show_progress() as progress:
            return preview_sort(account, progress) if dry_run else sort_once(account, progress)

    if once or dry_run:
        results = run_for_each_account(get_accounts(names), sort_account, _print_sort_result, as_json)
        click.get_current_context().exit(1 if any(result.problem for result in results) else 0)
    if as_json:
        raise click.UsageError("--json needs --once or --dry-run.")
    run_service(get_config_file(), names)


def _print_sort_result(account: Account, result: SortResult) -> None:
    print_text(f"{account.name}: {_format_sort_summary(result)}")
    quarantined, filed = result.quarantined, result.filed
    if result.dry_run:
        quarantined = [replace(entry, what="would move") for entry in quarantined]
        filed = [replace(entry, what=f"would file in {entry.target_folder}") for entry in filed]
    for entries in (result.corrections, quarantined, filed):
        _print_newest_entries(entries, is_dry_run=result.dry_run)
    pause_notice = f"Paused. {format_pause(result.paused_until)}" if result.paused_until else ""
    for notice in filter(
        None, [pause_notice, *(batch.text for batch in result.batches), *result.notices, result.advice]
    ):
        print_text(notice)
    if result.problem:
        print_error(ImapsortError(result.problem), account.name)


def _format_sort_summary(result: SortResult) -> str:
    move, file, keep, learn = (
        ("would move", "file", "keep", "learn") if result.dry_run else ("moved", "filed", "kept", "learned")
    )
    summary = f"{move} {format_count(len(result.quarantined), 'message')} to {result.quarantine_folder}"
    summary += f", {file} {len(result.filed):,}" if result.filed else ""
    clauses = [f"{summary} and {keep} {len(result.kept):,}"]
    if result.corrections:
        clauses.append(f"{learn} from {format_count(len(result.corrections), 'correction')}")
    if result.expired:
        clauses.append(f"{move} {format_count(len(result.expired), 'old message')} from quarantine to Trash")
    return "; ".join(clauses) + "."


def _print_newest_entries(entries: Sequence[Entry], *, is_dry_run: bool) -> None:
    print_entries(entries[-MAX_LISTED_ENTRIES:])
    if (omitted_count := len(entries) - MAX_LISTED_ENTRIES) > 0:
        command = "imapsort run --dry-run --json" if is_dry_run else "imapsort log --moves --since 1h"
        print_text(f"  And {omitted_count:,} more: `{command}` lists them all.")


@click.command("pause", epilog=PAUSE_EXAMPLES)
@account_arguments
@click.option("--for", "duration_seconds", type=Duration(), help="Resume by itself after this long, such as 2h or 3d.")
@json_option
def pause_sorting(names: tuple[str, ...], duration_seconds: float | None, as_json: bool) -> None:
    """Stop moving mail for a while. It goes on learning.

    Mail that arrives meanwhile is sorted when the pause ends, unless you have read it by then.
    """
    if duration_seconds == 0:
        raise click.BadParameter("the duration is zero.", param_hint="--for")
    run_for_each_account(
        get_accounts(names),
        lambda account: {"paused_until": pause_account(account, duration_seconds)},
        lambda account, result: print_text(f"{account.name}: paused. {format_pause(result['paused_until'])}"),
        as_json,
    )


@click.command("resume", epilog=PAUSE_EXAMPLES)
@account_arguments
@json_option
def resume_sorting(names: tuple[str, ...], as_json: bool) -> None:
    """End a pause."""

    def resume_and_signal(account: Account) -> dict[str, bool]:
        was_paused = resume_account(account)
        control.send_signal(control.Signal.PASS_REQUEST)
        return {"was_paused": was_paused}

    def print_result(account: Account, result: dict[str, bool]) -> None:
        print_text(f"{account.name}: {'resumed' if result['was_paused'] else 'was not paused'}.")

    run_for_each_account(get_accounts(names), resume_and_signal, print_result, as_json)
