"""Message records."""

from collections.abc import Collection, Iterable

from imapsort.domain.corrections import EFFECTIVE_STATUSES
from imapsort.domain.decisions import Rule
from imapsort.domain.folders import INBOX, FolderRole
from imapsort.domain.labels import LabelConfidence, LabelState
from imapsort.domain.messages import DELETED, SEEN, MessageRecord, SortState
from imapsort.storage.database import IN_LIST, Database, encode_list
from imapsort.storage.rows import RECORD_COLUMNS, decode_record, encode_record

# SQL conditions on a row of `messages`.
HAS_EFFECTIVE_CORRECTION = (
    f"(correction IS NOT NULL AND correction_status IN {tuple(sorted(map(str, EFFECTIVE_STATUSES)))})"
)
IS_PENDING = f"sort_state = '{SortState.PENDING}'"

_SELECT_LIVE_LOCATION = f"SELECT 1 FROM locations WHERE message = messages.id AND NOT flags & {DELETED}"
_COLUMN_LIST = ", ".join(RECORD_COLUMNS)
_UPSERT = f"""
    INSERT INTO messages ({_COLUMN_LIST}, is_untrained) VALUES ({", ".join("?" * len(RECORD_COLUMNS))}, ?3 != 0)
    ON CONFLICT (id) DO UPDATE SET is_untrained = is_untrained OR label != excluded.label,
    {", ".join(f"{column} = excluded.{column}" for column in RECORD_COLUMNS[2:])}
"""


class MessageStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, record: MessageRecord) -> int:
        """Return the record's id. A changed label marks the message for training."""
        cursor = self._database.execute(_UPSERT, encode_record(record))
        return record.id or cursor.lastrowid or 0

    def get_by_id(self, message_ids: Iterable[int]) -> dict[int, MessageRecord]:
        return {record.id: record for record in self._select(f"id {IN_LIST}", encode_list(message_ids))}

    def get_by_identity(self, identities: Iterable[str]) -> dict[str, MessageRecord]:
        return {record.identity: record for record in self._select(f"identity {IN_LIST}", encode_list(identities))}

    def list_pending(self) -> list[MessageRecord]:
        return self._select(f"{IS_PENDING} AND id NOT IN (SELECT message FROM intents) ORDER BY id")

    def list_retention_candidates(self, received_before: float, *, skip_delay: bool) -> list[MessageRecord]:
        """Return a superset of the messages that have earned a label by being archived, or read and kept."""
        is_archived = f"folder NOT IN ('{INBOX}', coalesce(target_folder, ''))"
        is_retained = f"{is_archived} OR (flags & {SEEN} AND messages.received <= ?) OR ?"
        is_awaiting = _has_label_state(LabelState.AWAITING_RETENTION)
        return self._select(
            f"{is_awaiting} AND EXISTS ({_SELECT_LIVE_LOCATION} AND ({is_retained}))",
            received_before,
            skip_delay,
        )

    def list_disputed(self, kept_window: int) -> tuple[list[MessageRecord], int]:
        """Return the disputed messages among the last `kept_window` retained ones, and the size of that window."""
        # Database format 1 also marked spam that the user had opened before a pass, and so had no score, as disputed.
        was_scored = f"rule = '{Rule.LOW_SCORE.name}'"
        is_disputed = f"{_has_label_state(LabelState.DISPUTED)} AND {was_scored} AND EXISTS ({_SELECT_LIVE_LOCATION})"
        disputed = self._select(f"{is_disputed} ORDER BY received DESC LIMIT ?", kept_window)
        if not disputed:
            return [], 0
        kept_count, oldest = self._database.execute(
            f"""SELECT count(*), min(received) FROM (
                SELECT received FROM messages WHERE label < -{LabelConfidence.WEAK:d} OR ({is_disputed})
                ORDER BY received DESC LIMIT ?)""",
            (kept_window,),
        ).fetchone()
        return [record for record in disputed if record.received >= oldest], kept_count

    def list_by_role(self, role: FolderRole) -> list[MessageRecord]:
        """Return the messages that are now in a folder with this role."""
        return self._select(build_role_condition(role))

    def count_by_role(self, role: FolderRole) -> int:
        return self._count(build_role_condition(role))

    def count_deleted_from_strangers(self, since: float) -> int:
        return self._count(_build_deleted_condition(), since)

    def list_unlabelled_deletions(self, since: float) -> list[MessageRecord]:
        """Return the mail of strangers that was deleted unread."""
        return self._select(f"label = 0 AND {_build_deleted_condition()}", since)

    def list_corrected(self, since: float) -> list[MessageRecord]:
        return self._select("correction IS NOT NULL AND corrected_at >= ?", since)

    def list_by_batch(self, batch_id: int, limit: int = -1) -> list[MessageRecord]:
        return self._select("batch_id = ? ORDER BY received DESC LIMIT ?", batch_id, limit)

    def list_by_summary(
        self, summaries: Collection[tuple[str, str]], min_received: float, max_received: float
    ) -> list[MessageRecord]:
        """Return the messages in the time range whose sender and subject are in `summaries`."""
        rows = self._database.execute(
            "SELECT id, sender, subject FROM messages INDEXED BY messages_by_sender "
            f"WHERE received BETWEEN ? AND ? AND sender {IN_LIST}",
            (min_received, max_received, encode_list({sender for sender, _ in summaries})),
        )
        return list(self.get_by_id(row[0] for row in rows if row[1:] in summaries).values())

    def _select(self, condition: str, *parameters: object) -> list[MessageRecord]:
        rows = self._database.execute(f"SELECT {_COLUMN_LIST} FROM messages WHERE {condition}", parameters)
        return [decode_record(row) for row in rows]

    def _count(self, condition: str, *parameters: object) -> int:
        return int(self._database.execute(f"SELECT count(*) FROM messages WHERE {condition}", parameters).fetchone()[0])


def _has_label_state(label_state: LabelState) -> str:
    # SQLite uses a partial index only if the query repeats its condition.
    return f"label_state != '{LabelState.FINAL}' AND label_state = '{label_state}'"


def _build_deleted_condition() -> str:
    """Match messages received since ?1 that were deleted unread, and whose sender has no mail labelled as ham."""
    is_stranger = "NOT EXISTS (SELECT 1 FROM messages AS other WHERE other.sender = messages.sender AND label < 0)"
    return f"{_has_label_state(LabelState.DELETED_UNREAD)} AND received >= ?1 AND {is_stranger}"


def build_role_condition(role: FolderRole) -> str:
    location = f"{_SELECT_LIVE_LOCATION} AND folder IN (SELECT name FROM folders WHERE role = '{role}')"
    return f"folder_role = '{role}' AND sort_state != '{SortState.DIGEST}' AND EXISTS ({location})"
