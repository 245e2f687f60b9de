"""The plan step: load the stored state that the scans concern, and pass it to the pure planner. It writes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from imapsort.domain.folders import INBOX, FolderRole, FolderState
from imapsort.domain.messages import SEEN, MessageRecord, SortState, merge_flags
from imapsort.domain.moves import MoveIntent
from imapsort.domain.scans import FolderScan
from imapsort.domain.time import DAY
from imapsort.policy.deltas import MessageDelta, build_message_deltas
from imapsort.policy.plan import PlanContext, SyncPlan, plan_changes
from imapsort.sync.arrivals import classify_arrivals
from imapsort.sync.duplicates import match_rewritten_copies
from imapsort.sync.scoring import decide_records
from imapsort.sync.session import AccountSession

SHARED_ACCOUNT_SECONDS = 7 * DAY


class PassPlan(NamedTuple):
    created_at: float
    scans: Sequence[FolderScan]
    checkpoints: list[FolderState]  # Of the folders that changed.
    expunged_uids: dict[str, set[int]]
    changes: SyncPlan
    saw_other_machine: bool
    imported_uids: set[int]  # The Inbox arrivals to stage.


def build_plan(session: AccountSession, scans: Sequence[FolderScan], *, has_labels: bool) -> PassPlan:
    """`scans` starts with the Inbox."""
    now, state, intents = session.clock(), session.state.read(), session.intents.get_all()
    scans = match_rewritten_copies(session, scans, intents, state.last_pass_at)
    records = _load_affected_records(session, scans, intents)
    locations = session.folders.get_locations(record.id for record in records)
    arrivals = classify_arrivals(session, scans, records, locations, state.last_pass_at)
    stored_folders = session.folders.get_folders()
    folders = stored_folders | {scan.after.name: scan.after for scan in scans} | {INBOX: arrivals.checkpoint}

    deltas = build_message_deltas(scans, records, locations)
    remote_moves = _find_predicted_quarantine_arrivals(session, deltas, intents)
    saw_other_machine = any(not merge_flags(delta.after) & SEEN for delta in remote_moves)
    context = PlanContext(
        now=now,
        folders=folders,
        intents=intents,
        provenance_by_uid=arrivals.provenance_by_uid,
        predicted_spam={delta.record.identity for delta in remote_moves},
        is_shared_account=saw_other_machine or now - state.other_machine_seen_at < SHARED_ACCOUNT_SECONDS,
        has_labels=has_labels,
        unseen_reports=arrivals.reported_identities,
    )
    return PassPlan(
        created_at=now,
        scans=scans,
        checkpoints=[folder for name, folder in folders.items() if folder != stored_folders[name]],
        expunged_uids={scan.after.name: scan.expunged_uids for scan in scans if scan.expunged_uids},
        changes=plan_changes(deltas, context),
        saw_other_machine=saw_other_machine,
        imported_uids=arrivals.imported_uids,
    )


def _load_affected_records(
    session: AccountSession, scans: Sequence[FolderScan], moving_ids: Iterable[int]
) -> list[MessageRecord]:
    message_ids = set(moving_ids)
    for scan in scans:
        stored = session.folders.get_messages_by_uid(scan.before.name, scan.expunged_uids | scan.flags_by_uid.keys())
        message_ids.update(
            message_id for uid, (message_id, flags) in stored.items() if scan.flags_by_uid.get(uid) != flags
        )
    records = session.messages.get_by_identity(message.record.identity for scan in scans for message in scan.fetched)
    message_ids.difference_update(record.id for record in records.values())
    return [*records.values(), *session.messages.get_by_id(message_ids).values()]


def _find_predicted_quarantine_arrivals(
    session: AccountSession, deltas: Sequence[MessageDelta], intents: Mapping[int, MoveIntent]
) -> list[MessageDelta]:
    """Return the unsorted messages that appeared in the quarantine, and that this installation would have put there."""
    arrivals = {}
    for delta in deltas:
        record, is_ambiguous = delta.record, delta.record.sort_state is SortState.AMBIGUOUS
        is_unsorted = record.id not in intents and (record.folder is None or record.is_pending or is_ambiguous)
        locations = delta.after if is_ambiguous else delta.arrived
        if is_unsorted and any(location.role is FolderRole.QUARANTINE for location in locations):
            arrivals[record.identity] = delta
    decided = decide_records(session, [delta.record for delta in arrivals.values()])
    return [arrivals[record.identity] for record in decided if record.decision and record.decision.quarantine]
