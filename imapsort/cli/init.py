"""`imapsort init`. Nothing is saved until the server has accepted the secret."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from imapsort.cli.common import get_config_file
from imapsort.cli.login import device_code_option, password_stdin_option
from imapsort.cli.output import format_message, print_error, print_text, show_progress, wrap_text
from imapsort.errors import ImapsortError, TransientError
from imapsort.text import format_count
lazy from imapsort.actions.preview import Preview, build_preview
lazy from imapsort.actions.setup import UnsavedCredentials, inspect_server
lazy from imapsort.actions.sorting import learn_from_server
lazy from imapsort.cli import init_settings
lazy from imapsort.cli.credentials import SignInOptions, obtain_credentials, save_credentials, sign_in
lazy from imapsort.cli.folders import offer_suggestions
lazy from imapsort.cli.init_settings import InitOptions, build_unsaved_account
lazy from imapsort.cli.prompts import Prompter
lazy from imapsort.cli.service import start_service
lazy from imapsort.cli.sorting import print_learn_result, show_learning_progress
lazy from imapsort.config.accounts import Account, normalize_name, parse_accounts
lazy from imapsort.config.document import Table, read_config_text
lazy from imapsort.config.editing import add_account
lazy from imapsort.domain.folders import FolderRole
lazy from imapsort.service import control
lazy from imapsort.sync.session import open_reader

EXAMPLES = """\b
Examples:
  imapsort init
  imapsort init me@outlook.com --device-code
  imapsort init me@example.org --host imap.example.org --yes --service \\
      --password-command "pass show mail"
"""
MIN_SPAM_FOR_ESTIMATE = 20


@click.command("init", epilog=EXAMPLES)
@click.argument("address", required=False)
@click.option("--name", metavar="NAME", help="What to call the account.  [default: personal, then the domain]")
@click.option("--host", metavar="HOST", help="The IMAP server. Default: found from the address.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Default: 993. 143 and 1143 mean STARTTLS.")
@click.option("--security", type=click.Choice(["tls", "starttls"]), help="Default: what the port implies.")
@click.option("--ca-file", type=click.Path(exists=True, dir_okay=False), help="Trust this certificate (PEM).")
@click.option("--username", metavar="NAME", help="The name to sign in with, if it is not the address.")
@password_stdin_option
@click.option("--password-command", metavar="COMMAND", help="Get the password from this command, not the keyring.")
@click.option("--oauth", type=click.Choice(["microsoft", "google"]), help="Sign in with OAuth, through your own app.")
@click.option("--client-id", metavar="ID", help="The ID of that app.")
@click.option("--client-secret", metavar="TEXT", help="Google's client secret for it, which is not confidential.")
@click.option("--tenant", metavar="ID", help="The Microsoft directory, for an app that serves only one.")
@device_code_option
@click.option("--junk", metavar="FOLDER", help="Default: found on the server.")
@click.option("--quarantine", metavar="FOLDER", help="Where suspected spam goes.  [default: Quarantine]")
@click.option(
    "--ham-folder",
    "ham_folders",
    metavar="FOLDER",
    multiple=True,
    help="Learn wanted mail from this folder. Repeatable. Default: the Inbox and your own folders.",
)
@click.option("--digest", type=click.Choice(["daily", "weekly", "off"]), help="Default: ask; with --yes, daily.")
@click.option("--service/--no-service", default=None, help="Install the service. Default: ask; with --yes, no.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing. Stop if something that is needed was not given.")
def initialize_account(**values: Any) -> None:
    """Set up an account: find its server, sign in and learn.

    It moves no mail. Run it again to add another account, or to finish a set-up that was interrupted.
    """
    config_path, options = get_config_file(), InitOptions(**values)
    account = _find_or_add_account(config_path, options)
    has_learned = _learn_account(account)
    if has_learned:
        _offer_filing(account, options.prompter)
    _offer_service(config_path, options)
    click.get_current_context().exit(0 if has_learned else 1)


def _find_or_add_account(config_path: Path, options: InitOptions) -> Account:
    accounts = parse_accounts(read_config_text(config_path), config_path) if config_path.exists() else {}
    address = init_settings.ask_address(options)
    if not (account := _find_account(accounts, options.username or address, options.host)):
        table = init_settings.find_server(address, options)
        if not (account := _find_account(accounts, table["username"], table["host"])):
            name = options.name or init_settings.choose_unused_name(address, accounts)
            if normalize_name(name) in map(normalize_name, accounts):
                raise ImapsortError(f"{config_path} already has an account named {name!r}.", "Pass another --name.")
            return _add_account(config_path, name, table, options)
    print_text(f"{account.username} is already set up as {account.name}. To change its settings, edit {config_path}.")
    return account


def _find_account(accounts: Mapping[str, Account], username: str, host: str | None) -> Account | None:
    for account in accounts.values():
        allows_local_part = host and account.provider and account.provider.may_want_short_username
        usernames = [username, username.partition("@")[0]] if allows_local_part else [username]
        is_same_host = (host or account.host).lower() == account.host
        if is_same_host and normalize_name(account.username) in map(normalize_name, usernames):
            return account
    return None


def _add_account(config_path: Path, name: str, table: Table, options: InitOptions) -> Account:
    prompter = options.prompter
    table |= options.get_given_values("junk", "quarantine", "ham_folders")
    table |= init_settings.ask_sign_in_settings(build_unsaved_account(name, table), options)
    sign_in_options = SignInOptions(prompter, options.password_stdin, options.device_code)
    credentials = obtain_credentials(build_unsaved_account(name, table), sign_in_options)
    table = _connect_until_successful(name, table, credentials, prompter)
    table |= _ask_folders(name, table, credentials, prompter)
    table["digest"] = options.digest or _ask_digest(prompter)
    account = build_unsaved_account(name, table)
    save_credentials(account, credentials)
    add_account(config_path, name, table)
    print_text(f"Saved the account {account.name} in {config_path}.")
    return account


def _connect_until_successful(name: str, table: Table, credentials: UnsavedCredentials, prompter: Prompter) -> Table:
    """Return the settings that worked. The user can correct the server's details without retyping the password."""
    while True:
        try:
            account = sign_in(build_unsaved_account(name, table), credentials, prompter)
        except TransientError as error:
            if not prompter.is_interactive:
                fix = "Nothing was saved. Check your network, and --host, --port, --security and --ca-file."
                raise ImapsortError(error.cause, fix) from None
            print_error(error)
        else:
            print_text(f"Signed in to {account.host}.")
            return table | {"username": account.username}
        question = "Check the server's details and try again?"
        if not prompter.ask_yes_no(question, default=True, non_interactive_answer=False):
            raise ImapsortError("Nothing was saved.", "`imapsort init --help` shows every option.")
        table = init_settings.ask_server(table, prompter)
        table |= init_settings.ask_certificate(prompter, optional=True)


