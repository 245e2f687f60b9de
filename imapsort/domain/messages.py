"""Messages, their locations on the server, and their state in the database."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from imapsort.domain.corrections import Correction
from imapsort.domain.decisions import Decision
from imapsort.domain.folders import Folder, FolderRole
from imapsort.domain.labels import Label, LabelConfidence, LabelState

# Flags are bits in a plain int: IntFlag arithmetic is too slow for tens of thousands of messages.
SEEN, ANSWERED, FLAGGED, DELETED, DRAFT, NOT_JUNK = (1 << bit for bit in range(6))
HAM_FLAGS = ANSWERED | FLAGGED
HANDLED_FLAGS = SEEN | HAM_FLAGS | DELETED


class MessageMetadata(Struct, frozen=True, gc=False):
    """The FETCH items that do not include message content."""

    uid: int
    flags: int
    size: int
    received: float
    server_id: str = ""


class MessageLocation(Struct, frozen=True, gc=False):
    """One copy of a message in one folder."""

    folder: str
    role: FolderRole
    uid: int
    flags: int = 0
    size: int = 0
    received: float = 0
    is_move_source: bool = False

    @property
    def is_live(self) -> bool:
        """Many clients move a message by COPY and \\Deleted, and expunge the source much later."""
        return not self.flags & DELETED


def merge_flags(locations: Iterable[MessageLocation]) -> int:
    flags = 0
    for location in locations:
        flags |= location.flags
    return flags


class SortState(StrEnum):
    """Only a PENDING message is moved automatically. The values are persisted."""

    PENDING = "pending"  # Newly delivered, and not yet classified or not yet moved.
    STAGED = "staged"  # Part of a bulk arrival. It becomes PENDING if the user accepts the batch.
    SETTLED = "settled"
    RESCUED = "rescued"  # The user returned it from a spam folder. Never pruned or swept.
    AMBIGUOUS = "ambiguous"  # In a ham folder and a spam folder at once.
    DIGEST = "digest"  # Written by imapsort.


class MessageRecord(Struct, frozen=True, kw_only=True, gc=False):
    """One message, whatever its number of locations."""

    id: int = 0  # Zero until it is stored.
    identity: str
    sender: str = ""
    sender_name: str = ""
    subject: str = ""
    received: float = 0
    folder: Folder | None = None  # The last ham or spam folder that it entered. Deletion does not change it.
    sort_state: SortState = SortState.SETTLED
    ambiguous_since: float = 0  # Zero if the second location cannot be the first half of a move.
    label: Label | None = None
    label_state: LabelState = LabelState.FINAL
    correction: Correction | None = None
    batch_id: int | None = None  # The staged batch that it belongs to.
    trusted_word: str = ""  # Matched at download against the whole text, of which only a prefix is stored.
    decision: Decision | None = None

    @property
    def role(self) -> FolderRole | None:
        return self.folder.role if self.folder else None

    @property
    def is_pending(self) -> bool:
        return self.sort_state is SortState.PENDING

    @property
    def is_digest(self) -> bool:
        return self.sort_state is SortState.DIGEST

    @property
    def has_explicit_label(self) -> bool:
        return self.label is not None and self.label.confidence is LabelConfidence.EXPLICIT
