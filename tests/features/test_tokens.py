import unicodedata
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imapsort.classifier.svm.contributions import UNKNOWN_CONTENT, compute_token_contributions
from imapsort.classifier.svm.model import LinearModel
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.features.subject_tags import remove_subject_tags
from imapsort.features.tokens import FEATURE_COUNT, GROUPS, tokenize_messages
from imapsort.features.word_lists import remove_word_lists
from imapsort.parsing.message import parse_message
from tests.classifier.sample_mail import HAM_WORDS

UNIT_MODEL = LinearModel(
    np.ones(FEATURE_COUNT, np.uint8), np.ones(len(GROUPS), np.float32), np.ones(FEATURE_COUNT, np.float32)
)
DELIVERED = (
    b"Return-Path: <ann@a.test>\nReceived: from mail.a.test ([192.0.2.1])\n\tby mx.b.test id 4F2a; 4 Jan 2027 10:00\n"
    b"From: Ann <ann@a.test>\nDate: Mon, 4 Jan 2027 10:00:00 +0000\nSubject: %s\n\nSee you at noon."
)


def list_indices(message):
    return tokenize_messages([message]).indices.tolist()


def list_token_names(message):
    return {item.text for item in compute_token_contributions(message, UNIT_MODEL)} - {UNKNOWN_CONTENT}


@pytest.mark.parametrize(
    "tag",
    [
        *(
            "***SPAM***",
            "*****SPAM*****",
            "*** Spamverdacht ***",
            "[SPAM]",
            "[Spam 7.3]",
            "{Spam?}",
            "(SPAM)",
            "*SPAM*",
        ),
        *("SPAM:", "Possible spam (7.5):", "[Bulk] [EXTERNAL]", "[anything at all]", "++Junk++", "【迷惑メール】"),
    ],
)
@pytest.mark.parametrize("subject", ["Lunch", "[club] Re: Lunch", "long " * 60, ""])
def test_a_providers_verdict_changes_no_token(tag, subject):
    verdict = b"X-Spam-Flag: YES\nX-Unheard-Of: junk\nReceived: from filter (spam)\nStatus: RO\n"
    stamped = parse_message(verdict + DELIVERED % f"{tag} {subject}".encode())
    assert list_indices(stamped) == list_indices(parse_message(DELIVERED % subject.encode()))


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ("Re: [SPAM] Lunch", "Re: Lunch"),
        ("Lunch ***SPAM***", "Lunch"),
        ("Lunch [Friday] (maybe)", "Lunch [Friday] (maybe)"),
        ("Too much spam lately", "Too much spam lately"),
    ],
)
def test_inside_a_subject_only_verdicts_are_tags(subject, expected):
    assert remove_subject_tags(subject) == expected


def test_the_route_excludes_dates_and_queue_ids():
    later = DELIVERED.replace(b"4F2a", b"Zz9").replace(b"Jan 2027", b"Feb 2028")
    assert parse_message(DELIVERED % b"Hi").route == ("from mail.a.test ([192.0.2.1]) by mx.b.test",)
    assert list_indices(parse_message(later % b"Hi")) == list_indices(parse_message(DELIVERED % b"Hi"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Größe Café", unicodedata.normalize("NFD", "GRÖSSE CAFÉ")),
        ("free offer", "ＦＲＥＥ 𝐨𝐟𝐟𝐞𝐫"),
        ("order 1234", "order 9870"),
    ],
)
def test_spellings_of_one_word_give_the_same_tokens(one, other):
    in_words = [tokenize_messages([ParsedMessage(text=text)]) for text in (one, other)]
    first, second = (tokens.indices[: tokens.counts[0, :3].sum()].tolist() for tokens in in_words)
    assert first == second


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Déjà vu, señor!", {"déjà", "vu", ",", "señor", "!"}),
        ("Привет мир", {"привет", "мир"}),
        ("नमस्ते दुनिया", {"नमस्ते", "दुनिया"}),
        ("代开发票", {"代开", "开发", "发票"}),
        ("今すぐclick🎁", {"今す", "すぐ", "click", "🎁"}),
    ],
)
def test_words_in_other_scripts(text, words):
    assert list_token_names(ParsedMessage(text=text)) == words