def _ask_folders(name: str, table: Table, credentials: UnsavedCredentials, prompter: Prompter) -> Table:
    folders = inspect_server(build_unsaved_account(name, table), credentials)
    if junk_setting := init_settings.ask_junk_folder(folders, prompter):
        folders = inspect_server(build_unsaved_account(name, table | junk_setting), credentials)
    ham_setting = init_settings.ask_ham_folders(folders, prompter)
    adjective = "existing" if folders.quarantine_exists else "new"
    print_text(f"Suspected spam will go to the {adjective} folder {folders.quarantine!r}. Nothing is deleted.")
    return junk_setting | ham_setting


def _ask_digest(prompter: Prompter) -> str:
    question = "Put a summary in your Inbox on days when something was moved?"
    return "daily" if prompter.ask_yes_no(question, default=True, non_interactive_answer=True) else "off"


def _learn_account(account: Account) -> bool:
    """Return whether learning succeeded."""
    print_text("\nLearning from your mail. This changes nothing on the server.", bold=True)
    try:
        with show_learning_progress() as progress:
            result = learn_from_server(account, progress=progress)
    except ImapsortError as error:
        print_error(error)
        print_text("The account is saved. `imapsort learn` goes on from here.")
        return False
    print_learn_result(account, result)
    if not (result.ham_needed or result.spam_needed):
        with show_progress() as progress, open_reader(account) as session:
            progress("Testing", 0, 0)
            preview = build_preview(session)
        _print_expectations(account, preview)
    return True


def _print_expectations(account: Account, preview: Preview) -> None:
    print_text("\nWhat to expect", bold=True)
    if preview.spam_count < MIN_SPAM_FOR_ESTIMATE:
        catch_text = (
            "You have too little spam in Junk to test on, so it starts from what it knows about spam in general. "
            "It will miss some at first, and gets better each time you move spam to Junk."
        )
    else:
        catch_text = (
            f"In a test on your own mail, it caught {preview.caught_count:,} of your "
            f"{format_count(preview.spam_count, 'spam message')}. New kinds of spam are harder, so expect a bit less."
        )
    print_text(wrap_text(catch_text))
    for subject, sender in preview.newest_caught:
        print_text(f"  {format_message(subject, sender)}")
    wanted_messages = format_count(preview.ham_count, "wanted message")
    if preview.disputed_count:
        loss_text = (
            f"{preview.disputed_count:,} of your {wanted_messages} looked like spam to it. "
            "They stay where they are; `imapsort sweep` lists those in the Inbox."
        )
    else:
        loss_text = f"None of your {wanted_messages} looked like spam to it."
    print_text(wrap_text(f"{loss_text} It can still make a mistake, so look in {account.quarantine!r} now and then."))
    print_text(wrap_text("Only new mail is sorted. Mail that you already have is not moved."))


def _offer_filing(account: Account, prompter: Prompter) -> None:
    with open_reader(account) as session:
        has_own_folders = any(state.role is FolderRole.FILED for state in session.folders.get_folders().values())
    print_text("\nIt can also file wanted mail, such as newsletters and receipts, into folders.")
    question = "See which of your folders it could fill for you?"
    if not (has_own_folders and prompter.ask_yes_no(question, default=True, non_interactive_answer=False)):
        print_text("`imapsort folders suggest` shows how.")
        return
    try:
        offer_suggestions(account, lambda text: prompter.ask_yes_no(text, default=False, non_interactive_answer=False))
    except ImapsortError as error:
        print_error(error)


def _offer_service(config_path: Path, options: InitOptions) -> None:
    notice = "Sorting happens only while this machine is awake. Mail that comes meanwhile is sorted when it wakes."
    print_text(f"\n{wrap_text(notice)}")
    if control.is_running() and not options.service:
        print_text("imapsort is already running, and reads its settings again by itself.")
        return
    question = "Sort in the background, from now on and at every sign-in?"
    should_install = options.service
    if should_install is None:
        should_install = options.prompter.ask_yes_no(question, default=True, non_interactive_answer=False)
    if should_install:
        start_service(config_path)
    else:
        print_text("Nothing is sorted until you run `imapsort run` or `imapsort service install`.")
    print_text("To correct it, move mail out of the quarantine or into Junk.\n`imapsort status` shows how it is doing.")
