"""The behaviour of an account whose own mail says nothing about the message. The messages are model-written."""

import pytest

from imapsort.classifier.svm import base_model
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from tests.classifier.sample_mail import build_examples, fit_classifier

SPAM = [
    ParsedMessage(
        subject="URGENT RESPONSE NEEDED",
        text="Dear friend, I am the attorney of a late client who left a fund of $8.5 million in our bank. I need your "
        "assistance to transfer this fund as next of kin. Kindly send your full name and phone number.",
    ),
    ParsedMessage(
        subject="Your cloud storage is full: photos will be deleted",
        text="Your payment failed and your account has been blocked. Your photos and videos will be deleted today. "
        "Click here to update your payment details immediately.",
    ),
]
HAM = [
    ParsedMessage(
        subject="Choose a new password",
        text="Somebody asked to reset the password of your account. The link below is valid for one hour. If that "
        "was not you, you can ignore this message.",
    ),
    ParsedMessage(subject="Your order has shipped", text="Thanks for your order. Your parcel will arrive on Tuesday."),
    ParsedMessage(subject="Ihre Bestellung", text="Vielen Dank für Ihre Bestellung. Wir versenden sie am Montag."),
    ParsedMessage(subject="Привет", text="Как дела? Увидимся завтра."),
    # Neither the base model nor the account has any mail in these languages.
    ParsedMessage(subject="Καλημέρα", text="Θα τα πούμε αύριο στο σπίτι της γιαγιάς. Φέρε και το βιβλίο."),
    ParsedMessage(subject="สวัสดี", text="พรุ่งนี้เจอกันที่ร้านกาแฟนะ"),
    ParsedMessage(subject="Huomenna", text="Nähdäänkö huomenna kirjastolla? Otan eväät mukaan."),
    ParsedMessage(attachment_names=("IMG_2041.jpg",), parts=("multipart/mixed", "image/jpeg base64 .jpg")),
    ParsedMessage(),
]


@pytest.fixture(scope="module", params=[0, 10, 150], ids=lambda count: f"{count} spam")
def classifier(request):
    examples = build_examples()
    spam = [example for example in examples if example.label.spam][: request.param]
    return fit_classifier([example for example in examples if not example.label.spam] + spam)


@pytest.mark.parametrize("message", SPAM, ids=lambda message: message.subject)
def test_common_spam_is_caught(classifier, message):
    assert classifier.classify_messages([message])[0].spam


@pytest.mark.parametrize("message", HAM, ids=range(len(HAM)))
def test_unfamiliar_ham_is_kept(classifier, message):
    assert not classifier.classify_messages([message])[0].spam


def test_the_base_model_is_smaller_than_5_mb():
    assert base_model.BASE_MODEL_PATH.stat().st_size < 5_000_000


@pytest.mark.parametrize("content", [None, b"", b"corrupt"])
def test_a_missing_or_corrupt_base_model_is_reported(tmp_path, monkeypatch, content):
    path = tmp_path / "base_model.bin"
    if content is not None:
        path.write_bytes(content)
    monkeypatch.setattr(base_model, "BASE_MODEL_PATH", path)
    with pytest.raises(ImapsortError, match="Reinstall"):
        base_model.load_base_model()
