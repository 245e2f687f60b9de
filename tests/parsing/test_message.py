"""Headers, charsets and MIME structure, valid and damaged."""

import base64

import msgspec
import pytest

from imapsort.parsing.limits import MAX_FIELD_BYTES, MAX_PARTS, MAX_TEXT_CHARS
from imapsort.parsing.message import parse_message

BASE64 = b"Content-Transfer-Encoding: base64\n\n"
QUOTED_PRINTABLE = b"Content-Transfer-Encoding: quoted-printable\n\n"
HTML = b"Content-Type: text/html\n\n"
IMAGE = b'Content-Type: image/png; name="Logo.PNG"\n' + BASE64
INVITATION = b'BEGIN:VEVENT\nUID:1\nSUMMARY;ALTREP="cid:a":Lunch\nDESCRIPTION:At one\\,\\nout\n side\nEND:VEVENT'


def build_multipart(*parts, subtype=b"mixed", boundary=b"b", closed=True):
    body = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts) + (b"--%b--\n" % boundary if closed else b"")
    return b'Content-Type: multipart/%b; boundary="%b"\n\n%b' % (subtype, boundary, body)


def build_text_part(charset, data):
    return b"Content-Type: text/plain; charset=%b\n\n%b" % (charset, data)


TEXT_CASES = {
    "empty": (b"", ""),
    "byte-order mark": (b"\xef\xbb\xbf" + HTML + b"<p>hi", "hi"),
    "UTF-8 undeclared": ("\ncafé".encode(), "café"),
    "Latin-1 undeclared": (b"\ncaf\xe9 noir", "café noir"),
    "KOI8-R": (build_text_part(b"koi8-r", "привет".encode("koi8-r")), "привет"),
    "GBK labelled GB2312": (build_text_part(b"gb2312", "朱镕基".encode("gbk")), "朱镕基"),
    "windows-874": (build_text_part(b"windows-874", "สวัสดี".encode("cp874")), "สวัสดี"),
    "ISO-2022-JP": (build_text_part(b'"ISO-2022-JP"', "こんにちは".encode("iso-2022-jp")), "こんにちは"),
    "UTF-7 keeps its ASCII text": (build_text_part(b"utf-7", b"hello"), "hello"),
    "label that browsers blank out": (build_text_part(b"iso-2022-cn", b"hello"), "hello"),
    "one bad byte": (build_text_part(b"utf-8", b"caf\xc3\xa9 \xff ok"), "café \ufffd ok"),
    "UTF-8 labelled us-ascii": (build_text_part(b"us-ascii", "Ms Müller".encode()), "Ms Müller"),
    "Big5 labelled us-ascii": (build_text_part(b"us-ascii", "請確認發票的內容".encode("big5")), "請確認發票的內容"),
    "meta charset": (HTML + '<meta charset="koi8-r"><p>да'.encode("koi8-r"), "да"),
    "MIME charset overrides meta": (
        b"Content-Type: text/html; charset=utf-8\n\n" + "<meta charset=koi8-r>да".encode(),
        "да",
    ),
    "unknown multipart subtype": (build_multipart(b"\none", HTML + b"two", subtype=b"x-odd!"), "one two"),
    "multipart without a subtype": (b"Content-Type: multipart; boundary=b\n\n--b\n" + BASE64 + b"aGk=", "hi"),
    "spaces in the media type": (b"Content-Type: Multipart / Mixed; boundary=b\n\n--b\n" + BASE64 + b"aGk=", "hi"),
    "HTML attachment beside a body": (
        build_multipart(b"\nsee", b"Content-Disposition: attachment\n" + HTML + b"<p>this"),
        "see this",
    ),
    "HTML attachment of another type": (
        build_multipart(b"\nsee", b"Content-Type: application/octet-stream; name=a.HTM\n\n<p>this"),
        "see this",
    ),
    "invitation": (
        build_multipart(b"\nmeet", b"Content-Type: text/calendar\n\n" + INVITATION, subtype=b"alternative"),
        "meet Lunch At one, outside",
    ),
    "unknown charset": (build_text_part(b"x-none", "café".encode()), "café"),
    "charset hex": (build_text_part(b"hex", b"hello"), "hello"),
    "charset punycode": (build_text_part(b"punycode", b"hello-x"), "hello-x"),
    "base64 with junk": (BASE64 + b"aGVs!!*bG8=", "hello"),
    "base64 with a list footer": (BASE64 + b"aGVsbG8h\n-- \nthe list", "hello! -- the list"),
    "base64 padded on each line": (BASE64 + b"aGk=\naGk=\n", "hihi"),
    "base64 cut after one character": (BASE64 + b"aGVsbG8hI", "hello!"),
    "base64 cut after two": (BASE64 + b"aGVsbG8hIQ", "hello!!"),
    "base64 cut after three": (BASE64 + b"aGVsbG8hISE", "hello!!!"),
    "encoding with a comment": (b"Content-Transfer-Encoding: BASE64 (x)\n\naGk=", "hi"),
    "bad quoted-printable": (QUOTED_PRINTABLE + b"a=zz b= \nc=\nd=21", "a=zz bcd!"),
    "raw bytes in quoted-printable": (build_multipart(QUOTED_PRINTABLE + "café".encode()), "café"),
    "no blank line": (b"Subject: a\nhello there\nhttp://x.test\n\nmore", "hello there http://x.test more"),
    "leading space": (b" Subject: a\nTo: b@c.test\n\nhello", "hello"),
    "junk header line": (b"Subject: a\njunk line\n" + BASE64 + b"aGk=", "hi"),
    "no subtype": (b"Content-Type: text\n\nhello", "hello"),
    "no semicolon": (b"Content-Type: text/html charset=latin1\n\n<p>caf\xe9", "café"),
    "no boundary parameter": (b"Content-Type: multipart/mixed\n\nhello", "hello"),
    "boundary never seen": (b"Content-Type: multipart/mixed; boundary=b\n\nhello", "hello"),
    "only a closing boundary": (b"Content-Type: multipart/mixed; boundary=b\n\nhello\n--b--\nyou", "hello --b-- you"),
    "no closing boundary": (build_multipart(b"\none", b"\ntwo", closed=False), "one two"),
    "inner part left open": (
        build_multipart(build_multipart(b"\none", boundary=b"c", closed=False), b"\ntwo"),
        "one two",
    ),
    "boundary that extends its parent's": (
        build_multipart(build_multipart(b"\none", boundary=b"b2"), b"\ntwo"),
        "one two",
    ),
    "boundary used twice": (build_multipart(build_multipart(b"\none")), "one"),
    "line that starts like a delimiter": (build_multipart(b"\none\n--by the way\ntwo"), "one --by the way two"),
    "boundary in pieces": (b"Content-Type: multipart/mixed; boundary*0=a; boundary*1=b\n\n--ab\n\nhi\n--ab--", "hi"),
    "part without a header": (build_multipart(b"hello there"), "hello there"),
    "corrupt attachment": (build_multipart(b"\nhello", IMAGE + b"!a"), "hello"),
    "attachment only": (IMAGE + b"aGk=", ""),
    "HTML as the only attachment": (build_multipart(b"Content-Disposition: attachment\n" + HTML + b"<p>hi"), "hi"),
    "text attachment beside a body": (build_multipart(b"\nhi", b"Content-Disposition: attachment\n\nlog"), "hi"),
    "forwarded": (build_multipart(b"\nsee", b"Content-Type: message/rfc822\n\nSubject: x\n\nthis"), "see this"),
    "digest": (build_multipart(b"\nSubject: x\n\none", b"\nSubject: y\n\ntwo", subtype=b"digest"), "one two"),
    "decoy plain version": (build_multipart(b"\nProject Heron", HTML + b"pills", subtype=b"alternative"), "pills"),
    "decoy placed last": (build_multipart(HTML + b"pills", b"\nProject Heron", subtype=b"alternative"), "pills"),
    "decoy behind an image": (build_multipart(b"\nProject Heron", HTML + b"<img src=a>", subtype=b"alternative"), ""),
    "calendar version": (
        build_multipart(b"\nmeet", b"Content-Type: text/calendar\n\nBEGIN", subtype=b"alternative"),
        "meet",
    ),
}


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("case", TEXT_CASES)
def test_text(case, line_ending):
    raw, text = TEXT_CASES[case]
    assert parse_message(raw.replace(b"\n", line_ending)).text == text


