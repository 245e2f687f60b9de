"""Compare new corrections with the model before it is trained on them, and stage implausible bulk changes.

Every function here runs in the transaction that saved the corrections, so a crash cannot skip the check.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from imapsort.domain.batches import BatchKind
from imapsort.domain.corrections import Correction, CorrectionKind, CorrectionStatus
from imapsort.domain.folders import INBOX_FOLDER, FolderRole
from imapsort.domain.labels import Label, LabelState
from imapsort.domain.messages import MessageRecord
from imapsort.policy.corrections import add_correction
from imapsort.policy.labeling import INFERRED_SPAM, merge_labels
from imapsort.policy.plan import MessageUpdate
from imapsort.policy.staging import (
    BURST_SECONDS,
    MIN_CONTRADICTIONS,
    TYPICAL_HAM_QUANTILE,
    LabelChange,
    select_implausible_changes,
    stage_correction,
)
from imapsort.sync.predictions import predict_out_of_sample, predict_records
from imapsort.sync.session import AccountSession

_BATCH_KINDS = frozendict(
    {
        CorrectionKind.RESCUE: BatchKind.RESCUE,
        CorrectionKind.REPORT: BatchKind.REPORT,
        CorrectionKind.JUNK_ARRIVAL: BatchKind.REPORT,
        CorrectionKind.FLAG: BatchKind.FLAG,
    }
)
_REVIEWABLE_STATUSES = (CorrectionStatus.APPLIED, CorrectionStatus.STAGED)

type _Corrected = tuple[MessageRecord, Correction]


def stage_implausible_corrections(session: AccountSession, updates: Sequence[MessageUpdate], now: float) -> None:
    """`updates` are saved, and their records have ids."""
    unchecked = [
        update.record
        for update in updates
        if update.record.correction and update.record.correction.status is CorrectionStatus.UNCHECKED
    ]
    junk_arrivals = _build_junk_arrivals(updates, now)
    if not unchecked and not junk_arrivals:
        return
    for record, _ in _check_corrections(session, unchecked):
        session.save(record)

    bursts: defaultdict[BatchKind, list[_Corrected]] = defaultdict(list)
    bursts[BatchKind.REPORT] = _check_corrections(session, junk_arrivals)
    for record in session.messages.list_corrected(now - BURST_SECONDS):
        correction = record.correction
        if correction and correction.kind in _BATCH_KINDS and correction.status in _REVIEWABLE_STATUSES:
            bursts[_BATCH_KINDS[correction.kind]].append((record, correction))
    for kind, burst in bursts.items():
        # Some missed spam always scores like ham, so reports are staged only where they are the majority.
        _stage_burst(session, kind, burst, now, stage_minority=kind is not BatchKind.REPORT)


def import_labels(session: AccountSession, records: Sequence[MessageRecord], label: Label) -> int:
    """Give stored `records` an imported label, and return how many of them were staged instead."""
    now, changed = session.clock(), []
    for record in records:
        if merge_labels(record.label, label) == label and (record.label is None or record.label.spam != label.spam):
            if record.batch_id is None or record.label is not None:
                changed.append(add_correction(replace(record, correction=None), CorrectionKind.IMPORT, label, now))
        else:
            session.save(replace(record, label=merge_labels(record.label, label), label_state=LabelState.FINAL))
    burst = _check_corrections(session, changed)
    for record, _ in burst:
        session.save(replace(record, correction=None))
    staged_count = _stage_burst(session, BatchKind.IMPORT, burst, now, stage_minority=False)
    # Reversing many stored labels is implausible even as a small part of a large import.
    reversals = [(record, correction) for record, correction in burst if correction.previous_label]
    return staged_count or _stage_burst(session, BatchKind.IMPORT, reversals, now, stage_minority=True)


def _build_junk_arrivals(updates: Sequence[MessageUpdate], now: float) -> list[MessageRecord]:
    """Untracked mail that the user moves to Junk cannot be told from delivered spam, except by its content."""
    arrivals = [
        record
        for previous, record, *_ in updates
        if previous.folder is None
        and previous.label is None
        and record.role is FolderRole.JUNK
        and not record.correction
    ]
    if len(arrivals) < MIN_CONTRADICTIONS:
        return []
    unmoved = (replace(record, folder=INBOX_FOLDER, label=None) for record in arrivals)
    corrected = (add_correction(record, CorrectionKind.JUNK_ARRIVAL, INFERRED_SPAM, now) for record in unmoved)
    return [replace(record, folder=arrival.folder) for record, arrival in zip(corrected, arrivals, strict=True)]


def _check_corrections(session: AccountSession, records: Sequence[MessageRecord]) -> list[_Corrected]:
    """Return the records with `contradicts_model` set on their corrections."""
    contradicting_ids = _find_contradictions(session, records) if records and session.classifier.readiness.ready else ()
    checked = []
    for record in records:
        if correction := record.correction:
            is_reversal = correction.kind is CorrectionKind.IMPORT and correction.previous_label is not None
            contradicts_model = is_reversal or record.id in contradicting_ids
            correction = replace(correction, status=CorrectionStatus.APPLIED, contradicts_model=contradicts_model)
            checked.append((replace(record, correction=correction), correction))
    return checked


def _find_contradictions(session: AccountSession, records: Sequence[MessageRecord]) -> set[int]:
    # The user has already read and kept a disputed message, so labelling it is no surprise.
    records = [
        record
        for record in records
        if record.correction and record.correction.previous_label_state is not LabelState.DISPUTED
    ]
    ham = [record for record in records if record.label and not record.label.spam]
    spam = [record for record in records if record.label and record.label.spam]
    message_ids = {message_id for message_id, prediction in predict_records(session, ham).items() if prediction.spam}
    # The model may already be trained on the first changes of a burst, so the score on arrival counts too.
    message_ids.update(
        record.id for record in ham if record.decision and record.decision.score > record.decision.threshold
    )
    if len(spam) >= MIN_CONTRADICTIONS:  # Reporting a few messages at a time is the normal use.
        predictions, max_ham_score = predict_out_of_sample(session, spam, TYPICAL_HAM_QUANTILE)
        message_ids.update(
            record.id for record in spam if record.id in predictions and predictions[record.id].score <= max_ham_score
        )
    return message_ids


def _stage_burst(
    session: AccountSession, kind: BatchKind, burst: Sequence[_Corrected], now: float, *, stage_minority: bool
) -> int:
    changes = [LabelChange(record.sender, item.created_at, item.contradicts_model) for record, item in burst]
    records = [burst[index][0] for index in select_implausible_changes(changes, stage_minority=stage_minority)]
    unstaged = [record for record in records if record.batch_id is None]
    if unstaged:
        batch_id = max(record.batch_id or 0 for record in records) or session.batches.create(kind, now)
        for record in unstaged:
            session.save(stage_correction(record, batch_id))
    return len(unstaged)
