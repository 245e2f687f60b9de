"""The training loop and the eviction policy, shared by accounts and by evaluation."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from imapsort.classifier import spam
from imapsort.classifier.example_table import ExampleTable
from imapsort.classifier.spam import SpamClassifier
from imapsort.domain.labels import Example, Label, LabelConfidence

NEWEST_SHARE = 0.15  # Of the capacity, reserved for each class. Spam is the minority, and would otherwise be evicted.
HARD_SHARE = 0.1  # Of each class.


class ExampleStore(Protocol):
    """Holds the learned examples, and label changes that are pending."""

    def list_pending_ids(self) -> list[int]:
        """Return the ids whose label was added, changed or removed since accept_pending_labels()."""

    def accept_pending_labels(self) -> None: ...

    def load_examples(self, ids: Sequence[int]) -> list[Example]:
        """Return the learned examples among `ids`, oldest first, except any that are corrupt."""

    def iterate_examples(self) -> Iterable[Example]:
        """As load_examples(), for all ids."""

    def list_labels(self) -> list[tuple[int, Label]]:
        """Return the id and label of each learned example, oldest first."""

    def evict_examples(self, ids: Sequence[int]) -> None: ...


def train_classifier(classifier: SpamClassifier, store: ExampleStore, *, force_refit: bool = False) -> None:
    """Apply the pending label changes of `store` to `classifier`."""
    pending_ids = store.list_pending_ids()
    if not pending_ids:
        return
    is_incremental = not (force_refit or classifier.needs_refit(len(pending_ids)))
    if is_incremental:
        for example in store.load_examples(pending_ids):
            classifier.forget_example(example)
        # A corrupt example cannot be subtracted, so its row remains.
        is_incremental = not np.isin(pending_ids, classifier.table["id"]).any()
    store.accept_pending_labels()
    if is_incremental:
        for example in store.load_examples(pending_ids):
            classifier.learn_example(example)
    else:
        store.evict_examples(select_evictions(store.list_labels(), classifier.table, spam.MAX_EXAMPLES))
        classifier.fit(store.iterate_examples())


def select_evictions(labels: Sequence[tuple[int, Label]], table: ExampleTable, capacity: int) -> list[int]:
    """Return the ids beyond `capacity`. `labels` is ordered oldest first; `table` supplies held-out scores.

    The order of retention is: the newest of each class, explicit labels, hard examples, and then the more recent.
    """
    if len(labels) <= capacity:
        return []
    known_scores = dict(zip(table["id"].tolist(), table["held_out_score"].tolist(), strict=True))
    scores = np.array([known_scores.get(example_id, np.nan) for example_id, _ in labels])
    is_spam = np.array([label.spam for _, label in labels])
    is_explicit = np.array([label.confidence is LabelConfidence.EXPLICIT for _, label in labels])
    is_newest, is_hard = np.zeros((2, len(labels)), bool)
    for sign, in_class in ((1, is_spam), (-1, ~is_spam)):
        indices = np.flatnonzero(in_class)
        is_newest[indices[::-1][: int(NEWEST_SHARE * capacity)]] = True
        scored = indices[~np.isnan(scores[indices])]
        is_hard[scored[np.argsort(sign * scores[scored], kind="stable")[: int(HARD_SHARE * len(scored))]]] = True
    order = np.lexsort((is_hard, is_explicit, is_newest))
    return [labels[index][0] for index in order[: len(labels) - capacity].tolist()]
