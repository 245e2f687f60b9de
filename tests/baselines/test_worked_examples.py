"""Each method against a case small enough to work out from its definition."""

from math import exp, log, sqrt
from statistics import NormalDist

from pytest import approx

from imapsort.classifier.baselines.logistic import INVERSE_PENALTY
from imapsort.domain.parsed_message import ParsedMessage
from tests.baselines.samples import build_examples, fit_classifier, score_texts

# Ham has 4 distinct tokens and 20 in all. Spam has 4 and 21.
COUNTED = build_examples(
    ham=["cash the the " + "agenda " * 6, "cash the the " + "a " * 8],
    spam=["cash " * 8 + "the the " + "pills " * 6 + "rare " * 5],
)
PRIOR = log(1 / 2)
CASH = log(((1 + 8) / (4 + 21)) / ((1 + 2) / (4 + 20)))


def test_multinomial_tf():
    actual = score_texts(
        fit_classifier(COUNTED, method="multinomial-tf"), "cash cash the new", "pills cash", "agenda", "rare"
    )
    assert actual == approx([PRIOR + 2 * CASH, PRIOR + log(99), PRIOR - log(99), PRIOR])


def test_multinomial_boolean():
    assert score_texts(fit_classifier(COUNTED, method="multinomial-boolean"), "cash cash the new") == approx(
        [PRIOR + CASH]
    )


def test_multinomial_uses_a_fifth_of_the_known_tokens():
    words = " ".join(f"w{number}" for number in range(10))
    assert score_texts(
        fit_classifier(build_examples(["other"], [f"{words} " * 6]), method="multinomial-tf"), words
    ) == approx([2 * log(99)])


def test_bernoulli():
    spam = 1 / 3 * (2 / 3) * (1 - 1 / 3)  # The prior, "cash" present, "lunch" absent.
    ham = 2 / 3 * (2 / 4) * (1 - 3 / 4)
    model = fit_classifier(build_examples(["lunch", "lunch cash"], ["cash cash"]), method="bernoulli")
    assert score_texts(model, "cash new") == approx([log(spam / ham)])


def test_gaussian():
    # Scaled to length 1, "a a a b b b b" is (0.6, 0.8).
    model = fit_classifier(build_examples(["a", "a a a a b b b"], ["b", "a a a b b b b"]), method="gaussian")
    spam = NormalDist(0.3, 0.3).pdf(0.6) * NormalDist(0.9, 0.1).pdf(0.8)
    ham = NormalDist(0.9, 0.1).pdf(0.6) * NormalDist(0.3, 0.3).pdf(0.8)
    assert score_texts(model, "a a a b b b b") == approx([log(spam / ham)])


def test_flexible():
    model = fit_classifier(build_examples(["a", "b", "b", "a a a a b b b"], ["a a a b b b b"]), method="flexible")
    spam = NormalDist(0.6, 1).pdf(1)
    ham = sum(NormalDist(centre, 1 / sqrt(4)).pdf(1) for centre in (1, 0, 0, 0.8)) / 4
    assert score_texts(model, "a") == approx([log(1 / 4) + log(spam / ham)])


def test_graham():
    model = fit_classifier(
        build_examples(["cash"] + ["lunch"] * 9, ["cash pills pills"] * 3 + ["rare"]), method="graham"
    )
    cash = (3 / 4) / (2 / 10)
    unknown = 0.4 / 0.6
    many_unknown = " ".join(f"w{number}" for number in range(30))
    actual = score_texts(model, "cash cash rare new", "lunch", f"pills {many_unknown}")
    assert actual == approx([log(cash * unknown**2), -log(99), log(99 * unknown**14)])


def test_subject_body():
    training = build_examples(
        [ParsedMessage(subject="lunch", text="cash noon noon")], [ParsedMessage(subject="cash cash", text="cash")]
    )
    subject = log((3 / 4) / (1 / 3))
    body = log((2 / 3) / (2 / 5)) + 2 * log((1 / 3) / (3 / 5))
    message = ParsedMessage(subject="cash", text="cash noon noon lunch")
    assert score_texts(fit_classifier(training, method="subject-body"), message) == approx([(subject + body) / 2])
    weighted = fit_classifier(training, method="subject-body", subject_weight=0.8)
    assert score_texts(weighted, message) == approx([0.8 * subject + 0.2 * body])


def test_logistic():
    # By symmetry there is no bias, and the gradient is zero where the weight is C times the probability of error.
    spam, ham = score_texts(fit_classifier(build_examples(["lunch"], ["cash"]), method="logistic"), "cash", "lunch")
    assert spam == approx(INVERSE_PENALTY / (1 + exp(spam)), abs=0.01)
    assert ham == approx(-spam, abs=0.01)
