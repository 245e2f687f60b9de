"""Derive the new record of one message from the changes to its locations."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.corrections import CorrectionKind, CorrectionStatus
from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.events import EventType
from imapsort.domain.folders import HAM_ROLES, INBOX_FOLDER, SPAM_ROLES, Folder, FolderRole
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import (
    HAM_FLAGS,
    HANDLED_FLAGS,
    SEEN,
    MessageLocation,
    MessageRecord,
    SortState,
    merge_flags,
)
from imapsort.policy.corrections import Transition, add_correction, apply_user_move, revert_correction, set_folder
from imapsort.policy.deltas import MessageDelta
from imapsort.policy.labeling import EXPLICIT_HAM, INFERRED_HAM, INFERRED_SPAM, merge_labels
from imapsort.policy.provenance import Provenance
from imapsort.policy.staging import resolve_staged_message

MAX_MOVE_SECONDS = 900  # From the appearance of a copy to the removal of its source.

# If a message arrives in several folders at once, the first of these is its destination.
_ROLE_PRECEDENCE = (FolderRole.INBOX, FolderRole.FILED, FolderRole.JUNK, FolderRole.QUARANTINE)

type _Locations = Sequence[MessageLocation]


class ReconcileContext(NamedTuple):
    now: float
    provenance: Provenance = Provenance.DELIVERED  # Of its arrival in the Inbox, if any.
    may_be_remote_move: bool = False  # Another imapsort installation may have quarantined it.
    has_labels: bool = False  # The server's folders are labels, as on Gmail.
    is_unseen_report: bool = False  # It is new in Junk, and a gap in the Inbox's UIDs shows that it came from there.
    correction_status: CorrectionStatus = CorrectionStatus.UNCHECKED


def reconcile_message(delta: MessageDelta, context: ReconcileContext) -> Transition:
    record = delta.record
    if record.is_digest:
        return Transition(record)
    delta = delta._replace(record=_reconcile_restoration(record, delta))
    if record.folder is None:
        record, event_type = _reconcile_new_message(delta, context)
    else:
        record, event_type = _reconcile_known_message(delta, record.folder, context)
    record = _reconcile_deletion(_reconcile_flags(record, delta, context.now), delta)
    if record.sort_state in (SortState.PENDING, SortState.STAGED) and _is_handled(delta.after):
        batch_id = record.batch_id if record.is_pending else None
        handled = replace(record, sort_state=SortState.SETTLED, decision=Decision(Rule.HANDLED), batch_id=batch_id)
        return Transition(handled, EventType.KEPT if _select_live(delta.after) else None)
    return Transition(record, event_type)


def _reconcile_new_message(delta: MessageDelta, context: ReconcileContext) -> Transition:
    record = delta.record
    was_ambiguous = record.sort_state is SortState.AMBIGUOUS
    candidates = _select_live(delta.after if was_ambiguous else delta.arrived)
    if not candidates:
        is_archived = not was_ambiguous and any(item.role is FolderRole.ALL_MAIL for item in delta.arrived)
        return Transition(_await_retention(record) if is_archived else record)
    destination = candidates[0]
    if destination.role in HAM_ROLES and candidates[-1].role in SPAM_ROLES:
        return Transition(replace(record, sort_state=SortState.AMBIGUOUS, label_state=LabelState.FINAL))
    if was_ambiguous and destination.role in HAM_ROLES:
        # It was delivered to both folders, so the loss of the spam copy is expiry, not a rescue.
        return Transition(set_folder(record, _get_folder(destination)))
    if origin := _infer_origin(delta.after, destination, context):
        unmoved = _await_retention(record) if origin.role in HAM_ROLES else record
        return _apply_move(delta._replace(record=unmoved), origin, destination, context)

    record = set_folder(record, _get_folder(destination))
    if destination.role is FolderRole.JUNK:
        return Transition(replace(record, label=merge_labels(record.label, INFERRED_SPAM)))
    record = _await_retention(record)
    if destination.role is not FolderRole.INBOX:
        return Transition(record)
    if context.provenance is Provenance.DELIVERED:
        return Transition(replace(record, sort_state=SortState.PENDING))
    return Transition(replace(record, decision=Decision(Rule.PLACED)))


def _infer_origin(locations: _Locations, destination: MessageLocation, context: ReconcileContext) -> Folder | None:
    """Return the source of a move that happened before the message was first seen."""
    if source := next((item for item in locations if not item.is_live and item.role in _ROLE_PRECEDENCE), None):
        return _get_folder(source)
    if context.provenance is Provenance.RESCUED:
        return Folder("", FolderRole.JUNK)
    # Nothing is delivered to the quarantine.
    return INBOX_FOLDER if destination.role is FolderRole.QUARANTINE or context.is_unseen_report else None


def _reconcile_known_message(delta: MessageDelta, origin: Folder, context: ReconcileContext) -> Transition:
    record, live, arrived = delta.record, _select_live(delta.after), _select_live(delta.arrived)
    origin_roles = SPAM_ROLES if origin.role in SPAM_ROLES else HAM_ROLES
    same_side = [item for item in live if item.role in origin_roles]
    opposite_side = [item for item in live if item.role not in origin_roles]
    has_departure = len(same_side) < sum(item.role in origin_roles for item in _select_live(delta.before))

    if crossed := [item for item in arrived if item in opposite_side]:
        if len(crossed) < len(arrived):  # It arrived on both sides, so the direction is unknown.
            return Transition(replace(record, sort_state=SortState.AMBIGUOUS, ambiguous_since=context.now))
        destination = crossed[0]
        # COPY and MOVE preserve INTERNALDATE. A second delivery gets its own.
        dates = {record.received, *(item.received for item in delta.before)}
        is_copy = destination.received in dates
        gained_inbox_label = context.has_labels and destination.role is FolderRole.INBOX
        if has_departure or gained_inbox_label or (is_copy and not same_side):
            return _apply_move(delta, origin, destination, context)
        if not same_side:
            return Transition(set_folder(record, _get_folder(destination)))
        # Only a rescue needs the date as evidence. Some clients move by APPEND, without the original date.
        ambiguous_since = context.now if is_copy or destination.role in SPAM_ROLES else 0
        return Transition(replace(record, sort_state=SortState.AMBIGUOUS, ambiguous_since=ambiguous_since))

    if record.sort_state is SortState.AMBIGUOUS:
        if opposite_side and same_side:
            return Transition(record)
        if opposite_side and context.now - record.ambiguous_since <= MAX_MOVE_SECONDS:
            return _apply_move(delta, origin, opposite_side[0], context)
        return Transition(set_folder(record, _get_folder(live[0]) if live else origin))

    has_left_origin = all(item.folder != origin.name for item in same_side)
    if arrived and (has_left_origin or arrived[0].role is FolderRole.INBOX):
        return _apply_move(delta, origin, arrived[0], context)
    if same_side and has_left_origin:  # On a label server, archiving removes one label and leaves the others.
        return Transition(set_folder(record, _get_folder(same_side[0])))
    return Transition(record)


def _apply_move(
    delta: MessageDelta, origin: Folder, destination: MessageLocation, context: ReconcileContext
) -> Transition:
    record = delta.record
    # No installation moves rescued or read mail.
    is_movable = record.sort_state is not SortState.RESCUED and not merge_flags(delta.before) & SEEN
    if (
        destination.role is FolderRole.QUARANTINE
        and origin.role in HAM_ROLES
        and context.may_be_remote_move
        and is_movable
    ):
        return Transition(set_folder(record, _get_folder(destination)))
    is_read = bool(destination.flags & SEEN)
    is_unarchived = origin.role is FolderRole.FILED and destination.role is FolderRole.INBOX
    if is_unarchived and not is_read and record.decision and record.label == INFERRED_HAM and not record.correction:
        # Only archiving gives new unread mail this label.
        record = replace(record, label=None, label_state=LabelState.AWAITING_RETENTION)
    return apply_user_move(
        record, origin, _get_folder(destination), context.now, is_read=is_read, status=context.correction_status
    )


def _reconcile_flags(record: MessageRecord, delta: MessageDelta, now: float) -> MessageRecord:
    live = [location for location in delta.after if location.is_live]
    if not live or record.role not in HAM_ROLES or record.sort_state is SortState.AMBIGUOUS:
        return record
    old_flags, new_flags = merge_flags(delta.before) & HAM_FLAGS, merge_flags(live) & HAM_FLAGS
    if new_flags & ~old_flags and record.label != EXPLICIT_HAM and record.correction is None:
        return add_correction(record, CorrectionKind.FLAG, EXPLICIT_HAM, now)
    if not new_flags and record.correction and record.correction.kind is CorrectionKind.FLAG:
        return revert_correction(record)
    return record


def _reconcile_restoration(record: MessageRecord, delta: MessageDelta) -> MessageRecord:
    """A message that returns from Trash loses the label that its deletion gave it."""
    if record.label_state is LabelState.DELETED_UNREAD and any(location.is_live for location in delta.after):
        return replace(record, label=None, label_state=LabelState.AWAITING_RETENTION)
    return record


def _reconcile_deletion(record: MessageRecord, delta: MessageDelta) -> MessageRecord:
    exists = any(location.is_live for location in delta.after)
    if not exists and record.correction and record.correction.status is CorrectionStatus.STAGED:
        return resolve_staged_message(record, accept=False)  # An open batch would keep exempting its sender.
    is_unread = not merge_flags([*delta.before, *delta.after]) & SEEN
    if not exists and is_unread and record.label_state is LabelState.AWAITING_RETENTION:
        return replace(record, label_state=LabelState.DELETED_UNREAD)
    return record


def _is_handled(locations: _Locations) -> bool:
    """Return whether the user read, flagged, moved or deleted a pending message before imapsort acted on it."""
    live = _select_live(locations)
    roles = {location.role for location in live}
    return FolderRole.INBOX not in roles or bool(roles & SPAM_ROLES or merge_flags(live) & HANDLED_FLAGS)


def _await_retention(record: MessageRecord) -> MessageRecord:
    return record if record.label else replace(record, label_state=LabelState.AWAITING_RETENTION)


def _select_live(locations: _Locations) -> list[MessageLocation]:
    """Return the undeleted locations in ham and spam folders, in order of precedence."""
    live = [location for location in locations if location.is_live and location.role in _ROLE_PRECEDENCE]
    return sorted(live, key=lambda location: _ROLE_PRECEDENCE.index(location.role)) if len(live) > 1 else live


def _get_folder(location: MessageLocation) -> Folder:
    return Folder(location.folder, location.role)
