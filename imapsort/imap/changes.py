"""Detect the changes in one folder since its last scan, at a cost independent of the folder's size."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from imapclient.datetime_util import parse_to_datetime
from msgspec.structs import replace

from imapsort.domain.folders import FolderRole, FolderState
from imapsort.domain.messages import DELETED, HAM_FLAGS, MessageMetadata
from imapsort.domain.scans import ScanLimit
from imapsort.domain.time import HOUR
from imapsort.imap.connection import Connection, FolderStatus
from imapsort.imap.content import TRAINING_PART_BYTES
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.fetch import fetch_items
from imapsort.imap.metadata import (
    fetch_changed_flags,
    fetch_flags,
    fetch_metadata,
    fetch_newest_uids,
    find_existing_uids,
)

FLAG_REFRESH_SECONDS = 6 * HOUR
_RECENT_MESSAGE_COUNT = 500  # Without CONDSTORE, flags of older Inbox messages are read only by a full refresh.
_UNREADABLE_RETRY_SECONDS = 900  # After this period, an unreadable message is retried only by a full refresh.
_NO_LIMIT = -1
# Yahoo, and Gmail as a setting, expose only a folder's newest messages. The count then hides expunges.
_VISIBILITY_LIMITS = frozenset({1000, 2000, 5000, 10_000})

type TrackedFlagsLoader = Callable[[int], dict[int, int]]
"""Given a limit (-1 for none), return the stored flags by UID of the folder's newest tracked messages."""


class FolderDelta(NamedTuple):
    state: FolderState  # `state.unreadable` includes every arrival until the caller has downloaded it.
    added: list[MessageMetadata]
    expunged_uids: set[int]
    flags_by_uid: dict[int, int]
    is_renumbered: bool = False  # UIDVALIDITY has changed.


def needs_scan(state: FolderState, status: FolderStatus | None, now: float) -> bool:
    return (
        status != (state.uidvalidity, state.uidnext, state.count, state.modseq)
        or _is_refresh_due(state, now)
        or any(now - failed_at < _UNREADABLE_RETRY_SECONDS for failed_at in state.unreadable.values())
    )


def build_initial_state(state: FolderState, status: FolderStatus, now: float) -> FolderState:
    """Return a state in which none of the folder's current messages counts as new."""
    return replace(
        state,
        uidvalidity=status.uidvalidity,
        uidnext=status.uidnext,
        count=status.message_count,
        modseq=status.modseq,
        flags_read_at=now,
    )


def fetch_folder_delta(
    connection: Connection,
    state: FolderState,
    load_tracked: TrackedFlagsLoader,
    tracked_range: tuple[int, int] | None,
    watched_uids: Collection[int],
    limit: ScanLimit,
    now: float,
) -> FolderDelta:
    """Select the folder and compare it with `state`.

    `tracked_range` is the lowest and highest tracked UID. `watched_uids` are always verified, as actions are due.
    """
    checkpoint = FolderStatus(state.uidvalidity, state.uidnext, state.count, state.modseq)
    status = connection.fetch_status_after_arrivals(state.name, checkpoint) or connection.select(state.name)
    new_state = build_initial_state(state, status, now)
    if status.uidvalidity != state.uidvalidity:
        return _fetch_full_delta(connection, state, new_state, set(load_tracked(_NO_LIMIT)), limit)

    new_uids = _find_new_uids(connection, state, status, limit.message_count)
    is_refresh = _is_refresh_due(state, now)
    unreadable = {uid: state.unreadable[uid] for uid in find_existing_uids(connection, state.unreadable)}
    retry_uids = [uid for uid in unreadable if is_refresh or now - unreadable[uid] < _UNREADABLE_RETRY_SECONDS]
    added = fetch_metadata(connection, sorted(retry_uids) + new_uids)

    verified_uids = set(load_tracked(_NO_LIMIT) if is_refresh else watched_uids)
    flags = fetch_flags(connection, verified_uids)
    unanswered_uids = verified_uids - flags.keys()
    expunged_uids = unanswered_uids - find_existing_uids(connection, unanswered_uids)
    if not is_refresh:
        expected_count = state.count + len(new_uids) - status.message_count - len(expunged_uids)
        is_count_reliable = status.message_count not in _VISIBILITY_LIMITS
        expunged_uids |= _find_expunged_uids(
            connection, load_tracked, expected_count if is_count_reliable else None, verified_uids
        )
        flags |= _fetch_flag_changes(connection, state, status, load_tracked, tracked_range)
        new_state = replace(new_state, flags_read_at=state.flags_read_at)
    new_state = replace(new_state, unreadable=unreadable | dict.fromkeys(new_uids, now))
    return FolderDelta(new_state, added, expunged_uids, flags)


