"""Renames and removes accounts, together with their state and secrets.

The config file is edited under the account lock. The service reloads the config after it acquires that lock, so it
never recreates the database of an account that no longer exists.
"""

import glob
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from imapsort.auth.credentials import delete_password
from imapsort.config import editing
from imapsort.config.accounts import Account
from imapsort.config.paths import replace_atomically
from imapsort.config.validation import parse_account_name
from imapsort.errors import ImapsortError
from imapsort.storage.snapshots import archive_database_file, delete_database_file, write_snapshot
from imapsort.sync.session import get_database_path, get_lock_path, lock_account


def rename_account(config_path: Path, account: Account, new_name: str) -> Account:
    """Return the renamed account. The keyring entry is keyed by username and host, so it needs no change."""
    try:
        renamed = replace(account, name=parse_account_name(new_name))
    except ValueError as error:
        raise ImapsortError(*error.args) from None
    editing.check_name_is_unused(config_path, renamed.name, except_for=account.name)
    old_path, new_path = get_database_path(account), get_database_path(renamed)
    if old_path == new_path:  # The names differ only in case.
        editing.rename_account(config_path, account.name, renamed.name)
        return renamed
    with lock_account(account), lock_account(renamed), ExitStack() as rollback:
        archive_database_file(new_path)  # Left by an account that was deleted from the config by hand.
        # Copying first keeps the state under whichever name the config has after a crash.
        if old_path.exists():
            with replace_atomically(new_path) as temporary_path:
                write_snapshot(old_path, temporary_path)
            rollback.callback(delete_database_file, new_path)
        editing.rename_account(config_path, account.name, renamed.name)
        rollback.pop_all()
        delete_database_file(old_path)
        for path in _list_archives(old_path):
            path.rename(path.with_name(new_path.name + path.name.removeprefix(old_path.name)))
    _delete_lock_file(old_path)
    return renamed


def remove_account(config_path: Path, account: Account, all_accounts: Iterable[Account]) -> ImapsortError | None:
    """Delete the account's settings, state and secret. Mail is not touched.

    Return the error that prevented deleting the secret, if there was one.
    """
    path = get_database_path(account)
    with lock_account(account):
        editing.remove_account(config_path, account.name)
        delete_database_file(path)
        for archive_path in _list_archives(path):
            archive_path.unlink()
    _delete_lock_file(path)
    if any(other.name != account.name and _shares_secret(other, account) for other in all_accounts):
        return None
    try:
        delete_password(account)  # Also with password_command, which may have replaced a stored password.
    except ImapsortError as error:
        return None if account.password_command else error
    return None


def _shares_secret(first: Account, second: Account) -> bool:
    return (first.username, first.host, bool(first.oauth)) == (second.username, second.host, bool(second.oauth))


def _delete_lock_file(database_path: Path) -> None:
    with suppress(OSError):  # Windows refuses while the service is waiting for the lock.
        get_lock_path(database_path).unlink()


def _list_archives(database_path: Path) -> list[Path]:
    return list(database_path.parent.glob(f"{glob.escape(database_path.name)}.{'[0-9]' * 8}-{'[0-9]' * 6}*.old*"))
