import math
import sys
import tomllib

import msgspec
import pytest

from imapsort.classifier.baselines.registry import BASELINE_LEARNERS
from imapsort.classifier.baselines.tokenizer import Tokenizer
from imapsort.classifier.spam import SpamClassifier
from imapsort.domain.options import CLASSIC_METHODS, LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError


def count_tokens(text, subject="", **options):
    tokenizer, parsed_message = (
        Tokenizer(LearnerOptions(method="graham", **options)),
        ParsedMessage(subject=subject, text=text),
    )
    return dict(
        zip(
            tokenizer.list_token_names(parsed_message), tokenizer.build_bag(parsed_message).counts.tolist(), strict=True
        )
    )


def test_words_are_split_at_white_space_and_trimmed():
    assert count_tokens("«Buy» now , BUY! e-mail", subject="buy") == {"buy": 3, "now": 1, "e-mail": 1}


def test_a_providers_subject_tag_is_no_token():
    assert count_tokens("", subject="***SPAM*** hello") == {"hello": 1}


def test_word_ngrams_keep_their_order():
    assert count_tokens("a b a", ngrams=5) == {"a": 2, "b": 1, "a b": 1, "b a": 1, "a b a": 1}


def test_character_ngrams():
    assert count_tokens("免费免费", ngrams=0, char_ngrams=2) == {"…免费…": 2, "…费免…": 1}
    assert count_tokens("a", char_ngrams=1) == {"a": 1, "…a…": 1}


def test_stop_words():
    assert count_tokens("The cash und", stop_words="english") == {"cash": 1, "und": 1}
    assert count_tokens("The cash und", stop_words=("Und",)) == {"the": 1, "cash": 1}


def test_lemmas():
    assert count_tokens("mice mouse bought", lemmas="en") == {"mouse": 2, "buy": 1}


def test_lemmas_for_an_unknown_language():
    with pytest.raises(ImapsortError, match="no lemmas for 'english'"):
        count_tokens("", lemmas="english")


def test_lemmas_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "simplemma", None)
    with pytest.raises(ImapsortError, match="`lemmas` extra"):
        count_tokens("", lemmas="en")


@pytest.mark.parametrize(
    ("options", "probability"),
    [
        ({"method": "multinomial-tf"}, 0.95),
        ({"method": "graham"}, 0.9),
        ({"method": "bernoulli"}, 0.5),
        ({"method": "graham", "cost_ratio": 999}, 0.999),
    ],
)
def test_threshold(options, probability):
    assert 1 / (1 + math.exp(-SpamClassifier(LearnerOptions(**options)).threshold)) == pytest.approx(probability)


def test_every_name_has_a_learner():
    assert set(BASELINE_LEARNERS) == set(CLASSIC_METHODS)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('method = "Bernouli"', "Did you mean 'bernoulli'"),
        ("acceptable_loss = 1.0", "acceptable_loss must be a share"),
        ("ngrams = 2", "ngrams needs one of the classic methods"),
        ('method = "graham"\nngrams = 6', "ngrams must be from 1 to 5"),
        ('method = "graham"\nngrams = 0', "ngrams must be from 1 to 5"),
        ('method = "graham"\nchar_ngrams = 9', "char_ngrams must be"),
        ('method = "graham"\nstop_words = "german"', "or a list of words"),
        ('method = "graham"\ntop_tokens = -1', "top_tokens must be"),
        ('method = "graham"\ncost_ratio = nan', "cost_ratio must be"),
        ('method = "graham"\nsubject_weight = 0.7', "subject_weight needs"),
        ('method = "subject-body"\nsubject_weight = 2', "subject_weight must be"),
    ],
)
def test_bad_settings_are_explained(toml, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(tomllib.loads(toml), LearnerOptions)
