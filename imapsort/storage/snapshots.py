"""Copies, verifies, archives and deletes whole database files."""

import itertools
import time
from pathlib import Path

from imapsort.errors import ImapsortError
from imapsort.storage.database import open_database
lazy from imapsort.storage.integrity import is_database_damaged

_FILE_SUFFIXES = ("-wal", "-shm", "")  # The main file is last, so that no WAL is ever left for a later database.


def write_snapshot(source: Path, target: Path) -> None:
    """Write a consistent copy of `source`, which may be in use, to the new or empty file `target`."""
    with open_database(source) as source_database, open_database(target) as target_database:
        source_database.backup(target_database)


def verify_database_file(path: Path) -> None:
    """Migrate the file to the current format. Raises ImapsortError if it is empty, damaged or of a newer format."""
    if not path.stat().st_size:
        raise ImapsortError(f"{path} is empty.")
    with open_database(path) as database:
        if is_database_damaged(database):
            raise ImapsortError(f"{path} is damaged.")


def archive_database_file(path: Path) -> Path | None:
    """Rename the database, if it exists, and return its new path. The caller holds the account lock."""
    if not path.exists():
        return None
    stem = f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}"
    candidates = (path.with_name(f"{stem}{f'-{number}' if number else ''}.old") for number in itertools.count())
    archive_path = next(candidate for candidate in candidates if not candidate.exists())
    move_database_file(path, archive_path)
    return archive_path


def move_database_file(source: Path, target: Path) -> None:
    delete_database_file(target)  # A stale WAL would corrupt the moved database.
    for suffix in _FILE_SUFFIXES:
        if (part := Path(f"{source}{suffix}")).exists():
            part.replace(f"{target}{suffix}")


def delete_database_file(path: Path) -> None:
    for suffix in _FILE_SUFFIXES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
