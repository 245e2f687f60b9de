"""The prompts of `imapsort init` that produce an account's server, sign-in and folder settings."""

import os
import re
import shlex
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from imapsort.actions.setup import FolderSummary
from imapsort.auth.credentials import check_keyring
from imapsort.cli.output import print_error, print_text, wrap_text
from imapsort.cli.prompts import Prompter, print_steps
from imapsort.config import discovery
from imapsort.config.accounts import Account, build_account, normalize_name
from imapsort.config.document import Table
from imapsort.config.providers import REGISTRATION_STEPS
from imapsort.config.validation import parse_account_name, parse_host, parse_port
from imapsort.domain.entries import parse_line
from imapsort.errors import ImapsortError, TransientError


@dataclass(frozen=True)
class InitOptions:
    """The command-line options. None means that the option was not given."""

    address: str | None
    name: str | None
    host: str | None
    port: int | None
    security: str | None
    ca_file: str | None
    username: str | None
    password_stdin: bool
    password_command: str | None
    oauth: str | None
    client_id: str | None
    client_secret: str | None
    tenant: str | None
    device_code: bool
    junk: str | None
    quarantine: str | None
    ham_folders: tuple[str, ...]
    digest: str | None
    service: bool | None
    yes: bool

    @property
    def prompter(self) -> Prompter:
        return Prompter(is_interactive=not (self.yes or self.password_stdin))

    def get_given_values(self, *names: str) -> Table:
        return {name: getattr(self, name) for name in names if getattr(self, name) not in (None, ())}


def build_unsaved_account(name: str, table: Table) -> Account:
    return build_account(name, table, Path.cwd())


def ask_address(options: InitOptions) -> str:
    parse = parse_line if options.host else _parse_address
    if options.address is None:
        return options.prompter.ask_text("Your email address", "it as an argument", parse)
    try:
        return parse(options.address)
    except ValueError as error:
        raise ImapsortError(*error.args) from None


def choose_unused_name(address: str, existing_names: Collection[str]) -> str:
    used_names = set(map(normalize_name, existing_names))
    try:
        stem = parse_account_name(address.rpartition("@")[2].partition(".")[0].lower()) if used_names else "personal"
    except ValueError:
        stem = "mail"
    candidates = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in candidates if normalize_name(name) not in used_names)


def find_server(address: str, options: InitOptions) -> Table:
    given_values = options.get_given_values("username", "host", "port", "security")
    if options.host:
        return {"username": address} | given_values
    server = discovery.discover_server(address, discovery.DiscoverySources())
    if server is None:
        print_text(f"No server is known or announced for {address.rpartition('@')[2]}. Its help pages should name one.")
    else:
        print_text(f"Found {server.host}, port {server.port} ({server.security.upper()}), in {server.source}.")
        if not server.needs_confirming or _confirm_host(server.host, options.prompter):
            table: Table = {"username": server.username, "host": server.host, "port": server.port}
            if (server.port, server.security) != (993, "tls") and not options.port:
                table["security"] = server.security
            return table | given_values
    return ask_server({"username": address} | given_values, options.prompter) | given_values


def ask_server(table: Table, prompter: Prompter) -> Table:
    """Return `table` with a new host and port. If the port changes, `security` reverts to the port's default."""
    host = prompter.ask_text("IMAP server", "--host", parse_host, table.get("host"))
    port = prompter.ask_text("Port", "--port", _parse_port_text, str(table.get("port", 993)))
    retained = {key: value for key, value in table.items() if key != "security" or port == table.get("port")}
    return retained | {"host": host, "port": port}


def ask_certificate(prompter: Prompter, *, optional: bool) -> Table:
    question = "The server's certificate file" + (" (Enter for none)" if optional else " (cert.pem)")
    path = prompter.ask_text(question, "--ca-file", lambda text: text and _parse_path(text), "" if optional else None)
    return {"ca_file": path} if path else {}


def ask_sign_in_settings(account: Account, options: InitOptions) -> Table:
    """Return the settings for the server's certificate and for the source of the secret."""
    provider = account.provider
    table: Table = {"ca_file": os.path.abspath(options.ca_file)} if options.ca_file else {}
    if provider and provider.certificate_step and not options.ca_file:
        print_text(provider.certificate_step)
        table |= ask_certificate(options.prompter, optional=False)
    implied_oauth = provider and (options.client_id or not provider.password_steps) and provider.oauth
    if oauth_provider := options.oauth or implied_oauth:
        if options.password_stdin or options.password_command:
            raise ImapsortError(
                "This account signs in with OAuth, and takes no password.", "Leave out the password option."
            )
        check_keyring(account)
        return table | {"oauth": _ask_oauth_client(oauth_provider, options)}
    if options.get_given_values("client_id", "client_secret", "tenant") or options.device_code:
        raise ImapsortError("Those options are for OAuth.", "Add --oauth microsoft or --oauth google.")
    return table | _ask_password_source(account, options)


