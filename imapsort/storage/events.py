"""The event log, which backs `log`, the charts and the digest."""

from collections.abc import Collection
from typing import NamedTuple

from imapsort.domain.events import EventType
from imapsort.storage.database import IN_LIST, Database, encode_list
from imapsort.storage.messages import HAS_EFFECTIVE_CORRECTION

# A rescue or report is counted from the message's current correction, so that reverting it also reverts the count.
_COUNTED_EVENTS = f"""(
    SELECT at, event_type FROM events
    WHERE at >= ?1 AND event_type NOT IN ('{EventType.RESCUED}', '{EventType.REPORTED}', '{EventType.CONFIRMED}')
    UNION ALL
    SELECT corrected_at, CASE correction_kind
        WHEN 'rescue' THEN '{EventType.RESCUED}' WHEN 'report' THEN '{EventType.REPORTED}'
        ELSE '{EventType.CONFIRMED}' END
    FROM messages
    WHERE {HAS_EFFECTIVE_CORRECTION} AND corrected_at >= ?1 AND correction_kind IN ('rescue', 'report', 'confirm')
)"""


class Event(NamedTuple):
    id: int
    at: float
    message_id: int
    event_type: EventType


class EventLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, at: float, message_id: int, event_type: EventType) -> None:
        self._database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?)", (at, message_id, event_type.value))

    def get_last_id(self) -> int:
        return int(self._database.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])

    def list_events(
        self,
        event_types: Collection[EventType] = tuple(EventType),
        *,
        since: float = 0,
        after_id: int = 0,
        limit: int = -1,
    ) -> list[Event]:
        """Return the newest first."""
        condition = f"event_type {IN_LIST} AND at >= ? AND id > ? ORDER BY id DESC LIMIT ?"
        return self._select(condition, encode_list(event_types), since, after_id, limit)

    def list_message_events(self, message_id: int) -> list[Event]:
        return self._select("message = ? ORDER BY id", message_id)

    def count_by_type(self, since: float) -> dict[EventType, int]:
        rows = self._database.execute(f"SELECT event_type, count(*) FROM {_COUNTED_EVENTS} GROUP BY 1", (since,))
        return dict.fromkeys(EventType, 0) | {EventType(event_type): count for event_type, count in rows}

    def count_by_day(self, since: float) -> dict[tuple[str, EventType], int]:
        rows = self._database.execute(
            f"SELECT date(at, 'unixepoch', 'localtime'), event_type, count(*) FROM {_COUNTED_EVENTS} GROUP BY 1, 2",
            (since,),
        )
        return {(day, EventType(event_type)): count for day, event_type, count in rows}

    def _select(self, condition: str, *parameters: object) -> list[Event]:
        rows = self._database.execute(f"SELECT id, at, message, event_type FROM events WHERE {condition}", parameters)
        return [Event(event_id, at, message_id, EventType(event_type)) for event_id, at, message_id, event_type in rows]
