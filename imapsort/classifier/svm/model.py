"""Messages as sparse vectors, and the linear model over them.

A vector's entry is the feature's scale times a factor for its group. The factors give each group its configured
norm and the whole vector a norm of 1. Entries are never stored: 20,000 messages have about 30 million of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.features.tokens import TokenBatch

type Floats = NDArray[np.float32]
type Mask = NDArray[np.bool_]
type FeatureScales = NDArray[np.uint8]  # Only their ratios matter, and one byte each keeps the model small.

SLACK_RATIO = 0.05  # How far an example may remain inside the margin, for each unit of its dual coefficient.
MIN_STEP = 0.01  # A smaller step costs as much time as any other, and has no measurable effect.
# The terms of an ordinary message's score have magnitudes that sum to about 1.2. Below MIN_EVIDENCE, the score is
# moved towards DEFAULT_SCORE, so that a message without known features stays below even a negative threshold.
MIN_EVIDENCE = 0.4
DEFAULT_SCORE = -0.4


class Vector(NamedTuple):
    indices: NDArray[np.int32]
    counts: NDArray[np.intp]  # Of the indices in each group.
    factors: Floats  # Of each group.


def sum_by_group(token_values: Floats, counts: NDArray[np.intp]) -> Floats:
    """The result has the shape of `counts`."""
    sums = np.zeros(counts.shape, np.float32)
    is_filled = counts > 0
    starts = counts.cumsum().reshape(counts.shape) - counts
    sums[is_filled] = np.add.reduceat(token_values, starts[is_filled])
    return sums


def compute_group_factors(squared_norms: Floats, group_weights: Floats) -> Floats:
    weights = group_weights * (squared_norms > 0)
    total = (weights * weights).sum(axis=1, keepdims=True)
    factors: Floats = weights / np.sqrt(np.maximum(total * squared_norms, 1e-9))
    return factors


def compute_dual_coefficient(score: float, coefficient: float, bound: float, squared_norm: float = 1.0) -> float:
    """Return the optimum of one dual coefficient, between 0 and `bound`, which is negative for ham."""
    target = 1 if bound > 0 else -1
    optimum = (coefficient * squared_norm + target - score) / (squared_norm + SLACK_RATIO)
    return min(bound, max(0.0, optimum)) if bound > 0 else max(bound, min(0.0, optimum))


class LinearModel:
    """The sum of the examples' vectors, each times its dual coefficient."""

    def __init__(self, feature_scales: FeatureScales, group_weights: Floats, weights: Floats | None = None) -> None:
        self.feature_scales = feature_scales
        self.group_weights = group_weights
        # Premultiplied by feature_scales, which saves one lookup in scoring.
        self.weights = np.zeros(len(feature_scales), np.float32) if weights is None else weights

    def vectorize(self, tokens: TokenBatch) -> list[Vector]:
        ends = tokens.counts.sum(axis=1).cumsum().tolist()
        indices = [tokens.indices[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return list(map(Vector, indices, tokens.counts, self._compute_factors(tokens), strict=True))

    def compute_margin(self, vector: Vector) -> float:
        """Return the inner product with the weights: about -1 for typical ham and 1 for typical spam."""
        return float(_gather(self.weights, vector.indices).dot(vector.factors.repeat(vector.counts)))

    def compute_scores(self, tokens: TokenBatch) -> NDArray[np.float64]:
        """Return each message's margin, lowered if it has few known features."""
        weights, factors = _gather(self.weights, tokens.indices), self._compute_factors(tokens)
        margins = (sum_by_group(weights, tokens.counts) * factors).sum(axis=1, dtype=float)
        evidence = (sum_by_group(np.abs(weights, out=weights), tokens.counts) * factors).sum(axis=1, dtype=float)
        return np.asarray(margins + DEFAULT_SCORE * np.maximum(0, 1 - evidence / MIN_EVIDENCE))

    def add_vector(self, vector: Vector, coefficient: float) -> None:
        updates = _gather(self.feature_scales, vector.indices).astype(np.float32)
        updates *= updates
        updates *= (vector.factors * coefficient).repeat(vector.counts)
        np.add.at(self.weights, vector.indices, updates)

    def update_dual_coefficient(self, vector: Vector, coefficient: float, bound: float) -> float:
        """Run one coordinate descent step, and return the new coefficient."""
        optimum = compute_dual_coefficient(self.compute_margin(vector), coefficient, bound)
        if abs(optimum - coefficient) < MIN_STEP:
            return coefficient
        self.add_vector(vector, optimum - coefficient)
        return optimum

    def _compute_factors(self, tokens: TokenBatch) -> Floats:
        scales = _gather(self.feature_scales, tokens.indices).astype(np.float32)
        scales *= scales
        return compute_group_factors(sum_by_group(scales, tokens.counts), self.group_weights)


def _gather[Value: np.generic](values: NDArray[Value], indices: NDArray[np.int32]) -> NDArray[Value]:
    selected: NDArray[Value] = values.take(indices, mode="wrap")  # No index is out of range. This mode is the fastest.
    return selected