def ask_junk_folder(folders: FolderSummary, prompter: Prompter) -> Table:
    if folders.junk:
        return {}
    print_text("The server does not say which folder holds spam.")
    name = prompter.ask_choice("Which one does?", folders.ordinary)
    return {"junk": name} if name else {}


def ask_ham_folders(folders: FolderSummary, prompter: Prompter) -> Table:
    """Show the training folders and let the user toggle them. Return no setting if the default is unchanged."""
    names, selected = [*folders.ham, *folders.excluded], set(folders.ham)

    def parse_selection(text: str) -> set[str]:
        numbers = text.replace(",", " ").split()
        if not all(number.isdecimal() and 1 <= int(number) <= len(names) for number in numbers):
            raise ValueError(f"Type numbers from 1 to {len(names)}, with spaces between them.")
        if not (toggled := selected ^ {names[int(number) - 1] for number in numbers}):
            raise ValueError("It needs at least one folder of wanted mail.")
        return toggled

    if folders.junk:
        print_text(f"It will learn what spam looks like from {' and '.join(map(repr, folders.junk))}.")
    while True:
        print_text("It will learn what you want from the folders marked x:")
        for number, name in enumerate(names, 1):
            reason = folders.excluded.get(name) if name not in selected else None
            note = f"  (left out because {reason})" if reason else ""
            print_text(f"  {number:>3}. [{'x' if name in selected else ' '}] {name}{note}")
        if not prompter.is_interactive or len(names) == 1:
            break
        question = "Numbers of folders to switch on or off (Enter to go on)"
        if (toggled := prompter.ask_text(question, "--ham-folder", parse_selection, "")) == selected:
            break
        selected = toggled
    if not selected <= set(folders.ham):
        return {"ham_folders": [name for name in names if name in selected]}
    # Unlike ham_folders, this leaves the remaining folders subject to the content check, and admits future ones.
    deselected = [name for name in folders.ham if name not in selected]
    return {"excluded_ham_folders": deselected} if deselected else {}


def _confirm_host(host: str, prompter: Prompter) -> bool:
    if not prompter.is_interactive:
        raise ImapsortError(
            "No password goes to a server that you have not confirmed.", f"If it is right, pass --host {host}."
        )
    return prompter.ask_yes_no(f"Sign in at {host}?", default=True, non_interactive_answer=False)


def _ask_oauth_client(provider: str, options: InitOptions) -> Table:
    table: Table = {"provider": provider} | options.get_given_values("client_id", "client_secret", "tenant")
    if "client_id" not in table:
        warning, *steps = REGISTRATION_STEPS[provider]
        print_text(f"\n{wrap_text(warning)}", bold=True)
        print_steps(steps)
        table["client_id"] = options.prompter.ask_text("Client ID", "--client-id", parse_line)
    if provider == "google" and "client_secret" not in table:
        table["client_secret"] = options.prompter.ask_text("Client secret", "--client-secret", parse_line)
    return table


def _ask_password_source(account: Account, options: InitOptions) -> Table:
    if options.password_command:
        if options.password_stdin:
            raise ImapsortError(
                "There are two sources for the password.", "Use --password-stdin or --password-command."
            )
        try:
            return {"password_command": _split_command(options.password_command)}
        except ValueError as error:
            raise ImapsortError(f"--password-command cannot be read: {error}.", "Check its quotes.") from None
    try:
        check_keyring(account)
    except TransientError as error:
        if not options.prompter.is_interactive:
            raise ImapsortError(error.cause, "Start or unlock it, or pass --password-command.") from None
        print_error(ImapsortError(error.cause))
        print_text("A command can supply the password instead, such as: pass show mail, or: cat ~/.mail-password")
        print_steps(account.provider.password_steps if account.provider else ())
        command = options.prompter.ask_text("Command (not the password)", "--password-command", _parse_command)
        return {"password_command": command}
    return {}


def _parse_address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>]+@[\w-]+(\.[\w-]+)+", text.strip()):
        raise ValueError(f"{text!r} is not an email address.", "Write it like me@example.org.")
    return text.strip()


def _parse_port_text(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"{text!r} is not a number.")
    return parse_port(int(text))


def _parse_path(text: str) -> str:
    path = os.path.abspath(os.path.expanduser(text.strip().strip("\"'")))  # Terminals quote a dropped file's path.
    if not os.path.isfile(path):
        raise ValueError(f"There is no file {path}.")
    return path


def _parse_command(text: str) -> list[str]:
    arguments = _split_command(text)
    if not shutil.which(os.path.expanduser(arguments[0])):
        raise ValueError("That does not start with a program that can be found.")
    return arguments


def _split_command(text: str) -> list[str]:
    arguments = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    if not arguments:
        raise ValueError("it is empty")
    return arguments
