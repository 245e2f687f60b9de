"""One account's database, opened for reading, writing or a dry run."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

lazy import filelock

from imapsort.config.accounts import Account, normalize_name
from imapsort.config.paths import get_state_directory
from imapsort.domain.events import EventType
from imapsort.domain.messages import MessageRecord
from imapsort.errors import TransientError
from imapsort.storage import database
from imapsort.storage.account_state import AccountStateStore
from imapsort.storage.batches import BatchStore
from imapsort.storage.events import EventLog
from imapsort.storage.filing import FilingStore
from imapsort.storage.folders import FolderStore
from imapsort.storage.messages import MessageStore
from imapsort.storage.moves import MoveIntentStore
from imapsort.storage.senders import SenderStore
from imapsort.storage.snapshots import archive_database_file
from imapsort.storage.training import TrainingStore
from imapsort.sync.models import ModelCache, ModelRepository
lazy from imapsort.classifier.spam import SpamClassifier

Clock = Callable[[], float]

LOCK_TIMEOUT_SECONDS = 900


class AccountSession:
    def __init__(self, account: Account, connection: database.Database, clock: Clock, cache: ModelCache | None) -> None:
        self.account = account
        self.database = connection
        self.clock = clock
        self.messages = MessageStore(connection)
        self.folders = FolderStore(connection)
        self.training = TrainingStore(connection)
        self.model_cache = cache or ModelCache()
        self.models = ModelRepository(self.training, account.learner, self.model_cache)
        self.filing = FilingStore(connection)
        self.intents = MoveIntentStore(connection)
        self.batches = BatchStore(connection)
        self.senders = SenderStore(connection)
        self.events = EventLog(connection)
        self.state = AccountStateStore(connection)

    def transaction(self) -> AbstractContextManager[None]:
        return database.begin_transaction(self.database)

    def save(self, record: MessageRecord, event_type: EventType | None = None) -> int:
        message_id = self.messages.save(record)
        if event_type:
            self.events.add(self.clock(), message_id, event_type)
        return message_id

    @property
    def classifier(self) -> SpamClassifier:
        return self.models.load_classifier()


def get_database_path(account: Account) -> Path:
    return get_state_directory() / f"{normalize_name(account.name)}.db"


def get_lock_path(database_path: Path) -> Path:
    return database_path.with_suffix(".pass-lock")


@contextmanager
def open_reader(account: Account, cache: ModelCache | None = None) -> Iterator[AccountSession]:
    """Open without the account lock, and without creating a file."""
    path = get_database_path(account)
    with database.open_database(path, in_memory=not path.exists()) as connection:
        yield AccountSession(account, connection, time.time, cache)


@contextmanager
def open_writer(
    account: Account, cache: ModelCache | None = None, clock: Clock = time.time, lock_timeout: float | None = None
) -> Iterator[AccountSession]:
    """Hold the account lock, waiting up to `lock_timeout` seconds (default: LOCK_TIMEOUT_SECONDS) for it."""
    with lock_account(account, lock_timeout), open_session(account, cache, clock) as session:
        yield session


@contextmanager
def open_session(
    account: Account, cache: ModelCache | None = None, clock: Clock = time.time
) -> Iterator[AccountSession]:
    """Open or create the database without taking the account lock."""
    with database.open_database(get_database_path(account)) as connection:
        yield AccountSession(account, connection, clock, cache)


@contextmanager
def open_dry_run(account: Account) -> Iterator[AccountSession]:
    """Open an in-memory copy, whose changes are discarded."""
    with database.open_database(get_database_path(account), in_memory=True) as connection:
        yield AccountSession(account, connection, time.time, None)


def archive_database(account: Account) -> Path | None:
    """Rename the database, so that the next pass creates a new one. Return the new path."""
    with lock_account(account):
        return archive_database_file(get_database_path(account))


@contextmanager
def lock_account(account: Account, timeout: float | None = None) -> Iterator[None]:
    timeout = LOCK_TIMEOUT_SECONDS if timeout is None else timeout
    lock = filelock.FileLock(get_lock_path(get_database_path(account)), mode=0o600)
    try:
        lock.acquire(timeout=timeout, poll_interval=0.02)
    except filelock.Timeout:
        raise TransientError(
            f"Timed out after {timeout:g} s acquiring {lock.lock_file}.",
            "Retry after the other imapsort process exits.",
        ) from None
    except OSError as error:
        raise TransientError(f"Cannot lock {lock.lock_file}: {error.strerror}.", "Check the disk.") from None
    try:
        yield
    finally:
        lock.release()
