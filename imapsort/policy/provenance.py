"""Distinguish delivered mail from mail that was moved into the Inbox between two passes."""

from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum

from msgspec.structs import replace

from imapsort.domain.folders import FolderRole, FolderState
from imapsort.domain.messages import NOT_JUNK
from imapsort.domain.scans import FolderScan
from imapsort.policy.junk_gaps import list_uid_gaps, select_possible_rescues

RECENT_FLAGS_COUNT = 20
SHORT_INTERVAL_SECONDS = 900

_MAX_DELIVERY_SKEW_SECONDS = 600  # Concurrent deliveries get their UIDs out of date order by far less than this.
_MIN_KEYWORD_SAMPLES = 10
_MIN_STAMPED_COUNT_WITH_JUNK_DEPARTURE = 3


class Provenance(IntEnum):
    """The values are persisted."""

    DELIVERED = 0
    PLACED = 1  # Snoozed, moved back, migrated, or possibly rescued.
    RESCUED = 2


def infer_provenance(
    inbox: FolderScan,
    others: Sequence[FolderScan],
    recent_flags: Sequence[int],
    *,
    old_uids: Collection[int] = (),
    previous_uids: Mapping[int, int | None] = frozendict(),
    sort_folders: Collection[str] = (),
    now: float,
    seconds_since_pass: float,
) -> tuple[dict[int, Provenance], FolderState]:
    """Return the provenance of each new Inbox UID, and the Inbox's new checkpoint.

    `recent_flags` are those of the newest stored Inbox messages, newest first. `old_uids` are known to be old mail.
    `previous_uids` maps the UID of each stored message that arrived to its last UID in the Inbox, or to None.
    """
    # A server that numbers all folders from one counter leaves UID gaps that mean nothing.
    with_gaps = [scan for scan in others if scan.after.uidnext != inbox.after.uidnext and list_uid_gaps(scan)]
    junk_with_gaps = [scan for scan in with_gaps if scan.after.role is FolderRole.JUNK]
    # Later mail has overtaken a message that could not be fetched earlier, so its provenance is not inferred again.
    stored = {} if inbox.is_renumbered else inbox.before.unreadable_provenance
    reordered_uids, latest_arrival = _find_reordered_uids(
        inbox, 0 if junk_with_gaps else _MAX_DELIVERY_SKEW_SECONDS, now
    )
    reordered_uids -= stored.keys()

    uncertain_uids = set(old_uids)
    # A stored message can have passed through Junk unseen only if it has just left the Inbox and returned.
    returned_uids = {uid for uid, previous_uid in previous_uids.items() if previous_uid in inbox.expunged_uids}
    for junk in junk_with_gaps:
        uncertain_uids |= select_possible_rescues(
            inbox,
            junk,
            reordered_uids | returned_uids,
            traced_uids=previous_uids.keys() - returned_uids,
            is_user_active=seconds_since_pass < SHORT_INTERVAL_SECONDS,
        )
    has_target_gap = any(
        scan.after.role is FolderRole.QUARANTINE or scan.after.name in sort_folders for scan in with_gaps
    )
    if has_target_gap and (first_gap := find_first_gap(inbox)):
        # Another installation moved a message, and the user moved it back.
        uncertain_uids.update(message.uid for message in inbox.arrived if message.uid > first_gap)

    has_junk_departure = bool(junk_with_gaps) or any(
        scan.after.role is FolderRole.JUNK and scan.after.count < scan.before.count for scan in others
    )
    keyword_uids = _find_meaningful_keyword_uids(inbox, recent_flags, has_junk_departure=has_junk_departure)
    provenance_by_uid = {message.uid: Provenance.DELIVERED for message in inbox.arrived}
    provenance_by_uid |= dict.fromkeys(reordered_uids | uncertain_uids | keyword_uids, Provenance.PLACED)
    # Clients also set $NotJunk for their own predictions, so it is a label only with evidence of a move.
    provenance_by_uid |= dict.fromkeys((reordered_uids & keyword_uids).difference(old_uids), Provenance.RESCUED)
    provenance_by_uid |= {uid: Provenance(value) for uid, value in stored.items()}
    unreadable_provenance = {
        uid: int(provenance_by_uid[uid]) for uid in inbox.after.unreadable.keys() & provenance_by_uid
    }
    checkpoint = replace(inbox.after, latest_arrival=latest_arrival, unreadable_provenance=unreadable_provenance)
    return provenance_by_uid, checkpoint


def find_first_gap(scan: FolderScan) -> int | None:
    """Return the first UID that was assigned and expunged between the two checkpoints."""
    return next(iter(list_uid_gaps(scan)), None)


def _find_reordered_uids(inbox: FolderScan, tolerance_seconds: float, now: float) -> tuple[set[int], float]:
    """Return the arrivals that are older than an earlier one, and the latest INTERNALDATE. A move keeps that date."""
    reordered_uids, latest_arrival = set(), inbox.before.latest_arrival
    for message in sorted(inbox.arrived, key=lambda message: message.uid):
        if message.received < latest_arrival - tolerance_seconds:
            reordered_uids.add(message.uid)
        latest_arrival = max(latest_arrival, min(message.received, now))  # A future date must not age later mail.
    return reordered_uids, latest_arrival


def _find_meaningful_keyword_uids(
    inbox: FolderScan, recent_flags: Sequence[int], *, has_junk_departure: bool
) -> set[int]:
    """Return the arrivals with $NotJunk, unless the provider or a client may be setting it on all mail."""
    keyword_uids = {message.uid for message in inbox.arrived if message.flags & NOT_JUNK}
    arrived_flags = [message.flags for message in reversed(inbox.arrived)]
    if has_junk_departure:
        samples, min_stamped_count = [*arrived_flags, *recent_flags], _MIN_STAMPED_COUNT_WITH_JUNK_DEPARTURE
    elif len(recent_flags) >= _MIN_KEYWORD_SAMPLES:
        samples, min_stamped_count = [*arrived_flags, *recent_flags][:RECENT_FLAGS_COUNT], 1
    else:
        return set()  # Nothing has left Junk, and too little mail shows that the keyword is unusual.
    stamped_count = sum(bool(flags & NOT_JUNK) for flags in samples)
    return set() if stamped_count >= min_stamped_count and 2 * stamped_count > len(samples) else keyword_uids
