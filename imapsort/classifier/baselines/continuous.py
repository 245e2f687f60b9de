"""Naive Bayes variants over length-normalized token frequencies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.baselines.base import BaselineLearner, Floats, LabeledBags, compute_log_ratio
from imapsort.classifier.baselines.table import HAM, MESSAGES, SPAM, TableUpdate, TokenTable
from imapsort.classifier.baselines.tokenizer import Bag, Keys
from imapsort.classifier.learner import Arrays
from imapsort.domain.options import LearnerOptions

_SUM, _SUM_OF_SQUARES = 1, 2  # Columns of Gaussian's token table.
# A token that never occurs in a class has no variance there. As in scikit-learn, a share of the largest is added.
_VARIANCE_SMOOTHING = 1e-9
# Flexible keys its value table by a token's key with a frequency in the low bits, so a token's values are adjacent.
_VALUE_MASK = np.uint64((1 << 24) - 1)
_MIN_DENSITY = 1e-300  # The density underflows far from every kernel.


def _compute_moments(rows: NDArray[Any], message_counts: NDArray[Any] | np.int64) -> tuple[Floats, Floats]:
    mean = rows[:, _SUM] / message_counts
    return mean, np.maximum(0, rows[:, _SUM_OF_SQUARES] / message_counts - mean**2)


class Gaussian(BaselineLearner):
    """A token's frequency follows one normal distribution in each class."""

    def _create_table(self) -> TokenTable:
        return TokenTable(extra_column_count=2, dtype=np.float64)

    def _get_columns(self, bag: Bag) -> list[Floats]:
        return [bag.frequencies, bag.frequencies**2]

    def _prepare_model(self) -> float:
        rows = self._table.sums[self._in_vocabulary]
        _, overall_variance = _compute_moments(rows.sum(axis=2), self._table.message_counts.sum())
        self._added_variance = _VARIANCE_SMOOTHING * (overall_variance.max(initial=0) or 1)
        return self._compute_prior() + float(self._compute_log_odds(rows, np.zeros(len(rows))).sum())

    def _compute_log_odds(self, rows: NDArray[Any], frequencies: Floats) -> Floats:
        mean, variance = _compute_moments(rows, self._table.message_counts)
        variance += self._added_variance
        log_density = -(np.log(variance) + (frequencies[:, None] - mean) ** 2 / variance) / 2
        return log_density[:, SPAM] - log_density[:, HAM]

    def _compute_weights(self, bag: Bag) -> Floats:
        is_known, rows = self._look_up_tokens(bag)
        if_absent = self._compute_log_odds(rows, np.zeros(len(rows)))
        weights = np.zeros(len(is_known))
        weights[is_known] = self._compute_log_odds(rows, bag.frequencies[is_known]) - if_absent
        return weights


def _build_value_keys(bag: Bag) -> Keys:
    values: Keys = np.rint(bag.frequencies * _VALUE_MASK).astype(np.uint64)
    return bag.keys & ~_VALUE_MASK | values


class Flexible(BaselineLearner):
    """A token's frequency follows a kernel density estimate, with one normal kernel at each training value."""

    def __init__(self, options: LearnerOptions) -> None:
        super().__init__(options)
        self._values = TokenTable()

    def _update_counts(self, bags: LabeledBags, sign: int) -> None:
        super()._update_counts(bags, sign)
        self._values.apply_updates([TableUpdate(_build_value_keys(bag), is_spam) for bag, is_spam in bags], sign)

    def _prepare_model(self) -> float:
        # Absent tokens are omitted. Each would add the log ratio of the classes' standard deviations, and the sum
        # over a whole vocabulary assigns every message to the larger class.
        return self._compute_prior()

    def _compute_weights(self, bag: Bag) -> Floats:
        is_known, _ = self._look_up_tokens(bag)
        weights = np.zeros(len(is_known))
        weights[is_known] = compute_log_ratio(self._compute_densities(bag.keys[is_known], bag.frequencies[is_known]))
        return weights

    def _compute_densities(self, keys: Keys, frequencies: Floats) -> Floats:
        """Return densities by key and class, without the factor that both classes share."""
        first_rows = np.searchsorted(self._values.keys, keys & ~_VALUE_MASK)
        row_counts = np.searchsorted(self._values.keys, keys | _VALUE_MASK, "right") - first_rows
        starts = np.cumsum(row_counts) - row_counts
        rows = np.repeat(first_rows - starts, row_counts) + np.arange(row_counts.sum())
        distances = np.repeat(frequencies, row_counts) - (self._values.keys[rows] & _VALUE_MASK) / _VALUE_MASK
        value_counts, message_counts = self._values.sums[rows, MESSAGES], self._table.message_counts

        def evaluate_kernel(distance: Floats) -> Floats:  # The standard deviation is 1 / sqrt(message_counts).
            return np.asarray(np.sqrt(message_counts) * np.exp(np.outer(distance**2, -message_counts / 2)))

        total = np.add.reduceat(value_counts * evaluate_kernel(distances), starts)
        absent_counts = message_counts - np.add.reduceat(value_counts, starts)
        total += absent_counts * evaluate_kernel(frequencies)
        return np.asarray(np.maximum(_MIN_DENSITY, total / message_counts))

    def dump_arrays(self) -> Arrays:
        return {**super().dump_arrays(), **self._values.dump_arrays("values")}

    def restore_arrays(self, arrays: Arrays) -> None:
        super().restore_arrays(arrays)
        self._values.restore_arrays("values", arrays)
