import numpy as np
import pytest
from msgspec.structs import replace

from imapsort.classifier.spam import Readiness, SpamClassifier
from imapsort.classifier.svm.learner import SvmLearner
from imapsort.domain.labels import LabelConfidence
from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage, truncate_fields
from imapsort.domain.predictions import Signal
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from tests.classifier.sample_mail import (
    HAM_WORDS,
    OPTIONS,
    build_example,
    build_examples,
    build_message,
    build_near_copy,
    build_rescue,
    build_unseen_messages,
    compute_spam_share,
    fit_classifier,
    score_messages,
)

EXAMPLES = build_examples()
NEW_SPAM, NEW_HAM = build_unseen_messages(True), build_unseen_messages(False)
PROBES = NEW_SPAM[:50] + NEW_HAM[:50]


@pytest.fixture(scope="module")
def serialized_classifier():
    return fit_classifier(EXAMPLES).dump()


@pytest.fixture
def classifier(serialized_classifier):
    return SpamClassifier.load(serialized_classifier, OPTIONS)


def test_new_spam_is_caught_and_new_ham_is_kept(classifier):
    assert compute_spam_share(classifier, NEW_SPAM) > 0.9
    assert compute_spam_share(classifier, NEW_HAM) == 0


@pytest.mark.parametrize("old_route", [("by alpha.provider.test",), ()])
def test_a_provider_migration_does_not_make_the_new_route_or_address_a_spam_feature(old_route):
    def set_route(message, server):
        route = old_route if server == "alpha" else (f"by {server}.provider.test from {message.text[:2]}",)
        return replace(message, route=route, headers=(("to", f"me@{server}.test"),))

    ham = [item for item in EXAMPLES[:400] if not item.label.spam]
    spam = [item for item in EXAMPLES if item.label.spam]
    classifier = fit_classifier(
        item._replace(parsed_message=set_route(item.parsed_message, "omega" if item.label.spam else "alpha"))
        for item in ham + spam
    )
    assert compute_spam_share(classifier, [set_route(message, "omega") for message in NEW_HAM]) == 0
    assert compute_spam_share(classifier, [set_route(message, "omega") for message in NEW_SPAM]) > 0.5


def test_nothing_is_classified_as_spam_before_30_ham_are_learned():
    examples = build_examples(40, LabelConfidence.EXPLICIT)
    classifier = fit_classifier(examples[:36])
    (prediction,) = classifier.classify_messages([EXAMPLES[0].parsed_message])
    assert classifier.readiness == Readiness(ham=27, spam=9, ham_needed=3, spam_needed=0)
    assert prediction.score > prediction.threshold
    assert not prediction.spam
    assert fit_classifier(examples).classify_messages([EXAMPLES[0].parsed_message])[0].spam


def test_a_classic_method_also_needs_spam():
    assert fit_classifier(EXAMPLES[:36], LearnerOptions(method="graham")).readiness.spam_needed == 1


@pytest.mark.parametrize(
    "examples", [[], EXAMPLES[:1], EXAMPLES[1:4], EXAMPLES[::4], [build_example(1, ParsedMessage(), True)]]
)
def test_degenerate_training_sets_give_finite_scores(examples):
    classifier = SpamClassifier.load(fit_classifier(examples).dump(), OPTIONS)
    predictions = classifier.classify_messages([ParsedMessage(), *PROBES])
    assert all(np.isfinite([item.score, item.threshold]).all() and not item.spam for item in predictions)
    assert classifier.classify_messages([]) == []


def test_a_score_is_independent_of_batching_and_truncation(classifier):
    long_message = ParsedMessage(subject="x " * 300, text=" ".join(message.text for message in PROBES))
    assert score_messages(classifier, PROBES) == [score_messages(classifier, [message])[0] for message in PROBES]
    assert score_messages(classifier, [long_message]) == score_messages(classifier, [truncate_fields(long_message)])


def test_fitting_is_deterministic(serialized_classifier):
    assert fit_classifier(EXAMPLES).dump() == serialized_classifier


def test_a_loaded_classifier_updates_like_the_original(classifier):
    original = fit_classifier(EXAMPLES)
    for instance in (original, classifier):
        instance.learn_example(build_rescue(9000, PROBES[0]))
    assert classifier.classify_messages(PROBES) == original.classify_messages(PROBES)


