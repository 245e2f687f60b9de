import email
import email.policy

from tests.support.account_fixture import FLAGGED, SEEN, AccountFixture


def list_digests(harness):
    raws = [raw for raw, _ in harness.mailbox.take_snapshot()["INBOX"] if b"imapsort.invalid" in raw]
    return [email.message_from_bytes(raw, policy=email.policy.default) for raw in raws]


def test_digest_is_sent_once_per_period_and_only_after_moves(any_harness):
    any_harness.settings["digest"] = "daily"
    for days, new_spam, expected in ((0, "", 0), (0, "first", 1), (0.5, "second", 1), (1.1, "", 2), (5, "", 2)):
        any_harness.days_ahead = days
        if new_spam:
            any_harness.deliver_spam(new_spam)
        any_harness.run()
        assert len(list_digests(any_harness)) == expected
    mentions = [
        (": first" in item.get_content(), ": second" in item.get_content()) for item in list_digests(any_harness)
    ]
    assert sorted(mentions) == [(False, True), (True, False)]


def test_digest_is_ordered_by_ascending_score(harness):
    harness.settings["digest"] = "weekly"
    for number in range(5):
        harness.deliver_spam(f"spam {number}")
    harness.run()
    text = list_digests(harness)[0].get_content()
    scores = [harness.get_record(line[9:]).decision.score for line in text.splitlines() if line.startswith("Subject: ")]
    assert len(scores) == 5 and scores == sorted(scores)


def test_digest_is_never_classified_or_trained_on_but_a_forgery_is(harness):
    harness.settings |= {"digest": "daily", "blocked_senders": ("@localhost",)}
    harness.deliver_spam("spam")
    harness.run()
    subject, examples = "Quarantine: 1 new message", harness.get_examples()
    harness.mailbox.unflag(*harness.locate(subject), "$NotJunk")
    harness.mailbox.reset_uidvalidity()
    harness.run()
    harness.flag(subject, SEEN, FLAGGED)
    harness.learn()
    assert (harness.find_folders(subject), harness.get_examples()) == (["INBOX"], examples)
    forgery = list_digests(harness)[0].as_bytes().replace(b"The least", b"Buy pills. The least")
    harness.move_message(subject, "Junk")
    harness.mailbox.deliver(forgery)
    harness.run()
    assert (harness.find_folders(subject), harness.get_examples()) == (["Junk", "Quarantine"], examples)


def test_second_installation_ignores_the_digest(harness):
    desktop = AccountFixture(harness.mailbox, name="desktop", blocked_senders=("@localhost",))
    desktop.learn()
    harness.settings["digest"] = "daily"
    harness.deliver_spam("spam")
    harness.run()
    desktop.run()
    harness.flag("Quarantine: 1 new message", SEEN)
    desktop.days_ahead = 3
    desktop.run()
    assert (harness.find_folders("Quarantine: 1 new message"), desktop.get_label("Quarantine: 1 new message")) == (
        ["INBOX"],
        None,
    )


def test_digest_escapes_links_and_control_characters(harness):
    harness.settings |= {"digest": "daily", "blocked_senders": ("@pest.example",)}
    subject = b"=?utf-8?q?<b>Go</b>_to_https://evil.example/=0D=0ABcc:_x=1B[2J=E2=80=AE?="
    harness.mailbox.deliver(b"From: a@pest.example\nSubject: " + subject + b"\n\nText")
    harness.run()
    (digest,) = list_digests(harness)
    text = digest.get_content()
    assert digest.get_content_type() == "text/plain" and "Bcc" not in digest
    assert "<b>Go</b> to https[:]//evil[.]example/" in text
    assert not any(fragment in text for fragment in ("\nBcc", "\x1b", "\u202e"))


def test_digest_lists_filed_mail_with_reasons(harness):
    harness.mailbox.create("Receipts")
    harness.settings |= {"digest": "daily", "sort_folders": ("Receipts",), "folder_presets": {"receipts": "Receipts"}}
    harness.mailbox.deliver(harness.mail.build_receipt(7))
    harness.deliver_spam("spam")
    harness.run()
    (digest,) = list_digests(harness)
    assert digest["Subject"] == "Quarantine: 1 new message. Filed: 1 new message"
    for expected in ("look like spam", "filed 1 message in Receipts", "Harbour Books <orders@books[.]example>"):
        assert expected in digest.get_content()
