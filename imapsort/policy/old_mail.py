"""Recognize old mail that enters the Inbox with a new INTERNALDATE, after a migration or an import."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.folders import FolderState
from imapsort.domain.messages import MessageLocation
from imapsort.domain.scans import FetchedMessage, FolderScan
from imapsort.domain.time import DAY, HOUR
from imapsort.policy.staging import BURST_SECONDS

MIN_IMPORT_COUNT = 30

_MAX_CLOCK_SKEW_SECONDS = 600
_MAX_MIGRATION_SECONDS = 30 * DAY
_MIN_BACKDATING_SECONDS = 7 * DAY  # SMTP servers give up after about five days.
_MAX_DATE_DISAGREEMENT_SECONDS = 2 * DAY
_MIN_AGREEING_SHARE = 0.8
_MIN_DATE_SAMPLES = 10
_DORMANT_SECONDS = 365 * DAY
_MIN_OLDER_SHARE_IF_DORMANT = 0.9


class DateHistory(NamedTuple):
    """The dates of the ham that the mailbox already held."""

    newest: float  # INTERNALDATE.
    load_median: Callable[[], float]  # Slow, and rarely needed.
    header_offsets: Sequence[float]  # INTERNALDATE minus the header date, for the newest messages.


def select_renumbered_old_uids(
    inbox: FolderScan, previous_locations: Mapping[str, MessageLocation], *, last_scan_at: float, now: float
) -> set[int]:
    """Return the UIDs in a renumbered Inbox that are not certainly new. `previous_locations` is keyed by identity."""
    recognized = sorted(
        (
            (message.location, previous_locations[message.record.identity])
            for message in inbox.fetched
            if message.record.identity in previous_locations
        ),
        key=lambda pair: pair[0].uid,
    )
    if len(recognized) >= inbox.before.count:
        return set()
    uids = {message.uid for message in inbox.arrived} | inbox.after.unreadable.keys()
    if not recognized:  # The migration may have delivered everything again, with a new Received field.
        return uids
    if all(current.received == previous.received for current, previous in recognized):
        return uids - {message.uid for message in inbox.arrived if message.received > inbox.before.latest_arrival}
    min_date, max_date = last_scan_at + _MAX_CLOCK_SKEW_SECONDS, now + _MAX_CLOCK_SKEW_SECONDS
    uids -= {message.location.uid for message in inbox.fetched if min_date < message.header_date <= max_date}
    return uids.difference(_list_surplus_uids(inbox, recognized))


def _list_surplus_uids(inbox: FolderScan, recognized: Sequence[tuple[MessageLocation, MessageLocation]]) -> list[int]:
    """Return the UIDs after the last position that an old message can have, if the migration kept the order."""
    previous_uids = [previous.uid for _, previous in recognized]
    if previous_uids != sorted(previous_uids):
        return []
    later_uids = sorted(message.uid for message in inbox.arrived if message.uid > recognized[-1][0].uid)
    max_old_count = inbox.before.uidnext - 1 - previous_uids[-1]
    surplus_count = min(len(later_uids) - max_old_count, inbox.after.count - inbox.before.count)
    return later_uids[-surplus_count:] if 0 < surplus_count < MIN_IMPORT_COUNT else []


def start_migration(before: FolderState, after: FolderState, *, tracked_count: int, last_scan_at: float) -> FolderState:
    """Record how much untracked mail a migration that is still running has yet to copy."""
    missing_count = before.missing_count + max(0, before.count - max(tracked_count, after.count))
    return replace(after, missing_count=missing_count, migrated_at=last_scan_at if missing_count else 0)


def select_migrated_uids(
    inbox: FolderState, new_messages: Sequence[FetchedMessage], now: float
) -> tuple[set[int], FolderState]:
    """Return the UIDs that an unfinished migration accounts for, and the state after them."""
    if not inbox.missing_count or now - inbox.migrated_at > _MAX_MIGRATION_SECONDS:
        return set(), inbox
    uids = {message.location.uid for message in new_messages if message.header_date < int(inbox.migrated_at)}
    return uids, replace(inbox, missing_count=max(0, inbox.missing_count - len(uids)))


def is_backdated(message: FetchedMessage) -> bool:
    return 0 < message.header_date < message.location.received - _MIN_BACKDATING_SECONDS


def select_imported_uids(
    inbox: FolderState, new_messages: Sequence[FetchedMessage], history: DateHistory, now: float
) -> tuple[set[int], FolderState]:
    """Return the UIDs that belong to a bulk import, and the state after them. An import may span many passes.

    Size is no evidence, since a backlog is as large. Imported mail predates what the mailbox already held.
    """
    agreeing_count = sum(abs(offset) <= _MAX_DATE_DISAGREEMENT_SECONDS for offset in history.header_offsets)
    if agreeing_count < max(_MIN_DATE_SAMPLES, _MIN_AGREEING_SHARE * len(history.header_offsets)):
        return set(), inbox  # In this mailbox, header dates say nothing about the time of arrival.
    # A mailbox without recent mail does not show that new mail has recent headers, so it needs stronger evidence.
    is_dormant = history.newest < now - _DORMANT_SECONDS
    max_date = history.load_median() if is_dormant else history.newest
    older_count = sum(is_backdated(message) and message.header_date < max_date for message in new_messages)
    if not older_count or (is_dormant and older_count < _MIN_OLDER_SHARE_IF_DORMANT * len(new_messages)):
        return set(), inbox
    burst_count = older_count + (inbox.backdated_count if now - inbox.backdated_at <= BURST_SECONDS else 0)
    inbox = replace(inbox, backdated_count=burst_count, backdated_at=now)
    if burst_count < MIN_IMPORT_COUNT:
        return set(), inbox
    return {item.location.uid for item in new_messages if item.header_date < item.location.received - HOUR}, inbox