def test_a_corrupt_or_incompatible_model_is_not_loaded(serialized_classifier, monkeypatch):
    data = serialized_classifier
    assert [SpamClassifier.load(corrupt, OPTIONS) for corrupt in (b"", b"[]\n", data[:-9], data[9:])] == [None] * 4
    assert SpamClassifier.load(data, LearnerOptions(method="graham")) is None
    monkeypatch.setattr(SvmLearner, "version", "other tokens")
    assert SpamClassifier.load(data, OPTIONS) is None


def test_a_higher_acceptable_loss_lowers_the_threshold_without_a_refit(serialized_classifier):
    options = [LearnerOptions(acceptable_loss=rate) for rate in (0.0001, 0.001, 0.01, 0.1)]
    assert (np.diff([SpamClassifier.load(serialized_classifier, item).threshold for item in options]) < 0).all()


def test_three_rescues_protect_near_copies_and_barely_affect_other_spam(classifier):
    rescued = sorted(NEW_SPAM, key=lambda message: score_messages(classifier, [message]))[-3:]
    others = [message for message in NEW_SPAM if message not in rescued]
    near_copies = [build_near_copy(message) for message in rescued]
    threshold, spam_share = classifier.threshold, compute_spam_share(classifier, others)
    assert compute_spam_share(classifier, near_copies) == 1
    for number, message in enumerate(rescued, 9000):
        classifier.learn_example(build_rescue(number, message))
    assert compute_spam_share(classifier, near_copies) == 0
    assert classifier.threshold == pytest.approx(threshold, abs=0.02)
    assert compute_spam_share(classifier, others) >= spam_share - 0.05


def test_a_reported_spam_counts_for_the_next_message(classifier):
    near_copy = build_near_copy(NEW_HAM[0])
    assert compute_spam_share(classifier, [near_copy]) == 0
    classifier.learn_example(build_example(9000, NEW_HAM[0], True, LabelConfidence.EXPLICIT))
    assert compute_spam_share(classifier, [near_copy]) == 1


def test_an_explicit_label_outweighs_an_inferred_one(serialized_classifier):
    def score_after_learning(confidence):
        classifier = SpamClassifier.load(serialized_classifier, OPTIONS)
        classifier.learn_example(build_example(9000, PROBES[0], False, confidence))
        return score_messages(classifier, PROBES[:1])[0]

    assert score_after_learning(LabelConfidence.EXPLICIT) < -0.8 < 0 < score_after_learning(LabelConfidence.INFERRED)


def test_forgetting_reverts_learning_exactly(classifier):
    scores, threshold, rescue = score_messages(classifier, PROBES), classifier.threshold, build_rescue(9000, PROBES[0])
    classifier.learn_example(rescue)
    assert score_messages(classifier, PROBES) != pytest.approx(scores, abs=0.1)
    classifier.forget_example(rescue)
    classifier.forget_example(rescue)
    assert score_messages(classifier, PROBES) == pytest.approx(scores, abs=1e-4)
    assert (classifier.readiness.ham, classifier.threshold) == (450, threshold)


def test_relabeling_fitted_examples_and_back_restores_the_scores(classifier):
    scores, originals = score_messages(classifier, PROBES), EXAMPLES[:80:4]
    relabeled = [example._replace(label=EXPLICIT_HAM) for example in originals]
    for previous_examples, new_examples in ((originals, relabeled), (relabeled, originals)):
        for example in previous_examples:
            classifier.forget_example(example)
        for example in new_examples:
            classifier.learn_example(example)
    assert score_messages(classifier, PROBES) == pytest.approx(scores, abs=0.05)


def test_relabeling_approximates_a_fit_with_the_correct_label():
    wrong = build_rescue(9000, build_message(9000, True))
    correct = wrong._replace(label=EXPLICIT_SPAM)
    relabeled = fit_classifier([*EXAMPLES, wrong])
    relabeled.forget_example(wrong)
    relabeled.learn_example(correct)
    probes = [correct.parsed_message, *PROBES]
    expected_scores = score_messages(fit_classifier([*EXAMPLES, correct]), probes)
    errors = np.abs(np.subtract(score_messages(relabeled, probes), expected_scores))
    assert errors.mean() < 0.05
    assert errors.max() < 0.2


