"""Obtains a secret from the user for `init` and `login`, and verifies it before it is stored."""

import os
import sys
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit
lazy import webbrowser

from imapsort.actions.setup import UnsavedCredentials, require_supported_authentication, verify_credentials
from imapsort.auth.credentials import Credentials, Secret, check_keyring, read_first_line, store_password
from imapsort.cli.output import print_error, print_text
from imapsort.cli.prompts import Prompter, print_steps
from imapsort.config.accounts import Account, OAuthSettings
from imapsort.errors import AuthenticationError, ImapsortError
from imapsort.imap.errors import UnknownUserError
from imapsort.service.control import Signal, send_signal
lazy from imapsort.auth.consent import authorize_in_browser, authorize_on_device

_MAX_PASSWORD_ATTEMPTS = 3  # Providers lock an account after a few more.


class SignInOptions(NamedTuple):
    prompter: Prompter
    password_stdin: bool
    device_code: bool


def renew_credentials(account: Account, options: SignInOptions) -> None:
    if account.password_command and options.password_stdin:
        raise ImapsortError("Its password comes from password_command.", "Remove that line to use the keyring instead.")
    require_supported_authentication(account)
    if not account.password_command:
        check_keyring(account)  # Before the user creates an app password, which the provider shows only once.
    credentials = obtain_credentials(account, options)
    sign_in(account, credentials, options.prompter)
    save_credentials(account, credentials)


def obtain_credentials(account: Account, options: SignInOptions) -> UnsavedCredentials:
    if account.password_command:
        return UnsavedCredentials(Credentials(account).get(), keyring_value=None)
    if account.oauth:
        return _authorize(account.oauth, account.username, options.device_code)
    if account.provider and options.prompter.is_interactive:
        print_text(f"\nThe password for {account.provider.name}", bold=True)
        print_steps(account.provider.password_steps)
    if options.password_stdin:
        password = read_first_line(sys.stdin.buffer.readline(), "Standard input")
    else:
        password = _ask_password(account, options.prompter)
    return UnsavedCredentials(Secret("password", password), password)


def sign_in(account: Account, credentials: UnsavedCredentials, prompter: Prompter) -> Account:
    """Return `account` with the accepted username. A rejected password is prompted for and replaced in place."""
    can_prompt = prompter.is_interactive and not (account.oauth or account.password_command)
    remaining_attempts = _MAX_PASSWORD_ATTEMPTS if can_prompt else 1
    while True:
        try:
            return verify_credentials(account, credentials)
        except (AuthenticationError, UnknownUserError) as error:
            remaining_attempts -= 1
            if not remaining_attempts:
                raise AuthenticationError(
                    error.cause, f"Nothing was stored. {_get_rejection_advice(account)}"
                ) from None
            print_error(ImapsortError(error.cause))
        credentials.keyring_value = _ask_password(account, prompter)
        credentials.secret = Secret("password", credentials.keyring_value)


def save_credentials(account: Account, credentials: UnsavedCredentials) -> None:
    if credentials.keyring_value:
        store_password(account, credentials.keyring_value)
    send_signal(Signal.NEW_SECRET)


def _get_rejection_advice(account: Account) -> str:
    if account.oauth:
        return f"Choose {account.username} on the sign-in page, and check that IMAP is switched on for it."
    source = "what the password command prints" if account.password_command else "the password"
    return f"Check the user name and {source}. Many providers need an app password, not the one for their website."


def _ask_password(account: Account, prompter: Prompter) -> str:
    question = f"Password for {account.username} at {account.host}"
    return prompter.ask_text(question, "--password-stdin or --password-command", str, hidden=True)


def _authorize(settings: OAuthSettings, username: str, use_device_code: bool) -> UnsavedCredentials:
    if use_device_code:
        grant = authorize_on_device(
            settings, lambda url, code: print_text(f"On any device, open {url} and enter {code}")
        )
    else:
        grant = authorize_in_browser(settings, username, _open_consent_page)
    return UnsavedCredentials(Secret("token", grant.access_token), grant.refresh_token)


def _open_consent_page(url: str) -> None:
    print_text(f"Sign in on this page:\n\n{url}\n")
    # Without a desktop, webbrowser would start a text-mode browser, in which consent pages do not work.
    has_desktop = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if not (has_desktop and webbrowser.open(url)):
        port = urlsplit(parse_qs(urlsplit(url).query)["redirect_uri"][0]).port
        print_text(
            f"To use a browser on another machine, first run this there: ssh -L {port}:127.0.0.1:{port} THIS-MACHINE"
        )
    print_text("Waiting for you to finish there. Ctrl+C gives up.")
