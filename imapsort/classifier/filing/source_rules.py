"""Inferences from the earlier examples of one list or sender."""

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.filing.history import IGNORED_CLASS_INDEX, INBOX_INDEX, Rows, Source
from imapsort.domain.filing import LabelOrigin

_MAX_STREAK = 20
_FILED_PER_PENDING_MESSAGE = 3
_MIN_MARGIN_AFTER_MOVE = 0.3


def apply_latest_move(rows: Rows, best_index: int, margin: float) -> int | None:
    """Return the class of the user's latest move among the `rows` of one source, if that move decides."""
    moves = rows.compress(rows["origin"] != LabelOrigin.CONTENT)
    if not len(moves):
        return None
    moves = moves[moves["timestamp"].argsort(kind="stable")]
    moved_index = int(moves["class_index"][-1])
    # The trailing moves to that class express the user's current choice. All else is the source's earlier record.
    earlier_moves = np.trim_zeros(moves["class_index"] - moved_index, "b") + moved_index
    content = rows["class_index"].compress(rows["origin"] == LabelOrigin.CONTENT)
    earlier_sort_folders = {*earlier_moves.tolist(), *content.tolist()} - {INBOX_INDEX, IGNORED_CLASS_INDEX}
    if moved_index == INBOX_INDEX or len(earlier_sort_folders) < 2:
        return moved_index
    # The user divides this source's mail between folders, so the message must also resemble those that were moved.
    return moved_index if moved_index == best_index and margin >= _MIN_MARGIN_AFTER_MOVE else None


def is_pending(rows: Rows) -> bool:
    """Whether Inbox mail from the source with these `rows` is probably waiting to be filed by the user."""
    class_indices = rows["class_index"]
    pending_count = np.count_nonzero(class_indices == IGNORED_CLASS_INDEX) + 1
    filed_count = np.count_nonzero(class_indices > INBOX_INDEX)
    return bool(filed_count >= _FILED_PER_PENDING_MESSAGE * pending_count and INBOX_INDEX not in class_indices)


def get_learned_class_indices(rows: Rows) -> NDArray[np.int16]:
    class_indices: NDArray[np.int16] = rows["class_index"]
    return class_indices.compress(class_indices != IGNORED_CLASS_INDEX)


def count_streak(source: Source, class_indices: NDArray[np.int16], class_index: int) -> int:
    """Count the trailing occurrences of `class_index`. A person who writes on several topics has no streak."""
    if not source.is_bulk and (class_indices != class_index).any():
        return 0
    recent = class_indices[: -_MAX_STREAK - 1 : -1].tolist()
    return next((count for count, index in enumerate(recent) if index != class_index), len(recent))
