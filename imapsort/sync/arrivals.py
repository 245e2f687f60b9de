"""Load the evidence on where the Inbox's arrivals came from, and stage those of a bulk import."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.batches import BatchKind
from imapsort.domain.folders import INBOX, FolderState
from imapsort.domain.messages import HANDLED_FLAGS, MessageLocation, MessageRecord, SortState
from imapsort.domain.scans import FolderScan
from imapsort.parsing.trace import parse_received_time
from imapsort.policy import old_mail
from imapsort.policy.plan import MessageUpdate
from imapsort.policy.provenance import RECENT_FLAGS_COUNT, SHORT_INTERVAL_SECONDS, Provenance, infer_provenance
from imapsort.policy.unseen_reports import select_unseen_reports
from imapsort.sync.session import AccountSession

_DATE_SAMPLE_COUNT = 50


class InboxArrivals(NamedTuple):
    provenance_by_uid: dict[int, Provenance]
    imported_uids: set[int]
    reported_identities: set[str]  # Of the arrivals that were moved to Junk before this pass.
    checkpoint: FolderState


def classify_arrivals(
    session: AccountSession,
    scans: Sequence[FolderScan],
    stored_records: Sequence[MessageRecord],
    stored_locations: Mapping[int, Sequence[MessageLocation]],
    last_pass_at: float,
) -> InboxArrivals:
    """`scans` starts with the Inbox. `stored_records` includes each fetched message that is already known."""
    (inbox, *others), now = scans, session.clock()
    last_scan_at = max(last_pass_at, inbox.before.flags_read_at)
    stored_roles = {record.identity: record.folder.role for record in stored_records if record.folder}
    new_messages = [message for message in inbox.fetched if message.record.identity not in stored_roles]
    previous_locations = {
        record.identity: location
        for record in stored_records
        for location in stored_locations.get(record.id, ())
        if location.folder == INBOX
    }
    previous_uids = {
        location.uid: previous.uid if (previous := previous_locations.get(record.identity)) else None
        for location, record, _ in inbox.fetched
        if record.identity in stored_roles and not inbox.is_renumbered
    }
    if inbox.is_renumbered:
        old_uids = old_mail.select_renumbered_old_uids(inbox, previous_locations, last_scan_at=last_scan_at, now=now)
        checkpoint = old_mail.start_migration(
            inbox.before, inbox.after, tracked_count=len(inbox.expunged_uids), last_scan_at=last_scan_at
        )
    else:
        old_uids, checkpoint = old_mail.select_migrated_uids(inbox.after, new_messages, now)

    provenance_by_uid, checkpoint = infer_provenance(
        inbox._replace(after=checkpoint),
        others,
        list(session.folders.get_flags_by_uid(INBOX, RECENT_FLAGS_COUNT).values()),
        old_uids=old_uids,
        previous_uids=previous_uids,
        sort_folders={folder.server_name for folder in session.filing.get_sort_folders().values()},
        now=now,
        seconds_since_pass=now - last_scan_at,
    )
    sortable = [
        message
        for message in new_messages
        if provenance_by_uid[message.location.uid] is Provenance.DELIVERED
        and not message.location.flags & HANDLED_FLAGS
    ]
    imported_uids: set[int] = set()
    if any(map(old_mail.is_backdated, sortable)):
        imported_uids, checkpoint = old_mail.select_imported_uids(checkpoint, sortable, _load_history(session), now)
    is_user_active = now - last_scan_at < SHORT_INTERVAL_SECONDS
    reported_identities = select_unseen_reports(inbox, others, stored_roles, is_user_active=is_user_active)
    return InboxArrivals(provenance_by_uid, imported_uids, reported_identities, checkpoint)


def stage_imported_arrivals(
    session: AccountSession, updates: Sequence[MessageUpdate], imported_uids: Collection[int], now: float
) -> None:
    """`updates` are saved, and their records have ids. The rest of a running import joins the open batch."""
    imported = [
        update.record
        for update in updates
        if update.record.is_pending
        and any(location.folder == INBOX and location.uid in imported_uids for location in update.locations)
    ]
    if imported:
        open_ids = [batch.id for batch in session.batches.list_open() if batch.kind is BatchKind.ARRIVAL]
        batch_id = max(open_ids, default=0) or session.batches.create(BatchKind.ARRIVAL, now)
        for record in imported:
            session.save(replace(record, sort_state=SortState.STAGED, batch_id=batch_id))


def _load_history(session: AccountSession) -> old_mail.DateHistory:
    newest = session.folders.get_newest_ham_arrivals(_DATE_SAMPLE_COUNT)
    # The dates of Received fields are not stored, but in ham the Date field is as good.
    offsets = [
        newest[identity] - date
        for identity, message in session.training.load_parsed_messages(newest).items()
        if (date := parse_received_time([field for field in message.headers if field[0] == "date"]))
    ]
    return old_mail.DateHistory(max(newest.values(), default=0), session.folders.get_median_ham_arrival, offsets)
