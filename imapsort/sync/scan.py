"""The scan step: read what changed on the server. It changes no mailbox, label or checkpoint."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from imapsort.domain.folders import INBOX, SPAM_ROLES, FolderRole, FolderState
from imapsort.domain.messages import MessageMetadata
from imapsort.domain.moves import ReportedCopy
from imapsort.domain.scans import FetchedMessage, FolderScan, ScanLimit
from imapsort.imap.changes import FolderDelta, fetch_folder_delta, fetch_save_dates, needs_scan
from imapsort.imap.connection import Connection, FolderStatus
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.roles import Layout
from imapsort.imap.syntax import decode_folder_name
from imapsort.policy.junk_gaps import MIN_SAVE_DELAY_SECONDS
from imapsort.policy.scan_limits import ARRIVAL_LIMIT, HISTORY_LIMIT, share_scan_limit
from imapsort.sync.download import download_messages, download_resumably
from imapsort.sync.folders import reconcile_folders
from imapsort.sync.progress import Progress
from imapsort.sync.session import AccountSession

logger = logging.getLogger(__name__)

MIN_BACKLOG_MESSAGES = 100
BACKLOG_SLICE_SECONDS = 5
_MIN_RESUMABLE_BYTES = 1_000_000

type _Statuses = Mapping[str, FolderStatus]


class AccountScanner:
    def __init__(self, session: AccountSession, connection: Connection, progress: Progress) -> None:
        self._session = session
        self._connection = connection
        self._progress = progress
        self._defers_backlog = False
        self._backlog: dict[str, ScanLimit] = {}  # The folders that were deferred.
        self.identities_by_copy: Mapping[ReportedCopy, str] = {}  # These messages need no download to be identified.

    def scan_folders(self, layout: Layout) -> list[FolderScan]:
        """Return the scan of the Inbox, followed by those of the other folders that changed."""
        session = self._session
        # The Inbox is scanned first, so that a label delivered with a message is never seen later, like a rescue.
        inbox_scan = self._scan_folder(session.folders.get_folders()[INBOX], ARRIVAL_LIMIT)
        statuses = self._connection.fetch_statuses([name for name in layout.roles if name != INBOX])
        inbox, *others = reconcile_folders(session, layout, statuses)
        inbox_scan = inbox_scan._replace(after=replace(inbox_scan.after, holds_ham=inbox.holds_ham))
        return [inbox_scan, *self._scan_changed_folders(others, statuses)]

    def interleave_backlog(self) -> Iterator[None]:
        """Yield whenever the caller should sort the Inbox: first, and during and after the download of any backlog.

        Until the last yield, `scan_folders` omits the folders that hold the backlog.
        """
        self._defers_backlog, self._backlog = True, {}
        try:
            yield
            deadline = time.monotonic() + BACKLOG_SLICE_SECONDS
            for name, limit in list(self._backlog.items()):
                for folder in self._prefetch_folder(name, limit):
                    if time.monotonic() >= deadline:
                        yield
                        deadline = time.monotonic() + BACKLOG_SLICE_SECONDS
                        if not self._reselect_folder(folder):
                            break
        finally:
            self._defers_backlog = False
        if self._backlog:
            yield

    def _scan_changed_folders(self, folders: Sequence[FolderState], statuses: _Statuses) -> Iterator[FolderScan]:
        session = self._session
        active_uids, now = session.folders.get_active_uids(), session.clock()
        changed = [item for item in folders if active_uids[item.name] or needs_scan(item, statuses.get(item.name), now)]
        move_targets = {intent.target for intent in session.intents.get_all().values()}
        # A move cannot be completed without a full scan of its folders.
        inactive = [item for item in changed if not active_uids[item.name] and item.name not in move_targets]
        limits = _share_limits(inactive, statuses)
        backlog = _select_backlog(inactive, statuses) if self._defers_backlog else set()
        for folder in changed:
            limit = limits.get(folder.name, ARRIVAL_LIMIT)
            if folder.name in backlog:
                self._backlog[folder.name] = limit
                continue
            try:
                yield self._scan_folder(folder, limit)
            except CommandRejectedError as error:
                if active_uids[folder.name]:
                    raise
                if folder.flags_read_at:
                    logger.warning("%s: skipping a folder. %s", session.account.name, error)
                    yield FolderScan(folder, replace(folder, flags_read_at=0), [], [], set(), {})

    def _scan_folder(self, folder: FolderState, limit: ScanLimit) -> FolderScan:
        delta = self._fetch_delta(folder, limit)
        is_large = sum(message.size for message in delta.added) >= _MIN_RESUMABLE_BYTES
        is_resumable = is_large or folder.name in self._backlog
        fetched = [message for batch in self._download_added(delta, resumably=is_resumable) for message in batch]

        fetched_uids = {message.location.uid for message in fetched}
        unreadable = {uid: since for uid, since in delta.state.unreadable.items() if uid not in fetched_uids}
        if failed_uids := unreadable.keys() - folder.unreadable.keys():
            logger.warning("Could not fetch %d messages in %s.", len(failed_uids), decode_folder_name(folder.name))
        return FolderScan(
            before=folder,
            after=replace(delta.state, unreadable=unreadable),
            arrived=delta.added,
            fetched=fetched,
            expunged_uids=delta.expunged_uids,
            flags_by_uid=delta.flags_by_uid,
            is_renumbered=delta.is_renumbered,
            save_dates=self._fetch_save_dates(delta),
        )

    def _prefetch_folder(self, name: str, limit: ScanLimit) -> Iterator[FolderState]:
        """Download what the folder's scan will need, and yield its new checkpoint after each batch."""
        if folder := self._session.folders.get_folders().get(name):
            with suppress(CommandRejectedError):  # The scan reports it.
                delta = self._fetch_delta(folder, limit)
                for _ in self._download_added(delta, resumably=True):
                    yield delta.state

    def _reselect_folder(self, folder: FolderState) -> bool:
        """Return whether the folder is still tracked, and its UIDs are still valid."""
        with suppress(CommandRejectedError):
            is_tracked = folder.name in self._session.folders.get_folders()
            return is_tracked and self._connection.select(folder.name).uidvalidity == folder.uidvalidity
        return False

    def _fetch_delta(self, folder: FolderState, limit: ScanLimit) -> FolderDelta:
        store = self._session.folders
        load_tracked, active_uids = partial(store.get_flags_by_uid, folder.name), store.get_active_uids()[folder.name]
        tracked_range, now = store.get_uid_range(folder.name), self._session.clock()
        return fetch_folder_delta(self._connection, folder, load_tracked, tracked_range, active_uids, limit, now)

    def _download_added(self, delta: FolderDelta, *, resumably: bool) -> Iterator[list[FetchedMessage]]:
        if not delta.added:
            return
        folder, fetched_count = delta.state, 0
        for batch in (download_resumably if resumably else download_messages)(
            self._session,
            self._connection,
            folder,
            [self._identify_copy(folder, item) for item in delta.added] if self.identities_by_copy else delta.added,
            expect_new=folder.role in (FolderRole.INBOX, FolderRole.JUNK) and not delta.is_renumbered,
            for_classification=folder.role is FolderRole.INBOX,
        ):
            fetched_count += len(batch)
            self._progress(f"Reading {decode_folder_name(folder.name)}", fetched_count, len(delta.added))
            yield batch

    def _identify_copy(self, folder: FolderState, message: MessageMetadata) -> MessageMetadata:
        copy = ReportedCopy(folder.name, folder.uidvalidity, message.uid, message.size, message.received)
        return replace(message, server_id=message.server_id or self.identities_by_copy.get(copy, ""))

    def _fetch_save_dates(self, delta: FolderDelta) -> dict[int, float]:
        """A message that has only just been delivered cannot have been moved, which saves a round trip after IDLE."""
        if delta.state.role is not FolderRole.INBOX or delta.is_renumbered:
            return {}
        max_received = self._session.clock() - MIN_SAVE_DELAY_SECONDS
        return fetch_save_dates(self._connection, [item.uid for item in delta.added if item.received < max_received])


