"""Types of event log entry."""

from enum import StrEnum


class EventType(StrEnum):
    """The values are persisted, and printed by `log`."""

    KEPT = "kept"
    QUARANTINED = "quarantined"
    FILED = "filed"
    EXPIRED = "moved to Trash"
    RESCUED = "rescued"
    RETURNED = "returned"
    REPORTED = "marked as spam"
    CONFIRMED = "confirmed"
    REVERTED = "taken back"


USER_EVENT_TYPES = frozenset(
    {EventType.RESCUED, EventType.RETURNED, EventType.REPORTED, EventType.CONFIRMED, EventType.REVERTED}
)
