"""`imapsort account`, `export` and `import`."""

from pathlib import Path

import click

from imapsort.cli.common import (
    account_option,
    ask_confirmation,
    complete_account_name,
    get_accounts,
    get_config_file,
    yes_option,
)
from imapsort.cli.output import print_text
from imapsort.errors import ImapsortError
from imapsort.text import quote_argument
lazy from imapsort.actions import accounts, transfer
lazy from imapsort.service import install

ACCOUNT_EXAMPLES = "\b\nExamples:\n  imapsort account rename personal home\n  imapsort account remove work"
TRANSFER_EXAMPLES = """\b
Examples:
  imapsort export imapsort.zip    on the old machine
  imapsort import imapsort.zip    on the new one
"""

account_argument = click.argument("name", metavar="ACCOUNT", shell_complete=complete_account_name)


@click.group("account", epilog=ACCOUNT_EXAMPLES)
def account_group() -> None:
    """Rename or remove an account. `imapsort init` adds one."""


@account_group.command("rename", epilog=ACCOUNT_EXAMPLES)
@account_argument
@click.argument("new_name")
def rename_account(name: str, new_name: str) -> None:
    """Rename an account, and keep all that it has learned."""
    (account,) = get_accounts([name])
    renamed = accounts.rename_account(get_config_file(), account, new_name)
    print_text(f"{account.name} is now {renamed.name}, with its settings, its password and all that it has learned.")


@account_group.command("remove", epilog=ACCOUNT_EXAMPLES)
@account_argument
@yes_option
def remove_account(name: str, yes: bool) -> None:
    """Delete an account's settings, state and stored password. No mail is touched."""
    (account,), all_accounts = get_accounts([name]), get_accounts()
    question = f"Remove {account.name}, with its stored password and all that it has learned?"
    if not ask_confirmation(question, yes=yes):
        print_text("Nothing was changed.")
        return
    keyring_error = accounts.remove_account(get_config_file(), account, all_accounts)
    print_text(f"Removed {account.name}. Your mail is untouched, including the folder {account.quarantine!r}.")
    if len(all_accounts) == 1 and install.is_installed():
        print_text("No account is left. `imapsort service uninstall` removes the service.")
    if keyring_error:
        raise ImapsortError(
            f"Its secret may still be in the keyring. {keyring_error.cause}",
            f"Delete the entries that start with 'imapsort:' and name {account.username}.",
        )


@click.command("export", epilog=TRANSFER_EXAMPLES)
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@account_option
def export_accounts(path: Path, names: tuple[str, ...]) -> None:
    """Save settings and all that was learned, without passwords.

    The file contains text from your mail, so only you can read it.
    """
    manifest = transfer.export_accounts(get_config_file(), get_accounts(names), path)
    print_text(f"Exported {', '.join(manifest.accounts)} to {path}. It contains text from your mail: keep it private.")
    for name, entry in manifest.accounts.items():
        for key in entry.omitted_keys:
            print_text(f"{name}: {key} was left out, because it may contain a secret.")


@click.command("import", epilog=TRANSFER_EXAMPLES)
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@yes_option
def import_accounts(path: Path, yes: bool) -> None:
    """Load a file that `imapsort export` wrote.

    It asks before it replaces an account of the same name, and sets that account's state aside. Others are kept.
    """
    with transfer.prepare_import(get_config_file(), path) as imports:
        replaced_names = ", ".join(item.account.name for item in imports if item.replaces_existing)
        if replaced_names and not ask_confirmation(f"Replace the settings and state of {replaced_names}?", yes=yes):
            print_text("Nothing was changed.")
            return
        transfer.apply_import(get_config_file(), imports)
    all_accounts = get_accounts()
    for item in imports:
        account = item.account
        print_text(f"Imported {account.name}: {account.username} at {account.host}.")
        for other in all_accounts:
            if other.name != account.name and (other.username, other.host) == (account.username, account.host):
                command = f"imapsort account remove {quote_argument(other.name)}"
                print_text(f"  The account {other.name} sorts the same mailbox. `{command}` removes it.")
        for key in item.missing_keys:
            print_text(f"  {key} was not exported. If you still need it, add it to {get_config_file()}.")
        if "password_command" not in item.settings:
            print_text(f"  To sign in on this machine, run `imapsort login {quote_argument(account.name)}`.")
    if not install.is_installed():
        print_text("`imapsort service install` starts sorting.")