@pytest.mark.parametrize(
    ("value", "subject"),
    [
        (b"one\n\ttwo", "one two"),
        ("café".encode(), "café"),
        (b"=?utf-8?q?a_b?=\n =?UTF-8?B?Yw?= d", "a bc d"),
        (b"=?utf-8?q?caf=C3?= =?utf-8?q?=A9?=", "café"),
        (b"=?iso-8859-1?Q?Fr\xf6sche?=", "Frösche"),
        (b"=?koi8-r*ru?b?xME=?=", "да"),
        (b"=?utf-8?q?a=0Ab?=", "a b"),
        (b"caf\xe9", "café"),
        (b"Gr\xfc\xdfe =?utf-8?q?caf=C3=A9?=", "Grüße café"),
        ("Grüße =?iso-8859-1?q?caf=E9?=".encode(), "Grüße café"),
        (b"=?iso-2022-jp?b?GyRCJDMbKEI=?= =?iso-2022-jp?b?GyRCJHMbKEI=?=", "こん"),
    ],
)
def test_subject(value, subject):
    assert parse_message(b"subject: " + value + b"\n\n").subject == subject


def test_fields_added_by_a_provider_or_client_are_ignored():
    sender_fields = [b"From: Ann <ann@a.test>\n", b"Subject: Lunch\n", b"To: me@b.test\n"]
    added_fields = b"X-Spam-Flag: YES\nX-Filter: a\n\tSubject: b\nStatus: RO\n" * 100
    expected = parse_message(b"".join(sender_fields) + b"\nhi")
    assert expected.headers == (("from", "Ann <ann@a.test>"), ("subject", "Lunch"), ("to", "me@b.test"))
    assert parse_message(added_fields + added_fields.join(sender_fields) + added_fields + b"\nhi") == expected


