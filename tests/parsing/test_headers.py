"""The ParsedMessage fields that come from the header."""

import pytest

from imapsort.domain.parsed_message import AuthenticationResult, ParsedMessage
from imapsort.parsing.message import derive_missing_fields, parse_message

THREAD_HEADER = """From: Ann <ann@a.test>
To: "Lee, B" <B@x.test>, c@bücher.test
Cc: d@x.test
List-Id: Users <Users.List.test>
Message-ID: <3@A.test>
In-Reply-To: <2@x.test>
References: <0@x.test> <1@x.test>
 <2@x.test>
Auto-Submitted: auto-replied
"""


def parse_header(header):
    return parse_message(f"{header.strip()}\n\nhi".encode())


def get_thread_fields(message):
    return message.list_id, message.message_id, message.referenced_ids, message.recipients, message.is_auto_submitted


def test_thread_fields():
    assert get_thread_fields(parse_header(THREAD_HEADER)) == (
        "users.list.test",
        "3@A.test",
        ("2@x.test", "1@x.test", "0@x.test"),
        ("b@x.test", "c@xn--bcher-kva.test", "d@x.test"),
        True,
    )


def test_thread_fields_are_derived_for_a_format_1_message():
    message = parse_header(THREAD_HEADER)
    derived = derive_missing_fields(ParsedMessage(headers=message.headers))
    assert get_thread_fields(derived) == get_thread_fields(message)
    assert (derived.authentication_results, derived.is_resent) == (None, None)


@pytest.mark.parametrize(
    ("header", "is_auto_submitted", "is_resent"),
    [
        ("Auto-Submitted: No (typed)", False, False),
        ("Precedence: bulk", False, False),
        ("Precedence: auto_reply", True, False),
        ("X-Autoreply: yes", True, False),
        ("Content-Type: multipart/report; report-type=disposition-notification", True, False),
        ("Resent-From: me@b.test", False, True),
    ],
)
def test_automatic_and_redirected_mail(header, is_auto_submitted, is_resent):
    message = parse_header(header)
    assert (message.is_auto_submitted, message.is_resent) == (is_auto_submitted, is_resent)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Return-Path: <SRS0=ab=CD=a.test=ann@forward.test>", True),
        ("Return-Path: <me+caf_=me=b.test@gmail.com>", True),
        ("X-Forwarded-To: me@b.test", True),
        ("Return-Path: <srs@a.test>", False),
    ],
)
def test_forwarded_mail(header, expected):
    assert parse_header(header).is_forwarded is expected


def test_authentication_results_are_in_header_order():
    message = parse_header("""
Authentication-Results: MX.test 1; dkim=pass (2048-bit; ok) header.i=@A.test header.b="x;y";
 dkim=fail header.d=b.test; dkim=pass header.d=c.test; spf=none smtp.helo=h.test;
 spf=pass (of x (y) dmarc=fail) smtp.mailfrom="u=v@bounce.a.test"; arc=pass; dmarc=pass header.from=a.test
Authentication-Results: spf=softfail (sender IP is 192.0.2.1) smtp.mailfrom=e.test;dmarc=fail action=none
Authentication-Results: other.test; none
DKIM-Signature: v=1; bh=xd=; d=A.test; s=1
Return-Path: <u@bounce.a.test>""")
    assert message.authentication_results == (
        AuthenticationResult("mx.test", "pass", "pass", "pass", ("a.test", "c.test"), "bounce.a.test", "a.test"),
        AuthenticationResult(dmarc="fail", spf="softfail", spf_domain="e.test"),
        AuthenticationResult("other.test"),
    )
    assert (message.signature_domains, message.return_path_domain) == (("a.test",), "bounce.a.test")


@pytest.mark.parametrize(
    "clause", ['spf=pass smtp.mailfrom="x;dmarc=pass"@evil.test', "spf=pass (" + "(" * 9 + ")" * 9 + "; dmarc=pass)"]
)
def test_text_that_the_sender_controls_cannot_add_a_result(clause):
    message = parse_header(f"Authentication-Results: mx.test; {clause}; dmarc=fail")
    assert message.authentication_results[0].dmarc == "fail"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Authentication-Results: mx.test; spf=pass;\n\tdmarc=fail (p=NONE) header.from=a.test", True),
        ("Authentication-Results: spf=pass smtp.mailfrom=a.test;DMARC = FAIL action=none", True),
        ("Authentication-Results: a; dmarc=pass\nAuthentication-Results: b; dmarc=fail", True),
        ("Authentication-Results: mx.test; arc=pass (i=1 dmarc=fail); dmarc=pass", False),
        ("ARC-Authentication-Results: i=1; mx.test; dmarc=fail", False),
        ("Content-Type: message/rfc822\n\nAuthentication-Results: a; dmarc=fail", False),
    ],
)
def test_dmarc_failure(header, expected):
    assert parse_header(header).dmarc_failed is expected


@pytest.mark.parametrize(
    "template",
    ["Received: by filter\nReturn-Path: <a@a.test>\n{}", "{}\nReturn-Path: <a@a.test>", "{}"],
    ids=["Return-Path above", "Return-Path below (Microsoft)", "no Return-Path"],
)
def test_received_hops(template):
    hops = "Received: from B by C id 42; Tue, 5 Jan 2027\nReceived: from A\n\tby B; Tue, 5 Jan 2027"
    assert parse_header(template.format(hops)).route == ("from b by c", "from a by b")