def fetch_save_dates(connection: Connection, uids: Iterable[int]) -> dict[int, float]:
    """Return when each message entered the selected folder. Unlike INTERNALDATE, a move resets SAVEDATE (RFC 8514)."""
    if not connection.has_capability("SAVEDATE"):
        return {}
    save_dates = {}
    for uid, items in fetch_items(connection, uids, "SAVEDATE", b"SAVEDATE").items():
        with suppress(ValueError):  # NIL if the folder's storage has no such date.
            save_dates[uid] = parse_to_datetime(items[b"SAVEDATE"], normalise=False).timestamp()
    return save_dates


def _fetch_full_delta(
    connection: Connection, before: FolderState, after: FolderState, tracked_uids: set[int], limit: ScanLimit
) -> FolderDelta:
    """List a new or renumbered folder: as many messages as were tracked, and its growth up to `limit`."""
    growth = max(0, after.count - before.count)
    if before.role is FolderRole.INBOX:  # New mail must not be missed because old mail was deleted meanwhile.
        growth += _RECENT_MESSAGE_COUNT
    uids = fetch_newest_uids(connection, after.count, len(tracked_uids) + min(growth, limit.message_count))
    uids = [uid for uid in uids if uid < after.uidnext]
    added = fetch_metadata(connection, uids)
    remaining_bytes = limit.size_bytes
    for message in added[::-1][len(tracked_uids) :]:
        remaining_bytes -= min(message.size, TRAINING_PART_BYTES)
        if remaining_bytes < 0:
            uids = [uid for uid in uids if uid > message.uid]
            added = [newer for newer in added if newer.uid > message.uid]
            break
    after = replace(after, unreadable=dict.fromkeys(uids, after.flags_read_at))
    return FolderDelta(after, added, tracked_uids, {}, is_renumbered=bool(before.uidvalidity))


def _find_new_uids(connection: Connection, state: FolderState, status: FolderStatus, max_count: int) -> list[int]:
    assigned_uids = range(state.uidnext, status.uidnext)
    if len(assigned_uids) > max_count:
        newest_uids = fetch_newest_uids(connection, status.message_count, max_count)
        return [uid for uid in newest_uids if uid in assigned_uids]
    if len(assigned_uids) == status.message_count - state.count:  # None was expunged, which saves the SEARCH.
        return list(assigned_uids)
    return sorted(find_existing_uids(connection, assigned_uids))


def _is_refresh_due(state: FolderState, now: float) -> bool:
    return abs(now - state.flags_read_at) > FLAG_REFRESH_SECONDS  # The clock may have been set back.


def _find_expunged_uids(
    connection: Connection, load_tracked: TrackedFlagsLoader, expected_count: int | None, verified_uids: set[int]
) -> set[int]:
    """Search the newest messages first, as those are moved most, and stop once `expected_count` are found."""
    expunged_uids: set[int] = set()
    searched_uids = set(verified_uids)
    for limit in (_RECENT_MESSAGE_COUNT // 5, _NO_LIMIT):
        if len(expunged_uids) == expected_count:
            break
        candidates = load_tracked(limit).keys() - searched_uids
        expunged_uids |= candidates - find_existing_uids(connection, candidates)
        searched_uids |= candidates
    return expunged_uids


def _fetch_flag_changes(
    connection: Connection,
    state: FolderState,
    status: FolderStatus,
    load_tracked: TrackedFlagsLoader,
    tracked_range: tuple[int, int] | None,
) -> dict[int, int]:
    if status.modseq and state.modseq:
        if status.modseq == state.modseq or not tracked_range:
            return {}
        with suppress(CommandRejectedError):  # Yahoo limits the number of messages that one command may cover.
            return fetch_changed_flags(connection, *tracked_range, state.modseq)
    recent = load_tracked(_RECENT_MESSAGE_COUNT) if state.role is FolderRole.INBOX else {}
    if not recent or not status.message_count:
        return {}
    flagged_uids = set(connection.search(f"UID {min(recent)}:{max(recent)} OR ANSWERED OR FLAGGED DELETED"))
    changed_uids = [
        uid for uid, flags in recent.items() if bool(flags & (HAM_FLAGS | DELETED)) != (uid in flagged_uids)
    ]
    return fetch_flags(connection, changed_uids)
