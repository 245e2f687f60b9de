"""Learn from the mail that was already on the server when imapsort first connected."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.folders import INBOX, FolderRole, FolderState
from imapsort.domain.messages import MessageMetadata
from imapsort.domain.scans import FetchedMessage
from imapsort.imap.connection import Connection
from imapsort.imap.content import TRAINING_PART_BYTES
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.metadata import fetch_metadata, fetch_newest_uids, find_unreadable_uids
from imapsort.parallel import share_process_pool
from imapsort.policy.backfill import Candidate, get_retry_delay, label_inherited_quarantine, select_backfill_messages
from imapsort.policy.labeling import label_existing_message
from imapsort.policy.scan_limits import HISTORY_LIMIT
from imapsort.policy.trust import is_own_address
from imapsort.storage.database import begin_unsynced_transaction
from imapsort.sync.download import download_messages, estimate_parse_workload
from imapsort.sync.progress import Progress
from imapsort.sync.session import AccountSession

DEFAULT_LIMIT = HISTORY_LIMIT.message_count
_MEGABYTE = 1_000_000
_HAM_LISTING_FACTOR = 4  # A ham folder is listed to this multiple of the limit, in search of read mail.


class _Source(NamedTuple):
    includes: Callable[[FolderState], bool]
    max_bytes: int  # The sum is far below the 2,500 MB that Gmail allows in a day.
    is_ham: bool = False


# Ordered so that quarantined, junked and sent mail is known before All Mail lists it again.
_SOURCES = (
    _Source(lambda folder: folder.role is FolderRole.QUARANTINE, 50 * _MEGABYTE),
    _Source(lambda folder: folder.role is FolderRole.JUNK, 150 * _MEGABYTE),
    _Source(lambda folder: folder.role is FolderRole.SENT, 300 * _MEGABYTE),
    _Source(lambda folder: folder.holds_ham, HISTORY_LIMIT.size_bytes, is_ham=True),
)


@dataclass
class _SourceListing:
    downloads: list[tuple[FolderState, list[MessageMetadata]]] = field(default_factory=list)
    stored_count: int = 0
    unreadable_count: int = 0
    has_stale_folder: bool = False  # Its UIDVALIDITY has changed since its last scan.

    @property
    def is_outage(self) -> bool:
        return self.unreadable_count > self.stored_count


def is_backfill_due(session: AccountSession) -> bool:
    state = session.state.read()
    return not state.backfill_complete or (state.unreadable_count > 0 and session.clock() >= state.backfill_retry_at)


def backfill_training_data(session: AccountSession, connection: Connection, limit: int, progress: Progress) -> None:
    """Store up to `limit` messages of each source. Each batch is committed, so an interrupted backfill resumes."""
    _save_result(session, _download_sources(session, connection, _SOURCES, limit, progress))


def backfill_folders(
    session: AccountSession, connection: Connection, names: Sequence[str], limit: int, progress: Progress
) -> bool:
    """Store the newest `limit` messages of each named folder. Return False if the call must be repeated."""
    folders = session.folders.get_folders()
    sources = [
        _Source(partial(_has_name, name), HISTORY_LIMIT.size_bytes // len(names))
        for name in names
        if name in folders and session.folders.count_locations(name) < folders[name].count
    ]
    listings = _download_sources(session, connection, sources, limit, progress)
    return not any(listing.has_stale_folder or listing.is_outage for listing in listings)


def _has_name(name: str, folder: FolderState) -> bool:
    return folder.name == name


def _download_sources(
    session: AccountSession, connection: Connection, sources: Sequence[_Source], limit: int, progress: Progress
) -> list[_SourceListing]:
    listings = [_list_source(session, connection, source, limit) for source in sources]
    downloads = [(listing, folder, messages) for listing in listings for folder, messages in listing.downloads]
    done_count, total_count = 0, sum(len(messages) for _, _, messages in downloads)
    with share_process_pool(sum(estimate_parse_workload(messages) for _, _, messages in downloads)):
        for listing, folder, messages in downloads:
            if connection.select(folder.name).uidvalidity != folder.uidvalidity:
                listing.has_stale_folder = True
                continue
            fetched_uids: list[int] = []
            for batch in download_messages(session, connection, folder, messages, expect_new=True):
                _save_batch(session, folder, batch)
                fetched_uids += [message.location.uid for message in batch]
                progress("Reading your mail", done_count + len(fetched_uids), total_count)
            done_count += len(messages)
            listing.stored_count += len(fetched_uids)
            listing.unreadable_count += len(
                find_unreadable_uids(connection, [item.uid for item in messages], fetched_uids)
            )
    return listings


def _list_source(session: AccountSession, connection: Connection, source: _Source, limit: int) -> _SourceListing:
    folders = [folder for folder in session.folders.get_folders().values() if source.includes(folder)]
    folders.sort(key=lambda folder: list(FolderRole).index(folder.role))
    listing, listing_limit = _SourceListing(), limit * (_HAM_LISTING_FACTOR if source.is_ham else 1)
    candidates: list[Candidate] = []
    for folder in folders:
        if not folder.count:  # It is empty, or its first scan will read it.
            continue
        try:
            status = connection.select(folder.name)
            if status.uidvalidity != folder.uidvalidity:
                listing.has_stale_folder = True
                continue
            uids = fetch_newest_uids(connection, status.message_count, listing_limit)
            uids = [uid for uid in uids if uid < folder.uidnext and uid not in folder.unreadable]
            messages = fetch_metadata(connection, uids)
            candidates += [(folder.name, message) for message in messages]
            unreadable_count = len(find_unreadable_uids(connection, uids, (message.uid for message in messages)))
        except CommandRejectedError:
            unreadable_count = folder.count
        listing.unreadable_count += min(unreadable_count, limit)

    selected = defaultdict(list)
    for name, message in select_backfill_messages(
        candidates,
        limit=limit,
        read_first=source.is_ham,
        max_bytes=source.max_bytes,
        max_message_bytes=TRAINING_PART_BYTES,
    ):
        selected[name].append(message)
    for folder in folders:
        tracked = session.folders.get_flags_by_uid(folder.name)
        missing = [message for message in selected[folder.name] if message.uid not in tracked]
        listing.stored_count += len(selected[folder.name]) - len(missing)
        if missing:
            listing.downloads.append((folder, missing))
    return listing


def _save_batch(session: AccountSession, folder: FolderState, batch: Sequence[FetchedMessage]) -> None:
    if not batch:
        return
    records = session.messages.get_by_identity(message.record.identity for message in batch)
    own_addresses, locations = session.senders.get_own_addresses(), defaultdict(list)
    # Once two installations run side by side, each other's predictions must not become training data.
    inherits_quarantine = not session.state.read().other_machine_seen_at
    is_training_source = folder.holds_ham or folder.role is not FolderRole.FILED  # A sort folder need not be.
    with begin_unsynced_transaction(session.database):
        for message in batch:
            record = records.get(message.record.identity, message.record)
            if inherits_quarantine:
                record = label_inherited_quarantine(record, message.location)
            is_own_mail = is_own_address(record.sender, session.account.address, own_addresses)
            labelled = label_existing_message(record, message.location, is_own_mail=is_own_mail)
            record = labelled if is_training_source else replace(labelled, label=record.label)
            records[record.identity] = record = replace(record, id=session.save(record))
            locations[record.id].append(message.location)
        session.folders.save_locations(locations)
        session.senders.index_messages()


def _save_result(session: AccountSession, listings: Sequence[_SourceListing]) -> None:
    now, inbox = session.clock(), session.folders.get_folders()[INBOX]
    # In an Inbox that is kept empty, only the filed mail shows that a message which appears there is old.
    ham_dates = [
        message.received
        for listing in listings
        for folder, messages in listing.downloads
        if folder.holds_ham
        for message in messages
    ]
    latest_arrival = max([inbox.latest_arrival, *(date for date in ham_dates if date <= now)])
    unreadable_count = sum(listing.unreadable_count for listing in listings)
    failed_at = (session.state.read().backfill_failed_at or now) if unreadable_count else 0
    is_outage = any(listing.is_outage for listing in listings)
    with session.transaction():
        session.folders.save_folder(replace(inbox, latest_arrival=latest_arrival))
        session.state.update(
            backfill_complete=not any(listing.has_stale_folder for listing in listings),
            unreadable_count=unreadable_count,
            backfill_failed_at=failed_at,
            backfill_retry_at=failed_at and now + get_retry_delay(now - failed_at, is_outage=is_outage),
        )
