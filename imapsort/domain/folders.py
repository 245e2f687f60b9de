"""Folder roles and synchronization state."""

from enum import StrEnum

from msgspec import Struct

INBOX = "INBOX"


class FolderRole(StrEnum):
    """The values are persisted."""

    INBOX = "inbox"
    FILED = "filed"  # Archive and the user's own folders.
    JUNK = "junk"
    QUARANTINE = "quarantine"
    ALL_MAIL = "all mail"  # A virtual folder: a message that appears in it has not moved.
    SENT = "sent"
    IGNORED = "ignored"  # Trash, Drafts, shared folders and other virtual folders.


HAM_ROLES = frozenset({FolderRole.INBOX, FolderRole.FILED})
SPAM_ROLES = frozenset({FolderRole.JUNK, FolderRole.QUARANTINE})


class Folder(Struct, frozen=True, gc=False):
    """A reference to a folder. It carries the role so that it stays meaningful after the folder is deleted."""

    name: str  # Empty if only the role is known.
    role: FolderRole


INBOX_FOLDER = Folder(INBOX, FolderRole.INBOX)


class ContentExclusion(StrEnum):
    """Why a folder's content disqualifies it as a ham folder. The values are persisted."""

    SPAM = "spam"
    DELETED_MAIL = "deleted mail"


class FolderState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The synchronization checkpoint of one folder. Persisted as JSON under these field names."""

    name: str  # In the server's encoding.
    role: FolderRole
    holds_ham: bool = False
    uidvalidity: int = 0
    uidnext: int = 1
    count: int = 0
    modseq: int = 0
    flags_read_at: float = 0  # Zero if the folder is new, or if the last SELECT failed.
    unreadable: dict[int, float] = {}  # The time of the first failed FETCH, by UID.
    exclusion: ContentExclusion | None = None  # If set, `role` is IGNORED.
    checked_uidnext: int = 1  # `uidnext` and `count` at the last content check.
    checked_count: int = 0
    is_unsampled: bool = False  # That check lacked evidence, because the backfill had not read the folder.

    # Only the Inbox uses the fields below.
    latest_arrival: float = 0  # The highest INTERNALDATE so far.
    unreadable_provenance: dict[int, int] = {}  # By UID, as inferred when the message was first listed.
    migrated_at: float = 0  # The time of the last scan before UIDVALIDITY or the host changed.
    missing_count: int = 0  # Untracked messages from before `migrated_at` that have not reappeared.
    backdated_at: float = 0  # When an arrival last had a header date far before its INTERNALDATE.
    backdated_count: int = 0  # The number of such arrivals in that burst.
