"""The commands that modify messages. Each names exact UIDs, after verifying the folder's UIDVALIDITY."""

from collections.abc import Collection, Sequence

from imapsort.domain.folders import INBOX, FolderState
from imapsort.domain.messages import DELETED
from imapsort.errors import ImapsortError
from imapsort.imap.connection import Connection
from imapsort.imap.errors import CommandRejectedError, build_uidvalidity_error
from imapsort.imap.metadata import fetch_flags
from imapsort.imap.syntax import decode_folder_name, format_uid_set, parse_copyuid, quote_name, split_uid_set


def needs_copy_fallback(connection: Connection) -> bool:
    """Return whether moves must use COPY and UID EXPUNGE. Raise if the server supports no safe move."""
    if connection.has_capability("MOVE"):
        return False
    if connection.has_capability("UIDPLUS"):
        return True
    raise ImapsortError(
        f"{connection.account.host} offers neither MOVE nor UIDPLUS, so imapsort moves nothing: "
        "a move could also purge mail that you have marked as deleted.",
        "Ask the provider to enable one of them. `imapsort run --dry-run` lists the spam.",
    )


def select_writable(connection: Connection, folder: FolderState) -> None:
    if connection.select(folder.name, writable=True).uidvalidity != folder.uidvalidity:
        raise build_uidvalidity_error(folder.name)


def transfer_messages(
    connection: Connection, uids: Sequence[int], target: str, *, by_copy: bool
) -> dict[int, tuple[int, int]]:
    """Move or copy `uids`, one chunk from `split_uid_set`, out of the folder opened by `select_writable`.

    Return the UIDVALIDITY and UID in `target` by source UID, as far as the server reports them (RFC 4315).
    """
    command = "COPY" if by_copy else "MOVE"
    codes = connection.run("UID", command, format_uid_set(uids), quote_name(target), response_type="COPYUID")
    return {
        source_uid: (uidvalidity, target_uid)
        for uidvalidity, target_uids in map(parse_copyuid, codes)
        for source_uid, target_uid in target_uids.items()
    }


def find_live_uids(connection: Connection, folder: FolderState, uids: Collection[int]) -> set[int]:
    """Return the subset of `uids` that currently exists without the Deleted flag."""
    if connection.select(folder.name).uidvalidity != folder.uidvalidity:
        return set()
    return {uid for uid, flags in fetch_flags(connection, uids).items() if not flags & DELETED}


def expunge_messages(connection: Connection, folder: FolderState, uids: Collection[int]) -> None:
    """Precondition: `find_live_uids` has just confirmed another copy of each message."""
    if not connection.has_capability("UIDPLUS"):
        raise ImapsortError(
            f"The server left a moved message in {decode_folder_name(folder.name)} as well.",
            "Delete one of the two copies.",
        )
    select_writable(connection, folder)
    for chunk in split_uid_set(uids):
        connection.run("UID", "STORE", format_uid_set(chunk), "+FLAGS.SILENT", r"(\Deleted)")
        connection.run("UID", "EXPUNGE", format_uid_set(chunk))


def unmark_deleted(connection: Connection, folder: FolderState, uids: Collection[int]) -> None:
    select_writable(connection, folder)
    for chunk in split_uid_set(uids):
        connection.run("UID", "STORE", format_uid_set(chunk), "-FLAGS.SILENT", r"(\Deleted)")


def append_to_inbox(connection: Connection, raw: bytes) -> tuple[int, int]:
    """Return the new message's UIDVALIDITY and UID, or zeros if the server does not report them."""
    try:
        return connection.append(INBOX, raw, ["$NotJunk"])  # The keyword exempts it from other filters.
    except CommandRejectedError:  # Exchange supports no custom keywords.
        return connection.append(INBOX, raw)
