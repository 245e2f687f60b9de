"""Conversion between message records and database rows."""

from typing import Any

import msgspec

from imapsort.domain.corrections import Correction
from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.folders import Folder, FolderRole
from imapsort.domain.labels import Label, LabelConfidence, LabelState
from imapsort.domain.messages import MessageRecord, SortState

RECORD_COLUMNS = (
    *("id", "identity", "label", "sender", "sender_name", "subject", "received", "folder_name", "folder_role"),
    *("sort_state", "ambiguous_since", "label_state", "correction", "batch_id", "trusted_word"),
    *("rule", "detail", "score", "threshold", "reasons", "target_folder"),
)
LABELS = frozendict(
    {sign * confidence: Label(sign > 0, confidence) for sign in (-1, 1) for confidence in LabelConfidence}
)


def encode_label(label: Label | None) -> int:
    """Return the confidence, negated for ham, or 0 for no label."""
    return 0 if label is None else int(label.confidence) if label.spam else -int(label.confidence)


def encode_record(record: MessageRecord) -> tuple[Any, ...]:
    folder, correction, decision = record.folder, record.correction, record.decision
    return (
        *(record.id or None, record.identity, encode_label(record.label)),
        *(record.sender, record.sender_name, record.subject, record.received),
        *((folder.name, folder.role.value) if folder else ("", None)),
        *(record.sort_state.value, record.ambiguous_since, record.label_state.value),
        *(correction and msgspec.json.encode(correction).decode(), record.batch_id, record.trusted_word),
        *(_encode_decision(decision) if decision else (None,) * 6),
    )


def decode_record(row: tuple[Any, ...]) -> MessageRecord:
    return MessageRecord(
        id=row[0],
        identity=row[1],
        label=LABELS.get(row[2]),
        sender=row[3],
        sender_name=row[4],
        subject=row[5],
        received=row[6],
        folder=row[8] and Folder(row[7], FolderRole(row[8])),
        sort_state=SortState(row[9]),
        ambiguous_since=row[10],
        label_state=LabelState(row[11]),
        correction=row[12] and msgspec.json.decode(row[12], type=Correction),
        batch_id=row[13],
        trusted_word=row[14],
        decision=row[15] and _decode_decision(*row[15:]),
    )


def _encode_decision(decision: Decision) -> tuple[Any, ...]:
    reasons = msgspec.json.encode(decision.reasons).decode() if decision.reasons else None
    return decision.rule.name, decision.detail, decision.score, decision.threshold, reasons, decision.target_folder


def _decode_decision(
    rule: str, detail: str, score: float, threshold: float, reasons: str | None, target_folder: str | None
) -> Decision:
    sentences = msgspec.json.decode(reasons, type=tuple[str, ...]) if reasons else ()
    return Decision(Rule[rule], detail, score, threshold, sentences, target_folder or "")
