"""Every classic method learns, forgets, explains and is saved like the default."""

import math

import pytest
from pytest import approx

from imapsort.classifier.baselines import base
from imapsort.classifier.spam import SpamClassifier
from imapsort.domain.labels import Example, Label, LabelConfidence
from imapsort.domain.options import CLASSIC_METHODS, LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage, truncate_fields
from tests.baselines.samples import NEW_HAM, NEW_SPAM, TRAINING, build_examples, fit_classifier, score_texts

NEW = NEW_HAM + NEW_SPAM


@pytest.fixture(params=CLASSIC_METHODS)
def method(request):
    return request.param


@pytest.fixture(params=[{}, {"ngrams": 2, "char_ngrams": 4, "top_tokens": 50}], ids=["plain", "with options"])
def options(request, method):
    return {"method": method, **request.param}


def test_ranks_spam_above_ham(options):
    model = fit_classifier(TRAINING, **options)
    assert max(score_texts(model, *NEW_HAM)) < min(score_texts(model, *NEW_SPAM))


def test_forgetting_the_stored_form_undoes_learning(options):
    model = fit_classifier(TRAINING, **options)
    before = score_texts(model, *NEW)
    long = ParsedMessage(subject="novel", text=f"{NEW_HAM[0]} " * 500 + NEW_SPAM[0])
    example = Example(999, long, Label(True, LabelConfidence.EXPLICIT), 999)
    model.learn_example(example)
    assert score_texts(model, *NEW) != approx(before)
    model.forget_example(example._replace(parsed_message=truncate_fields(long)))
    assert score_texts(model, *NEW) == approx(before)


def test_a_correction_lowers_the_score(method):
    wrong = Example(999, ParsedMessage(text="newsletter " * 6), Label(True, LabelConfidence.INFERRED), 999)
    model = fit_classifier([*TRAINING, wrong], method=method)
    before = score_texts(model, wrong.parsed_message)
    model.forget_example(wrong)
    model.learn_example(wrong._replace(label=Label(False, LabelConfidence.EXPLICIT)))
    assert score_texts(model, wrong.parsed_message) < before
    assert not model.classify_messages([wrong.parsed_message])[0].spam


@pytest.mark.parametrize("counting", [name for name in CLASSIC_METHODS if name != "logistic"])
def test_incremental_learning_equals_batch_learning(counting, monkeypatch):
    monkeypatch.setattr(base, "BATCH_SIZE", 30)
    model = SpamClassifier(LearnerOptions(method=counting))
    for example in TRAINING:
        model.learn_example(example)
    assert score_texts(model, *NEW) == approx(score_texts(fit_classifier(TRAINING, method=counting), *NEW))


def test_a_loaded_classifier_updates_like_the_original(options):
    model = fit_classifier(TRAINING, **options)
    loaded = SpamClassifier.load(model.dump(), LearnerOptions(**options))
    for classifier in model, loaded:
        classifier.forget_example(TRAINING[0])
    assert score_texts(loaded, *NEW) == score_texts(model, *NEW)


def test_contributions_sum_to_the_score(options):
    model = fit_classifier(TRAINING, **options)
    contributions = model.explain_score(ParsedMessage(text=NEW_SPAM[0]), 1000)
    score, baseline = score_texts(model, NEW_SPAM[0], "")
    assert sum(weight for _, weight in contributions) == approx(score - baseline)
    assert all(text.strip("…") in NEW_SPAM[0] for text, _ in contributions)


@pytest.mark.parametrize(
    "training",
    [[], build_examples(["a"], []), build_examples([""], [""]), build_examples(["a"], [""])],
    ids=["none", "ham", "empty", "half"],
)
def test_little_training_gives_finite_scores(options, training):
    model = fit_classifier(training, **options)
    assert all(map(math.isfinite, score_texts(model, "", "a b")))
    assert all(math.isfinite(weight) for _, weight in model.explain_score(ParsedMessage(text="a b"), 5))
