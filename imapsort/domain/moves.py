"""Move intents: the write-ahead log of the moves that imapsort makes."""

from enum import StrEnum

from msgspec import Struct, field


class MoveReason(StrEnum):
    """The values are persisted."""

    QUARANTINE = "quarantine"
    FILE = "file"  # Into a sort folder.
    SWEEP = "sweep"  # To the quarantine or a sort folder on the user's command, but by the model's prediction.
    RESCUE = "rescue"  # To the Inbox, with an explicit ham label.
    RETURN = "return"  # To the Inbox, without a label.
    USER = "user"  # Equivalent to the same move in a mail client.
    RESTORE = "restore"  # Changes only the folder. The caller restores the rest of the record.
    EXPIRE = "expire"  # From the quarantine to Trash.

    @property
    def is_automatic(self) -> bool:
        """An automatic move is cancelled if the user reads, answers or flags the message first."""
        return self in (MoveReason.QUARANTINE, MoveReason.FILE)


class MoveStage(StrEnum):
    """The values are persisted."""

    REQUESTED = "asked"
    REMOVING_SOURCE = "removing source"
    REMOVING_COPY = "removing copy"


class ReportedCopy(Struct, frozen=True, gc=False):
    """The target location that COPYUID reports for a message. A scan uses it only if the size and date also match."""

    folder: str
    uidvalidity: int
    uid: int
    size: int
    received: float


class MoveIntent(Struct, frozen=True, kw_only=True):
    """Committed before the first command of a move is sent. Persisted as JSON."""

    message_id: int = field(name="message")
    reason: MoveReason = field(name="purpose")
    source: str
    source_uidvalidity: int
    target: str
    target_uidvalidity: int
    target_uidnext: int
    location_count: int = field(name="copies")
    by_copy: bool
    stage: MoveStage = MoveStage.REQUESTED
