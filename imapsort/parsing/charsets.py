"""Converts bytes to text: bodies by their declared charset, and header values with RFC 2047 encoded words.

An undecoded header value is a `str` in which each non-ASCII byte is a lone surrogate (see `to_raw_text`).
"""

import binascii
import re
from functools import lru_cache
from itertools import groupby

from w3lib.encoding import html_to_unicode, resolve_encoding

ENCODED_WORD = r"=\?([^?\s]{1,60})\?([bBqQ])\?([^?]*)\?="
_ENCODED_WORD = re.compile(ENCODED_WORD)
_ENCODED_WORD_RUN = re.compile(rf"{ENCODED_WORD}(?:\s*{ENCODED_WORD})*")


def decode_text(data: bytes, charset: str = "") -> str:
    """Decode `data` as a browser does: by its BOM, `charset`, its <meta> element or its content, in that order."""
    return html_to_unicode(_format_content_type(charset), data)[1]


@lru_cache(maxsize=256)
def _format_content_type(charset: str) -> str | None:
    # us-ascii is MIME's default, and declares nothing about 8-bit bytes. "replacement" would erase the text.
    if charset in ("us-ascii", "ascii") or resolve_encoding(charset) == "replacement":
        return None
    return f"text/plain; charset={charset}"


def get_header_charset(body_charset: str) -> str:
    """Return the charset that `body_charset` implies for raw 8-bit header values, or "" if it implies none."""
    # Mailers write these two labels whatever the header holds, and no header is in UTF-16.
    is_implied = resolve_encoding(body_charset) not in ("utf-8", "cp1252", "utf-16-le", "utf-16-be")
    return body_charset if is_implied else ""


def to_raw_text(data: bytes) -> str:
    return data.decode("ascii", "surrogateescape")


def to_raw_bytes(text: str) -> bytes:
    return text.encode("ascii", "surrogateescape")


def decode_raw_text(text: str, charset: str = "") -> str:
    """Decode the 8-bit bytes of an undecoded header value, and leave encoded words as they are."""
    if text.isascii():
        return text
    # Without a terminator, a final Latin-1 letter is indistinguishable from truncated UTF-8.
    return decode_text(to_raw_bytes(text) + b"\n", charset).removesuffix("\n")


def decode_header_value(value: str, charset: str = "") -> str:
    """Decode the encoded words of an undecoded header value, and by `charset` any 8-bit bytes between them."""
    if "=?" not in value:
        return value if value.isascii() else decode_raw_text(value, charset)
    pieces: list[str] = []
    offset = 0
    for run in _ENCODED_WORD_RUN.finditer(value):
        pieces += decode_raw_text(value[offset : run.start()], charset), _decode_encoded_words(run[0])
        offset = run.end()
    return "".join(pieces) + decode_raw_text(value[offset:], charset)


def _decode_encoded_words(run: str) -> str:
    # Senders split a multi-byte character across adjacent words, so their bytes are joined before decoding.
    words_by_charset = groupby(_ENCODED_WORD.findall(run), key=lambda word: word[0].partition("*")[0].lower())
    return "".join(
        decode_text(_join_payloads([_decode_payload(*word[1:]) for word in words]), decode_raw_text(charset))
        for charset, words in words_by_charset
    )


def _join_payloads(payloads: list[bytes]) -> bytes:
    # Each ISO-2022-JP word ends by selecting ASCII, and two consecutive escape sequences are a decoding error.
    return b"".join(payloads).replace(b"\x1b(B\x1b", b"\x1b")


def _decode_payload(encoding: str, payload: str) -> bytes:
    data = to_raw_bytes(payload)
    if encoding in "qQ":
        return binascii.a2b_qp(data, header=True)
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:
        return data
