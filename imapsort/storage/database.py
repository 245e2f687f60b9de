"""Opening the SQLite database, transactions, and translation of SQLite errors."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from imapsort.errors import ImapsortError, TransientError
from imapsort.storage.migrations import FORMAT, apply_migrations
lazy from imapsort.storage.integrity import is_database_damaged

Database = sqlite3.Connection

IN_LIST = "IN (SELECT value FROM json_each(?))"  # Takes encode_list(values) as one parameter, whatever its length.

_BUSY_TIMEOUT_SECONDS = 30
_VALUE_ERRORS = (sqlite3.DatabaseError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_LOCK_ERRORS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_ACCESS_ERRORS = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM)


class DamagedStateError(ImapsortError):
    """The database is corrupt, or holds a value that cannot be decoded."""


def encode_list(values: Iterable[int | str]) -> str:
    return json.dumps(list(values))


@contextmanager
def open_database(path: Path, *, in_memory: bool = False) -> Iterator[Database]:
    """With `in_memory`, open a copy whose changes are discarded. An error that damage explains is reported as such."""
    try:
        with closing(_connect(path, in_memory)) as database:
            try:
                yield database
            except _VALUE_ERRORS as error:
                # A damaged value fails wherever it is first used, and the error's text may quote it.
                if _get_error_code(error) not in _DISK_ERRORS + _LOCK_ERRORS + _ACCESS_ERRORS and is_database_damaged(
                    database
                ):
                    raise _build_damage_error(path) from None
                raise
    except sqlite3.DatabaseError as error:
        raise _translate_error(path, error) from None


@contextmanager
def begin_transaction(database: Database) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


@contextmanager
def begin_unsynced_transaction(database: Database) -> Iterator[None]:
    """Commit without fsync, for data that can be downloaded again. A power failure may roll it back, as a whole."""
    database.execute("PRAGMA synchronous = NORMAL")
    try:
        with begin_transaction(database):
            yield
    finally:
        database.execute("PRAGMA synchronous = FULL")


def _connect(path: Path, in_memory: bool) -> Database:
    if not in_memory:
        try:
            # SQLite gives the WAL files the mode of the main file. O_EXCL avoids opening an existing file,
            # because closing any descriptor of it releases this process's POSIX locks.
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise TransientError(
                f"Cannot create {path}: {error.strerror}.", "Check the disk and the directory."
            ) from None
    database = sqlite3.connect(":memory:" if in_memory else path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None)
    try:
        if in_memory and path.exists():
            with closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS)) as original:
                original.backup(database)
        _configure_and_migrate(database, path)
    except BaseException:
        database.close()
        raise
    return database


def _configure_and_migrate(database: Database, path: Path) -> None:
    (stored_format,) = database.execute("PRAGMA user_version").fetchone()
    if stored_format > FORMAT:
        raise ImapsortError(
            f"{path} was written by a newer imapsort (format {stored_format}; this one reads up to {FORMAT}).",
            "Upgrade imapsort. The file was not changed.",
        )
    # FULL, because a move intent must be durable before the move is sent.
    database.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 8000000")
    if stored_format < FORMAT:
        database.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        with begin_transaction(database):
            apply_migrations(database)  # Reads the format again, in case another process has migrated meanwhile.


def _get_error_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _build_damage_error(path: Path) -> DamagedStateError:
    return DamagedStateError(
        f"{path} is damaged. Your mail is not affected.",
        "Run `imapsort learn --start-over` to set the file aside and learn again. Old mail will not be moved.",
    )


def _translate_error(path: Path, error: sqlite3.DatabaseError) -> Exception:
    code = _get_error_code(error)
    # A migration fails with these messages, and the first one quotes the value.
    has_invalid_value = str(error).startswith(("Could not decode to UTF-8", "malformed JSON"))
    if has_invalid_value or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return _build_damage_error(path)
    if code in _DISK_ERRORS:
        return TransientError(f"Cannot write to {path}: {error}.", "Free some disk space. No mail is moved until then.")
    if code in _LOCK_ERRORS:
        return TransientError(f"{path} is busy.", "Try again when the other imapsort command has finished.")
    if code in _ACCESS_ERRORS:
        return ImapsortError(f"Cannot use {path}: {error}.", "Check that you own the file and may write to it.")
    return error
