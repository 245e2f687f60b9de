"""`imapsort undo` and `imapsort sweep`."""

from collections.abc import Sequence
from typing import TypedDict

import click

from imapsort.cli.common import (
    Duration,
    account_arguments,
    account_option,
    ask_confirmation,
    get_accounts,
    json_option,
    parse_message_ids,
    run_for_each_account,
    yes_option,
)
from imapsort.cli.output import format_message, print_entries, print_text, show_progress
from imapsort.errors import ImapsortError
from imapsort.text import format_count
lazy from imapsort.actions import corrections
lazy from imapsort.actions.reports import Entry, build_entry, get_records
lazy from imapsort.actions.status import get_training_advice
lazy from imapsort.actions.sweep import Findings, find_misfiled, move_misfiled
lazy from imapsort.config.accounts import Account
lazy from imapsort.domain.events import EventType
lazy from imapsort.domain.folders import FolderRole
lazy from imapsort.domain.messages import MessageRecord
lazy from imapsort.sync.engine import open_sync_pass
lazy from imapsort.sync.session import open_reader

UNDO_EXAMPLES = """\b
Examples:
  imapsort undo 42            return a message, and learn from that
  imapsort undo --since 1h    return all that it moved in the last hour
"""
SWEEP_EXAMPLES = """\b
Examples:
  imapsort sweep                   only list
  imapsort sweep --move spam       quarantine the spam that it finds in the Inbox
  imapsort sweep --move wanted     return the wanted mail that it finds in Junk
  imapsort sweep --move unfiled    file the Inbox mail that belongs in a sort folder
"""

type Entries = list[Entry]  # The alias defers the lazy import, which a TypedDict field would trigger.


class SweepResult(TypedDict):
    spam_in_inbox: Entries
    wanted_in_junk: Entries
    unfiled: Entries
    moved: int


@click.command("undo", epilog=UNDO_EXAMPLES)
@click.argument("references", metavar="[ID]...", nargs=-1)
@click.option("--since", "max_age", type=Duration(), help="Return all that was moved in this time, such as 1h or 2d.")
@account_option
@yes_option
@json_option
def undo_moves(
    references: tuple[str, ...], max_age: float | None, names: tuple[str, ...], yes: bool, as_json: bool
) -> None:
    """Return quarantined or filed mail to the Inbox, for good."""
    if bool(references) == (max_age is not None):
        raise click.UsageError("Give either message IDs or --since. `imapsort log` shows the IDs.")
    if max_age is not None:
        run_for_each_account(
            get_accounts(names),
            lambda account: _return_recent_messages(account, max_age, yes=yes, should_list=not as_json),
            _print_returned_messages,
            as_json,
        )
        return
    ids_by_account = parse_message_ids(references, names)
    run_for_each_account(
        get_accounts(list(ids_by_account)),
        lambda account: _rescue_messages(account, list(dict.fromkeys(ids_by_account[account.name]))),
        _print_rescued_messages,
        as_json,
    )


def _rescue_messages(account: Account, message_ids: Sequence[int]) -> list[Entry]:
    with open_sync_pass(account) as sync:
        event_types = {record.id: event for event, record in corrections.rescue_messages(sync, message_ids).events}
        records = get_records(sync.session, message_ids)
        now = sync.session.clock()
    return [build_entry(account.name, record, event_types.get(record.id, "not moved"), now) for record in records]


def _print_rescued_messages(account: Account, entries: list[Entry]) -> None:
    outcomes: dict[str, str] = {
        EventType.RESCUED: "is back in the Inbox, and learned as wanted",
        EventType.RETURNED: "is back in the Inbox",
        EventType.REVERTED: "is back in the Inbox, and no longer counts as spam",
    }
    for entry in entries:
        outcome = outcomes.get(entry.what, "was already in your own folders, and is learned as wanted")
        print_text(f"{account.name}:{entry.id} {outcome}:")
        print_text(f"  {format_message(entry.subject, entry.sender, entry.sender_name)}")


