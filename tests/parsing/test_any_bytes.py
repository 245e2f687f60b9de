"""Properties that hold for every input."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from imapsort.domain.parsed_message import STORED_LINKS, STORED_TEXT_CHARS, ParsedMessage, truncate_fields
from imapsort.parsing.message import parse_message

FRAGMENTS = [
    *(b"Content-Type: multipart/%b; boundary=%b\n" % pair for pair in [(b"mixed", b"a"), (b"digest", b"ab")]),
    *(
        b"Content-Type: %b\n" % media_type
        for media_type in (b"text/html", b"message/rfc822", b"text/plain; charset=utf-7")
    ),
    *(b"Content-Transfer-Encoding: %b\n" % name for name in (b"base64", b"quoted-printable")),
    *(b"\n--%b\n" % name for name in (b"a", b"a--", b"ab", b"ab--")),
    *b'From:|Subject:|=?utf-8?q?|?=|<a@b.test>|(|"|<p style=font-size:|<style>|<a href=|{|}|>|+2AA-|aGk|='.split(b"|"),
    *(b"\n", b"\n\n", b" ", b"\xe9", b"word", b"Return-Path: <>\nReceived: \xe9"),
]
messages = st.tuples(
    st.sampled_from([b"", FRAGMENTS[0] + b"\n--a\n"]),
    st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=40).map(b"".join),
).map(lambda halves: b"".join(halves).replace(b"\r", b""))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(messages)
def test_any_message_gives_a_serializable_result_for_any_line_ending(raw):
    message = parse_message(raw)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=ParsedMessage) == message
    assert parse_message(raw.replace(b"\n", b"\r\n")) == message


def test_truncate_fields_is_idempotent_and_keeps_a_short_message():
    short = parse_message(b"From: a@b.test\nAuthentication-Results: dmarc=fail\nSubject: hi\n\nsee http://c.test")
    assert truncate_fields(short) == short
    long = truncate_fields(
        parse_message(b"\n" + b"".join(b"http://c.test/%d/%b " % (n, b"x" * 400) for n in range(200)))
    )
    assert (len(long.text), len(long.links)) == (STORED_TEXT_CHARS, STORED_LINKS)
    assert truncate_fields(long) == long
