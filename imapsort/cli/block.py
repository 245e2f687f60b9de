"""`imapsort block`."""

from typing import Any

import click

from imapsort.cli.common import account_option, get_accounts, get_config_file, json_option, run_for_each_account
from imapsort.cli.output import print_text
from imapsort.cli.sender_lists import print_automatic_entries, print_configured_entries, remove_entries
lazy from imapsort.actions.trust import BlockCost, add_blocked, format_cost, list_automatic_entries, remove_blocked
lazy from imapsort.config.accounts import Account
lazy from imapsort.sync.session import open_reader

EXAMPLES = """\b
Examples:
  imapsort block add offers@shop.example @pest.example
  imapsort block remove offers@shop.example
  imapsort block list
"""
entries_argument = click.argument("entries", metavar="SENDER...", nargs=-1, required=True)


@click.group("block", epilog=EXAMPLES)
def block_group() -> None:
    """Manage the senders whose mail is always quarantined."""


@block_group.command("add", epilog=EXAMPLES)
@entries_argument
@account_option
@json_option
def add_entries(entries: tuple[str, ...], names: tuple[str, ...], as_json: bool) -> None:
    """Block an address, or an @domain with its subdomains."""

    def print_costs(account: Account, costs: list[BlockCost]) -> None:
        for cost in costs:
            print_text(f"{account.name}: {format_cost(cost)}")

    run_for_each_account(
        get_accounts(names), lambda account: add_blocked(get_config_file(), account, entries), print_costs, as_json
    )


@block_group.command("remove", epilog=EXAMPLES)
@entries_argument
@account_option
def remove_blocked_entries(entries: tuple[str, ...], names: tuple[str, ...]) -> None:
    """Stop blocking a sender, whether you listed or junked them."""
    remove_entries(remove_blocked, names, entries, "block")


@block_group.command("list", epilog=EXAMPLES)
@account_option
@json_option
def list_entries(names: tuple[str, ...], as_json: bool) -> None:
    """Show the blocked senders, with the reason for each automatic one."""

    def load_lists(account: Account) -> dict[str, Any]:
        with open_reader(account) as session:
            return {"senders": account.blocked_senders, "automatic": list_automatic_entries(session, blocked=True)}

    def print_lists(account: Account, lists: dict[str, Any]) -> None:
        print_text(account.name, bold=True)
        print_configured_entries("senders", lists["senders"])
        print_automatic_entries(lists["automatic"])

    run_for_each_account(get_accounts(names), load_lists, print_lists, as_json)
