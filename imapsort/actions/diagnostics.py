"""Read-only checks of one account: its secret, connection, folders and stored state."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from imapsort.actions.maintenance import NO_TRASH_ERROR
from imapsort.actions.setup import (
    FolderSummary,
    decode_exclusions,
    format_exclusion,
    require_supported_authentication,
    summarize_folders,
)
from imapsort.actions.status import build_status, format_pause
from imapsort.auth.credentials import Credentials
from imapsort.config.accounts import Account
from imapsort.errors import ImapsortError
from imapsort.imap.connection import Connection
from imapsort.imap.moves import needs_copy_fallback
from imapsort.sync.engine import open_connection
from imapsort.sync.folders import list_excluded_folders
from imapsort.sync.session import open_reader
from imapsort.text import format_count, format_timestamp

_SERVER_CHECKS = ("secret", "connection", "folders")  # Each depends on the previous one.


class Finding(Struct, frozen=True):
    """The field names are JSON keys."""

    account: str | None
    check: str
    result: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str = ""


def check_account(account: Account) -> Iterator[Finding]:
    remaining_checks = list(_SERVER_CHECKS)
    try:
        for finding in _check_server(account):
            remaining_checks = [check for check in remaining_checks if check != finding.check]
            yield finding
    except ImapsortError as error:
        failed_check, *skipped_checks = remaining_checks
        yield build_failure(account.name, failed_check, error)
        for check in skipped_checks:
            yield Finding(account.name, check, "skipped", f"It needs the {failed_check} first.")
    try:
        yield from _check_state(account)
    except ImapsortError as error:
        yield build_failure(account.name, "training", error)


def build_failure(account_name: str | None, check: str, error: ImapsortError) -> Finding:
    return Finding(account_name, check, "failed", error.cause, error.fix)


def _check_server(account: Account) -> Iterator[Finding]:
    require_supported_authentication(account)
    credentials = Credentials(account)
    is_token = credentials.get().kind == "token"
    source = "password_command" if account.password_command else "the keyring"
    yield Finding(account.name, "secret", "ok", "The OAuth sign-in is valid." if is_token else f"From {source}.")
    with open_connection(account, credentials) as connection:
        yield _check_connection(connection)
        folders = summarize_folders(connection)
    yield _check_folders(account, folders)
    yield from _list_exclusions(account, folders.excluded)
    if account.quarantine_days and not folders.has_trash:
        yield Finding(account.name, "expiry", "warning", NO_TRASH_ERROR)


def _check_connection(connection: Connection) -> Finding:
    account = connection.account
    notes = [f"Signed in to {account.host}:{account.port} over {account.security.upper()}."]
    if needs_copy_fallback(connection):
        notes.append("It has no MOVE, so mail is copied, checked and then removed.")
    if not connection.has_capability("IDLE"):
        notes.append("It has no IDLE, so imapsort polls for new mail.")
    return Finding(account.name, "connection", "ok", " ".join(notes))


def _check_folders(account: Account, folders: FolderSummary) -> Finding:
    if not folders.junk:
        fix = 'Name it in the config, as in junk = "Unwanted", or create a folder named Junk.'
        return Finding(account.name, "folders", "warning", "No Junk folder was recognised.", fix)
    creation_note = "" if folders.quarantine_exists else " (the first run creates it)"
    detail = (
        f"Junk is {' and '.join(map(repr, folders.junk))}, the quarantine is {folders.quarantine!r}{creation_note}, "
        f"and wanted mail is looked for in {format_count(len(folders.ham), 'folder')}."
    )
    return Finding(account.name, "folders", "ok", detail)


def _list_exclusions(account: Account, reasons: Mapping[str, str]) -> Iterator[Finding]:
    for folder_name, reason in reasons.items():
        fix = "If it holds wanted mail, list it in ham_folders with your other folders."
        yield Finding(account.name, "excluded folder", "ok", format_exclusion(folder_name, reason), fix)


def _check_state(account: Account) -> Iterator[Finding]:
    with open_reader(account) as session:
        status = build_status(session, service_running=False)
        excluded_by_content = decode_exclusions(list_excluded_folders(session))
    yield from _list_exclusions(account, excluded_by_content)
    totals = f"Learned from {status.learned_ham:,} wanted and {status.learned_spam:,} spam messages."
    yield Finding(account.name, "training", "warning" if status.advice else "ok", totals, status.advice)
    if status.paused_until:
        yield Finding(account.name, "pause", "warning", format_pause(status.paused_until))
    for notice in status.notices:
        yield Finding(account.name, "sorting", "warning", notice)
    for batch in status.batches:
        yield Finding(account.name, "staged batch", "warning", batch.text)
    if status.problem:
        fix = "Once that is put right, `imapsort run --once` or the service's next pass clears this."
        yield Finding(account.name, "last pass", "warning", status.problem, fix)
    elif status.last_pass:
        yield Finding(account.name, "last pass", "ok", format_timestamp(status.last_pass))
