"""An account's login secret: a password from the keyring or a command, or an OAuth access token."""

import math
import os
import subprocess
import threading
import time
from typing import Literal

import msgspec

from imapsort.auth.keyring_store import NO_WINDOW, KeyringStore
from imapsort.config.accounts import Account, OAuthSettings
from imapsort.errors import ImapsortError, TransientError
lazy from imapsort.auth.oauth import refresh_grant

COMMAND_TIMEOUT_SECONDS = 60.0  # Long enough to type a GnuPG passphrase.
_EXPIRY_MARGIN_SECONDS = 300


class Secret(msgspec.Struct, frozen=True):
    kind: Literal["password", "token"]
    value: str

    def __repr__(self) -> str:
        return f"Secret({self.kind!r}, hidden)"

    def __rich_repr__(self) -> list[tuple[str, str]]:  # type: ignore[override, unused-ignore]
        return [("kind", self.kind)]


class Credentials:
    """Loads the secret on first use and caches it. Thread-safe."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._lock = threading.Lock()
        self._secret: Secret | None = None
        self._expires_at = math.inf  # Wall-clock time: the monotonic clock stops during suspend.
        # Maps the stored refresh token to its successor, while writing the successor to the keyring fails.
        self._unsaved_tokens: dict[str, str] = {}

    def get(self) -> Secret:
        with self._lock:
            secret = self._secret
            if secret is None or time.time() >= self._expires_at:
                secret = self._secret = self._load_secret()
            return secret

    def invalidate(self) -> None:
        """Clear the cache, so that the next `get` reloads the secret or refreshes the token."""
        self._secret = None

    def _load_secret(self) -> Secret:
        if self._account.password_command:
            return Secret("password", _run_password_command(self._account))
        # The lock also covers the refresh: a refresh token that has been rotated may be rejected on reuse.
        with KeyringStore(self._account).locked() as store:
            stored_secret = store.read()
            if stored_secret is None:
                secret_name = "sign-in" if self._account.oauth else "password"
                raise ImapsortError(
                    f"No {secret_name} is stored for {self._account.username}.", get_login_advice(self._account)
                )
            if self._account.oauth:
                return Secret("token", self._refresh_access_token(self._account.oauth, store, stored_secret))
            return Secret("password", stored_secret)

    def _refresh_access_token(self, settings: OAuthSettings, store: KeyringStore, stored_token: str) -> str:

        grant = refresh_grant(
            settings, self._unsaved_tokens.get(stored_token, stored_token), get_login_advice(self._account)
        )
        if grant.refresh_token != stored_token:
            self._unsaved_tokens = {stored_token: grant.refresh_token}
            store.write(grant.refresh_token)
        self._unsaved_tokens = {}
        self._expires_at = time.time() + grant.lifetime - min(_EXPIRY_MARGIN_SECONDS, grant.lifetime / 2)
        return grant.access_token


def store_password(account: Account, password: str) -> None:
    """Store the account's password, or its refresh token if it uses OAuth, in the keyring."""
    with KeyringStore(account).locked() as store:
        store.write(password)


def delete_password(account: Account) -> None:
    """Remove the account's password or refresh token from the keyring, if one is stored."""
    with KeyringStore(account).locked() as store:
        store.delete()


def check_keyring(account: Account) -> None:
    """Raise an ImapsortError if the keyring is missing, locked or unresponsive."""
    with KeyringStore(account).locked() as store:
        store.read()


def get_login_advice(account: Account) -> str:
    name = f'"{account.name}"' if " " in account.name else account.name
    return f"Run `imapsort login {name}`."


def read_first_line(output: bytes, source: str) -> str:
    """Return the password in `output`. Spaces are significant, and later lines are ignored."""
    try:
        password = output.split(b"\n")[0].removesuffix(b"\r").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ImapsortError(f"{source} gave text that is not UTF-8.", "Save the password as UTF-8.") from None
    if not password:
        raise ImapsortError(f"{source} gave no password.", "The password must be the first line.")
    return password


def _run_password_command(account: Account) -> str:
    # Errors name only the program, because its arguments and output may contain the password.
    command = f"password_command ({account.password_command[0]})"
    fix = "Run it in a terminal to see why. If your password store is locked, unlock it."
    try:
        result = subprocess.run(
            [os.path.expanduser(argument) for argument in account.password_command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=COMMAND_TIMEOUT_SECONDS,
            creationflags=NO_WINDOW,
        )
    except subprocess.TimeoutExpired:
        raise TransientError(f"{command} did not finish within {COMMAND_TIMEOUT_SECONDS:g} seconds.", fix) from None
    except OSError as error:
        raise ImapsortError(
            f"Cannot start {command}: {error.strerror}.",
            'Give its full path, and each argument separately: ["/usr/bin/pass", "show", "mail"].',
        ) from None
    if result.returncode:
        raise TransientError(f"{command} failed with exit status {result.returncode}.", fix)
    return read_first_line(result.stdout, command)
