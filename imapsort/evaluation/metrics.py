"""Summary statistics of outcomes. Spam is the positive class."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from imapsort.evaluation.account import Outcome

Z_95 = 1.959964


class Rate(msgspec.Struct, frozen=True):
    """A proportion with its 95% Wilson interval, which remains valid for a count of zero."""

    count: int
    total: int = msgspec.field(name="of")
    share: float | None
    low: float
    high: float


class Metrics(msgspec.Struct, frozen=True):
    """A statistic is None if the outcomes do not define it."""

    false_positives: Rate = msgspec.field(name="ham_lost")
    true_positives: Rate = msgspec.field(name="spam_caught")
    precision: float | None
    recall: float | None
    f1: float | None
    one_minus_roca_percent: float | None

    @property
    def false_negative_count(self) -> int:
        return self.true_positives.total - self.true_positives.count


class SortedScores(NamedTuple):
    ham: NDArray[np.float64]
    spam: NDArray[np.float64]


def compute_metrics(outcomes: Sequence[Outcome]) -> Metrics:
    false_positives = compute_rate([outcome.is_quarantined for outcome in outcomes if not outcome.is_spam])
    true_positives = compute_rate([outcome.is_quarantined for outcome in outcomes if outcome.is_spam])
    positive_count = true_positives.count + false_positives.count
    return Metrics(
        false_positives=false_positives,
        true_positives=true_positives,
        precision=_divide(true_positives.count, positive_count),
        recall=true_positives.share,
        f1=_divide(2 * true_positives.count, positive_count + true_positives.total),
        one_minus_roca_percent=_compute_one_minus_roca_percent(outcomes),
    )


def compute_rate(events: Sequence[bool]) -> Rate:
    count, total = sum(events), len(events)
    if not total:
        return Rate(0, 0, None, 0.0, 1.0)
    center = (count + Z_95**2 / 2) / (total + Z_95**2)
    half_width = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4) / (total + Z_95**2)
    return Rate(count, total, count / total, max(0.0, center - half_width), min(1.0, center + half_width))


def sort_scores(outcomes: Sequence[Outcome]) -> SortedScores:
    ham_scores = np.sort([outcome.score for outcome in outcomes if not outcome.is_spam])
    return SortedScores(ham_scores, np.sort([outcome.score for outcome in outcomes if outcome.is_spam]))


def count_false_negatives_at(outcomes: Sequence[Outcome], false_positive_count: int) -> int:
    """Return the spam missed by the lowest threshold that has at most `false_positive_count` false positives."""
    ham, spam = sort_scores(outcomes)
    return int((spam <= ham[-1 - false_positive_count]).sum()) if false_positive_count < len(ham) else 0


def _compute_one_minus_roca_percent(outcomes: Sequence[Outcome]) -> float | None:
    """Return the percentage of (ham, spam) pairs that are ranked incorrectly. A tie counts as half."""
    ham, spam = sort_scores(outcomes)
    lower_counts = (np.searchsorted(ham, spam, "left") + np.searchsorted(ham, spam, "right")) / 2
    return _divide(100 * float((len(ham) - lower_counts).sum()), len(ham) * len(spam))


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
