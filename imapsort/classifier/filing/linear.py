"""A multiclass passive-aggressive linear model (Crammer et al., 2006) over TF-IDF vectors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.filing.features import FEATURE_COUNT, GROUP_WEIGHTS, MessageFeatures

type Scores = NDArray[np.float32]

_UNIT_GROUP_WEIGHTS = GROUP_WEIGHTS / np.linalg.norm(GROUP_WEIGHTS)
_MAX_STEP = 4.0  # Bounds the update for a message with almost no features.


class SparseVector(NamedTuple):
    indices: NDArray[np.intp]
    values: NDArray[np.float32]


class Update(NamedTuple):
    """One training step: `step` times the vector was added to one class and subtracted from another."""

    class_index: int
    rival_index: int
    step: float


class LinearModel:
    """All classes share one hash table, so its size does not depend on `class_count`.

    The weight of feature f for class c is `weights[f + c]`. An update changes two classes, and only when the margin is
    below 1, so the weights are sparse and collisions are rare.
    """

    def __init__(self, class_count: int) -> None:
        self.weights = np.zeros(FEATURE_COUNT + class_count - 1, np.float32)
        self.document_frequencies = np.zeros(FEATURE_COUNT, np.uint16)
        self.document_count = 0
        self._class_offsets = np.arange(class_count)

    def build_vector(self, features: MessageFeatures) -> SparseVector:
        frequencies = self.document_frequencies.take(features.indices) + np.float32(1)
        values = np.log((self.document_count + 2) / frequencies)
        norms = np.sqrt(np.bincount(features.groups, values * values, len(GROUP_WEIGHTS)), dtype=np.float32)
        values *= (_UNIT_GROUP_WEIGHTS / (norms + 1e-9)).take(features.groups)
        return SparseVector(features.indices, values)

    def compute_scores(self, vector: SparseVector) -> Scores:
        scores: Scores = vector.values @ self.weights.take(vector.indices[:, None] + self._class_offsets)
        return scores

    def train(self, vector: SparseVector, scores: Scores, class_index: int) -> Update:
        """Make the smallest change that gives `class_index` a margin of 1 over the best other class in `scores`."""
        rival_index, margin = find_rival(scores, class_index)
        step = min(_MAX_STEP, max(0.0, 1 - margin) / (2 * float(vector.values @ vector.values) + 1e-9))
        update = Update(class_index, rival_index, step)
        self._apply_update(vector, update)
        self.document_frequencies[vector.indices] += 1
        self.document_count += 1
        return update

    def untrain(self, features: MessageFeatures, update: Update) -> None:
        """Reverse `update`. The result is exact if the document frequencies have not changed since."""
        self.document_frequencies[features.indices] = self.document_frequencies[features.indices].clip(1) - 1
        self.document_count -= 1
        self._apply_update(self.build_vector(features), update._replace(step=-update.step))

    def _apply_update(self, vector: SparseVector, update: Update) -> None:
        if update.step:
            change = update.step * vector.values
            self.weights[vector.indices + update.class_index] += change
            self.weights[vector.indices + update.rival_index] -= change


def find_rival(scores: Scores, class_index: int) -> tuple[int, float]:
    """Return the index of the best class other than `class_index`, and the margin of `class_index` over it."""
    other_scores = scores.copy()
    other_scores[class_index] = -np.inf
    rival_index = int(other_scores.argmax())
    return rival_index, float(scores[class_index] - scores[rival_index])
