"""Sort folders, the folder label of each message, and the serialized folder classifier."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import msgspec

from imapsort.domain.batches import BatchKind
from imapsort.domain.filing import FilingRecord, FolderLabel, FolderMove, LabelOrigin, SortFolder
from imapsort.domain.folders import INBOX, FolderRole
from imapsort.domain.messages import DELETED, SortState
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.storage.database import IN_LIST, Database, encode_list
from imapsort.storage.serialization import deserialize_parsed_message

# The ids of the messages whose stored text the folder classifier needs.
FOLDER_EXAMPLE_IDS = "(SELECT message FROM folder_labels WHERE class IS NOT NULL OR needs_training)"

_LABEL_COLUMNS = "message, class, origin, timestamp"
# The sort folder that holds the row of `messages`. On a label server it may be in the Inbox too.
_CURRENT_SORT_FOLDER = f"""(
    SELECT sort_folders.name FROM locations JOIN sort_folders ON server_name = folder
    WHERE locations.message = messages.id AND NOT flags & {DELETED} ORDER BY folder = folder_name DESC
)"""


class FilingStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_sort_folders(self) -> dict[str, SortFolder]:
        return {row[0]: SortFolder(*row) for row in self._database.execute("SELECT * FROM sort_folders")}

    def save_sort_folders(self, folders: Iterable[SortFolder]) -> None:
        self._database.execute("DELETE FROM sort_folders")
        self._database.executemany("INSERT INTO sort_folders VALUES (?, ?, ?)", folders)

    def clear(self) -> None:
        """Delete everything about filing. The messages of a staged batch of moves leave it."""
        self._database.execute(
            "UPDATE messages SET batch_id = NULL WHERE batch_id IN (SELECT id FROM batches WHERE kind = ?)",
            (BatchKind.FILING.value,),
        )
        self._database.execute("DELETE FROM sort_folders")
        self.delete_model()
        # imapsort's own moves must not become labels if filing is turned on again.
        self._database.execute("DELETE FROM folder_labels WHERE move IS NOT NULL OR NOT is_placed_by_imapsort")

    def get_records(self, message_ids: Iterable[int]) -> dict[int, FilingRecord]:
        return self._select_records(f"message {IN_LIST}", encode_list(message_ids))

    def list_by_batch(self, batch_id: int) -> dict[int, FilingRecord]:
        members = (
            "SELECT messages.id FROM messages JOIN batches ON batches.id = batch_id WHERE batch_id = ? AND kind = ?"
        )
        return self._select_records(f"message IN ({members})", batch_id, BatchKind.FILING.value)

    def list_moved_since(self, timestamp: float) -> dict[int, FilingRecord]:
        return self._select_records("move IS NOT NULL AND moved_at >= ?", timestamp)

    def save_records(self, records: Mapping[int, FilingRecord]) -> None:
        """A changed label marks the message for training."""
        self._database.executemany(
            """INSERT INTO folder_labels VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?2 IS NOT NULL) ON CONFLICT DO UPDATE SET
            needs_training = needs_training OR (class, origin, timestamp) IS NOT (?2, ?3, ?4),
            (class, origin, timestamp, move, is_placed_by_imapsort) = (?2, ?3, ?4, ?5, ?6)""",
            (
                (
                    message_id,
                    *(record.label or (None, None, None)),
                    msgspec.json.encode(record.move).decode() if record.move else None,
                    record.is_placed_by_imapsort,
                )
                for message_id, record in records.items()
            ),
        )

    def label_new_content(self, message_ids: Iterable[int] | None = None) -> None:
        """Label the ham that has no row yet by its folder. Outside sort folders, only confirmed ham is labelled."""
        self._database.execute(
            f"""INSERT INTO folder_labels
            SELECT id, coalesce(sort_folder, '{INBOX}'), {LabelOrigin.CONTENT:d}, received, NULL, 0, 1 FROM (
                SELECT id, received, label, {_CURRENT_SORT_FOLDER} AS sort_folder FROM messages
                WHERE {"1" if message_ids is None else f"id {IN_LIST}"}
                AND id NOT IN (SELECT message FROM folder_labels) AND label <= 0 AND batch_id IS NULL
                AND coalesce(folder_role, '') NOT IN ('{FolderRole.JUNK}', '{FolderRole.QUARANTINE}')
                AND sort_state IN ('{SortState.SETTLED}', '{SortState.RESCUED}')
                AND identity IN (SELECT identity FROM parsed_messages)
            ) WHERE label < 0 OR sort_folder IS NOT NULL""",
            () if message_ids is None else (encode_list(message_ids),),
        )

    def relabel_by_location(self) -> None:
        """After a change to the sort folders, give each example the class of the folder that holds it now."""
        self._database.execute(
            f"""WITH new_classes AS (
                SELECT id, coalesce(
                    {_CURRENT_SORT_FOLDER}, (SELECT name FROM sort_folders WHERE name = class), '{INBOX}'
                ) AS new_class FROM folder_labels JOIN messages ON id = message
                WHERE class IS NOT NULL
                AND (move IS NULL OR class = json_extract(move, '$.label[0]')
                    OR class NOT IN (SELECT name FROM sort_folders UNION SELECT '{INBOX}'))
            )
            UPDATE folder_labels SET class = new_class, needs_training = 1 FROM new_classes
            WHERE id = message AND class != new_class"""
        )
        # Those that were evicted from a full class may belong to another one now.
        self._database.execute(
            "DELETE FROM folder_labels WHERE class IS NULL AND move IS NULL "
            "AND NOT is_placed_by_imapsort AND NOT needs_training"
        )

    def evict_examples(self, class_name: str, max_count: int) -> None:
        """Keep `max_count` examples of the class: the user's moves first, and then the newest."""
        self._database.execute(
            f"""UPDATE folder_labels SET (class, origin, timestamp, move, needs_training) = (NULL, NULL, NULL, NULL, 1)
            WHERE message IN (
                SELECT message FROM folder_labels WHERE class = ?
                ORDER BY origin = {LabelOrigin.CONTENT:d}, timestamp DESC, message DESC LIMIT -1 OFFSET ?
            )""",
            (class_name, max_count),
        )

    def count_examples(self) -> dict[str, int]:
        query = "SELECT class, count(*) FROM folder_labels WHERE class IS NOT NULL GROUP BY class"
        return dict(self._database.execute(query))

    def count_filed_messages(self) -> dict[str, int]:
        """Count, by server name, the messages that imapsort filed into a folder and that the user has left there."""
        return dict(
            self._database.execute(
                "SELECT target_folder, count(*) FROM messages JOIN folder_labels ON message = id "
                "WHERE is_placed_by_imapsort AND folder_name = target_folder GROUP BY target_folder"
            )
        )

    def list_labels(self) -> dict[int, FolderLabel]:
        rows = self._database.execute(f"SELECT {_LABEL_COLUMNS} FROM folder_labels WHERE class IS NOT NULL")
        return {message_id: FolderLabel(name, LabelOrigin(origin), at) for message_id, name, origin, at in rows}

    def list_label_changes(self) -> dict[int, FolderLabel | None]:
        """Return the labels that the classifier has not learned. None means that a label was removed."""
        return {message_id: record.label for message_id, record in self._select_records("needs_training").items()}

    def find_staged_source_keys(self) -> set[str]:
        rows = self._database.execute(
            "SELECT DISTINCT json_extract(move, '$.source_key') FROM messages CROSS JOIN folder_labels ON message = id "
            "WHERE batch_id IS NOT NULL AND batch_id IN (SELECT id FROM batches WHERE kind = ?)",
            (BatchKind.FILING.value,),
        )
        return {source_key for (source_key,) in rows if source_key}

    def load_messages(self, message_ids: Sequence[int]) -> dict[int, ParsedMessage]:
        return self.prefetch_messages(message_ids)(message_ids)

    def prefetch_messages(self, message_ids: Iterable[int]) -> Callable[[Sequence[int]], dict[int, ParsedMessage]]:
        """Return `load_messages` for these ids as a function that needs no database, and so works in any process."""
        query = f"SELECT id, packed FROM messages JOIN parsed_messages USING (identity) WHERE id {IN_LIST}"
        return partial(_deserialize_messages, dict(self._database.execute(query, (encode_list(message_ids),))))

    def get_model_revision(self) -> str:
        return str((self._database.execute("SELECT revision FROM filing_model").fetchone() or ("",))[0])

    def load_model(self) -> bytes:
        return bytes((self._database.execute("SELECT data FROM filing_model").fetchone() or (b"",))[0])

    def save_model(self, data: bytes) -> str:
        """Save a model that has learned all current labels, and return its revision."""
        revision = os.urandom(8).hex()
        self._database.execute("REPLACE INTO filing_model VALUES (1, ?, ?)", (revision, data))
        self._database.execute("UPDATE folder_labels SET needs_training = 0 WHERE needs_training")
        return revision

    def delete_model(self) -> None:
        self._database.execute("DELETE FROM filing_model")

    def _select_records(self, condition: str, *parameters: object) -> dict[int, FilingRecord]:
        query = f"SELECT {_LABEL_COLUMNS}, move, is_placed_by_imapsort FROM folder_labels WHERE {condition}"
        return {
            message_id: FilingRecord(
                label=None if name is None else FolderLabel(name, LabelOrigin(origin), timestamp),
                move=msgspec.json.decode(move, type=FolderMove) if move else None,
                is_placed_by_imapsort=bool(is_placed),
            )
            for message_id, name, origin, timestamp, move, is_placed in self._database.execute(query, parameters)
        }


def _deserialize_messages(packed_by_id: Mapping[int, bytes], message_ids: Sequence[int]) -> dict[int, ParsedMessage]:
    stored_ids = [message_id for message_id in message_ids if message_id in packed_by_id]
    return {key: message for key in stored_ids if (message := deserialize_parsed_message(packed_by_id[key]))}
