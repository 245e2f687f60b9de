"""Estimates the probability that a prediction is correct (Platt scaling with a Gaussian prior)."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

MAX_OUTCOMES = 1000

# Intercept, margin, and log(1 + streak). Two mailboxes fitted separately gave (-0.1, 4.8) and (-0.1, 4.8) for the
# first two. The streak counts the consecutive messages from this sender or list in the predicted folder.
_PRIOR_COEFFICIENTS = np.array([0.0, 4.8, 0.7])
_PRIOR_STRENGTH = 2.0
_NEWTON_ITERATIONS = 6


class Calibrator:
    """Logistic regression on the outcomes of predictions that were made before their message was learned."""

    def __init__(self) -> None:
        self.outcomes: deque[tuple[float, float, float]] = deque(maxlen=MAX_OUTCOMES)
        self._coefficients: list[float] | None = None

    def add_outcome(self, margin: float, streak: int, *, is_correct: bool) -> None:
        self.outcomes.append((margin, math.log1p(streak), is_correct))
        self._coefficients = None

    def estimate_probability(self, margin: float, streak: int) -> float:
        if self._coefficients is None:
            self._coefficients = _fit_coefficients(np.array(self.outcomes).reshape(-1, 3)).tolist()
        intercept, margin_weight, streak_weight = self._coefficients
        return (1 + math.tanh((intercept + margin_weight * margin + streak_weight * math.log1p(streak)) / 2)) / 2


def _fit_coefficients(outcomes: NDArray[np.float64]) -> NDArray[np.float64]:
    inputs, targets = np.column_stack([np.ones(len(outcomes)), outcomes[:, :2]]), outcomes[:, 2]
    # Newton's method can diverge from a saturated start, such as the prior on a mailbox that contradicts it.
    coefficients = np.zeros_like(_PRIOR_COEFFICIENTS)
    for _ in range(_NEWTON_ITERATIONS):
        probabilities = (1 + np.tanh(inputs @ coefficients / 2)) / 2
        gradient = inputs.T @ (probabilities - targets) + _PRIOR_STRENGTH * (coefficients - _PRIOR_COEFFICIENTS)
        hessian = (inputs.T * (probabilities * (1 - probabilities))) @ inputs + _PRIOR_STRENGTH * np.eye(3)
        coefficients -= np.linalg.solve(hessian, gradient)
    return coefficients
