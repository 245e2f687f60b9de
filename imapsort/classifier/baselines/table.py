"""Sums by token and class, with reversible updates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.baselines.tokenizer import Keys
from imapsort.classifier.learner import Arrays

HAM, SPAM = 0, 1
MESSAGES = 0  # The first column counts the messages that contain the token. A method may add more columns.


class TableUpdate(NamedTuple):
    """The values that one message adds to a table."""

    keys: Keys
    is_spam: bool
    columns: Sequence[NDArray[Any]] = ()  # Those after MESSAGES.


class TokenTable:
    def __init__(self, extra_column_count: int = 0, dtype: type[np.number[Any]] = np.int32) -> None:
        self.keys: Keys = np.empty(0, np.uint64)  # Sorted.
        self.sums: NDArray[Any] = np.empty((0, 1 + extra_column_count, 2), dtype)  # By row, column and class.
        self.message_counts: NDArray[np.int64] = np.zeros(2, np.int64)  # By class.

    def find_rows(self, keys: Keys) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Return each key's row or insertion point, and whether the key is present."""
        rows = np.searchsorted(self.keys, keys)
        is_present = rows < len(self.keys)
        is_present[is_present] = self.keys[rows[is_present]] == keys[is_present]
        return rows, is_present

    def apply_updates(self, updates: Sequence[TableUpdate], sign: int = 1) -> None:
        """A `sign` of -1 reverts updates that were applied."""
        keys, key_indices = np.unique(np.concatenate([update.keys for update in updates]), return_inverse=True)
        classes = np.array([update.is_spam for update in updates], np.intp)
        cells = 2 * key_indices + np.repeat(classes, [len(update.keys) for update in updates])
        columns = [None, *map(np.concatenate, zip(*(update.columns for update in updates), strict=True))]
        deltas = np.stack([np.bincount(cells, column, 2 * len(keys)).reshape(-1, 2) for column in columns], axis=1)
        rows = self._ensure_rows(keys)
        self.sums[rows] += sign * deltas.astype(self.sums.dtype)
        self.message_counts += sign * np.bincount(classes, minlength=2)
        unused_rows = rows[~self.sums[rows, MESSAGES].any(axis=1)]
        if len(unused_rows):
            self.keys, self.sums = np.delete(self.keys, unused_rows), np.delete(self.sums, unused_rows, axis=0)

    def _ensure_rows(self, keys: Keys) -> NDArray[np.intp]:
        rows, is_present = self.find_rows(keys)
        if not is_present.all():
            self.keys = np.insert(self.keys, rows[~is_present], keys[~is_present])
            self.sums = np.insert(self.sums, rows[~is_present], 0, axis=0)
        return np.searchsorted(self.keys, keys)

    def select_informative_rows(self, count: int) -> NDArray[np.bool_]:
        """Return a mask of the `count` rows of highest mutual information, or of all rows if `count` is 0."""
        if not 0 < count < len(self.keys):
            return np.ones(len(self.keys), bool)
        is_selected = np.zeros(len(self.keys), bool)
        is_selected[np.argsort(-self._compute_mutual_information(), kind="stable")[:count]] = True
        return is_selected

    def _compute_mutual_information(self) -> NDArray[np.float64]:
        """Between each token's presence and the class, in nats."""
        total = self.message_counts.sum()
        information = np.zeros(len(self.keys))
        for joint_counts in self.sums[:, MESSAGES], self.message_counts - self.sums[:, MESSAGES]:
            expected_counts = joint_counts.sum(axis=1, keepdims=True) * self.message_counts / total
            ratios = np.divide(joint_counts, expected_counts, out=np.ones(joint_counts.shape), where=joint_counts > 0)
            information += (joint_counts / total * np.log(ratios)).sum(axis=1)
        return information

    def dump_arrays(self, prefix: str) -> Arrays:
        return {f"{prefix}.keys": self.keys, f"{prefix}.sums": self.sums, f"{prefix}.counts": self.message_counts}

    def restore_arrays(self, prefix: str, arrays: Arrays) -> None:
        self.keys, self.sums, self.message_counts = (arrays[f"{prefix}.{name}"] for name in ("keys", "sums", "counts"))
