"""Output that `imapsort trust` and `imapsort block` share."""

from collections.abc import Callable, Sequence
from pathlib import Path

from imapsort.cli.common import get_accounts, get_config_file
from imapsort.cli.output import print_text
from imapsort.errors import ImapsortError
from imapsort.text import format_line, format_timestamp
lazy from imapsort.actions.trust import AutomaticEntry, format_entry, normalize_entry
lazy from imapsort.config.accounts import Account


def print_configured_entries(title: str, entries: Sequence[str]) -> None:
    print_text(f"  {title}: {', '.join(repr(format_entry(entry)) for entry in entries) or 'none'}")


def print_automatic_entries(entries: Sequence[AutomaticEntry]) -> None:
    lines = ["  automatic:" if entries else "  automatic: none"]
    for entry in entries:
        date = format_timestamp(entry.since).partition(" ")[0] if entry.since else ""
        lines.append(f"    {format_line(format_entry(entry.address)):<38} {date:<10}  {entry.reason}")
    print_text("\n".join(lines))


def remove_entries(
    remove: Callable[[Path, Account, Sequence[str]], list[str]],
    names: tuple[str, ...],
    entries: Sequence[str],
    verb: str,
) -> None:
    """Raise ImapsortError for entries that no account had. `verb` is the command's name."""
    removed_keys = set()
    for account in get_accounts(names):
        for entry in remove(get_config_file(), account, entries):
            print_text(f"{account.name}: no longer {verb}s {format_entry(entry)!r}.")
            removed_keys.add(normalize_entry(entry))
    if unknown := [entry for entry in entries if normalize_entry(entry) not in removed_keys]:
        raise ImapsortError(
            f"{', '.join(map(repr, unknown))} was not {verb}ed by an entry of its own.",
            f"`imapsort {verb} list` shows the entries, including those for whole domains.",
        )