def test_parts_are_summarized_regardless_of_attachment_content():
    message = parse_message(build_multipart(build_text_part(b"UTF-8", b"hi"), IMAGE + b"aGk="))
    assert message.parts == ("multipart/mixed", "text/plain utf-8", "image/png base64 .png")
    assert parse_message(build_multipart(build_text_part(b"UTF-8", b"hi"), IMAGE, closed=False)) == message


@pytest.mark.parametrize(("subject_charset", "body_charset"), [("gbk", b"gbk"), ("utf-8", b"iso-8859-1")])
def test_raw_subject_beside_a_declared_body_charset(subject_charset, body_charset):
    raw = "Subject: 发票 42\n".encode(subject_charset) + build_multipart(build_text_part(body_charset, b"hi"))
    assert parse_message(raw).subject == "发票 42"


@pytest.mark.parametrize(
    "parameters",
    [
        b'filename="=?utf-8?q?r=C3=A9.pdf?="',
        b"filename=x; filename*=iso-8859-1''r%E9.pdf",
        b"filename*0*=utf-8''r%C3%A9; filename*1=.pdf",
    ],
)
def test_attachment_name(parameters):
    raw = build_multipart(b"\nhi", b"Content-Disposition: attachment; %b\n\nx" % parameters)
    assert parse_message(raw).attachment_names == ("ré.pdf",)


@pytest.mark.parametrize(("header", "encode"), [(b"\n", bytes), (BASE64, base64.encodebytes)])
def test_text_after_a_large_data_url_is_read(header, encode):
    html = b'<img src="data:image/png;base64,%b"><p>after' % base64.encodebytes(bytes(5_000_000))
    message = parse_message(b"Content-Type: text/html\n" + header + encode(html))
    assert (message.text, message.image_count) == ("after", 1)


def test_links_in_plain_text():
    links = parse_message(b"\nSee <https://a.test/x?y=1>, HTTP://www.b.test. Or (www.c.test), not ann@www.d.test").links
    assert links == (("https://a.test/x?y=1", ""), ("HTTP://www.b.test", ""), ("www.c.test", ""))


def test_text_after_a_large_image_is_read():
    assert parse_message(build_multipart(IMAGE + base64.encodebytes(bytes(5_000_000)), b"\nafter")).text == "after"


def test_a_long_decoy_does_not_displace_the_html():
    assert (
        parse_message(build_multipart(b"\n" + b"decoy\n" * 900_000, HTML + b"pills", subtype=b"alternative")).text
        == "pills"
    )


def test_a_huge_message_is_read_from_its_start():
    text = parse_message(b"\nfirst " + b"word " * 9_000_000).text
    assert text.startswith("first word")
    assert len(text) == MAX_TEXT_CHARS


def test_text_under_deep_nesting_is_read():
    raw = b"\ncore"
    for depth in range(1000):
        raw = build_multipart(raw, boundary=b"%d" % depth)
    assert "core" in parse_message(raw).text


def test_parts_are_bounded():
    message = parse_message(build_multipart(*[b"\nword"] * 10_000))
    assert len(message.parts) == MAX_PARTS
    assert message.text.startswith("word word")


@pytest.mark.parametrize(
    "header",
    [
        b"Subject: " + b"=?utf-8?q?a?= " * 75_000,
        b"From: " + b"(" * 60_000,
        b"Content-Type: text/plain" + b";" * 1_000_000,
        b"To: a@b.test\n" * 80_000 + b"Cc: c@d.test",
    ],
    ids=["encoded subject", "comments", "semicolons", "repeated field"],
)
def test_a_huge_header_does_not_hide_the_body(header):
    message = parse_message(header + b"\n" + BASE64 + b"aGk=")
    assert message.text == "hi"
    assert len(msgspec.json.encode(message)) < 5 * MAX_FIELD_BYTES


def test_a_long_part_header_is_truncated_identically_for_lf_and_crlf():
    raw = build_multipart(b"".join(b"X-Line: %d\n" % number for number in range(5_000)) + b"\nhello")
    assert parse_message(raw).text.endswith("hello")
    assert parse_message(raw.replace(b"\n", b"\r\n")) == parse_message(raw)
