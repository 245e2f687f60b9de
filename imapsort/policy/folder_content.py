"""Recognize a folder of spam or of deleted mail by its content, whatever its name."""

import math
from collections.abc import Sequence

from imapsort.domain.corrections import Correction, CorrectionKind, CorrectionStatus
from imapsort.domain.folders import ContentExclusion, FolderState
from imapsort.domain.messages import SEEN, MessageRecord

MIN_SAMPLE_SIZE = 5
MAX_SAMPLE_SIZE = 60

# Under the base model alone, the median score is below -0.6 for newsletters and receipts, and above -0.25 for spam.
_MAX_CLEAR_HAM_SCORE = -0.4
_MIN_SPAM_SCORE = 0.05
_SPAM_QUANTILE = 0.5
_DELETED_MAIL_QUANTILE = 0.75  # A folder of deleted mail holds ham as well.
_MIN_RESCUED_SENDERS = 8
_MIN_PURGED_RESCUES = 5
_MIN_PURGED_SENDERS = 3
_MIN_PURGED_SHARE = 0.8


def is_content_check_due(folder: FolderState, *, after_backfill: bool) -> bool:
    """Return whether about half of the folder's content has changed, or a missing sample may now be needed."""
    if folder.is_unsampled and (after_backfill or folder.uidnext != folder.checked_uidnext):
        return True
    added_count = abs(folder.uidnext - folder.checked_uidnext)  # A new UIDVALIDITY may restart the numbering.
    removed_count = folder.checked_count - folder.count
    return max(added_count, removed_count) >= max(MIN_SAMPLE_SIZE, folder.checked_count // 2)


def select_sample[Item](items: Sequence[Item], size: int) -> Sequence[Item]:
    """Return up to `size` evenly spaced items."""
    return items if len(items) <= size else [items[index * len(items) // size] for index in range(size)]


def select_evidence(messages: Sequence[tuple[MessageRecord, int]]) -> list[MessageRecord]:
    """Return the messages, given with their flags, whose scores say something about their folder.

    Rescued ham scores as spam by definition, so rescues count only if they are unread and too diverse to be false
    positives. A bulk move is staged instead.
    """
    uncorrected = [record for record, _ in messages if record.correction is None]
    rescued = [record for record, flags in messages if is_unreviewed_rescue(record.correction) and not flags & SEEN]
    return uncorrected + (rescued if len({record.sender for record in rescued}) >= _MIN_RESCUED_SENDERS else [])


def is_unreviewed_rescue(correction: Correction | None) -> bool:
    return (
        correction is not None
        and correction.kind is CorrectionKind.RESCUE
        and correction.status is CorrectionStatus.APPLIED
    )


def are_rescues_purged(purged: Sequence[MessageRecord], rescue_count: int) -> bool:
    """Return whether the messages that were moved to a folder from spam folders then disappeared, as from Trash."""
    has_many_senders = len({record.sender for record in purged}) >= _MIN_PURGED_SENDERS
    return has_many_senders and len(purged) >= max(_MIN_PURGED_RESCUES, _MIN_PURGED_SHARE * rescue_count)


def is_clear_ham(folder: FolderState, base_scores: Sequence[float]) -> bool:
    quantile = _DELETED_MAIL_QUANTILE if _has_high_turnover(folder) else _SPAM_QUANTILE
    return _get_quantile(base_scores, quantile) < _MAX_CLEAR_HAM_SCORE


def find_content_exclusion(folder: FolderState, scores: Sequence[float]) -> ContentExclusion | None:
    """`scores` come from a model that has not learned from the folder."""
    # Two standard errors of the median, for scores with a standard deviation of 0.4.
    min_score = _MIN_SPAM_SCORE + 1 / math.sqrt(len(scores))
    if _get_quantile(scores, _SPAM_QUANTILE) > min_score:
        return ContentExclusion.SPAM
    if _has_high_turnover(folder) and _get_quantile(scores, _DELETED_MAIL_QUANTILE) > 2 * min_score:
        return ContentExclusion.DELETED_MAIL
    return None


def _has_high_turnover(folder: FolderState) -> bool:
    """Return whether most of the messages that ever entered the folder have left it."""
    return folder.uidnext > 2 * folder.count + 1


def _get_quantile(scores: Sequence[float], quantile: float) -> float:
    return sorted(scores)[int(quantile * (len(scores) - 1))]
