"""Verify a database after an unexpected error, to tell damage from a programming error."""

import sqlite3

from imapsort.storage.account_state import AccountStateStore
from imapsort.storage.batches import BatchStore
from imapsort.storage.events import EventLog
from imapsort.storage.folders import FolderStore
from imapsort.storage.messages import MessageStore
from imapsort.storage.moves import MoveIntentStore
from imapsort.storage.rows import LABELS

# SQLite stores any value in any column, so a declared type guarantees nothing.
_VALUE_TYPES = frozendict({"INTEGER": int, "REAL": float, "TEXT": str, "BLOB": bytes})
_DECODING_ERRORS = (sqlite3.DatabaseError, ValueError, TypeError, LookupError)


def is_database_damaged(database: sqlite3.Connection) -> bool:
    """Read and decode every row. This is slow, so it runs only after a failure."""
    try:
        if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            return True
        if database.execute("PRAGMA foreign_key_check").fetchone():
            return True
        tables = database.execute("SELECT name FROM pragma_table_list WHERE type = 'table' AND schema = 'main'")
        if not all(_has_valid_types(database, name) for (name,) in tables.fetchall()):
            return True
        _decode_all_rows(database)
    except _DECODING_ERRORS:
        return True
    return False


def _has_valid_types(database: sqlite3.Connection, table: str) -> bool:
    """Reading a row raises if one of its strings is not UTF-8."""
    columns = database.execute("SELECT name, type FROM pragma_table_info(?)", (table,)).fetchall()
    expected_types = [_VALUE_TYPES.get(declared_type, object) for _, declared_type in columns]
    rows = database.execute(f"SELECT {', '.join(f'[{name}]' for name, _ in columns)} FROM [{table}]")
    return all(
        value is None or isinstance(value, expected_type)
        for row in rows
        for value, expected_type in zip(row, expected_types, strict=True)
    )


def _decode_all_rows(database: sqlite3.Connection) -> None:
    message_ids = [message_id for (message_id,) in database.execute("SELECT id FROM messages")]
    MessageStore(database).get_by_id(message_ids)
    FolderStore(database).get_folders()
    FolderStore(database).get_locations(message_ids)
    MoveIntentStore(database).get_all()
    BatchStore(database).list_open()
    EventLog(database).count_by_type(0)
    AccountStateStore(database).read()
    labels = database.execute("SELECT label FROM examples UNION SELECT label FROM messages WHERE label")
    if unknown_labels := {label for (label,) in labels} - LABELS.keys():
        raise ValueError(f"Unknown labels: {unknown_labels}")
