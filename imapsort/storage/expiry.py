"""Tracks how long each message has been in the quarantine."""

from imapsort.domain.events import EventType
from imapsort.storage.database import Database, begin_transaction

_LOGGED_ENTRY_TIME = f"""(
    SELECT at FROM events WHERE event_type = '{EventType.QUARANTINED}'
    AND id = (SELECT max(id) FROM events WHERE message = locations.message AND event_type != '{EventType.CONFIRMED}')
)"""


def update_entry_times(database: Database, quarantine: str, now: float) -> None:
    """Store the entry time of each message in the folder `quarantine`.

    It is the time of the logged move. A message that entered in another way, or again under a new UID, gets `now`,
    which can only delay its expiry.
    """
    with begin_transaction(database):
        database.execute(
            f"""INSERT INTO quarantine_entries
            SELECT message, max(uid), coalesce({_LOGGED_ENTRY_TIME}, ?2) FROM locations WHERE folder = ?1 GROUP BY 1
            ON CONFLICT DO UPDATE SET uid = excluded.uid, entered_at = ?2 WHERE uid != excluded.uid""",
            (quarantine, now),
        )


def list_entered_before(database: Database, quarantine: str, cutoff: float) -> list[int]:
    """Return the ids of the messages that have been in the folder `quarantine` since before `cutoff`."""
    rows = database.execute(
        "SELECT message FROM quarantine_entries JOIN locations USING (message, uid) "
        "WHERE folder = ? AND entered_at < ?",
        (quarantine, cutoff),
    )
    return [message_id for (message_id,) in rows]
