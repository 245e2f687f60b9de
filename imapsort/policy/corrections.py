"""State transitions of a message record under user corrections and their reversal."""

from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.corrections import Correction, CorrectionKind, CorrectionStatus
from imapsort.domain.events import EventType
from imapsort.domain.folders import HAM_ROLES, SPAM_ROLES, Folder
from imapsort.domain.labels import Label, LabelState
from imapsort.domain.messages import MessageRecord, SortState
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, infer_label_from_move

_EVENT_TYPES = frozendict(
    {
        CorrectionKind.RESCUE: EventType.RESCUED,
        CorrectionKind.REPORT: EventType.REPORTED,
        CorrectionKind.CONFIRM: EventType.CONFIRMED,
    }
)


class Transition(NamedTuple):
    record: MessageRecord
    event_type: EventType | None = None


def add_correction(
    record: MessageRecord,
    kind: CorrectionKind,
    label: Label,
    now: float,
    status: CorrectionStatus = CorrectionStatus.UNCHECKED,
) -> MessageRecord:
    previous = record.correction
    if previous and previous.status is CorrectionStatus.STAGED:  # The record leaves its batch.
        previous = replace(previous, status=CorrectionStatus.DISCARDED)
    correction = Correction(
        kind=kind,
        created_at=now,
        label=label,
        status=status,
        previous_folder=record.folder,
        previous_label=record.label,
        previous_label_state=record.label_state,
        previous_correction=previous,
    )
    return replace(record, label=label, label_state=LabelState.FINAL, correction=correction, batch_id=None)


def revert_correction(record: MessageRecord) -> MessageRecord:
    """Restore the label state from before `record.correction`. The folder is unchanged."""
    correction = record.correction
    if correction is None:
        return record
    return replace(
        record,
        label=correction.previous_label,
        label_state=correction.previous_label_state,
        correction=correction.previous_correction,
        batch_id=None,
    )


def apply_user_move(
    record: MessageRecord,
    origin: Folder,
    destination: Folder,
    now: float,
    *,
    is_read: bool,
    status: CorrectionStatus = CorrectionStatus.UNCHECKED,
) -> Transition:
    """A sequence of moves has the effect of one move from its first folder to its last, so moving back cancels."""
    earlier = record.correction
    if earlier and earlier.previous_folder and _is_move(earlier, origin):
        start, unmoved = earlier.previous_folder, revert_correction(record)
    else:
        start, unmoved, earlier = origin, record, None

    label = infer_label_from_move(start.role, destination.role, read=is_read)
    if label is None:
        moved, event_type = unmoved, EventType.REVERTED if earlier else None
    elif earlier and earlier.label.spam == label.spam:
        moved, event_type = record, None
    else:
        kind = _get_move_kind(start, destination)
        moved, event_type = add_correction(replace(unmoved, folder=start), kind, label, now, status), _EVENT_TYPES[kind]
    return Transition(set_folder(moved, destination, is_rescue=origin.role in SPAM_ROLES), event_type)


def apply_explicit_rescue(record: MessageRecord, destination: Folder, now: float) -> Transition:
    """Label the message as ham whatever its earlier moves, as `undo` promises."""
    was_spam = record.role in SPAM_ROLES
    if was_spam or record.label != EXPLICIT_HAM:
        kind = CorrectionKind.RESCUE if was_spam else CorrectionKind.IMPORT
        record = add_correction(record, kind, EXPLICIT_HAM, now, CorrectionStatus.ACCEPTED)
    return Transition(set_folder(record, destination, is_rescue=True), EventType.RESCUED if was_spam else None)


def apply_confirmation(record: MessageRecord, now: float) -> Transition:
    if record.label == EXPLICIT_SPAM:
        return Transition(record)
    earlier = record.correction
    if earlier and earlier.kind is CorrectionKind.REPORT:  # Replacing the report would lift its sender block.
        accepted = replace(earlier, label=EXPLICIT_SPAM, status=CorrectionStatus.ACCEPTED)
        return Transition(replace(record, label=EXPLICIT_SPAM, correction=accepted, batch_id=None), EventType.CONFIRMED)
    confirmed = add_correction(record, CorrectionKind.CONFIRM, EXPLICIT_SPAM, now, CorrectionStatus.ACCEPTED)
    return Transition(confirmed, EventType.CONFIRMED)


def set_folder(record: MessageRecord, destination: Folder, *, is_rescue: bool = False) -> MessageRecord:
    """Record a move, after which the message is never moved automatically."""
    if destination.role in SPAM_ROLES:
        sort_state, label_state = SortState.SETTLED, LabelState.FINAL
    else:
        sort_state = SortState.RESCUED if is_rescue or record.sort_state is SortState.RESCUED else SortState.SETTLED
        label_state = record.label_state
    batch_id = None if record.sort_state is SortState.STAGED and record.correction is None else record.batch_id
    return replace(
        record, folder=destination, sort_state=sort_state, label_state=label_state, ambiguous_since=0, batch_id=batch_id
    )


def _is_move(correction: Correction, current_folder: Folder) -> bool:
    """Return whether `correction` is the move that took the message to the side of `current_folder`."""
    if correction.label.spam != (current_folder.role in SPAM_ROLES):  # A second delivery has changed its side.
        return False
    origin_role = correction.previous_folder.role if correction.previous_folder else None
    if correction.kind is CorrectionKind.CONFIRM:
        return origin_role is not current_folder.role
    return correction.kind not in (CorrectionKind.FLAG, CorrectionKind.IMPORT)


def _get_move_kind(origin: Folder, destination: Folder) -> CorrectionKind:
    if destination.role in HAM_ROLES:
        return CorrectionKind.RESCUE
    return CorrectionKind.CONFIRM if origin.role in SPAM_ROLES else CorrectionKind.REPORT