def _is_numbering_unknown(folder: FolderState, statuses: _Statuses) -> bool:
    return folder.name in statuses and statuses[folder.name].uidvalidity != folder.uidvalidity


def _estimate_growth(folder: FolderState, statuses: _Statuses) -> int:
    status = statuses.get(folder.name)
    if status is None:
        return 0
    if status.uidvalidity != folder.uidvalidity:
        return max(0, status.message_count - folder.count)
    return min(status.message_count, status.uidnext - folder.uidnext)


def _share_limits(folders: Sequence[FolderState], statuses: _Statuses) -> dict[str, ScanLimit]:
    growth_by_folder = {folder.name: _estimate_growth(folder, statuses) for folder in folders}
    history = {item.name: growth_by_folder.pop(item.name) for item in folders if _is_numbering_unknown(item, statuses)}
    return share_scan_limit(HISTORY_LIMIT, history) | share_scan_limit(ARRIVAL_LIMIT, growth_by_folder)


def _select_backlog(folders: Sequence[FolderState], statuses: _Statuses) -> set[str]:
    """Return the folders whose scan would delay sorting. A possible correction is never deferred."""
    counts = {}
    for folder in folders:
        if _is_numbering_unknown(folder, statuses):
            counts[folder.name] = statuses[folder.name].message_count
        elif folder.role not in SPAM_ROLES:
            counts[folder.name] = _estimate_growth(folder, statuses)
        elif folder.name in statuses and statuses[folder.name].message_count < folder.count:
            return set()  # What left this spam folder may have been rescued into any other.
    return {name for name, count in counts.items() if count} if sum(counts.values()) >= MIN_BACKLOG_MESSAGES else set()