@pytest.mark.parametrize("confidence", [LabelConfidence.WEAK, LabelConfidence.INFERRED])
def test_an_inbox_that_is_a_fifth_spam_still_gives_a_useful_classifier(confidence):
    inbox = [build_example(number, build_message(number, number % 5 == 0), False, confidence) for number in range(1000)]
    junk = [build_example(number, build_message(number, True), True) for number in range(1000, 1200)]
    classifier = fit_classifier(inbox + junk)
    assert compute_spam_share(classifier, NEW_SPAM) > 0.6
    assert compute_spam_share(classifier, NEW_HAM) == 0


def test_a_regular_sender_is_not_treated_as_mislabeled_spam():
    def build_offer(number):
        return replace(
            build_message(number, True), sender="offers@shop.example", headers=(("from", "offers@shop.example"),)
        )

    offers = [
        build_example(9000 + day, build_offer(9000 + day), False, LabelConfidence.WEAK)._replace(received=10.0 * day)
        for day in range(60)
    ]
    classifier = fit_classifier(sorted(EXAMPLES + offers, key=lambda example: example.received))
    assert compute_spam_share(classifier, [build_offer(number) for number in range(9100, 9150)]) == 0
    assert compute_spam_share(classifier, NEW_SPAM) > 0.6


@pytest.mark.parametrize("field", ["text", "hidden_text"])
def test_padding_with_ham_words_does_not_get_spam_through(classifier, field):
    padding = " ".join(HAM_WORDS[:150])
    padded = [replace(message, **{field: f"{getattr(message, field)}. {padding}"}) for message in NEW_SPAM]
    assert compute_spam_share(classifier, padded) > 0.6


def test_a_refit_is_needed_when_empty_stale_or_faster(classifier):
    assert SpamClassifier(OPTIONS).needs_refit(1)
    assert not classifier.needs_refit(5)
    assert classifier.needs_refit(55)
    for example in EXAMPLES[:60]:
        classifier.forget_example(example)
    assert classifier.needs_refit()


@pytest.mark.parametrize("message", [replace(PROBES[0], hidden_text="x" * 700), ParsedMessage(text="ᚠᚢᚦ ᚨᚱᚲ")])
def test_contributions_sum_to_the_score(classifier, message):
    contributions = classifier.explain_score(message, 1000)
    words = f"{message.subject} {message.text}".replace(".", " . ").split()
    assert all(text in words or text.startswith(("mime: ", "signal: ")) for text, _ in contributions)
    assert sum(weight for _, weight in contributions) == pytest.approx(
        score_messages(classifier, [message])[0], abs=1e-4
    )
    assert classifier.explain_score(message, 3) == contributions[:3]


def test_top_words_come_from_both_classes(classifier):
    words = classifier.get_top_words(PROBES, 6)
    assert [item.weight > 0 for item in words] == [True] * 6 + [False] * 6
    assert all((item.text in HAM_WORDS) == (item.weight < 0) for item in words)
    assert classifier.get_top_words([], 6) == []


def test_a_spam_prediction_lists_its_signals_and_counts_similar_spam(classifier):
    learned = EXAMPLES[0].parsed_message
    variant = replace(learned, subject=learned.subject.upper(), hidden_text="x" * 700, image_count=9)
    similar, dissimilar = classifier.classify_messages([variant, NEW_SPAM[0]])
    assert (similar.signals, similar.similar_spam_count) == ((Signal.HIDDEN_TEXT, Signal.CAPITALIZED_SUBJECT), 1)
    assert (dissimilar.spam, dissimilar.signals, dissimilar.similar_spam_count) == (True, (), 0)


@pytest.mark.parametrize("method", ["svm", "bernoulli"])
def test_held_out_predictions_find_spam_that_was_learned_as_ham(method):
    examples = [*EXAMPLES, build_rescue(9000, build_message(9000, True))]
    predictions = fit_classifier(examples, LearnerOptions(method=method)).predict_held_out(lambda: examples)
    assert [item.id for item in examples if predictions[item.id].spam and not item.label.spam] == [9000]
    assert sum(prediction.spam for prediction in predictions.values()) > 135
