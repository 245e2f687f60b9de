"""Wait for changes in the Inbox. IDLE only signals that a scan is due."""

import socket

from imapsort.domain.folders import INBOX, FolderState
from imapsort.imap.connection import Connection

RENEWAL_SECONDS = 240  # AOL ends an IDLE after five minutes.


def wait_for_changes(connection: Connection, inbox: FolderState, wake_socket: socket.socket) -> bool:
    """Return whether the Inbox differs from `inbox`, waiting until `wake_socket` is readable or RENEWAL_SECONDS."""
    status = connection.select(INBOX)
    if (status.uidvalidity, status.uidnext, status.message_count) != (inbox.uidvalidity, inbox.uidnext, inbox.count):
        return True
    return connection.idle(wake_socket, RENEWAL_SECONDS)
