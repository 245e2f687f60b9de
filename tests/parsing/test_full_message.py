"""The whole-message view."""

import base64

import pytest

from imapsort.parsing.full_message import Attachment, Link, parse_full_message

MESSAGE = """Received: from relay.test by mx.test; Tue, 5 Jan 2021 10:00:01 +0000
Received: from origin.test by relay.test; Tue, 5 Jan 2021 10:00:00 +0000
Return-Path: <bounce@evil.test>
From: "bank@bank.test" <x@evil.test>
Reply-To: other@evil.test
Subject: =?utf-8?q?Alert=1B[31m?=
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html; charset=utf-8

<p>First
   paragraph</p><script>run()</script><p hidden>secret<p>{body}<a href="https://bаnk.test/">bank.test</a>
--b
Content-Type: application/pdf
Content-Disposition: attachment; filename*=utf-8''r%C3%A9sum%C3%A9.pdf
Content-Transfer-Encoding: base64

{attachment}
"""


@pytest.mark.parametrize("size_bytes", [10, 500_000])
def test_view_has_text_links_attachments_and_hops(size_bytes):
    raw = MESSAGE.format(body="word " * 1_000, attachment=base64.b64encode(bytes(size_bytes)).decode()).encode()
    message = parse_full_message(raw)
    assert message.text == "First paragraph\n" + "word " * 1_000 + "bank.test"
    assert (message.subject, message.hidden_text) == ("Alert [31m", "secret")
    assert (message.sender, message.reply_to) == ("x@evil.test", "other@evil.test")
    assert message.return_path == "bounce@evil.test"
    assert message.links == (Link("https://bаnk.test/", "bank.test", "xn--bnk-6cd.test"),)
    assert message.attachments == (Attachment("résumé.pdf", "application/pdf", size_bytes),)
    assert [hop.from_host for hop in message.received_hops] == ["origin.test", "relay.test"]


def test_defects_are_reported_without_logging_mail_text(caplog):
    message = parse_full_message(MESSAGE.replace("Jan", "private").encode())
    assert {"CloseBoundaryNotFoundDefect", "DateHeaderDefect"} <= set(message.defects)
    assert "private" not in caplog.text


def test_structure_that_mail_parser_rejects_still_has_a_view():
    message = parse_full_message(b"Subject: deep\n" + b"Content-Type: message/rfc822\n\n" * 3_000)
    assert (message.subject, message.defects) == ("deep", ("UnparsableMessage",))
