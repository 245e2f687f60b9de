"""Detection of examples that are likely to be mislabeled, and bounds on their dual coefficients.

They are not dropped: newsletters that the user wants also resemble spam, and are the examples that matter most.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.example_table import ExampleTable
from imapsort.classifier.svm.model import Floats, Mask, compute_group_factors, sum_by_group
from imapsort.classifier.svm.training_set import TrainingSet, compute_log_ratios
from imapsort.domain.labels import Label, LabelConfidence
from imapsort.features.sender_history import SenderKeys
from imapsort.features.tokens import GROUPS

FULL_BOUND = 2.0
SUSPECT_BOUND = 0.5
OUTLIER_RESCUE_BOUND = 0.1
CONTRARY_SCORE = 0.5
MIN_CLASS_SIZE = 10

# Spam likeness is on a scale where typical ham is 0 and typical spam is 1.
MAX_HAM_LIKENESS = 0.35
SUSPECT_LIKENESS_RANGE = (0.4, 0.8)  # Within it, ham is suspect if it is above the lowest tenth of spam.
MIN_OUTLIER_LIKENESS = 0.75
OUTLIER_MARGIN = 0.15
MIN_MISLABELED_LIKENESS = 0.9

# With this many outliers among some ham, the bound of its suspect examples is halved.
CONTAMINATION_SHARE = 0.025
CONTAMINATION_COUNT = 3

# A regular sender has ham in at least MIN_REGULAR_PERIODS of PERIOD_COUNT periods, and no spam.
PERIOD_COUNT = 12
MIN_REGULAR_PERIODS = 3


class LabelNoise(NamedTuple):
    dual_bounds: NDArray[np.float64]  # Negative for ham.
    is_suspect: Mask
    is_mislabeled: Mask  # So suspect that its features are not counted for the feature scales.
    is_spam_like: Mask  # Differs from typical ham, whatever its label. True for all if that cannot be estimated.

    def restrict_ham(self, is_selected: Mask, bound: float) -> LabelNoise:
        """Return a copy in which the selected ham is treated as mislabeled, with a dual bound of -`bound`."""
        return self._replace(
            dual_bounds=np.where(is_selected, -bound, self.dual_bounds),
            is_suspect=self.is_suspect | is_selected,
            is_mislabeled=self.is_mislabeled | is_selected,
        )


def estimate_label_noise(training_set: TrainingSet) -> LabelNoise:
    table = training_set.table
    is_spam = table["is_spam"]
    bounds, is_mislabeled = np.where(is_spam, FULL_BOUND, -FULL_BOUND), np.zeros(len(table), bool)
    is_verified = (table["confidence"] == LabelConfidence.EXPLICIT) | _find_regular_senders(table)
    is_corpus = (table["confidence"] == LabelConfidence.EXPLICIT).all()
    likeness, is_spam_like = None if is_corpus else _compute_relative_likeness(training_set), np.ones(len(table), bool)
    if likeness is not None:
        is_spam_like = likeness > MAX_HAM_LIKENESS
        is_mislabeled = is_spam & ~is_verified & (likeness < MAX_HAM_LIKENESS)
        bounds[is_mislabeled] = SUSPECT_BOUND
        suspect_likeness = np.clip(np.quantile(likeness[is_spam], 0.1), *SUSPECT_LIKENESS_RANGE)
        is_outlier = likeness > max(MIN_OUTLIER_LIKENESS, suspect_likeness + OUTLIER_MARGIN)
        # Read and unread mail are estimated separately: one may be clean while the other is full of spam.
        for confidence in (LabelConfidence.WEAK, LabelConfidence.INFERRED):
            in_subset = ~is_spam & (table["confidence"] == confidence)
            is_suspect = in_subset & ~is_verified & (likeness > suspect_likeness)
            # A few outliers are mostly ham. Many are mostly spam.
            tolerated_count = CONTAMINATION_SHARE * int(in_subset.sum()) + CONTAMINATION_COUNT
            contamination = int((is_suspect & is_outlier).sum()) / tolerated_count
            bounds[is_suspect] = -SUSPECT_BOUND / (1 + contamination**4)
            is_mislabeled |= is_suspect if contamination > 1 else is_suspect & (likeness > MIN_MISLABELED_LIKENESS)
    return LabelNoise(bounds, np.abs(bounds) < FULL_BOUND, is_mislabeled, is_spam_like)


def compute_dual_bound(label: Label, score: float) -> float:
    """Return the bound for one new example, which the current model gives `score`. It is negative for ham."""
    sign = 1 if label.spam else -1
    is_suspect = label.confidence < LabelConfidence.EXPLICIT and sign * score < -CONTRARY_SCORE
    return sign * (SUSPECT_BOUND if is_suspect else FULL_BOUND)


def _find_regular_senders(table: ExampleTable) -> Mask:
    """Return whether each example is ham from a regular sender. Spam seldom keeps one address for long."""
    addresses, is_spam = table["sender_keys"][:, SenderKeys._fields.index("address")], table["is_spam"]
    ham_addresses = addresses[~is_spam].astype(np.int64)
    periods = np.arange(len(ham_addresses)) * PERIOD_COUNT // max(1, len(ham_addresses))
    address_periods = np.unique(ham_addresses * PERIOD_COUNT + periods)
    distinct_addresses, period_counts = np.unique(address_periods // PERIOD_COUNT, return_counts=True)
    is_regular = np.isin(addresses, distinct_addresses[period_counts >= MIN_REGULAR_PERIODS])
    return np.asarray(is_regular & (addresses != 0) & ~np.isin(addresses, addresses[is_spam]))


def _compute_relative_likeness(training_set: TrainingSet) -> Floats | None:
    """Return None if there are too few examples, or the classes cannot be distinguished."""
    is_spam = training_set.table["is_spam"]
    if min(is_spam.sum(), (~is_spam).sum()) < MIN_CLASS_SIZE:
        return None
    likeness = _compute_spam_likeness(training_set, *training_set.class_feature_counts)
    # Below the median, because some of the ham is spam.
    typical_ham, typical_spam = float(np.quantile(likeness[~is_spam], 0.4)), float(np.median(likeness[is_spam]))
    return (likeness - typical_ham) / (typical_spam - typical_ham) if typical_spam > typical_ham else None


def _compute_spam_likeness(training_set: TrainingSet, spam_counts: Floats, ham_counts: Floats) -> Floats:
    """Return leave-one-out naive Bayes scores. Unlike the SVM's, they are barely affected by wrong labels."""
    is_spam = training_set.table["is_spam"]
    spam_total, ham_total, smoothing = int(is_spam.sum()), int((~is_spam).sum()), 0.2 / len(is_spam)
    ratios_for_ham = compute_log_ratios(spam_counts / spam_total, (ham_counts - 1).clip(0) / ham_total, smoothing)
    ratios_for_spam = compute_log_ratios((spam_counts - 1).clip(0) / spam_total, ham_counts / ham_total, smoothing)
    ratios = np.concatenate([ratios_for_ham, ratios_for_spam])
    group_weights = np.array([group.weight for group in GROUPS], np.float32)
    likeness = np.zeros(len(is_spam), np.float32)
    for rows, tokens in training_set.iterate_batches():
        offsets = (is_spam[rows] * len(ratios_for_ham)).repeat(tokens.counts.sum(axis=1))
        shares = compute_group_factors(tokens.counts.astype(np.float32), group_weights) ** 2
        likeness[rows] = (sum_by_group(ratios.take(tokens.indices + offsets), tokens.counts) * shares).sum(axis=1)
    return likeness
