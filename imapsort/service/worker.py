"""One account's thread, which alternates between a sync pass and IDLE, and reconnects after a failure."""

import logging
import math
import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from imapsort.actions.maintenance import record_error, run_full_pass, sort_and_send_digest
from imapsort.actions.status import CIRCUIT_BREAKER_NOTICE, build_batch_notice
from imapsort.auth.credentials import Credentials, Secret
from imapsort.config.accounts import Account
from imapsort.domain.batches import Batch
from imapsort.domain.events import USER_EVENT_TYPES, EventType
from imapsort.domain.folders import INBOX, FolderState
from imapsort.errors import AuthenticationError, ImapsortError
from imapsort.imap.connection import Connection
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.idle import wait_for_changes
from imapsort.service import backoff, memory
from imapsort.service.notifications import send_notification
from imapsort.sync.engine import SyncReport, open_connection, start_sync_pass
from imapsort.sync.models import ModelCache
from imapsort.sync.session import AccountSession, lock_account, open_session

logger = logging.getLogger(__name__)

_MAX_IDLE_FAILURES = 4  # A connection that fails this often in IDLE is polled instead.
_MIN_IDLE_SECONDS = 1
MODEL_RETENTION_SECONDS = 2
_MAX_LOGGED_EVENTS = 100


class Worker(threading.Thread):
    """The public methods are called from other threads, and do not block."""

    def __init__(self, account: Account, refresh_supervisor: Callable[[], None]) -> None:
        super().__init__(name=account.name, daemon=True)  # A pass is crash-safe, so exit need not wait for it.
        self.account = account
        self._refresh_supervisor = refresh_supervisor
        self._credentials = Credentials(account)
        self._model_cache = ModelCache()
        self._model_lock = threading.Lock()  # Held during a pass.
        self._models_expire_at = math.inf
        self._connection: Connection | None = None
        self._wake_socket, self._wake_trigger = socket.socketpair()
        self._wake_socket.setblocking(False)
        self._wake_trigger.setblocking(False)
        self._end_backoff = threading.Event()
        self._can_idle = True
        self._is_stopping = False
        self._is_maintenance_due = True  # A laptop may never stay on until the first scheduled request.
        self._last_error: ImapsortError | None = None
        self._failure_count = 0
        self._idle_failure_count = 0
        self._accepted_secret: Secret | None = None
        self._rejected_password: Secret | None = None  # Set during the long backoff after a failed login.
        self._last_notification = ""

    def request_pass(self) -> None:
        with suppress(OSError):  # The buffer is full, or the thread has exited.
            self._wake_trigger.send(b"\0")

    def request_poll(self) -> None:
        if not self._can_idle:
            self.request_pass()

    def request_maintenance(self) -> None:
        self._is_maintenance_due = True
        self.request_pass()

    def request_secret_check(self) -> None:
        """A password manager can change a rejected password without any signal to imapsort."""
        if self._rejected_password:
            self._end_backoff.set()

    def release_idle_models(self) -> None:
        """Reloading them takes only milliseconds, so they are kept just for a burst of mail."""
        if time.monotonic() >= self._models_expire_at and self._model_lock.acquire(blocking=False):
            self._models_expire_at = math.inf
            self._model_cache.release_models()
            self._model_lock.release()
            memory.trim_heap()

    def handle_new_secret(self) -> None:
        self._credentials.invalidate()
        self._rejected_password = None
        self._end_backoff.set()

    def handle_clock_jump(self) -> None:
        """After suspend the connection is almost certainly dead, and detecting that would take a timeout."""
        self._idle_failure_count = 0
        if connection := self._connection:
            connection.interrupt()
        if not isinstance(self._last_error, AuthenticationError):
            self._failure_count = 0
            self._end_backoff.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._end_backoff.set()
        self.request_pass()

    def run(self) -> None:
        with self._wake_socket, self._wake_trigger:
            while not self._is_stopping:
                self._end_backoff.clear()
                secret = None
                try:
                    secret = self._credentials.get()
                    self._run_connection(secret)
                except ImapsortError as error:
                    self._handle_failure(error, secret)
                except Exception as error:
                    logger.exception("%s: unexpected failure", self.name)
                    cause = f"Unexpected {type(error).__name__}."
                    self._handle_failure(ImapsortError(cause, "The service log has the traceback."), None)

    def _run_connection(self, secret: Secret) -> None:
        with open_connection(self.account, self._credentials) as connection:
            self._connection, self._accepted_secret = connection, secret
            self._can_idle = connection.has_capability("IDLE") and self._idle_failure_count < _MAX_IDLE_FAILURES
            while not self._is_stopping and (inbox := self._run_pass(connection)):
                memory.trim_heap()
                self._wait_for_work(connection, inbox)

    def _run_pass(self, connection: Connection) -> FolderState | None:
        """Return the Inbox's checkpoint, or None if the worker was stopped first."""
        with lock_account(self.account), self._retain_models():
            self._refresh_supervisor()  # The previous holder of the lock may have renamed or removed the account.
            with suppress(BlockingIOError):
                self._wake_socket.recv(4096)
            if self._is_stopping:
                return None
            is_maintenance_due, self._is_maintenance_due = self._is_maintenance_due, False
            # The database is opened for each pass, because it may have been deleted or replaced.
            with open_session(self.account, self._model_cache) as session:
                sync = start_sync_pass(session, connection)
                report = run_full_pass(sync) if is_maintenance_due else sort_and_send_digest(sync)
                new_batches = _claim_new_batches(session, report)
                inbox = session.folders.get_folders()[INBOX]
        self._handle_success(report, new_batches)
        return inbox

    @contextmanager
    def _retain_models(self) -> Iterator[None]:
        with self._model_lock:
            try:
                yield
            finally:
                self._models_expire_at = time.monotonic() + MODEL_RETENTION_SECONDS

    def _wait_for_work(self, connection: Connection, inbox: FolderState) -> None:
        if self._is_stopping:
            return
        if not self._can_idle:
            select.select([self._wake_socket], [], [])
            return
        start_time = time.monotonic()
        self._idle_failure_count += 1  # Reset below, unless the connection fails.
        try:
            has_changes = wait_for_changes(connection, inbox, self._wake_socket)
            if not has_changes and time.monotonic() - start_time < _MIN_IDLE_SECONDS:
                select.select([self._wake_socket], [], [], _MIN_IDLE_SECONDS)  # Some servers end each IDLE at once.
        except CommandRejectedError:
            self._can_idle = False
        self._idle_failure_count = 0

    def _handle_success(self, report: SyncReport, new_batches: Sequence[Batch]) -> None:
        if self._last_error:
            logger.info("%s: working again", self.name)
        self._last_error, self._failure_count = None, 0
        self._log_events(report)
        for batch in new_batches:
            self._notify_user(build_batch_notice(self.account, batch).text)
        breaker_notice = CIRCUIT_BREAKER_NOTICE if report.state.circuit_breaker_open else ""
        self._notify_user_once(report.state.last_error or breaker_notice or " ".join(report.filing_problems))

    def _log_events(self, report: SyncReport) -> None:
        """Log ids and rule names only, because a decision's reasons quote addresses and words."""
        events = [(event_type, record) for event_type, record in report.events if event_type is not EventType.KEPT]
        if len(events) > _MAX_LOGGED_EVENTS:
            counts = Counter(event_type for event_type, _ in events)
            logger.info("%s: %s", self.name, ", ".join(f"{count} {name}" for name, count in counts.items()))
            return
        for event_type, record in events:
            has_rule = record.decision and event_type not in (*USER_EVENT_TYPES, EventType.EXPIRED)
            rule = f" ({record.decision.rule})" if record.decision and has_rule else ""
            logger.info("%s:%d %s%s", self.name, record.id, event_type, rule)

    def _handle_failure(self, error: ImapsortError, secret: Secret | None) -> None:
        self._refresh_supervisor()
        if self._is_stopping:
            return
        self._connection = None
        self._failure_count += 1
        was_accepted = secret is not None and secret == self._accepted_secret
        delay = backoff.get_backoff_seconds(error, self._failure_count, secret_was_accepted=was_accepted)
        if isinstance(error, AuthenticationError):
            self._accepted_secret = None
        if str(error) != str(self._last_error):
            logger.warning("%s: %s", self.name, error)
            record_error(self.account, error)
        self._last_error = error
        if delay == backoff.AUTHENTICATION_BACKOFF_SECONDS and secret and secret.kind == "password":
            self._rejected_password = secret
        if backoff.needs_user_action(error, self._failure_count):
            self._notify_user_once(str(error))
        self._wait_for_retry(time.monotonic() + delay)

    def _wait_for_retry(self, deadline: float) -> None:
        while self._end_backoff.wait(deadline - time.monotonic()):
            self._end_backoff.clear()
            if self._is_stopping or self._has_new_password():
                break
        self._rejected_password = None

    def _has_new_password(self) -> bool:
        """Return False only if the next login would repeat a rejected password."""
        if self._rejected_password is None:
            return True
        self._credentials.invalidate()
        try:
            return self._credentials.get() != self._rejected_password
        except ImapsortError:
            return False

    def _notify_user_once(self, text: str) -> None:
        if text and text != self._last_notification:
            self._notify_user(text)
        self._last_notification = text

    def _notify_user(self, text: str) -> None:
        logger.warning("%s needs you: %s", self.name, text)
        send_notification(f"imapsort needs you: {self.name}", text)


def _claim_new_batches(session: AccountSession, report: SyncReport) -> list[Batch]:
    """Return the staged batches that have had no notification, and store that they have had one."""
    batches = [batch for batch in report.batches if batch.id > report.state.last_notified_batch_id]
    if batches:
        session.state.update(last_notified_batch_id=max(batch.id for batch in batches))
    return batches
