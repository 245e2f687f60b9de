"""Learns the user's own addresses, correspondents and Message-IDs from Sent."""

from collections.abc import Sequence
from contextlib import suppress

from imapsort.domain.folders import FolderRole
from imapsort.imap.connection import Connection
from imapsort.imap.content import MessageContent, fetch_prefixes
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.metadata import fetch_metadata, fetch_newest_uids
from imapsort.policy.sent import parse_sent_message
from imapsort.sync.session import AccountSession

_MAX_REREAD_MESSAGES = 5000
_MAX_CLOCK_SKEW_SECONDS = 600


def record_sent_messages(
    session: AccountSession, contents: Sequence[MessageContent], *, is_reread: bool = False
) -> None:
    now, own_addresses = session.clock(), session.senders.get_own_addresses()
    with session.transaction():
        for content in contents:
            # Corrections are timed by the local clock, so a new message is too, to order it after the earlier ones.
            received = content.metadata.received
            is_new = not is_reread and received > now - _MAX_CLOCK_SKEW_SECONDS
            sent_at = now if is_new else max(min(received, now), 1)
            message = parse_sent_message(content.raw, sent_at, session.account.username, own_addresses)
            session.senders.save_sent_message(message)
            if message.is_written_by_user:
                own_addresses.add(message.sender)


def reread_sent_folders(session: AccountSession, connection: Connection) -> None:
    """Complete the upgrade from database format 1, which stored neither Message-IDs nor times. It runs once."""
    if not session.state.read().needs_sent_reread:
        return
    for folder in session.folders.get_folders().values():
        if folder.role is FolderRole.SENT:
            with suppress(CommandRejectedError):
                uids = fetch_newest_uids(connection, connection.select(folder.name).message_count, _MAX_REREAD_MESSAGES)
                for contents in fetch_prefixes(connection, fetch_metadata(connection, uids)):
                    record_sent_messages(session, contents, is_reread=True)
    session.state.update(needs_sent_reread=False)
