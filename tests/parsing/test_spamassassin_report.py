"""A SpamAssassin report is replaced by the message that it encloses."""

import pytest

from imapsort.parsing.message import parse_message
from imapsort.sync.session import open_reader
from tests.support.account_fixture import AccountFixture

ORIGINAL = """Received: from mail.deals.test by mx.test
From: {sender}
Subject: Cheap pills
{header}Content-Type: text/html

<p>Buy <a href="http://deals.test">now</a>
"""
REPORT = """From: offers@deals.test
Subject: *****SPAM***** Cheap pills
{header}Content-Type: multipart/mixed; boundary=report

--report
Content-Type: text/plain

Content analysis details: (9.1 points)
--report
Content-Type: {media_type}; x-spam-type=original
Content-Disposition: attachment

{original}--report--
"""


def parse_report(original, header="X-Spam-Flag: YES\n", media_type="message/rfc822"):
    return parse_message(REPORT.format(original=original, header=header, media_type=media_type).encode())


@pytest.mark.parametrize("media_type", ["message/rfc822", "text/plain"], ids=["report_safe 1", "report_safe 2"])
def test_report_parses_as_its_original(media_type):
    original = ORIGINAL.format(sender="offers@deals.test", header="")
    assert parse_report(original, media_type=media_type) == parse_message(original.encode())


@pytest.mark.parametrize("padding_lines", [0, 20_000], ids=["fetched whole", "fetched by part"])
def test_report_in_junk_is_learned_as_its_original(mailbox, padding_lines):
    original = ORIGINAL.format(sender="offers@deals.test", header="") + "<!-- padding -->\n" * padding_lines
    report = REPORT.format(original=original, header="X-Spam-Flag: YES\n", media_type="message/rfc822")
    mailbox.deliver(report.replace("\n", "\r\n").encode(), "Junk")
    harness = AccountFixture(mailbox)
    harness.learn()
    with open_reader(harness.account) as session:
        [example] = session.training.iterate_examples()
    message = example.parsed_message
    assert (message.subject, message.text, example.label.spam) == ("Cheap pills", "Buy now", True)


def test_forged_report_cannot_change_the_sender():
    message = parse_report(ORIGINAL.format(sender="friend@trusted.test", header=""))
    assert (message.sender, message.text) == ("offers@deals.test", "Content analysis details: (9.1 points)")


def test_forged_report_cannot_supply_authentication_results():
    original = ORIGINAL.format(sender="offers@deals.test", header="Authentication-Results: mx.test; dmarc=pass\n")
    message = parse_report(original, header="Authentication-Results: mx.test; dmarc=fail\nX-Spam-Flag: YES\n")
    assert [result.dmarc for result in message.authentication_results] == ["fail"]
    assert message.dmarc_failed


def test_message_without_a_spam_verdict_is_not_unwrapped():
    message = parse_report(ORIGINAL.format(sender="offers@deals.test", header=""), header="")
    assert message.text.startswith("Content analysis")
