"""Detect implausible bulk changes, and stage, accept or discard their corrections."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.corrections import CorrectionStatus
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import MessageRecord, SortState

# Changes this close together count as one bulk change, because a client may send a selection in several commands.
BURST_SECONDS = 600
MIN_CONTRADICTIONS = 8
# Correcting all mail from one or two senders is plausible, up to a larger count.
MIN_SENDERS = 3
MIN_CONTRADICTIONS_FROM_FEW_SENDERS = 50
# A report contradicts the model if its score is within this share of the user's ham. Missed spam scores higher.
TYPICAL_HAM_QUANTILE = 0.8


class LabelChange(NamedTuple):
    sender: str
    created_at: float  # Equal for the changes of one pass or import.
    contradicts_model: bool


def select_implausible_changes(changes: Sequence[LabelChange], *, stage_minority: bool) -> list[int]:
    """Return the indices to stage, among changes of one kind made within BURST_SECONDS.

    `stage_minority` stages the contradictions even if most of the changes agree with the model.
    """
    contradictions = [change for change in changes if change.contradicts_model]
    has_many_senders = len({change.sender for change in contradictions}) >= MIN_SENDERS
    if len(contradictions) < (MIN_CONTRADICTIONS if has_many_senders else MIN_CONTRADICTIONS_FROM_FEW_SENDERS):
        return []
    # Where most changes of one pass contradict the model, the rest belong to the same mistake.
    totals = Counter(change.created_at for change in changes)
    contradiction_counts = Counter(change.created_at for change in contradictions)
    implausible_times = {
        time
        for time, count in contradiction_counts.items()
        if 2 * count >= totals[time] and (count >= MIN_CONTRADICTIONS or 2 * len(contradictions) >= len(changes))
    }
    return [
        index
        for index, change in enumerate(changes)
        if change.created_at in implausible_times or (stage_minority and change.contradicts_model)
    ]


def stage_correction(record: MessageRecord, batch_id: int) -> MessageRecord:
    """Restore the earlier label. The correction stays on record, so that moving the message back cancels it."""
    if record.correction is None:
        return record
    correction = replace(record.correction, status=CorrectionStatus.STAGED)
    return replace(record, label=correction.previous_label, correction=correction, batch_id=batch_id)


def resolve_staged_message(record: MessageRecord, *, accept: bool) -> MessageRecord:
    record = replace(record, batch_id=None)
    if record.sort_state is SortState.STAGED:
        return replace(record, sort_state=SortState.PENDING if accept else SortState.SETTLED)
    correction = record.correction
    if correction is None or correction.status is not CorrectionStatus.STAGED:
        return record
    if not accept:
        return replace(record, correction=replace(correction, status=CorrectionStatus.DISCARDED))
    accepted = replace(correction, status=CorrectionStatus.ACCEPTED)
    return replace(record, label=correction.label, label_state=LabelState.FINAL, correction=accepted)
