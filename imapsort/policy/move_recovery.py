"""Determine the next step of a move from the server's state alone.

An uninterrupted move and one that a crash interrupted therefore follow the same code path.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.events import EventType
from imapsort.domain.folders import Folder, FolderRole, FolderState
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import HAM_FLAGS, SEEN, MessageLocation, MessageRecord, SortState, merge_flags
from imapsort.domain.moves import MoveIntent, MoveReason, MoveStage
from imapsort.policy.corrections import Transition, apply_explicit_rescue, set_folder


class MoveResult(Enum):
    MOVED = auto()
    NOT_STARTED = auto()
    CANCELLED = auto()  # The user intervened, so the move is not retried.


class ExpungeStep(NamedTuple):
    """Expunge `redundant`, provided that all of `required` still exist."""

    redundant: Sequence[MessageLocation]
    required: Sequence[MessageLocation]
    stage: MoveStage


class UndeleteStep(NamedTuple):
    """Remove the \\Deleted flag that imapsort set."""

    locations: Sequence[MessageLocation]


type MoveStep = ExpungeStep | UndeleteStep


def plan_next_step(
    intent: MoveIntent, locations: Sequence[MessageLocation], source: FolderState | None, target: FolderState | None
) -> MoveResult | MoveStep | None:
    """Return None while a message that cannot be fetched may be this one."""
    if source and source.unreadable and source.uidvalidity != intent.source_uidvalidity:
        return None
    sources = [item for item in locations if item.is_move_source]
    targets = sorted((item for item in locations if item.folder == intent.target), key=lambda item: item.uid)
    live_targets = [item for item in targets if item.is_live]
    deleted_targets = [item for item in targets if not item.is_live]
    target_checkpoint = (intent.target_uidvalidity, intent.target_uidnext)
    target_has_changed = target is None or (target.uidvalidity, target.uidnext) != target_checkpoint

    if not sources:
        if intent.stage is MoveStage.REMOVING_COPY and deleted_targets:
            if live_targets:
                return ExpungeStep(deleted_targets, live_targets, MoveStage.REMOVING_COPY)
            return UndeleteStep(deleted_targets)
        if intent.by_copy and (duplicates := _find_duplicates(live_targets, intent.location_count)):
            return ExpungeStep(duplicates, live_targets[: intent.location_count], MoveStage.REMOVING_COPY)
        return MoveResult.MOVED if live_targets or target_has_changed else MoveResult.NOT_STARTED

    deleted_sources = [item for item in sources if not item.is_live and intent.stage is MoveStage.REMOVING_SOURCE]
    is_handled = intent.reason.is_automatic and bool(merge_flags(sources) & (SEEN | HAM_FLAGS))
    needs_rollback = is_handled and intent.by_copy and live_targets and not deleted_sources
    if intent.stage is MoveStage.REMOVING_COPY or needs_rollback:
        if targets and all(item.is_live for item in sources):
            return ExpungeStep(targets, sources, MoveStage.REMOVING_COPY)
        return UndeleteStep(deleted_targets) if deleted_targets else MoveResult.CANCELLED

    # After a UIDVALIDITY change, an apparent source may be a copy that the user moved back.
    has_same_uids = source is not None and source.uidvalidity == intent.source_uidvalidity
    is_source_certain = has_same_uids or deleted_sources or (intent.by_copy and intent.stage is MoveStage.REQUESTED)
    if len(live_targets) >= intent.location_count and is_source_certain and (deleted_sources or not is_handled):
        return ExpungeStep(sources, live_targets, MoveStage.REMOVING_SOURCE)
    if deleted_sources:
        return UndeleteStep(deleted_sources)
    if target and any(uid >= intent.target_uidnext for uid in target.unreadable):
        return None
    if not targets and (not target_has_changed or (has_same_uids and not intent.by_copy)):
        return MoveResult.NOT_STARTED
    return MoveResult.CANCELLED


def _find_duplicates(targets: Sequence[MessageLocation], expected_count: int) -> list[MessageLocation]:
    """Two installations that copy one message concurrently both keep the lowest UIDs."""
    expected = {(item.size, item.received) for item in targets[:expected_count]}
    return [item for item in targets[expected_count:] if (item.size, item.received) in expected]


def apply_move_result(
    record: MessageRecord, reason: MoveReason, result: MoveResult, target: Folder, now: float
) -> Transition:
    if result is MoveResult.CANCELLED and reason.is_automatic:
        return Transition(replace(record, sort_state=SortState.SETTLED, decision=Decision(Rule.PLACED)))
    if result is not MoveResult.MOVED or reason is MoveReason.USER:
        return Transition(record)
    if reason is MoveReason.EXPIRE:
        return Transition(record, EventType.EXPIRED)
    if reason is MoveReason.RESCUE:
        return apply_explicit_rescue(record, target, now)
    if reason is MoveReason.RESTORE:
        return Transition(set_folder(record, target))
    if target.role is FolderRole.FILED:
        return Transition(set_folder(record, target), EventType.FILED)
    if not record.has_explicit_label:  # An inferred label came from the folder that the message has just left.
        record = replace(record, label=None, label_state=LabelState.FINAL, correction=None, batch_id=None)
    event_type = EventType.RETURNED if reason is MoveReason.RETURN else EventType.QUARANTINED
    return Transition(set_folder(record, target, is_rescue=True), event_type)
