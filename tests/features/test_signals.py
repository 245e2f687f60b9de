import numpy as np
import pytest
from msgspec.structs import replace

from imapsort.domain.parsed_message import AuthenticationResult, ParsedMessage
from imapsort.domain.predictions import Signal
from imapsort.features.sender_history import SenderHistory, extract_sender_keys
from imapsort.features.signals import SIGNAL_BITS, detect_signals

NEUTRAL = ParsedMessage(sender="help@mail.larkbank.co.uk", subject="Hello", text="An ordinary sentence. " * 10)
LIST_POST = ParsedMessage(sender="ann@gmail.com", list_id="dev.lists.org", headers=(("list-post", "<mailto:x>"),))


def decode_signals(mask):
    return {signal for signal, bit in SIGNAL_BITS.items() if int(mask) & bit}


def build_results(**fields):
    return (AuthenticationResult(**fields),)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, set()),
        ({"sender_name": "Lark Bank"}, {Signal.NAME_MATCHES_DOMAIN}),
        ({"sender_name": "Prize Desk"}, {Signal.NAME_MISMATCH}),
        ({"sender_name": "Иван Петров"}, set()),
        ({"sender_name": "Prize Desk", "sender": "ann@gmail.com"}, set()),
        ({"sender_name": "help@other.com"}, {Signal.NAME_SHOWS_ADDRESS}),
        ({"subject": "News from Lark Bank"}, {Signal.TEXT_NAMES_DOMAIN}),
        ({"subject": "Write to help@larkbank.co.uk or see https://larkbank.co.uk"}, set()),
        ({"sender": "xkcdqz@larkbank.co.uk"}, {Signal.RANDOM_ADDRESS}),
        ({"sender": "help@shop.web.app"}, {Signal.HOSTED_SENDER}),
        ({"sender": "", "headers": (("from", "a, b"),)}, {Signal.NO_SENDER}),
        ({"sender": ""}, set()),
        ({"authentication_results": build_results(dkim_domains=("larkbank.co.uk",))}, {Signal.AUTHENTICATED}),
        ({"authentication_results": build_results(dkim_domains=("other.co.uk",))}, set()),
        ({"authentication_results": build_results(spf="fail")}, {Signal.AUTHENTICATION_FAILED}),
        ({"dmarc_failed": True}, {Signal.AUTHENTICATION_FAILED}),
        ({"dmarc_failed": True, "headers": LIST_POST.headers}, set()),
        ({"headers": (("reply-to", "Ann <ann@yahoo.fr>"),)}, {Signal.REPLY_TO_PROVIDER}),
        ({"headers": (("reply-to", "ann@yahoo.fr"),), "sender": "ann@yahoo.fr"}, set()),
        ({"headers": (("to", "undisclosed-recipients:;"),)}, {Signal.UNDISCLOSED_RECIPIENTS}),
        ({"subject": "RE: your prize"}, {Signal.FALSE_REPLY}),
        ({"subject": "Re: lunch", "headers": (("in-reply-to", "<1@a>"),)}, {Signal.REPLY}),
        ({"subject": "ACT NOW"}, {Signal.CAPITALIZED_SUBJECT}),
        ({"subject": "Your Pаypal account"}, {Signal.OBFUSCATED_TEXT}),
        ({"subject": "Привет ❤️ from the bank"}, set()),
        ({"hidden_text": "A preview line"}, {Signal.PREVIEW_TEXT}),
        ({"hidden_text": "word " * 150}, {Signal.HIDDEN_TEXT}),
        ({"image_count": 8}, {Signal.MANY_IMAGES}),
        ({"links": (("https://login.larkbank.co.uk/", ""),) * 10}, {Signal.MANY_LINKS}),
        ({"links": (("https://other.co.uk/", ""),)}, {Signal.EXTERNAL_LINKS}),
        ({"links": (("https://larkbank.co.uk@192.0.2.7/", ""),)}, {Signal.EXTERNAL_LINKS, Signal.HOSTED_LINK}),
        ({"links": (("https://larkbank.co.uk/", ""),), "text": ""}, {Signal.LINK_WITHOUT_TEXT}),
        ({"attachment_names": ("Statement.HTML",)}, {Signal.ACTIVE_ATTACHMENT}),
        ({"attachment_names": ("invoice.pdf",), "text": ""}, {Signal.DOCUMENT_WITHOUT_TEXT}),
        ({"attachment_names": ("IMG_1.jpg",), "text": ""}, set()),
    ],
)
def test_message_signals(fields, expected):
    assert decode_signals(detect_signals(replace(NEUTRAL, **fields))) == expected


def detect_history_signals(message, received=100):
    """The history has ham at time 10 and spam at time 20."""
    ham = [
        ParsedMessage(sender="news@paypal.com", sender_name="PayPal"),
        ParsedMessage(sender="info@dhl.de"),
        ParsedMessage(sender="shop@plants.garden"),
        LIST_POST,
    ]
    spam = [ParsedMessage(sender="win@prizes.com"), ParsedMessage(sender="bob@gmail.com")]
    is_spam = np.array([False] * len(ham) + [True] * len(spam))
    keys = np.array([extract_sender_keys(item) for item in [*ham, *spam, message]], np.uint32)
    history = SenderHistory(keys[:-1], 10.0 + 10 * is_spam, is_spam)
    own_mask = detect_signals(message)
    (mask,) = history.add_signals(np.array([own_mask], np.uint64), keys[-1:], np.array([received], float))
    return decode_signals(mask) - decode_signals(own_mask)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"sender": "news@paypal.com", "sender_name": "PayPal"}, {Signal.HAM_ADDRESS, Signal.HAM_DOMAIN}),
        ({"sender": "help@mail.paypal.com"}, {Signal.HAM_DOMAIN}),
        ({"sender": "news@paypal.com", "dmarc_failed": True}, set()),
        ({"sender": "news@paypal.de", "sender_name": "PayPal"}, set()),
        ({"sender": "news@paypa1.com"}, {Signal.LOOKALIKE_DOMAIN}),
        ({"sender": "news@pay-pal.com"}, {Signal.LOOKALIKE_DOMAIN}),
        ({"sender": "news@xn--pypal-4ve.com"}, {Signal.LOOKALIKE_DOMAIN}),
        ({"sender": "news@other.com", "sender_name": "PAYPAL"}, {Signal.BORROWED_NAME}),
        ({"sender": "info@xyz.ru"}, set()),
        ({"sender": "win@prizes.com"}, {Signal.SPAM_ADDRESS, Signal.SPAM_DOMAIN}),
        ({"sender": "carol@gmail.com"}, set()),
        ({"sender": "a@deals.click"}, {Signal.UNFAMILIAR_TLD}),
        ({"sender": "a@roses.garden"}, set()),
        ({"sender": ""}, set()),
    ],
)
def test_history_signals(fields, expected):
    assert detect_history_signals(ParsedMessage(**fields)) == expected


def test_history_includes_only_earlier_mail():
    assert detect_history_signals(ParsedMessage(sender="win@prizes.com"), received=20) == set()


def test_only_a_new_thread_by_a_new_sender_on_a_known_list_is_a_first_post():
    first_post = replace(LIST_POST, sender="carol@gmail.com")
    assert detect_history_signals(first_post) == {Signal.FIRST_LIST_POST}
    assert detect_history_signals(LIST_POST) == {Signal.HAM_ADDRESS}
    assert detect_history_signals(replace(first_post, list_id="other.lists.org")) == set()
    assert detect_history_signals(replace(first_post, headers=(*LIST_POST.headers, ("references", "<1@a>")))) == set()
