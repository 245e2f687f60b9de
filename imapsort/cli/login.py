"""`imapsort login`."""

import click

from imapsort.cli.common import account_arguments, get_accounts, run_for_each_account
from imapsort.cli.output import print_text
lazy from imapsort.cli.credentials import SignInOptions, renew_credentials
lazy from imapsort.cli.prompts import Prompter
lazy from imapsort.config.accounts import Account

EXAMPLES = """\b
Examples:
  imapsort login personal
  imapsort login work --device-code
  pass show mail | imapsort login personal --password-stdin
"""

password_stdin_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input, and ask nothing."
)
device_code_option = click.option(
    "--device-code", is_flag=True, help="Sign in to Microsoft on another device, not in a browser here."
)


@click.command("login", epilog=EXAMPLES)
@account_arguments
@password_stdin_option
@device_code_option
def log_in(names: tuple[str, ...], password_stdin: bool, device_code: bool) -> None:
    """Store a new password, or sign in again with OAuth.

    The server has to accept it first. A running service then tries again.
    """
    accounts = get_accounts(names)
    if password_stdin and len(accounts) > 1:
        raise click.UsageError(f"Say whose password it is, as in: imapsort login {accounts[0].name} --password-stdin")
    options = SignInOptions(Prompter(is_interactive=not password_stdin), password_stdin, device_code)

    def print_result(account: Account, _: None) -> None:
        source = (
            "Its password comes from password_command." if account.password_command else "The secret is in the keyring."
        )
        print_text(f"{account.name}: signed in to {account.host}. {source}")

    run_for_each_account(accounts, lambda account: renew_credentials(account, options), print_result, as_json=False)
