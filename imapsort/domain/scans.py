"""What one pass observed on the server."""

from collections.abc import Mapping
from typing import NamedTuple

from imapsort.domain.folders import FolderState
from imapsort.domain.messages import MessageLocation, MessageMetadata, MessageRecord


class FetchedMessage(NamedTuple):
    location: MessageLocation
    record: MessageRecord  # May be an unsaved record even if the message is already stored.
    header_date: float = 0  # From the topmost Received field, or else Date. Set only for new mail in the Inbox.


class FolderScan(NamedTuple):
    before: FolderState
    after: FolderState
    arrived: list[MessageMetadata]
    fetched: list[FetchedMessage]  # Those of `arrived` that could be downloaded or identified.
    expunged_uids: set[int]
    flags_by_uid: dict[int, int]
    is_renumbered: bool = False  # UIDVALIDITY has changed.
    save_dates: Mapping[int, float] = frozendict()  # SAVEDATE (RFC 8514) by UID, for a backlog in the Inbox.


class ScanLimit(NamedTuple):
    """The most untracked mail that one scan of a folder downloads."""

    message_count: int
    size_bytes: int
