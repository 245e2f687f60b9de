import random

import pytest
from sklearn.metrics import f1_score, precision_score, roc_auc_score

from imapsort.evaluation.account import Outcome
from imapsort.evaluation.metrics import compute_metrics, compute_rate, count_false_negatives_at


def test_metrics_agree_with_scikit_learn_even_with_ties():
    generator = random.Random(1)
    labels = [generator.random() < 0.3 for _ in range(500)]
    scores = [round(generator.gauss(spam, 0.7), 1) for spam in labels]
    predictions = [score > 0.6 for score in scores]
    metrics = compute_metrics(list(map(Outcome, labels, scores, predictions, strict=False)))
    assert metrics.one_minus_roca_percent == pytest.approx(100 * (1 - roc_auc_score(labels, scores)))
    assert metrics.precision == pytest.approx(precision_score(labels, predictions))
    assert metrics.f1 == pytest.approx(f1_score(labels, predictions))


@pytest.mark.parametrize(("count", "total", "low", "high"), [(0, 20, 0, 0.1611), (81, 263, 0.2553, 0.3662)])
def test_wilson_intervals(count, total, low, high):
    rate = compute_rate([True] * count + [False] * (total - count))
    assert (rate.low, rate.high) == pytest.approx((low, high), abs=1e-4)


def test_metrics_that_need_spam_are_undefined_without_it():
    metrics = compute_metrics([Outcome(False, 0.1, False)])
    assert (metrics.precision, metrics.recall, metrics.f1, metrics.one_minus_roca_percent) == (None,) * 4


def test_false_negatives_at_a_given_false_positive_count():
    outcomes = [Outcome(False, score, False) for score in (1, 3, 5)] + [Outcome(True, s, False) for s in (2, 3, 4, 6)]
    assert [count_false_negatives_at(outcomes, count) for count in range(4)] == [3, 2, 0, 0]
