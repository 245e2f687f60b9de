"""Locate a message, and download it for display without marking it as read."""

import re
from collections.abc import Collection

from imapsort.domain.addresses import get_registrable_domain, normalize_address
from imapsort.domain.folders import Folder, FolderRole
from imapsort.domain.messages import MessageMetadata, MessageRecord
from imapsort.imap.connection import Connection
from imapsort.imap.content import SCORING_PART_BYTES, fetch_texts
from imapsort.imap.errors import CommandRejectedError
from imapsort.parsing.full_message import FullMessage, Link, parse_full_message
from imapsort.sync.session import AccountSession

_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w")
_URL_LABEL = re.compile(r"(?i)(?:https?://|www\.)((?:[\w-]+\.)+[\w-]+)(?:[/?#:]\S*)?")


def find_current_folders(session: AccountSession, records: Collection[MessageRecord]) -> dict[int, Folder]:
    """Return, by message id, the folder that held each message at the last scan. Deleted messages are omitted."""
    locations, folders = session.folders.get_locations(record.id for record in records), {}
    for record in records:
        live = [Folder(location.folder, location.role) for location in locations[record.id] if location.is_live]
        if record.folder in live:
            folders[record.id] = record.folder
        elif live:
            folders[record.id] = min(live, key=lambda folder: folder.role is FolderRole.ALL_MAIL)
    return folders


def fetch_full_message(session: AccountSession, connection: Connection, message_id: int) -> FullMessage | None:
    """Return None if the message is at none of its stored locations. Large attachments stay on the server."""
    folders = session.folders.get_folders()
    for location in session.folders.get_locations([message_id])[message_id]:
        try:
            uidvalidity = connection.select(location.folder).uidvalidity
        except CommandRejectedError:  # The folder was renamed or deleted.
            continue
        if uidvalidity != folders[location.folder].uidvalidity:  # The UID may now name another message.
            continue
        metadata = MessageMetadata(location.uid, location.flags, location.size, location.received)
        for contents in fetch_texts(connection, [metadata], SCORING_PART_BYTES):
            if contents:
                return parse_full_message(contents[0].raw)
    return None


def find_impersonated_address(message: FullMessage) -> str:
    """Return an address in the sender's display name that is not the sender's, or an empty string."""
    addresses = _ADDRESS.findall(message.sender_name)
    return next((address for address in addresses if normalize_address(address) != message.sender), "")


def is_misleading_link(link: Link) -> bool:
    """Return whether the link's label is a web address on another site than its target."""
    match = _URL_LABEL.fullmatch(link.label)
    return bool(match and link.host and get_registrable_domain(match[1]) != get_registrable_domain(link.host))
