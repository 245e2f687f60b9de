"""The plan of a sync pass: a pure function from observed changes to database writes and server commands."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.corrections import CorrectionStatus
from imapsort.domain.events import EventType
from imapsort.domain.folders import INBOX, Folder, FolderRole, FolderState
from imapsort.domain.messages import MessageLocation, MessageRecord
from imapsort.domain.moves import MoveIntent, MoveReason
from imapsort.policy.deltas import MessageDelta
from imapsort.policy.move_recovery import MoveResult, MoveStep, apply_move_result, plan_next_step
from imapsort.policy.provenance import Provenance
from imapsort.policy.reconciliation import ReconcileContext, reconcile_message


class PlanContext(NamedTuple):
    now: float
    folders: Mapping[str, FolderState]  # As of the end of the scan.
    intents: Mapping[int, MoveIntent]
    provenance_by_uid: Mapping[int, Provenance]  # Of the arrivals in the Inbox.
    predicted_spam: Container[str] = ()  # Identities of the arrivals in the quarantine that the rules would move.
    is_shared_account: bool = False  # Another installation has recently sorted this account.
    has_labels: bool = False
    unseen_reports: Container[str] = ()  # Identities of the new messages in Junk that came from the Inbox.


class MessageUpdate(NamedTuple):
    previous: MessageRecord
    record: MessageRecord
    locations: Sequence[MessageLocation]
    event_types: Sequence[EventType] = ()
    finished_intent: MoveIntent | None = None


class SyncPlan(NamedTuple):
    updates: list[MessageUpdate]
    move_steps: list[tuple[MoveIntent, MoveStep]]  # The commands that unfinished moves still need.


def plan_changes(deltas: Iterable[MessageDelta], context: PlanContext) -> SyncPlan:
    plan = SyncPlan([], [])
    for delta in deltas:
        intent = context.intents.get(delta.record.id)
        if intent is None:
            plan.updates.append(_plan_user_changes(delta, context, CorrectionStatus.UNCHECKED))
            continue
        source, target = context.folders.get(intent.source), context.folders.get(intent.target)
        step = plan_next_step(intent, delta.after, source, target)
        if isinstance(step, MoveResult):
            plan.updates.append(_plan_finished_move(delta, intent, step, context))
            continue
        plan.updates.append(MessageUpdate(delta.record, delta.record, delta.after))
        if step:
            plan.move_steps.append((intent, step))
    return plan


def _plan_user_changes(delta: MessageDelta, context: PlanContext, status: CorrectionStatus) -> MessageUpdate:
    inbox_uids = [location.uid for location in delta.arrived if location.folder == INBOX]
    provenances = [context.provenance_by_uid.get(uid, Provenance.PLACED) for uid in inbox_uids]
    record, event_type = reconcile_message(
        delta,
        ReconcileContext(
            now=context.now,
            provenance=max(provenances, default=Provenance.DELIVERED),
            may_be_remote_move=status is CorrectionStatus.UNCHECKED
            and (context.is_shared_account or delta.record.identity in context.predicted_spam),
            has_labels=context.has_labels,
            is_unseen_report=delta.record.identity in context.unseen_reports,
            correction_status=status,
        ),
    )
    return MessageUpdate(delta.record, record, delta.after, [event_type] if event_type else [])


def _plan_finished_move(
    delta: MessageDelta, intent: MoveIntent, result: MoveResult, context: PlanContext
) -> MessageUpdate:
    """Apply imapsort's own move first, and then whatever the user has done since."""
    target = _get_target_folder(intent, context.folders)
    record, event_type = apply_move_result(delta.record, intent.reason, result, target, context.now)
    before, arrived = delta.before, list(delta.arrived)
    after = [replace(location, is_move_source=False) for location in delta.after]
    is_user_move = intent.reason is MoveReason.USER and result is MoveResult.MOVED
    if is_user_move:
        arrived = [location for location in after if location.folder == intent.target]
        before = [*before, *(replace(item, folder=intent.source, role=record.role or item.role) for item in arrived)]
    elif result is not MoveResult.NOT_STARTED:
        arrived = [location for location in arrived if location.folder != intent.target]
    if result is MoveResult.MOVED and not is_user_move:  # A copy in the source folder has been moved back.
        arrived += [location for location in after if location.folder == intent.source and location not in arrived]
    if intent.reason.is_automatic:
        before = []  # It had no flags when the move began, so all of its flags are changes.
    status = CorrectionStatus.ACCEPTED if is_user_move else CorrectionStatus.UNCHECKED
    update = _plan_user_changes(MessageDelta(record, before, after, arrived), context, status)
    event_types = [event_type, *update.event_types] if event_type else update.event_types
    return MessageUpdate(delta.record, update.record, after, event_types, intent)


def _get_target_folder(intent: MoveIntent, folders: Mapping[str, FolderState]) -> Folder:
    if target := folders.get(intent.target):
        return Folder(target.name, target.role)
    # The user deleted the folder during the move.
    return Folder(intent.target, FolderRole.FILED if intent.reason is MoveReason.FILE else FolderRole.QUARANTINE)