def test_unspaced_text_shares_tokens_through_a_common_word():
    invoice, same_word, same_characters = (
        set(list_indices(ParsedMessage(text=text))) for text in ("开发票吗", "有发票的", "票有发的")
    )
    assert len(invoice & same_word) > len(invoice & same_characters) > 0


def test_a_word_is_another_token_in_another_field():
    sender, recipient = (set(list_indices(ParsedMessage(headers=((name, "ann"),)))) for name in ("from", "to"))
    assert not sender & recipient


def test_a_newsletter_is_read_by_its_words_and_links_not_its_markup():
    style = b"<style>" + b".column { padding: 0 }" * 5000 + b"</style>"
    body = b'<table><tr><td class="column"><a href="https://shop.test/sale?id=aB3x">Autumn sale</a></td></tr></table>'
    names = list_token_names(parse_message(b"Content-Type: text/html\n\n" + style + body))
    assert {"autumn", "sale", "link: shop", "link: sale"} <= names
    assert not any(noise in name for name in names for noise in ("column", "padding", "ab3x"))


def test_a_url_in_the_text_adds_no_text_tokens():
    assert list_token_names(ParsedMessage(text="See https://shop.test/a?b=1 today")) == {"see", "today"}


def test_attachment_names_are_read_as_text():
    assert "invoice" in list_token_names(ParsedMessage(attachment_names=("Invoice.pdf",)))


def test_an_obfuscated_subject_has_the_tokens_of_the_plain_one():
    assert list_indices(ParsedMessage(subject="F R E E mоney")) == list_indices(ParsedMessage(subject="free money"))


def test_only_a_long_list_of_build_distinct_words_is_removed():
    assert len(remove_word_lists(f"buy now! {' '.join(HAM_WORDS[:150])}").split()) == 2 + 8
    for prose in (" ".join(HAM_WORDS[:70]), " and ".join(HAM_WORDS[:150]), "没有标点的长句" * 100):
        assert remove_word_lists(prose) == prose


def build_distinct_words(letters, count):
    return ["".join(word) for word in islice(product(letters, repeat=5), count)]


@pytest.mark.parametrize("letters", ["abc", "абв"])
@pytest.mark.parametrize("mark", [", ", ". ", " ! ", ";"])
def test_punctuation_does_not_hide_a_list(letters, mark):
    spam_text, padding = "buy now, buy now, buy now.", mark.join(build_distinct_words(letters, 150))
    result = remove_word_lists(f"{padding} {spam_text} {padding} {spam_text}")
    assert result.count(spam_text) == 2
    assert len(result) < 250


def test_punctuated_text_is_kept_if_it_ever_repeats_a_word():
    prose = ", ".join(build_distinct_words("abc", 90) * 4)
    assert remove_word_lists(prose) == prose


def test_clauses_without_spaces_are_not_treated_as_words():
    prose = ", ".join(build_distinct_words("我们好", 200))
    assert remove_word_lists(prose) == prose


TEXT = st.text(st.characters(), max_size=30)
PAIRS = st.lists(st.tuples(TEXT, TEXT), max_size=2).map(tuple)
HEADERS = st.lists(st.tuples(st.sampled_from(["from", "reply-to"]), TEXT), max_size=2).map(tuple)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.builds(ParsedMessage, subject=TEXT, sender=TEXT, text=TEXT, headers=HEADERS, links=PAIRS), min_size=1)
)
def test_batching_does_not_change_the_tokens(batch):
    assert tokenize_messages(batch).indices.tolist() == [index for message in batch for index in list_indices(message)]
    assert all(name for message in batch for name in list_token_names(message))
