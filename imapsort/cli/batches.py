"""`imapsort batch`."""

from collections.abc import Callable

import click

from imapsort.cli.common import account_option, get_accounts, json_option, run_for_each_account
from imapsort.cli.output import print_entries, print_text
from imapsort.errors import ImapsortError
from imapsort.text import format_count, format_timestamp
lazy from imapsort.actions.batches import BatchSummary, accept_batch, discard_batch, list_batches, move_batch_back
lazy from imapsort.config.accounts import Account
lazy from imapsort.sync.engine import open_sync_pass
lazy from imapsort.sync.session import open_reader, open_writer

EXAMPLES = """\b
Examples:
  imapsort batch list
  imapsort batch accept 3                 it was deliberate: learn from it
  imapsort batch discard 3 --move-back    it was a slip: put the mail back
"""
reference_argument = click.argument("reference", metavar="[ID]", required=False)


@click.group(epilog=EXAMPLES)
def batch() -> None:
    """Accept or discard bulk changes that looked like a slip."""


@batch.command("list", epilog=EXAMPLES)
@account_option
@click.option("--limit", "-n", type=click.IntRange(0, 10**6), default=5, metavar="N", help="Show N messages of each.")
@json_option
def list_command(names: tuple[str, ...], limit: int, as_json: bool) -> None:
    """List the batches that wait for your decision."""

    def load_batches(account: Account) -> list[BatchSummary]:
        with open_reader(account) as session:
            return list_batches(session, limit)

    def print_batches(account: Account, summaries: list[BatchSummary]) -> None:
        if not summaries:
            print_text(f"{account.name}: nothing is staged.")
        for summary in summaries:
            print_text(f"Batch {account.name}:{summary.id}, {format_timestamp(summary.created_at)}", bold=True)
            print_text(summary.description)
            print_entries(summary.samples)

    run_for_each_account(get_accounts(names), load_batches, print_batches, as_json)


@batch.command("accept", epilog=EXAMPLES)
@reference_argument
@account_option
@json_option
def accept_command(reference: str | None, names: tuple[str, ...], as_json: bool) -> None:
    """Apply a batch. The ID may be left out if only one is staged."""

    def accept(account: Account, batch_id: int) -> int:
        with open_writer(account) as session:
            return accept_batch(session, batch_id)

    _run_on_batch(reference, names, accept, "accepted {}.", as_json)


@batch.command("discard", epilog=EXAMPLES)
@reference_argument
@click.option("--move-back", is_flag=True, help="Also return the mail to the folders that it came from.")
@account_option
@json_option
def discard_command(reference: str | None, move_back: bool, names: tuple[str, ...], as_json: bool) -> None:
    """Learn nothing from a batch. The ID may be left out if only one is staged."""

    def discard(account: Account, batch_id: int) -> int:
        if move_back:
            with open_sync_pass(account) as sync:
                return move_batch_back(sync, batch_id)
        with open_writer(account) as session:
            return discard_batch(session, batch_id)

    template = "discarded the batch, and moved {} back." if move_back else "learned nothing from {}. No mail was moved."
    _run_on_batch(reference, names, discard, template, as_json)


def _run_on_batch(
    reference: str | None, names: tuple[str, ...], action: Callable[[Account, int], int], template: str, as_json: bool
) -> None:
    account, batch_id = _find_batch(reference or "", names)
    run_for_each_account(
        [account],
        lambda _: {"id": batch_id, "message_count": action(account, batch_id)},
        lambda _, result: print_text(
            f"{account.name}: {template.format(format_count(result['message_count'], 'message'))}"
        ),
        as_json,
    )


def _find_batch(reference: str, names: tuple[str, ...]) -> tuple[Account, int]:
    """`reference` is ACCOUNT:NUMBER, NUMBER or empty, and must match exactly one open batch."""
    account_name, _, number = reference.rpartition(":")
    matches = []
    for account in get_accounts([account_name] if account_name else names):
        with open_reader(account) as session:
            matches += [(account, item.id) for item in session.batches.list_open() if number in ("", str(item.id))]
    if not matches:
        cause = f"There is no staged batch {reference!r}." if reference else "Nothing is staged."
        raise ImapsortError(cause, "`imapsort batch list` shows the open batches.")
    if len(matches) > 1:
        references = ", ".join(f"{account.name}:{batch_id}" for account, batch_id in matches)
        raise ImapsortError(f"{len(matches)} staged batches match.", f"Name one of: {references}.")
    return matches[0]