def _return_recent_messages(account: Account, max_age: float, *, yes: bool, should_list: bool) -> list[Entry]:
    with open_reader(account) as session:
        records = corrections.find_moved_since(session, session.clock() - max_age)
    if not records:
        return []
    if should_list:
        print_entries([build_entry(account.name, record, _describe_location(record)) for record in records])
    if not ask_confirmation(f"Return {format_count(len(records), 'message')} to the Inbox?", yes=yes):
        return []
    message_ids = {record.id for record in records}
    with open_sync_pass(account) as sync:
        events = corrections.return_messages(sync, sorted(message_ids)).events
    return [build_entry(account.name, record, event) for event, record in events if record.id in message_ids]


def _describe_location(record: MessageRecord) -> str:
    return "in quarantine" if record.role is FolderRole.QUARANTINE else EventType.FILED


def _print_returned_messages(account: Account, entries: list[Entry]) -> None:
    outcome = f"{format_count(len(entries), 'message')} back in the Inbox; nothing was learned from that"
    print_text(f"{account.name}: {outcome if entries else 'nothing was moved'}.")


@click.command("sweep", epilog=SWEEP_EXAMPLES)
@account_arguments
@click.option(
    "--move",
    "selection",
    type=click.Choice(["spam", "wanted", "both", "unfiled", "all"]),
    help="Also move what is found, after asking. `both` is spam and wanted.",
)
@yes_option
@json_option
def sweep_folders(names: tuple[str, ...], selection: str | None, yes: bool, as_json: bool) -> None:
    """Find spam already in the Inbox, wanted mail in Junk, and mail to file.

    Each message is judged by a model that did not train on it.
    """

    def sweep_account(account: Account) -> SweepResult:
        findings = _find_misfiled_messages(account)
        result = SweepResult(
            spam_in_inbox=[build_entry(account.name, record, "in the Inbox") for record in findings.spam_in_inbox],
            wanted_in_junk=[build_entry(account.name, record, "in Junk") for record in findings.ham_in_junk],
            unfiled=[build_entry(account.name, record, "in the Inbox") for record in findings.unfiled],
            moved=0,
        )
        if not as_json:
            _print_findings(account, result)
        selected = Findings(
            findings.spam_in_inbox if selection in ("spam", "both", "all") else [],
            findings.ham_in_junk if selection in ("wanted", "both", "all") else [],
            findings.unfiled if selection in ("unfiled", "all") else [],
        )
        message_ids = {record.id for records in selected for record in records}
        if message_ids and ask_confirmation(f"Move {format_count(len(message_ids), 'message')}?", yes=yes):
            with open_sync_pass(account) as sync:
                result["moved"] = sum(record.id in message_ids for _, record in move_misfiled(sync, selected).events)
        return result

    run_for_each_account(get_accounts(names), sweep_account, _print_sweep_outcome, as_json)


def _find_misfiled_messages(account: Account) -> Findings:
    with show_progress() as progress, open_sync_pass(account, progress) as sync:
        state = sync.learn_corrections().state
        if (state.ham_needed or state.spam_needed) and not account.sort_folders:
            raise ImapsortError("There is too little mail to judge by.", get_training_advice(state))
        progress("Judging", 0, 0)
        return find_misfiled(sync.session)


def _print_findings(account: Account, result: SweepResult) -> None:
    sections = [
        (result["spam_in_inbox"], "likely spam message", "in the Inbox"),
        (result["wanted_in_junk"], "likely wanted message", "in Junk"),
    ]
    if account.sort_folders:
        sections.append((result["unfiled"], "message", "in the Inbox that `--move unfiled` would file"))
    for entries, noun, location in sections:
        print_text(f"{account.name}: {format_count(len(entries), noun)} {location}", bold=True)
        print_entries(entries)


def _print_sweep_outcome(_: Account, result: SweepResult) -> None:
    if result["moved"]:
        print_text(f"Moved {format_count(result['moved'], 'message')}.")
    elif result["spam_in_inbox"] or result["wanted_in_junk"] or result["unfiled"]:
        print_text("Nothing was moved. Use --move, or `imapsort undo ID` for a single message in Junk.")
