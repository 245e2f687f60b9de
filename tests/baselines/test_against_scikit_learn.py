"""Wherever scikit-learn has the same model, it must give the same log odds."""

import numpy as np
import pytest
from pytest import approx
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import normalize

from imapsort.classifier.baselines.logistic import INVERSE_PENALTY
from imapsort.domain.parsed_message import ParsedMessage
from tests.baselines.samples import NEW_HAM, NEW_SPAM, TRAINING, fit_classifier, score_texts

NEW = NEW_HAM + NEW_SPAM
LABELS = np.array([example.label.spam for example in TRAINING])


def build_matrices(ngrams=1):
    counter = CountVectorizer(ngram_range=(1, ngrams))
    training_matrix = counter.fit_transform([example.parsed_message.text for example in TRAINING])
    return training_matrix.toarray(), counter.transform(NEW).toarray()


def compute_log_odds(model, training_matrix, test_matrix):
    ham, spam = model.fit(training_matrix, LABELS).predict_joint_log_proba(test_matrix).T
    return spam - ham


@pytest.mark.parametrize("ngrams", [1, 3])
def test_bernoulli(ngrams):
    expected = compute_log_odds(BernoulliNB(), *build_matrices(ngrams))
    assert score_texts(fit_classifier(TRAINING, method="bernoulli", ngrams=ngrams), *NEW) == approx(expected)


def test_top_tokens_by_mutual_information():
    training_matrix, test_matrix = build_matrices()
    top = np.argsort(-mutual_info_classif(training_matrix > 0, LABELS, discrete_features=True))[
        :9
    ]  # The 10th and 11th tie.
    expected = compute_log_odds(BernoulliNB(), training_matrix[:, top], test_matrix[:, top])
    assert score_texts(fit_classifier(TRAINING, method="bernoulli", top_tokens=9), *NEW) == approx(expected)


def test_each_half_of_subject_body_is_multinomial():
    expected = compute_log_odds(MultinomialNB(), *build_matrices(2))
    assert score_texts(fit_classifier(TRAINING, method="subject-body", subject_weight=0, ngrams=2), *NEW) == approx(
        expected
    )
    as_subjects = [
        example._replace(parsed_message=ParsedMessage(subject=example.parsed_message.text)) for example in TRAINING
    ]
    model = fit_classifier(as_subjects, method="subject-body", subject_weight=1, ngrams=2)
    assert score_texts(model, *(ParsedMessage(subject=text) for text in NEW)) == approx(expected)


def test_gaussian():
    expected = compute_log_odds(GaussianNB(), *map(normalize, build_matrices()))
    assert score_texts(fit_classifier(TRAINING, method="gaussian"), *NEW) == approx(expected)


def test_flexible_is_a_kernel_density_estimate():
    training_matrix, test_matrix = map(normalize, build_matrices())

    def compute_log_joint(rows):
        estimates = (KernelDensity(bandwidth=len(rows) ** -0.5).fit(column[:, None]) for column in rows.T)
        terms = [
            kde.score_samples(column[:, None]) * (column > 0)
            for kde, column in zip(estimates, test_matrix.T, strict=True)
        ]
        return np.log(len(rows)) + sum(terms)

    expected = compute_log_joint(training_matrix[LABELS]) - compute_log_joint(training_matrix[~LABELS])
    assert score_texts(fit_classifier(TRAINING, method="flexible"), *NEW) == approx(expected, abs=1e-4)


def test_logistic():
    # The bias is one more penalised weight.
    training_matrix, test_matrix = (np.c_[normalize(counts > 0), np.ones(len(counts))] for counts in build_matrices())
    model = LogisticRegression(alpha=1 / INVERSE_PENALTY, fit_intercept=False, tol=1e-8).fit(training_matrix, LABELS)
    assert score_texts(fit_classifier(TRAINING, method="logistic"), *NEW) == approx(
        model.decision_function(test_matrix), abs=0.05
    )
