"""Small labelled collections for the tests of the classic methods."""

import random

from imapsort.classifier.spam import SpamClassifier
from imapsort.domain.labels import Example, Label, LabelConfidence
from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage


def build_examples(ham, spam):
    """From texts, or parsed messages."""
    labelled = [(item, False) for item in ham] + [(item, True) for item in spam]
    return [
        Example(
            index,
            ParsedMessage(text=item) if isinstance(item, str) else item,
            Label(is_spam, LabelConfidence.EXPLICIT),
            index,
        )
        for index, (item, is_spam) in enumerate(labelled)
    ]


def fit_classifier(training, **options):
    classifier = SpamClassifier(LearnerOptions(**options))
    classifier.fit(training)
    return classifier


def score_texts(classifier, *items):
    parsed_messages = [ParsedMessage(text=item) if isinstance(item, str) else item for item in items]
    return [prediction.score for prediction in classifier.classify_messages(parsed_messages)]


def generate_texts(count, spam, seed):
    """Both classes draw on the same 40 words, from opposite ends."""
    rng = random.Random(seed)
    words = [f"w{number}" for number in range(40)][:: -1 if spam else 1]
    return [" ".join(rng.choices(words, [0.9**n for n in range(40)], k=rng.randint(8, 30))) for _ in range(count)]


TRAINING = build_examples(generate_texts(60, False, seed=1), generate_texts(40, True, seed=2))
NEW_HAM, NEW_SPAM = generate_texts(10, False, seed=3), generate_texts(10, True, seed=4)
