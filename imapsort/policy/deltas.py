"""Regroup the scans of folders into the changes to each message."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.folders import HAM_ROLES
from imapsort.domain.messages import MessageLocation, MessageRecord
from imapsort.domain.scans import FolderScan


class MessageDelta(NamedTuple):
    record: MessageRecord
    before: Sequence[MessageLocation]
    after: Sequence[MessageLocation]
    arrived: Sequence[MessageLocation]  # Those of `after` that are new in their folder, or undeleted.


def build_message_deltas(
    scans: Sequence[FolderScan],
    stored_records: Iterable[MessageRecord],
    stored_locations: Mapping[int, Sequence[MessageLocation]],
) -> list[MessageDelta]:
    """Return a delta for each of `stored_records` and for each fetched message."""
    records = {record.identity: record for record in stored_records}
    fetched_locations: defaultdict[str, list[MessageLocation]] = defaultdict(list)
    for scan in scans:
        for location, fetched, _ in scan.fetched:
            fetched_locations[fetched.identity].append(location)
            record = records.setdefault(fetched.identity, fetched)
            if not (record.sender or record.subject):  # A record from Sent has neither.
                record = replace(
                    record, sender=fetched.sender, sender_name=fetched.sender_name, subject=fetched.subject
                )
            if fetched.trusted_word and not record.trusted_word:
                record = replace(record, trusted_word=fetched.trusted_word)
            records[fetched.identity] = record
    scans_by_folder = {scan.before.name: scan for scan in scans}
    return [
        _build_delta(record, stored_locations.get(record.id, ()), fetched_locations[identity], scans_by_folder)
        for identity, record in records.items()
    ]


def _build_delta(
    record: MessageRecord,
    before: Sequence[MessageLocation],
    fetched: Sequence[MessageLocation],
    scans: Mapping[str, FolderScan],
) -> MessageDelta:
    after, arrived = [], []
    renumbered: defaultdict[str, list[MessageLocation]] = defaultdict(list)
    # The scan of a large new folder is deferred, so an earlier plan may already have removed the source of a move.
    has_left_folder = record.role in HAM_ROLES and not any(location.is_live for location in before)
    for location in before:
        scan = scans.get(location.folder)
        if scan is None:
            after.append(location)
        elif scan.is_renumbered:
            renumbered[location.folder].append(location)
        else:
            current = replace(location, flags=scan.flags_by_uid.get(location.uid, location.flags))
            is_expunged = location.uid in scan.expunged_uids
            if not is_expunged:
                after.append(current)
                if current.is_live and not location.is_live:  # Some clients undo a move by removing \Deleted.
                    arrived.append(current)
            has_left_folder |= location.role is record.role and (is_expunged or not current.is_live)

    for location in fetched:
        if renumbered[location.folder]:  # The same copy under a new UID.
            after.append(replace(location, is_move_source=renumbered[location.folder].pop().is_move_source))
            continue
        after.append(location)
        # A location that could not be seen earlier may be an old label, or lie in a renamed folder.
        folder = scans[location.folder].before
        was_invisible = not folder.flags_read_at or location.uid in folder.unreadable
        if not was_invisible or record.folder is None or has_left_folder:
            arrived.append(location)
    return MessageDelta(record, before, after, arrived)
