"""Seeded, synthetic mail in which ham and spam share most of their words."""

import random
import string

from msgspec.structs import replace

from imapsort.classifier.spam import SpamClassifier
from imapsort.domain.labels import Example, Label, LabelConfidence
from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage

OPTIONS = LearnerOptions()


def build_vocabulary(seed, size=300):
    generator = random.Random(seed)
    return ["".join(generator.choices(string.ascii_lowercase, k=generator.randint(3, 8))) for _ in range(size)]


COMMON_WORDS, HAM_WORDS, SPAM_WORDS = map(build_vocabulary, ("common", "ham", "spam"))


def build_message(number, is_spam):
    generator = random.Random(f"{number} {is_spam}")
    vocabularies = [COMMON_WORDS, SPAM_WORDS, HAM_WORDS] if is_spam else [COMMON_WORDS, HAM_WORDS, SPAM_WORDS]

    def build_sentence():
        return " ".join(generator.choice(words) for words in generator.choices(vocabularies, [60, 35, 5], k=8))

    text = ". ".join(build_sentence() for _ in range(6))
    return ParsedMessage(subject=build_sentence(), text=text, parts=("text/plain",))


def build_example(number, message, is_spam, confidence=LabelConfidence.INFERRED):
    return Example(number, message, Label(is_spam, confidence), float(number))


def build_rescue(number, message):
    return build_example(number, message, False, LabelConfidence.EXPLICIT)


def build_near_copy(message):
    return replace(message, text=message.text[: len(message.text) * 3 // 4] + build_message(9001, True).text[:60])


def build_examples(count=600, confidence=LabelConfidence.INFERRED):
    """Every fourth example is spam."""
    labels = [number % 4 == 0 for number in range(count)]
    return [
        build_example(number, build_message(number, label), label, confidence) for number, label in enumerate(labels)
    ]


def build_unseen_messages(is_spam, count=200):
    return [build_message(number, is_spam) for number in range(100_000, 100_000 + count)]


def fit_classifier(examples, options=OPTIONS):
    classifier = SpamClassifier(options)
    classifier.fit(iter(examples))
    return classifier


def score_messages(classifier, messages):
    return [prediction.score for prediction in classifier.classify_messages(messages)]


def compute_spam_share(classifier, messages):
    return sum(prediction.spam for prediction in classifier.classify_messages(messages)) / len(messages)
