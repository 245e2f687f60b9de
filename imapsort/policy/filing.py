"""The rules that keep mail in the Inbox, and the labels that the user's moves between ham folders give."""

import re
from collections.abc import Sequence
from enum import StrEnum

from msgspec.structs import replace

from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.filing import FilingRecord, FolderLabel, FolderMove, FolderPrediction, LabelOrigin
from imapsort.domain.folders import INBOX
from imapsort.domain.messages import MessageRecord, SortState
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.policy.staging import LabelChange, select_implausible_changes
lazy from imapsort.policy.filing_codes import is_sign_in_message

# Tidying the Inbox contradicts the model by design, so it is staged only above this count.
MIN_CONTRADICTIONS_FROM_INBOX = 20

_ARCHIVE_NAME = re.compile(
    r"ar(?:ch|k|qu|ş)i[vfew]|архив|アーカイブ|归档|封存|보관|(?:^|[/.])(?:19|20)\d\d$", re.IGNORECASE
)


class StayRule(StrEnum):
    """Each value completes the sentence "It was not filed, because ..."."""

    STAGED = "a bulk move of mail from this sender or list awaits your decision"
    REPLY = "it is a reply to you"
    CORRESPONDENT = "it is from someone you wrote to"
    PERSONAL = "it is a reply to you, or from someone you wrote to"
    SIGN_IN = "it holds a sign-in code or link"


def find_stay_rule(message: ParsedMessage, decision: Decision) -> StayRule | None:
    """Return the rule that protects `message` from being missed by someone who reads only the Inbox."""
    if decision.rule is Rule.REPLY:
        return StayRule.REPLY
    if decision.rule is Rule.CORRESPONDENT:
        # A list that rewrites From to its own address becomes a correspondent as soon as the user posts to it.
        if f"mailto:{message.sender}" not in dict(message.headers).get("list-post", "").lower():
            return StayRule.CORRESPONDENT
    elif decision.is_personal:
        return StayRule.PERSONAL
    return StayRule.SIGN_IN if is_sign_in_message(message) else None


def may_be_swept(record: MessageRecord, filing_record: FilingRecord | None) -> bool:
    """`sweep` files no message that has been moved before, or that the user has flagged, answered or put there."""
    if record.sort_state is not SortState.SETTLED or record.correction or record.has_explicit_label:
        return False
    decision = record.decision
    if decision and (decision.target_folder or decision.quarantine or decision.rule in (Rule.PLACED, Rule.HELD)):
        return False
    return filing_record is None or filing_record.move is None


def get_source_key(message: ParsedMessage) -> str:
    return message.list_id or message.sender


def is_archive_name(display_name: str) -> bool:
    """A move to such a folder means that the user has finished with a message, not that it was misfiled."""
    return bool(_ARCHIVE_NAME.search(display_name))


def may_be_remote_filing(
    prediction: FolderPrediction, target: str, *, is_new: bool, is_read: bool, is_shared: bool
) -> bool:
    """Whether another installation may have made a move from the Inbox to the sort folder `target`.

    `is_new`: this installation had not yet decided on the message. `is_shared`: another one has recently been active.
    Installations learn from the same mail, so they rank the folders alike and differ mostly in when they abstain.
    """
    if prediction.folder != target:
        return is_shared and is_new and not is_read
    if is_new or not is_read:
        return is_shared or prediction.should_file
    return is_shared and prediction.should_file  # The other installation's `sweep` moves read mail too.


def apply_folder_move(
    record: FilingRecord, source_folder: str, source_class: str, target_class: str, now: float
) -> FilingRecord:
    """Apply a move by the user. A sequence of moves counts as one from its first folder, so moving back cancels.

    `source_folder` and `source_class` describe that first folder.
    """
    previous_label = record.move.previous_label if record.move else record.label
    if target_class == source_class:
        return replace(record, label=previous_label, move=None)
    is_correction = record.is_placed_by_imapsort and source_class != INBOX
    label = FolderLabel(target_class, LabelOrigin.CORRECTION if is_correction else LabelOrigin.MOVE, now)
    return replace(
        record, label=label, move=FolderMove(source_folder=source_folder, label=label, previous_label=previous_label)
    )


def contradicts_prediction(
    prediction: FolderPrediction, target_class: str, message: ParsedMessage, precision: float
) -> bool:
    if prediction.folder == target_class:
        return False
    if prediction.folder != INBOX:
        return prediction.should_file
    # Bulk mail in the Inbox is what sort folders are for, so filing it for the first time is plausible.
    is_bulk = bool(message.list_id) or any(name == "list-unsubscribe" for name, _ in message.headers)
    return prediction.probability >= precision and not is_bulk


def select_implausible_moves(moves: Sequence[FolderMove]) -> list[int]:
    """Return the indices to stage, among the unreviewed moves of one burst."""
    contradictions = [move for move in moves if move.contradicts_model]
    if (
        all(move.source_folder == INBOX for move in contradictions)
        and len(contradictions) < MIN_CONTRADICTIONS_FROM_INBOX
    ):
        return []
    changes = [LabelChange(move.source_key, move.label.timestamp, move.contradicts_model) for move in moves]
    # All that went to the same folder in the same pass belongs to the same mistake.
    implausible = {moves[index].label for index in select_implausible_changes(changes, stage_minority=True)}
    return [index for index, move in enumerate(moves) if move.label in implausible]


def stage_move(record: FilingRecord) -> FilingRecord:
    return replace(record, label=record.move.previous_label) if record.move else record


def resolve_staged_move(record: FilingRecord, *, accept: bool) -> FilingRecord:
    """A discarded move stays on record, so that the message's new folder does not become a label later."""
    if record.move is None:
        return record
    return replace(
        record, label=record.move.label if accept else record.label, move=replace(record.move, is_reviewed=True)
    )
