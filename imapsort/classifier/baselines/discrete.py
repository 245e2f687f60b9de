"""Naive Bayes variants over token counts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.baselines.base import OCCURRENCES, BaselineLearner, Floats, compute_log_ratio
from imapsort.classifier.baselines.table import HAM, MESSAGES, SPAM
from imapsort.classifier.baselines.tokenizer import SUBJECT_BIT, Bag


def keep_largest_weights(weights: Floats, count: int) -> Floats:
    """Return `weights` with all but the `count` of greatest magnitude set to zero."""
    # Rounding makes 0.99 and 0.01 tie. Ties are broken by token hash, which favours neither class.
    indices = np.argsort(-np.abs(weights).round(9), kind="stable")[:count]
    kept_weights = np.zeros(len(weights))
    kept_weights[indices] = weights[indices]
    return kept_weights


class MultinomialBoolean(BaselineLearner):
    """Multinomial naive Bayes over the most informative fifth of a message's tokens, each counted once."""

    default_cost_ratio = 19  # Spam above 0.95.
    MIN_OCCURRENCES = 6
    SINGLE_CLASS_LOG_ODDS = math.log(0.99 / 0.01)

    def _prepare_model(self) -> float:
        occurrences = self._table.sums[self._in_vocabulary, OCCURRENCES]
        self._class_sizes = np.maximum(1, np.count_nonzero(occurrences, axis=0) + occurrences.sum(axis=0))
        self._in_vocabulary[self._in_vocabulary] = occurrences.sum(axis=1) >= self.MIN_OCCURRENCES
        return self._compute_prior()

    def _compute_weights(self, bag: Bag) -> Floats:
        is_known, rows = self._look_up_tokens(bag)
        occurrences = rows[:, OCCURRENCES]
        log_odds = compute_log_ratio((1 + occurrences) / self._class_sizes)
        log_odds[occurrences[:, HAM] == 0] = self.SINGLE_CLASS_LOG_ODDS
        log_odds[occurrences[:, SPAM] == 0] = -self.SINGLE_CLASS_LOG_ODDS
        weights = np.zeros(len(is_known))
        weights[is_known] = keep_largest_weights(log_odds, math.ceil(len(log_odds) / 5))
        return weights


class MultinomialTf(MultinomialBoolean):
    """As MultinomialBoolean, with each token counted as often as it occurs."""

    def _compute_weights(self, bag: Bag) -> Floats:
        return super()._compute_weights(bag) * bag.counts


class Bernoulli(BaselineLearner):
    """Multivariate Bernoulli naive Bayes: each vocabulary token contributes, whether present or absent."""

    def _compute_presence_probability(self, message_counts: NDArray[Any]) -> Floats:
        return np.asarray((1 + message_counts) / (2 + self._table.message_counts))

    def _prepare_model(self) -> float:
        probabilities = self._compute_presence_probability(self._table.sums[self._in_vocabulary, MESSAGES])
        return self._compute_prior() + float(compute_log_ratio(1 - probabilities).sum())

    def _compute_weights(self, bag: Bag) -> Floats:
        is_known, rows = self._look_up_tokens(bag)
        probabilities = self._compute_presence_probability(rows[:, MESSAGES])
        weights = np.zeros(len(is_known))
        # The intercept counts every token as absent.
        weights[is_known] = compute_log_ratio(probabilities / (1 - probabilities))
        return weights


class Graham(BaselineLearner):
    """Paul Graham's filter from "A Plan for Spam"."""

    default_cost_ratio = 9  # Spam above 0.9.
    CLASS_MULTIPLIERS = (2, 1)  # Ham counts are doubled.
    MIN_OCCURRENCES = 5  # After doubling.
    UNKNOWN_PROBABILITY = 0.4
    MAX_TOKENS = 15

    def _prepare_model(self) -> float:
        return 0  # The method has no prior.

    def _compute_weights(self, bag: Bag) -> Floats:
        is_known, rows = self._look_up_tokens(bag)
        occurrences = rows[:, OCCURRENCES] * self.CLASS_MULTIPLIERS
        rates = np.minimum(1, occurrences / self._table.message_counts)
        estimates = np.clip(rates[:, SPAM] / rates.sum(axis=1), 0.01, 0.99)
        is_frequent = occurrences.sum(axis=1) >= self.MIN_OCCURRENCES
        probabilities = np.full(len(is_known), self.UNKNOWN_PROBABILITY)
        probabilities[is_known] = np.where(is_frequent, estimates, self.UNKNOWN_PROBABILITY)
        return keep_largest_weights(np.log(probabilities / (1 - probabilities)), self.MAX_TOKENS)


class SubjectBody(BaselineLearner):
    """One multinomial naive Bayes model for subjects and one for bodies, with their log odds averaged."""

    separates_subject = True

    def _prepare_model(self) -> float:
        smoothed_counts = 1 + self._table.sums[self._in_vocabulary, OCCURRENCES]
        in_subject = self._table.keys[self._in_vocabulary] >= SUBJECT_BIT
        self._subject_sizes = smoothed_counts[in_subject].sum(axis=0)
        self._body_sizes = smoothed_counts[~in_subject].sum(axis=0)
        return self._compute_prior()

    def _compute_weights(self, bag: Bag) -> Floats:
        is_known, rows = self._look_up_tokens(bag)
        in_subject = bag.keys[is_known] >= SUBJECT_BIT
        sizes = np.where(in_subject[:, None], self._subject_sizes, self._body_sizes)
        shares = np.where(in_subject, self._options.subject_weight, 1 - self._options.subject_weight)
        weights = np.zeros(len(is_known))
        weights[is_known] = shares * bag.counts[is_known] * compute_log_ratio((1 + rows[:, OCCURRENCES]) / sizes)
        return weights
