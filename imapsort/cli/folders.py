"""`imapsort folders`."""

from collections.abc import Callable, Sequence

import click

from imapsort.cli.common import account_option, get_accounts, get_config_file, json_option, run_for_each_account
from imapsort.cli.output import print_text, show_progress
from imapsort.domain.filing import Preset
from imapsort.errors import ImapsortError
from imapsort.text import format_count, format_line
lazy from imapsort.actions.folders import (
    FolderSuggestion,
    SortFolderStatus,
    add_sort_folder,
    list_sort_folders,
    remove_sort_folder,
    suggest_sort_folders,
)
lazy from imapsort.config.accounts import Account
lazy from imapsort.sync.session import open_reader

EXAMPLES = """\b
Examples:
  imapsort folders suggest
  imapsort folders add Receipts
  imapsort folders add News --preset newsletters
  imapsort folders remove Receipts
"""
_NAME_WIDTH = 30


@click.group("folders", epilog=EXAMPLES)
def folders_group() -> None:
    """Choose the folders into which wanted mail is filed."""


@folders_group.command("list", epilog=EXAMPLES)
@account_option
@json_option
def list_command(names: tuple[str, ...], as_json: bool) -> None:
    """List the sort folders."""

    def load_statuses(account: Account) -> list[SortFolderStatus]:
        with open_reader(account) as session:
            return list_sort_folders(session)

    def print_statuses(account: Account, statuses: list[SortFolderStatus]) -> None:
        if not statuses:
            print_text(f"{account.name}: no sort folders. `imapsort folders suggest` shows which would work.")
            return
        print_text(account.name, bold=True)
        for status in statuses:
            print_text(f"  {format_folder_status(status)}")

    run_for_each_account(get_accounts(names), load_statuses, print_statuses, as_json)


@folders_group.command("add", epilog=EXAMPLES)
@click.argument("folder_name", metavar="NAME")
@click.option(
    "--preset",
    type=click.Choice([preset.value for preset in Preset], case_sensitive=False),
    help="Create the folder if need be, and file this kind of mail from the first day.",
)
@click.option(
    "--personal-mail/--no-personal-mail",
    default=None,
    help="Also file replies to you, mail from people you wrote to, and sign-in codes.  [default: no]",
)
@account_option
@json_option
def add_command(
    folder_name: str, preset: str | None, personal_mail: bool | None, names: tuple[str, ...], as_json: bool
) -> None:
    """File new mail into a folder, learning from what it holds."""

    def add_folder(account: Account) -> SortFolderStatus:
        with show_progress() as progress:
            chosen_preset = Preset(preset) if preset else None
            return add_sort_folder(get_config_file(), account, folder_name, chosen_preset, personal_mail, progress)

    run_for_each_account([_get_one_account(names)], add_folder, _print_added_folder, as_json)


@folders_group.command("remove", epilog=EXAMPLES)
@click.argument("folder_name", metavar="NAME")
@account_option
@json_option
def remove_command(folder_name: str, names: tuple[str, ...], as_json: bool) -> None:
    """Stop filing into a folder. The folder and its mail are left alone."""

    def remove_folder(account: Account) -> dict[str, str]:
        remove_sort_folder(get_config_file(), account, folder_name)
        return {"removed": folder_name}

    def print_result(account: Account, _: object) -> None:
        print_text(f"{account.name}: no longer files into {folder_name}. The folder and its mail are unchanged.")

    run_for_each_account([_get_one_account(names)], remove_folder, print_result, as_json)


@folders_group.command("suggest", epilog=EXAMPLES)
@account_option
@json_option
def suggest_command(names: tuple[str, ...], as_json: bool) -> None:
    """Show how much each of your folders would have been given, and how often rightly."""

    def print_result(account: Account, suggestions: list[FolderSuggestion]) -> None:
        _print_suggestions(account, suggestions)
        if any(item.is_recommended and not item.is_sort_folder for item in suggestions):
            print_text("Turn one on with `imapsort folders add NAME`.")

    run_for_each_account(get_accounts(names), _load_suggestions, print_result, as_json)


def offer_suggestions(account: Account, confirm: Callable[[str], bool]) -> None:
    """Show the suggestions during `init`, and add each recommended folder for which `confirm(question)` is true."""
    suggestions = _load_suggestions(account)
    _print_suggestions(account, suggestions)
    for item in suggestions:
        if item.is_recommended and not item.is_sort_folder and confirm(f"File new mail into {format_line(item.name)}?"):
            with show_progress() as progress:
                _print_added_folder(account, add_sort_folder(get_config_file(), account, item.name, progress=progress))


def format_folder_status(status: SortFolderStatus) -> str:
    details = [f"learned from {format_count(status.learned_count, 'message')}", f"filed {status.filed_count:,}"]
    if status.preset:
        details.append(f"preset: {status.preset}")
    if status.files_personal_mail:
        details.append("takes personal mail too")
    problem = f". It {status.problem}, and its mail stays in the Inbox." if status.problem else ""
    return f"{format_line(status.name)}: {', '.join(details)}{problem}"


def _get_one_account(names: Sequence[str]) -> Account:
    account, *others = get_accounts(names)
    if others:
        raise ImapsortError("Each account has its own folders.", f"Say which, as in --account {account.name}.")
    return account


def _load_suggestions(account: Account) -> list[FolderSuggestion]:
    with show_progress() as progress:
        return suggest_sort_folders(account, progress)


def _print_added_folder(account: Account, status: SortFolderStatus) -> None:
    print_text(f"{account.name}: new mail is now filed into {format_line(status.name)}.")
    if status.learned_count:
        print_text(f"It has learned from {format_count(status.learned_count, 'message')} there.")
    if status.learned_count or status.preset:
        print_text("`imapsort sweep` offers to file what is already in the Inbox.")
    else:
        print_text("The folder is empty. Move a message into it, and that sender's next one follows.")


def _print_suggestions(account: Account, suggestions: Sequence[FolderSuggestion]) -> None:
    if not suggestions:
        print_text(f"{account.name}: there are no folders to learn from.")
        print_text("`imapsort folders add Newsletters --preset newsletters` creates one that needs no examples.")
        return
    print_text(f"{account.name}: had it filed your latest mail as it arrived", bold=True)
    print_text(f"  {'folder':<{_NAME_WIDTH}} {'messages':>8} {'filed':>6} {'rightly':>8}")
    for item in suggestions:
        precision = f"{item.correct_count / item.filed_count:.0%}" if item.filed_count else "-"
        remark = "sort folder" if item.is_sort_folder else "recommended" if item.is_recommended else ""
        name = format_line(item.name, _NAME_WIDTH)
        row = f"  {name:<{_NAME_WIDTH}} {item.message_count:>8,} {item.filed_count:>6,} {precision:>8}  {remark}"
        print_text(row.rstrip())
