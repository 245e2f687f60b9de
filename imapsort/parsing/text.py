"""Extracts text and links from plain-text and iCalendar parts."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from imapsort.domain.obfuscation import remove_invisible_characters
from imapsort.parsing.limits import MAX_LINK_CHARS, MAX_LINKS, MAX_TEXT_CHARS

_URL_REMAINDER = r"[^\s<>\"]++"
_ASCII_SPACES = bytes(ord(" ") if chr(code).isspace() else code for code in range(256))
_CJK_PUNCTUATION = "[\u3000-\u303f\uff01-\uff1f]"
# Searching for the separator is many times faster than trying a scheme at each letter.
_AFTER_SCHEME = re.compile("://" + _URL_REMAINDER)
_WWW_URL = re.compile(r"www\.(?<![\w/.@-]www\.)" + _URL_REMAINDER)
_CALENDAR_PROPERTY = r'(?im)^(?:summary|description|location|comment|url)(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*)'


class PartText(Struct, frozen=True, gc=False):
    """The content of one part. White space in the texts is not yet normalized."""

    text: str = ""
    hidden_text: str = ""
    links: Sequence[tuple[str, str]] = ()
    image_count: int = 0


def normalize_whitespace(text: str) -> str:
    """Return at most MAX_TEXT_CHARS of `text`, with single spaces between words and no invisible characters."""
    return collapse_whitespace(remove_invisible_characters(text))


def collapse_whitespace(text: str) -> str:
    if text.isascii() and len(text) <= MAX_TEXT_CHARS:
        # Splitting only at the wider gaps creates far fewer strings than splitting into words.
        return " ".join(filter(None, map(str.strip, text.encode().translate(_ASCII_SPACES).decode().split("  "))))
    return " ".join(text.split(None, MAX_TEXT_CHARS))[:MAX_TEXT_CHARS]


def parse_plain_text(text: str) -> PartText:
    text = remove_invisible_characters(text)
    return PartText(text, links=find_text_links(text))


def parse_calendar(source: str) -> PartText:
    """Extract the iCalendar (RFC 5545) properties that a mail client displays for an invitation."""
    unfolded = re.sub(r"\r?\n[ \t]", "", source[:MAX_TEXT_CHARS])
    text = "\n".join(dict.fromkeys(re.findall(_CALENDAR_PROPERTY, unfolded)))
    return parse_plain_text(re.sub(r"\\(.)", lambda escape: "\n" if escape[1] in "nN" else escape[1], text))


def find_text_links(text: str) -> list[tuple[str, str]]:
    """Return the URLs that mail clients turn into links, each with an empty label."""
    text = text[:MAX_TEXT_CHARS]
    urls = []
    for match in islice(_AFTER_SCHEME.finditer(text), MAX_LINKS):
        prefix = text[max(0, match.start() - len("https")) : match.start()]
        for scheme in ("http", "https", "ftp"):
            if prefix.lower().endswith(scheme):
                urls.append(prefix[-len(scheme) :] + match[0])
                break
    urls += _WWW_URL.findall(text)[:MAX_LINKS]
    return [(_trim_url(url[:MAX_LINK_CHARS]), "") for url in urls]


def _trim_url(url: str) -> str:
    """Remove the punctuation of the surrounding sentence."""
    if not url.isascii():
        url = re.split(_CJK_PUNCTUATION, url, maxsplit=1)[0]
    return url.rstrip(".,;:!?)]'")
