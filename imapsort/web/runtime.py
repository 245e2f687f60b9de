"""The state that outlives a request: each account's IMAP connection, caches and undo history."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from imapsort.actions.search import SearchCache
from imapsort.actions.undo import EDITABLE_LIST_KEYS
from imapsort.auth.credentials import Credentials
from imapsort.config.accounts import Account, select_accounts
from imapsort.errors import AuthenticationError, ImapsortError
from imapsort.imap.connection import Connection
from imapsort.sync.engine import SyncPass, start_sync_pass
from imapsort.sync.filing_model import train_folder_classifier
from imapsort.sync.models import ModelCache
from imapsort.sync.session import AccountSession, open_reader, open_writer
from imapsort.sync.training import update_model
from imapsort.web.undo_history import UndoHistory

TRAINING_DELAY_SECONDS = 2
IDLE_CONNECTION_SECONDS = 120
LOCK_TIMEOUT_SECONDS = 30
CONNECT_RETRY_SECONDS = 2
LOGIN_RETRY_SECONDS = 30  # Repeating a rejected password could lock the account.

logger = logging.getLogger(__name__)


class _DebouncedTask:
    """Runs a function in the background, `delay` seconds after the latest call to `schedule`."""

    def __init__(self, function: Callable[[], None], delay: float) -> None:
        self._function = function
        self._delay = delay
        self._timer: threading.Timer | None = None

    def schedule(self) -> None:
        self.cancel()
        self._timer = threading.Timer(self._delay, self._run)
        self._timer.daemon = True
        self._timer.start()

    def cancel(self) -> bool:
        """Return whether a run was outstanding."""
        timer, self._timer = self._timer, None
        if timer is None or timer.finished.is_set():
            return False
        timer.cancel()
        return True

    def flush(self) -> None:
        if self.cancel():
            self._run()

    def _run(self) -> None:
        try:
            self._function()
        except ImapsortError as error:  # The next request or pass repeats the work.
            logger.warning("%s", error)


class AccountRuntime:
    def __init__(self, account: Account) -> None:
        self.account = account
        self.search_cache = SearchCache()
        self.undo_history = UndoHistory()
        self._model_cache = ModelCache()
        self._login_settings = _get_login_settings(account)
        self._credentials = Credentials(account)
        self._connection: Connection | None = None
        self._connect_error: ImapsortError | None = None
        self._retry_at = 0.0
        self._lock = threading.RLock()  # Guards the connection and the model, neither of which is thread-safe.
        # One training run covers a burst of actions. Their labels are already committed, so a pass never misses one.
        self._training = _DebouncedTask(self._train_model, TRAINING_DELAY_SECONDS)
        self._idle_disconnect = _DebouncedTask(self._disconnect, IDLE_CONNECTION_SECONDS)
        _DebouncedTask(self._preload_caches, delay=0).schedule()

    @contextmanager
    def open_reader_with_model(self) -> Iterator[AccountSession]:
        with self._lock:
            self._training.flush()
            with open_reader(self.account, self._model_cache) as session:
                yield session

    @contextmanager
    def open_writer(self) -> Iterator[AccountSession]:
        with self._lock:
            try:
                with open_writer(self.account, self._model_cache, lock_timeout=LOCK_TIMEOUT_SECONDS) as session:
                    yield session
            finally:
                self._training.schedule()

    @contextmanager
    def open_sync_pass(self) -> Iterator[SyncPass]:
        with self.open_writer() as session, self.open_connection() as connection:
            yield start_sync_pass(session, connection)

    @contextmanager
    def open_connection(self) -> Iterator[Connection]:
        """Reuse one connection, because a TLS handshake and a login take longer than an action."""
        with self._lock:
            if (login_settings := _get_login_settings(self.account)) != self._login_settings:
                self._login_settings, self._credentials = login_settings, Credentials(self.account)
                self._connect_error = None
                self._disconnect()
            if self._connection and not _is_alive(self._connection):
                self._abort_connection()
            self._connection = self._connection or self._connect()
            self._connection.account = self.account
            try:
                yield self._connection
            except BaseException:
                self._abort_connection()
                raise
            self._idle_disconnect.schedule()

    def close(self) -> None:
        self._training.flush()
        self._idle_disconnect.flush()

    def _connect(self) -> Connection:
        """Repeat a recent failure without another attempt, because every row that is opened requests a connection."""
        if self._connect_error and time.monotonic() < self._retry_at:
            raise self._connect_error
        try:
            return Connection(self.account, self._credentials)
        except ImapsortError as error:
            delay = LOGIN_RETRY_SECONDS if isinstance(error, AuthenticationError) else CONNECT_RETRY_SECONDS
            self._connect_error, self._retry_at = error, time.monotonic() + delay
            raise

    def _abort_connection(self) -> None:
        if self._connection:
            self._connection.abort()
        self._connection = None

    def _disconnect(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _train_model(self) -> None:
        with self._lock, open_writer(self.account, self._model_cache, lock_timeout=LOCK_TIMEOUT_SECONDS) as session:
            update_model(session)
            train_folder_classifier(session)

    def _preload_caches(self) -> None:
        with open_reader(self.account) as session:
            self.search_cache.preload(session)
        with self.open_reader_with_model() as session:
            session.models.load_classifier()


class RuntimeRegistry:
    def __init__(self, config_path: Path) -> None:
        self.config_path = config_path
        self._runtimes: dict[str, AccountRuntime] = {}
        self._lock = threading.Lock()

    def get_runtime(self, accounts: Mapping[str, Account], account_name: str) -> AccountRuntime:
        """Return the account's runtime, updated to the settings in `accounts`."""
        (account,) = select_accounts(accounts, [account_name])
        with self._lock:
            if account.name not in self._runtimes:
                self._runtimes[account.name] = AccountRuntime(account)
            runtime = self._runtimes[account.name]
        runtime.account = account
        return runtime

    def close(self) -> None:
        for runtime in self._runtimes.values():
            runtime.close()


def _get_login_settings(account: Account) -> Account:
    """Omit the settings that the page edits, so that editing them needs no new login."""
    return replace(account, folder_presets=frozendict(), **dict.fromkeys(EDITABLE_LIST_KEYS, ()))


def _is_alive(connection: Connection) -> bool:
    try:
        connection.run("NOOP")
    except ImapsortError:
        return False
    return True
