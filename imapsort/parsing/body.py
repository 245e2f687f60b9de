"""Selects the MIME parts that a mail client displays, and extracts their text."""

import re

from msgspec.structs import replace

from imapsort.parsing.charsets import decode_text
from imapsort.parsing.limits import MAX_HTML_TAGS, MAX_LINKS, MAX_MESSAGE_BYTES, MAX_TEXT_BYTES
from imapsort.parsing.part import Part
from imapsort.parsing.text import PartText, parse_calendar, parse_plain_text
lazy from imapsort.parsing.html import parse_html

_HTML = "text/html"
_CALENDAR = "text/calendar"
_PLAIN = "text/plain"
# An attachment is opened by its extension, whatever media type it declares.
_FORMATS_BY_EXTENSION = frozendict(htm=_HTML, html=_HTML, shtml=_HTML, xhtml=_HTML, svg=_HTML, ics=_CALENDAR)
_FORMATS_BY_MEDIA_TYPE = frozendict(
    {_HTML: _HTML, "application/xhtml+xml": _HTML, _CALENDAR: _CALENDAR, "application/ics": _CALENDAR}
)
_NON_WHITESPACE = re.compile(rb"\S")
_DATA_URL_PAYLOAD = re.compile(rb";base64,[A-Za-z0-9+/=\r\n]{1000,}+")


def extract_body(root: Part) -> PartText:
    """Return the displayed parts' content, followed by that of invitations and HTML attachments."""
    reader = _PartReader()
    displayed_parts = _select_displayed_parts(root)
    contents = [reader.read_part(part) for part in displayed_parts]
    if not root.children and contents:
        return replace(contents[0], links=tuple(dict.fromkeys(contents[0].links))[:MAX_LINKS])
    has_displayed_text = any(content.text.strip() for content in contents)
    displayed_ids = set(map(id, displayed_parts))
    for part in root.walk():
        if id(part) in displayed_ids or not (text_format := _get_text_format(part)):
            continue
        is_attached_html = text_format == _HTML and (part.headers.is_attachment or part.headers.file_name)
        if text_format == _CALENDAR or is_attached_html or not displayed_parts:
            contents.append(reader.read_part(part))
        elif not has_displayed_text:
            # An alternative to an image-only HTML part is never displayed, so it may be a decoy.
            content = reader.read_part(part)
            contents.append(PartText(hidden_text=content.text, links=content.links))
    return PartText(
        text="\n\n".join([content.text for content in contents]),
        hidden_text="\n\n".join([content.hidden_text for content in contents]),
        links=tuple(dict.fromkeys([link for content in contents for link in content.links]))[:MAX_LINKS],
        image_count=sum([content.image_count for content in contents]),
    )


def _select_displayed_parts(part: Part) -> list[Part]:
    if not part.children:
        return [part] if _get_text_format(part) else []
    branches = [_select_displayed_parts(child) for child in part.children if not child.headers.is_attachment]
    if part.headers.media_type == "multipart/alternative":
        # Clients display the last HTML alternative. They differ between plain-text ones, so all of those count.
        branches = _filter_branches(branches, _HTML)[-1:] or _filter_branches(branches, _PLAIN) or branches
    return [leaf for branch in branches for leaf in branch]


def _filter_branches(branches: list[list[Part]], media_type: str) -> list[list[Part]]:
    return [branch for branch in branches if any(leaf.headers.media_type == media_type for leaf in branch)]


def _get_text_format(part: Part) -> str:
    """Return _HTML, _CALENDAR or _PLAIN, or "" if the part is binary or blank."""
    headers = part.headers
    text_format = _FORMATS_BY_MEDIA_TYPE.get(headers.media_type) or _FORMATS_BY_EXTENSION.get(headers.extension, "")
    # Clients display a multipart without any delimiter as text.
    if not text_format and headers.media_type.startswith(("text/", "multipart/")):
        text_format = _PLAIN
    return text_format if text_format and _NON_WHITESPACE.search(part.encoded_body) else ""


class _PartReader:
    """Decodes parts within the byte and tag limits that they share."""

    def __init__(self) -> None:
        self._remaining_bytes = MAX_TEXT_BYTES
        self._remaining_tags = MAX_HTML_TAGS

    def read_part(self, part: Part) -> PartText:
        text_format = _get_text_format(part)
        max_bytes = self._remaining_bytes // 2  # A long decoy cannot displace the part after it.
        if text_format == _HTML:
            # Images embedded as data: URLs do not count against the limit.
            data = _DATA_URL_PAYLOAD.sub(b";base64,", part.decode_body(MAX_MESSAGE_BYTES))[:max_bytes]
        else:
            data = part.decode_body(max_bytes)
        self._remaining_bytes -= len(data)
        source = decode_text(data, part.headers.charset)
        if text_format == _HTML:
            return parse_html(*self._take_tags(source))
        return parse_calendar(source) if text_format == _CALENDAR else parse_plain_text(source)

    def _take_tags(self, source: str) -> tuple[str, int]:
        """Return the start of `source` that is within the tag limit, and its tag count."""
        tag_count = source.count("<")
        if tag_count > self._remaining_tags:
            tag_count = self._remaining_tags
            source = source[: -len(source.split("<", tag_count + 1)[-1]) - 1]
        self._remaining_tags -= tag_count
        return source, tag_count
