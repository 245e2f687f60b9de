"""Incremental updates that leave the scores of unrelated mail unchanged on average.

Adding a rescued message's vector to the weights would lower the score of all spam that shares its common features.
So the update is first made orthogonal to the mean vector of each class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.svm.model import Floats, LinearModel, Vector

MAX_FEATURES = 16_384  # The largest entries of the mean vectors. The rest are rare features.
MAX_SAMPLE_SIZE = 200


class ClassDirections(NamedTuple):
    indices: NDArray[np.intp]  # Sorted feature indices.
    basis: Floats  # Orthonormal rows over `indices`.


EMPTY_DIRECTIONS = ClassDirections(np.zeros(1, np.intp), np.zeros((1, 1), np.float32))


def build_class_directions(
    classes: Sequence[Sequence[Vector]], model: LinearModel, feature_indices: NDArray[np.intp]
) -> ClassDirections:
    """Each of `classes` is ordered oldest first. `feature_indices` maps the indices of `model` to the full range."""
    samples = [vectors[-MAX_SAMPLE_SIZE:] for vectors in classes if vectors]
    means = np.zeros((len(samples), len(feature_indices)), np.float32)
    for mean, vectors in zip(means, samples, strict=True):
        for vector in vectors:
            np.add.at(mean, vector.indices, vector.factors.repeat(vector.counts) / np.float32(len(vectors)))
    means *= model.feature_scales
    columns = np.sort(np.argpartition(means.sum(axis=0), -MAX_FEATURES)[-MAX_FEATURES:])
    basis, _ = np.linalg.qr(means[:, columns].T)
    return ClassDirections(feature_indices[columns], np.ascontiguousarray(basis.T, np.float32))


class ProjectedVector:
    """A vector minus its components along the class directions."""

    def __init__(self, vector: Vector, model: LinearModel, directions: ClassDirections) -> None:
        self._vector, self._model, self._directions = vector, model, directions
        values = model.feature_scales.take(vector.indices) * vector.factors.repeat(vector.counts)
        columns = directions.indices.searchsorted(vector.indices).clip(max=len(directions.indices) - 1)
        is_shared = directions.indices.take(columns) == vector.indices
        self._components = directions.basis[:, columns[is_shared]] @ values[is_shared]
        self.squared_norm = 1 - float(self._components @ self._components)

    def add_to_model(self, coefficient: float) -> None:
        indices, basis = self._directions
        self._model.add_vector(self._vector, coefficient)
        self._model.weights[indices] -= coefficient * self._components @ basis * self._model.feature_scales[indices]
