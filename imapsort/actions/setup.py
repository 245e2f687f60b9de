"""Verifies a new secret and inspects the server, before anything about an account is saved."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.auth.credentials import Credentials, Secret
from imapsort.config.accounts import Account
from imapsort.config.providers import MICROSOFT
from imapsort.domain.folders import FolderRole
from imapsort.errors import AuthenticationError, ImapsortError
from imapsort.imap.connection import Connection
from imapsort.imap.folders import discover_layout
from imapsort.imap.moves import needs_copy_fallback
from imapsort.imap.syntax import decode_folder_name
from imapsort.sync.engine import open_connection


class UnsavedCredentials(Credentials):
    """A secret that is not stored yet. `keyring_value` is the password or refresh token to store, if any."""

    def __init__(self, secret: Secret, keyring_value: str | None) -> None:
        self.secret = secret
        self.keyring_value = keyring_value

    def get(self) -> Secret:
        return self.secret

    def invalidate(self) -> None:
        """Keep the secret, because there is no source for another."""


class FolderSummary(NamedTuple):
    """All names are display names."""

    junk: list[str]
    ham: list[str]  # The Inbox is first.
    ordinary: list[str]  # The user's own folders, including `excluded`.
    excluded: dict[str, str]  # Each reason completes the sentence "It is left out because ...".
    quarantine: str
    quarantine_exists: bool
    has_trash: bool


def require_supported_authentication(account: Account) -> None:
    if account.provider is MICROSOFT and not account.oauth:
        raise ImapsortError(
            "Microsoft accepts no password over IMAP, not even an app password.",
            f"Register an app as docs/setup.md describes, and add [accounts.{account.name}.oauth] to the config.",
        )


def verify_credentials(account: Account, credentials: Credentials) -> Account:
    """Sign in, and return `account` with the form of its username that the server accepts."""
    try:
        Connection(account, credentials).close()
    except AuthenticationError:
        local_part = account.username.partition("@")[0]
        if local_part == account.username or not (account.provider and account.provider.may_want_short_username):
            raise
        account = replace(account, username=local_part)
        Connection(account, credentials).close()
    return account


def inspect_server(account: Account, credentials: Credentials) -> FolderSummary:
    """Raises ImapsortError if the server cannot move mail safely, or lacks a configured folder."""
    with open_connection(account, credentials) as connection:
        needs_copy_fallback(connection)
        return summarize_folders(connection)


def summarize_folders(connection: Connection) -> FolderSummary:
    layout = discover_layout(connection)
    filed = [name for name, role in layout.roles.items() if role is FolderRole.FILED]
    return FolderSummary(
        junk=[decode_folder_name(name) for name, role in layout.roles.items() if role is FolderRole.JUNK],
        ham=[decode_folder_name(name) for name in layout.roles if name in layout.ham_folders],
        ordinary=sorted(map(decode_folder_name, [*filed, *layout.excluded])),
        excluded=decode_exclusions(layout.excluded),
        quarantine=decode_folder_name(layout.quarantine),
        quarantine_exists=layout.quarantine in layout.roles,
        has_trash=layout.trash is not None,
    )


def decode_exclusions(reasons: Mapping[str, str]) -> dict[str, str]:
    """Key `reasons` by display name instead of server name."""
    return {decode_folder_name(name): str(reason) for name, reason in reasons.items()}


def format_exclusion(folder_name: str, reason: str) -> str:
    return f"{folder_name!r} is left out because {reason}."
