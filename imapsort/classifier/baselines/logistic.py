"""L2-regularized logistic regression by stochastic gradient steps, on token presence scaled to unit length.

The weights are the sum of the examples, each times its dual coefficient, so that forgetting one is a subtraction.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.baselines.base import BaselineLearner, Floats
from imapsort.classifier.baselines.table import SPAM, TableUpdate, TokenTable
from imapsort.classifier.baselines.tokenizer import Bag, Keys
from imapsort.classifier.example_table import ExampleTable, build_example_table
from imapsort.classifier.learner import Arrays
from imapsort.domain.labels import Example
from imapsort.domain.options import LearnerOptions

INVERSE_PENALTY = 10  # Usually called C.
_EPOCH_COUNT = 15
# The largest step that cannot overshoot: the curvature of the loss is at most 1/4, and |x|² is 2 with the bias.
_STEP_SIZE = 1 / (1 + INVERSE_PENALTY * 2 / 4)
_WEIGHT = 1  # A column of the token table. A token's weight is the sum over both classes.


def _compute_step(coefficient: float, score: float, is_spam: bool) -> float:
    """Return the change to a dual coefficient, whose optimum is C times the example's residual."""
    return _STEP_SIZE * (INVERSE_PENALTY * (is_spam - (1 + math.tanh(score / 2)) / 2) - coefficient)


def _compute_scale(token_count: int) -> float:
    return 1 / math.sqrt(max(1, token_count))


class Logistic(BaselineLearner):
    def __init__(self, options: LearnerOptions) -> None:
        super().__init__(options)
        self._bias = 0.0
        self._selected_keys: Keys = np.empty(0, np.uint64)  # The top tokens. The weights fix them until the next fit.

    def _create_table(self) -> TokenTable:
        return TokenTable(extra_column_count=1, dtype=np.float64)

    def _get_columns(self, bag: Bag) -> list[Floats]:
        return [np.zeros(len(bag.keys))]

    def _get_selection_mask(self, bag: Bag) -> NDArray[np.bool_]:
        if not len(self._selected_keys):
            return np.ones(len(bag.keys), bool)
        return np.isin(bag.keys, self._selected_keys, assume_unique=True)

    def _prepare_model(self) -> float:
        return self._bias

    def _compute_weights(self, bag: Bag) -> Floats:
        rows, is_present = self._table.find_rows(bag.keys)
        weights = np.zeros(len(rows))
        weights[is_present] = self._table.sums[rows[is_present], _WEIGHT].sum(axis=1)
        return weights * _compute_scale(int(self._get_selection_mask(bag).sum()))

    def fit(self, examples: Iterable[Example]) -> ExampleTable:
        examples = list(examples)
        table = build_example_table(examples)
        if not examples:
            return table
        bags = self._build_labeled_bags(examples)
        self._update_counts(bags, 1)
        if self._options.top_tokens:
            self._selected_keys = self._table.keys[self._table.select_informative_rows(self._options.top_tokens)]
        token_rows = [self._table.find_rows(bag.keys[self._get_selection_mask(bag)])[0] for bag, _ in bags]
        coefficients, weights = table["dual_coefficient"], np.zeros(len(self._table.keys))
        generator = np.random.default_rng(0)
        for _ in range(_EPOCH_COUNT):
            for index in generator.permutation(len(bags)).tolist():
                rows = token_rows[index]
                scale = _compute_scale(len(rows))
                score = self._bias + scale * float(weights[rows].sum())
                step = _compute_step(float(coefficients[index]), score, bags[index][1])
                weights[rows] += step * scale
                self._bias += step
                coefficients[index] += step
        self._table.sums[:, _WEIGHT, SPAM] = weights
        return table

    def learn_example(self, example: Example, table: ExampleTable) -> ExampleTable:
        bag, coefficient = self._build_bag(example.parsed_message), 0.0
        score = self._bias + float(self._compute_weights(bag).sum())
        for _ in range(_EPOCH_COUNT):
            coefficient += _compute_step(coefficient, score + 2 * coefficient, example.label.spam)
        self._add_example(bag, example.label.spam, coefficient, 1)
        row = build_example_table([example])
        row["dual_coefficient"] = coefficient
        return row

    def forget_example(self, example: Example, row: np.void) -> None:
        bag = self._build_bag(example.parsed_message)
        self._add_example(bag, example.label.spam, float(row["dual_coefficient"]), -1)

    def _add_example(self, bag: Bag, is_spam: bool, coefficient: float, sign: int) -> None:
        is_selected = self._get_selection_mask(bag)
        weights = coefficient * _compute_scale(int(is_selected.sum())) * is_selected
        self._table.apply_updates([TableUpdate(bag.keys, is_spam, [weights])], sign)
        self._bias += sign * coefficient
        self._intercept = None

    def dump_arrays(self) -> Arrays:
        return {**super().dump_arrays(), "bias": np.array(self._bias), "selected_keys": self._selected_keys}

    def restore_arrays(self, arrays: Arrays) -> None:
        super().restore_arrays(arrays)
        self._bias, self._selected_keys = float(arrays["bias"]), arrays["selected_keys"]
