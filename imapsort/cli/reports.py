"""`imapsort status`, `log`, `explain` and `tokens`, none of which uses the network."""

import sys

import click

from imapsort.cli.common import (
    Duration,
    account_arguments,
    account_option,
    get_accounts,
    json_option,
    parse_message_ids,
    run_for_each_account,
)
from imapsort.cli.output import format_event, print_entries, print_json, print_text, print_weights, wrap_text
from imapsort.errors import ImapsortError
from imapsort.text import format_count, format_line, format_timestamp
lazy from imapsort.actions.explain import Explanation, Weight, explain_message, get_top_words
lazy from imapsort.actions.reports import Entry, list_events
lazy from imapsort.actions.status import RECENT_DAYS, Status, build_status, format_pause
lazy from imapsort.config.accounts import Account
lazy from imapsort.domain.events import EventType
lazy from imapsort.service import control
lazy from imapsort.sync.session import open_reader

DEFAULT_LOG_LIMIT = 20
LOG_EXAMPLES = """\b
Examples:
  imapsort log
  imapsort log --since 2d --moves
  imapsort log --search "plumber invoice"
"""


@click.command("status", epilog="\b\nExamples:\n  imapsort status\n  imapsort status personal --json")
@account_arguments
@json_option
def show_status(names: tuple[str, ...], as_json: bool) -> None:
    """Show whether it is running, what it caught, and any problem."""
    accounts = get_accounts(names)
    is_running = control.is_running()
    needs_restart = is_running and control.is_outdated()
    if not as_json:
        print_text(_format_service_state(is_running=is_running, needs_restart=needs_restart))

    def load_status(account: Account) -> Status:
        with open_reader(account) as session:
            return build_status(session, service_running=is_running, service_needs_restart=needs_restart)

    run_for_each_account(accounts, load_status, _print_status, as_json)


def _format_service_state(*, is_running: bool, needs_restart: bool) -> str:
    if needs_restart:
        return f"The service is running another version of imapsort, and must restart. {control.RESTART_ADVICE}"
    if is_running:
        return "The service is running."
    return "The service is not running: `imapsort service install` starts it."


def _print_status(account: Account, status: Status) -> None:
    filed = f", {status.filed:,} filed" if status.filed or account.sort_folders else ""
    rows = [
        ("Paused", format_pause(status.paused_until) if status.paused_until else ""),
        ("Last pass", format_timestamp(status.last_pass) if status.last_pass else "never"),
        ("Learned from", f"{status.learned_ham:,} wanted and {status.learned_spam:,} spam messages"),
        (f"Last {RECENT_DAYS} days", f"{status.caught:,} caught{filed} of {status.judged:,} judged"),
        ("Corrected", f"{status.rescued:,} rescued, {status.missed:,} missed and junked by you"),
        ("In quarantine", format_count(status.in_quarantine, "message")),
        ("Sort folders", ", ".join(account.sort_folders)),
        ("Problem", status.problem),
        *(("Staged", batch.text) for batch in status.batches),
        *(("Note", notice) for notice in (status.advice, *status.notices)),
    ]
    print_text(f"\n{status.account}", bold=True)
    print_text("\n".join(wrap_text(f"  {title:<14} {text}", indent_width=17) for title, text in rows if text))


@click.command("log", epilog=LOG_EXAMPLES)
@account_arguments
@click.option("--search", "search_text", metavar="TEXT", default="", help="Only mail that contains all these words.")
@click.option("--since", "max_age", type=Duration(), help="Only this far back, such as 1h or 2d.")
@click.option(
    "--limit", "-n", type=click.IntRange(1, 10**6), metavar="N", help="At most N.  [default: 20; with --since, all]"
)
@click.option("--moves", "moves_only", is_flag=True, help="Leave out the mail that stayed in the Inbox.")
@json_option
def show_log(
    names: tuple[str, ...], search_text: str, max_age: float | None, limit: int | None, moves_only: bool, as_json: bool
) -> None:
    """List recent decisions and corrections, with their IDs.

    --search looks in the sender's name and address, the subject, the text and the names of attachments.
    """
    event_types = [event_type for event_type in EventType if not (moves_only and event_type is EventType.KEPT)]
    max_count = limit or (DEFAULT_LOG_LIMIT if max_age is None else sys.maxsize)

    def load_entries(account: Account) -> list[Entry]:
        with open_reader(account) as session:
            since = 0 if max_age is None else session.clock() - max_age
            return list_events(session, event_types, since=since, limit=max_count, search_text=search_text)[::-1]

    def print_log(account: Account, entries: list[Entry]) -> None:
        if not entries:
            print_text(f"{account.name}: {'nothing matches' if search_text else 'nothing to show'}.")
            return
        print_text(account.name, bold=True)
        print_entries(entries)
        if search_text and len(entries) == max_count:
            print_text(f"These are the newest {max_count:,} matches. --limit shows more.")

    run_for_each_account(get_accounts(names), load_entries, print_log, as_json)


@click.command("explain", epilog="\b\nExamples:\n  imapsort explain 42\n  imapsort explain work:17 --limit 30")
@click.argument("reference", metavar="ID")
@account_option
@click.option("--limit", "-n", type=click.IntRange(1), default=15, metavar="N", help="Show the N heaviest words.")
@json_option
def show_explanation(reference: str, names: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Show why a message was moved or kept."""
    ((account_name, (message_id,)),) = parse_message_ids([reference], names).items()
    with open_reader(get_accounts([account_name])[0]) as session:
        explanation = explain_message(session, message_id, limit)
    if as_json:
        print_json(explanation)
    else:
        _print_explanation(explanation)


def _print_explanation(explanation: Explanation) -> None:
    message, opinion = explanation.message, explanation.today
    sender = format_line(f"{message.sender_name} <{message.sender}>" if message.sender_name else message.sender)
    print_text(format_line(message.subject) or "(no subject)", bold=True)
    print_text(f"From {sender or 'an unknown sender'}, received {format_timestamp(message.at)}, {message.what}.")
    for entry in explanation.history:
        print_text(wrap_text(format_event(entry), indent_width=4))
    if not explanation.history:
        print_text(f"Left where it was. {format_line(message.reason)}")
    print_text(f"Learned as: {explanation.learned_as}.")
    if opinion is None:
        print_text("Its text is no longer stored, so there are no weights to show.")
        return
    print_text(f"Judged today, it {'is spam' if opinion.spam else 'is not spam'}. {format_line(opinion.reason)}")
    if opinion.evidence:
        print_text("What weighs most in its score (+ is spam, - is wanted):")
        print_weights(opinion.evidence)


@click.command("tokens", epilog="\b\nExamples:\n  imapsort tokens\n  imapsort tokens personal --limit 50")
@account_arguments
@click.option("--limit", "-n", type=click.IntRange(1), default=20, metavar="N", help="N of each kind.")
@json_option
def show_tokens(names: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Show the words that say most about your mail."""

    def load_words(account: Account) -> list[Weight]:
        with open_reader(account) as session:
            words = get_top_words(session, limit)
        if not words:
            raise ImapsortError("It has not learned from enough of your mail yet.", "Run `imapsort learn`.")
        return words

    def print_words(account: Account, words: list[Weight]) -> None:
        print_text(f"{account.name}: signs of spam", bold=True)
        print_weights([word for word in words if word.weight > 0])
        print_text(f"{account.name}: signs of wanted mail", bold=True)
        print_weights(sorted((word for word in words if word.weight < 0), key=lambda word: word.weight))

    run_for_each_account(get_accounts(names), load_words, print_words, as_json)
