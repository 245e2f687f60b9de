"""`imapsort trust`."""

from typing import Any

import click

from imapsort.cli.common import account_option, get_accounts, get_config_file, json_option, run_for_each_account
from imapsort.cli.output import print_text
from imapsort.cli.sender_lists import print_automatic_entries, print_configured_entries, remove_entries
from imapsort.text import format_count
lazy from imapsort.actions.trust import (
    Cost,
    add_trusted,
    format_cost,
    list_automatic_entries,
    remove_trusted,
    suggest_trusted_words,
)
lazy from imapsort.config.accounts import Account
lazy from imapsort.policy.suggestions import Suggestion
lazy from imapsort.sync.session import open_reader

EXAMPLES = """\b
Examples:
  imapsort trust add "Project Heron" @school.example ana@example.org
  imapsort trust remove "Project Heron"
  imapsort trust suggest
"""
entries_argument = click.argument("entries", metavar="WORD_OR_SENDER...", nargs=-1, required=True)


@click.group("trust", epilog=EXAMPLES)
def trust_group() -> None:
    """Manage the words and senders whose mail always stays."""


@trust_group.command("add", epilog=EXAMPLES)
@entries_argument
@account_option
@json_option
def add_entries(entries: tuple[str, ...], names: tuple[str, ...], as_json: bool) -> None:
    """Trust a word, a "quoted phrase", an address or an @domain."""

    def print_costs(account: Account, costs: list[Cost]) -> None:
        for cost in costs:
            print_text(f"{account.name}: {format_cost(cost)}")

    run_for_each_account(
        get_accounts(names), lambda account: add_trusted(get_config_file(), account, entries), print_costs, as_json
    )


@trust_group.command("remove", epilog=EXAMPLES)
@entries_argument
@account_option
def remove_trusted_entries(entries: tuple[str, ...], names: tuple[str, ...]) -> None:
    """Stop trusting a word or sender, whether listed or automatic."""
    remove_entries(remove_trusted, names, entries, "trust")


@trust_group.command("list", epilog=EXAMPLES)
@account_option
@json_option
def list_entries(names: tuple[str, ...], as_json: bool) -> None:
    """Show the trusted words and senders, with the reason for each automatic one."""

    def load_lists(account: Account) -> dict[str, Any]:
        with open_reader(account) as session:
            automatic = list_automatic_entries(session, blocked=False)
        return {"words": account.trusted_words, "senders": account.trusted_senders, "automatic": automatic}

    def print_lists(account: Account, lists: dict[str, Any]) -> None:
        print_text(account.name, bold=True)
        print_configured_entries("words", lists["words"])
        print_configured_entries("senders", lists["senders"])
        print_automatic_entries(lists["automatic"])

    run_for_each_account(get_accounts(names), load_lists, print_lists, as_json)


@trust_group.command("suggest", epilog=EXAMPLES)
@account_option
@click.option("--limit", "-n", type=click.IntRange(1), default=15, metavar="N", help="At most N words.")
@json_option
def suggest_entries(names: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Propose rare words that only your wanted mail contains."""

    def load_suggestions(account: Account) -> list[Suggestion]:
        with open_reader(account) as session:
            return suggest_trusted_words(session, limit)

    def print_suggestions(account: Account, suggestions: list[Suggestion]) -> None:
        word_count = format_count(len(suggestions), "rare word")
        print_text(f"{account.name}: {word_count} in your wanted mail and in none of your recent spam", bold=True)
        for item in suggestions:
            message_count, sender_count = format_count(item.messages, "message"), format_count(item.senders, "sender")
            print_text(f"  {item.word:<22} {message_count} from {sender_count}")
        if suggestions:
            print_text("Pick those that are not public: `imapsort trust add WORD`.")

    run_for_each_account(get_accounts(names), load_suggestions, print_suggestions, as_json)
