import numpy as np
import pytest

from imapsort.classifier.svm.threshold import compute_threshold

HAM_SCORES = np.random.default_rng(1).normal(-0.5, 0.3, 2000)
LOW_REFERENCE_SCORE = -0.2  # So low that the user's ham alone sets the threshold.


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.1])
def test_the_false_positive_rate_matches_the_target_for_normal_scores(rate):
    future_scores = np.random.default_rng(2).normal(-0.5, 0.3, 200_000)
    actual_rate = (future_scores > compute_threshold(HAM_SCORES, LOW_REFERENCE_SCORE, 100, rate)).mean()
    assert actual_rate == pytest.approx(rate, rel=0.5)


def test_a_few_high_scores_do_not_move_the_threshold():
    expected = compute_threshold(HAM_SCORES, LOW_REFERENCE_SCORE, 100, 0.001)
    actual = compute_threshold(np.append(HAM_SCORES, [1.5] * 3), LOW_REFERENCE_SCORE, 100, 0.001)
    assert actual == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("ham_scores", [np.full(500, -1.5), np.empty(0)])
def test_uniform_ham_leaves_the_threshold_to_the_reference_score(ham_scores):
    thresholds = [compute_threshold(ham_scores, reference_score, 100, 0.001) for reference_score in (0.0, 0.2)]
    assert 0 < thresholds[0] < thresholds[1] - 0.15


def test_a_very_low_reference_score_does_not_lower_the_threshold_further():
    assert compute_threshold(np.empty(0), -1.0, 0, 0.001) == compute_threshold(np.empty(0), -0.2, 0, 0.001)


def test_ample_spam_adds_a_margin():
    few, ample, abundant = (compute_threshold(np.empty(0), 0.0, count, 0.001) for count in (10, 1_000, 4_000))
    assert few == ample == pytest.approx(abundant - 0.3)


def test_only_recent_ham_counts():
    expected = compute_threshold(HAM_SCORES, LOW_REFERENCE_SCORE, 100, 0.001)
    assert compute_threshold(np.append(HAM_SCORES + 1, HAM_SCORES), LOW_REFERENCE_SCORE, 100, 0.001) == expected
