"""The database formats. A released migration is never edited: a change is a new entry at the end of MIGRATIONS."""

import importlib
import sqlite3

# Each module has an SQL `SCRIPT`, a function `migrate(database)` that runs after it, or both.
MIGRATIONS = (
    "initial_schema",
    "message_states",
    "downloads",
    "sender_history",
    "filing",
    "derived_fields",
    "quarantine_entries",
    "standard_names",
)
FORMAT = len(MIGRATIONS)


def apply_migrations(database: sqlite3.Connection) -> None:
    """Upgrade to FORMAT within the caller's transaction."""
    (stored_format,) = database.execute("PRAGMA user_version").fetchone()
    for name in MIGRATIONS[stored_format:]:
        module = importlib.import_module(f"{__name__}.{name}")
        _execute_script(database, getattr(module, "SCRIPT", ""))
        if hasattr(module, "migrate"):
            module.migrate(database)
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _execute_script(database: sqlite3.Connection, script: str) -> None:
    """Unlike executescript(), this does not commit the open transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            database.execute(statement)
            statement = ""
