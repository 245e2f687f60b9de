"""Bounds the size of the database, whatever the volume of mail."""

from imapsort.domain.corrections import CorrectionKind
from imapsort.domain.folders import FolderRole
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import SortState
from imapsort.domain.time import DAY
from imapsort.storage.database import Database, begin_transaction
from imapsort.storage.filing import FOLDER_EXAMPLE_IDS
from imapsort.storage.messages import IS_PENDING

MAX_LOCATIONS_PER_FOLDER = 20_000
MAX_UNLEARNED_TEXTS = 15_000
MAX_EVENTS = 50_000
MAX_DELETED_MESSAGES = 30_000
MAX_RETENTION_WAIT_SECONDS = 60 * DAY

_ACTIVE_IDS = f"""(
    SELECT id FROM messages WHERE {IS_PENDING} OR is_untrained OR batch_id IS NOT NULL UNION SELECT message FROM intents
)"""


def prune_database(database: Database, now: float) -> None:
    with begin_transaction(database):
        database.execute(
            "UPDATE messages SET label_state = ? WHERE label_state = ? AND received < ?",
            (LabelState.FINAL.value, LabelState.AWAITING_RETENTION.value, now - MAX_RETENTION_WAIT_SECONDS),
        )
        database.execute("DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?", (MAX_EVENTS,))
        database.execute(
            f"""DELETE FROM locations WHERE message NOT IN {_ACTIVE_IDS} AND (folder, uid) IN (
                SELECT folder, uid FROM (
                    SELECT folder, uid, row_number() OVER (PARTITION BY folder ORDER BY uid DESC) AS rank FROM locations
                ) WHERE rank > ?)""",
            (MAX_LOCATIONS_PER_FOLDER,),
        )
        # Rescues and reports are kept, because sender rules derive from them. Any other message that returns is
        # protected by its old INTERNALDATE.
        database.execute(
            f"""DELETE FROM messages WHERE id IN (
                SELECT id FROM messages WHERE sort_state != '{SortState.RESCUED}'
                AND correction_kind IS NOT '{CorrectionKind.REPORT}' AND id NOT IN {_ACTIVE_IDS}
                AND id NOT IN (SELECT message FROM locations) AND id NOT IN (SELECT message FROM examples)
                AND id NOT IN {FOLDER_EXAMPLE_IDS}
                ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (MAX_DELETED_MESSAGES,),
        )
        database.execute(
            f"""DELETE FROM parsed_messages WHERE rowid IN (
                SELECT parsed_messages.rowid FROM parsed_messages LEFT JOIN messages USING (identity)
                WHERE id IS NULL OR (id NOT IN (SELECT message FROM examples) AND id NOT IN {_ACTIVE_IDS}
                    AND id NOT IN {FOLDER_EXAMPLE_IDS})
                ORDER BY folder_role IS '{FolderRole.QUARANTINE}' AND id IN (SELECT message FROM locations) DESC,
                    id DESC
                LIMIT -1 OFFSET ?)""",
            (MAX_UNLEARNED_TEXTS,),
        )
    database.executescript("PRAGMA incremental_vacuum")
