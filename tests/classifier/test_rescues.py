import random

import pytest
from msgspec.structs import replace

from imapsort.classifier.spam import SpamClassifier
from imapsort.classifier.svm import rescues
from imapsort.classifier.svm.label_noise import OUTLIER_RESCUE_BOUND
from imapsort.domain.labels import LabelConfidence
from imapsort.domain.parsed_message import ParsedMessage
from tests.classifier.sample_mail import (
    OPTIONS,
    build_example,
    build_examples,
    build_message,
    build_near_copy,
    build_rescue,
    build_unseen_messages,
    build_vocabulary,
    compute_spam_share,
    fit_classifier,
    score_messages,
)

GENRE_WORDS = build_vocabulary("genre", 40)


def build_genre_message(number):
    """Return a message of a narrow genre of spam, whose members share many words and few bigrams."""
    generator = random.Random(number)
    sentences = [" ".join(generator.choices(GENRE_WORDS, k=8)) for _ in range(7)]
    return ParsedMessage(subject=sentences[0], text=". ".join(sentences[1:]), parts=("text/plain",))


EXAMPLES = build_examples() + [build_example(number, build_genre_message(number), True) for number in range(600, 606)]
GENRE_SPAM = [build_genre_message(number) for number in range(1000, 1100)]
RESCUED = [build_genre_message(number) for number in range(2000, 2003)]


@pytest.fixture(scope="module")
def serialized_classifier():
    return fit_classifier(EXAMPLES).dump()


@pytest.fixture(params=["incremental", "refit"])
def learn_corrections(request, serialized_classifier):
    def build_classifier(corrections):
        if request.param == "refit":
            return SpamClassifier.load(fit_classifier(EXAMPLES + corrections).dump(), OPTIONS)
        classifier = SpamClassifier.load(serialized_classifier, OPTIONS)
        for example in corrections:
            classifier.learn_example(example)
        return classifier

    return build_classifier


def build_rescues(messages):
    return [build_rescue(number, message) for number, message in enumerate(messages, 9000)]


@pytest.mark.parametrize("rescued", [RESCUED[:1], RESCUED, RESCUED[:1] * 2], ids=["one", "three", "duplicates"])
def test_rescuing_typical_spam_protects_near_copies_and_not_its_genre(learn_corrections, rescued):
    near_copies = [replace(build_near_copy(message), sender="other@sender.example") for message in rescued]
    assert compute_spam_share(learn_corrections([]), near_copies + GENRE_SPAM) == 1
    classifier = learn_corrections(build_rescues(rescued))
    assert compute_spam_share(classifier, near_copies) == 0
    assert compute_spam_share(classifier, GENRE_SPAM) >= 0.95
    assert classifier.table["dual_coefficient"][-len(rescued) :] == pytest.approx(-OUTLIER_RESCUE_BOUND)


def test_a_rescue_just_above_the_threshold_keeps_its_full_influence(learn_corrections, monkeypatch):
    original, ham = learn_corrections([]), build_message(9000, False)
    mixtures = [replace(spam, text=f"{spam.text} {ham.text[:150]}") for spam in build_unseen_messages(True)]
    distances = [score - original.threshold for score in score_messages(original, mixtures)]
    borderline = next(message for message, distance in zip(mixtures, distances, strict=True) if 0 < distance < 0.2)
    probes = [borderline, *mixtures]
    scores = score_messages(learn_corrections(build_rescues([borderline])), probes)
    monkeypatch.setattr(rescues, "MIN_OUTLIER_DISTANCE", float("inf"))
    assert scores == score_messages(learn_corrections(build_rescues([borderline])), probes)
    assert scores[0] < -0.8


@pytest.mark.parametrize(("spam_number", "expected_share"), [(8999, 0), (9001, 1)], ids=["older", "newer"])
def test_only_newer_explicit_spam_cancels_the_protection(learn_corrections, spam_number, expected_share):
    reported = build_example(spam_number, RESCUED[0], True, LabelConfidence.EXPLICIT)
    classifier = learn_corrections(sorted([reported, *build_rescues(RESCUED[:1])], key=lambda item: item.received))
    assert compute_spam_share(classifier, [build_near_copy(RESCUED[0])]) == expected_share


def test_forgetting_a_rescue_cancels_the_protection(learn_corrections):
    (rescue,) = build_rescues(RESCUED[:1])
    classifier = learn_corrections([rescue])
    classifier.forget_example(rescue)
    assert compute_spam_share(classifier, [build_near_copy(RESCUED[0])]) == 1


def test_contributions_sum_to_a_protected_score(learn_corrections):
    classifier, near_copy = learn_corrections(build_rescues(RESCUED)), build_near_copy(RESCUED[0])
    contributions = classifier.explain_score(near_copy, 1000)
    assert "you rescued" in contributions[0].text
    assert sum(weight for _, weight in contributions) == pytest.approx(rescues.MAX_PROTECTED_SCORE, abs=1e-4)


def test_the_ham_of_a_labeled_corpus_has_no_outlier_rescues():
    corpus = [item._replace(label=item.label._replace(confidence=LabelConfidence.EXPLICIT)) for item in EXAMPLES]
    first, second = build_rescues(RESCUED[:2])
    classifier = fit_classifier([*corpus, first])
    classifier.learn_example(second)
    assert not classifier.table["is_suspect"].any()
