"""The whole-message view, for display. Every value is untrusted plain text that the caller must escape.

mail-parser reads the Received fields and reports defects. Text and links come from the scoring path's parser, so the
view shows what the classifier read.
"""

import logging
import re
from contextlib import suppress
from typing import Any, NamedTuple

lazy import mailparser
lazy from mailparser.exceptions import MailParserError

from imapsort.domain.addresses import get_url_host
from imapsort.domain.obfuscation import remove_invisible_characters
from imapsort.domain.parsed_message import AuthenticationResult
from imapsort.parsing.addresses import parse_mailboxes
from imapsort.parsing.body import extract_body
from imapsort.parsing.charsets import decode_header_value, to_raw_bytes
from imapsort.parsing.headers import parse_fields
from imapsort.parsing.limits import MAX_MESSAGE_BYTES
from imapsort.parsing.message import build_messages, parse_message_tree
from imapsort.parsing.part import Part
from imapsort.parsing.text import normalize_whitespace

_CONTROL_CHARACTER = r"[\0-\x08\x0b-\x1f\x7f-\x9f]"
_ANALYZED_FIELDS = frozenset({"received", "return-path", "from", "sender", "reply-to", "date", "message-id"})
_MAX_ANALYZED_FIELDS = 50
_MAX_ANALYZED_BYTES = 128 * 1024

# mail-parser's warnings quote header values, which must not reach a log.
logging.getLogger("mailparser").propagate = False
logging.getLogger("mailparser").addHandler(logging.NullHandler())


class Attachment(NamedTuple):
    name: str
    media_type: str
    size_bytes: int  # 0 if `raw` omits the attachment's body.


class Link(NamedTuple):
    target: str
    label: str
    host: str  # In punycode, which exposes a look-alike domain.


class ReceivedHop(NamedTuple):
    from_host: str
    by_host: str
    date: str


class FullMessage(NamedTuple):
    subject: str
    date: str
    sender: str
    sender_name: str
    reply_to: str
    return_path: str
    recipients: tuple[str, ...]
    text: str  # With line breaks, and not deobfuscated.
    hidden_text: str
    attachments: tuple[Attachment, ...]
    links: tuple[Link, ...]
    authentication_results: tuple[AuthenticationResult, ...]
    received_hops: tuple[ReceivedHop, ...]  # Earliest first.
    defects: tuple[str, ...]


def parse_full_message(raw: bytes) -> FullMessage:
    fields, root = tree = parse_message_tree(raw)
    (message,) = build_messages([tree])
    first_values = dict(reversed(fields))
    body = extract_body(root)
    received_hops, defects = _analyze_message(raw, root.raw_header)
    return FullMessage(
        subject=_sanitize_line(message.subject),
        date=_sanitize_line(decode_header_value(first_values.get("date", ""))),
        sender=_sanitize_line(message.sender),
        sender_name=_sanitize_line(message.sender_name),
        reply_to=_format_addresses(first_values.get("reply-to", "")),
        return_path=_format_addresses(first_values.get("return-path", "")),
        recipients=tuple(map(_sanitize_line, message.recipients)),
        text=_sanitize_text(body.text),
        hidden_text=_sanitize_line(body.hidden_text),
        attachments=tuple(_describe_attachment(part) for part in root.walk() if _is_attachment(part)),
        links=tuple(
            Link(_sanitize_line(target), _sanitize_line(label), _sanitize_line(get_url_host(target)))
            for target, label in body.links
        ),
        authentication_results=message.authentication_results or (),
        received_hops=received_hops,
        defects=defects,
    )


def _analyze_message(raw: bytes, raw_header: bytes) -> tuple[tuple[ReceivedHop, ...], tuple[str, ...]]:
    """Return the hops and defects. mail-parser can take seconds on a large message, so only its header is analyzed."""
    if len(raw) > _MAX_ANALYZED_BYTES:
        fields = parse_fields(raw_header, _ANALYZED_FIELDS)[:_MAX_ANALYZED_FIELDS]
        raw = b"".join(to_raw_bytes(f"{name}: {value}\n") for name, value in fields) + b"\n"
    with suppress(MailParserError):
        mail = mailparser.parse_from_bytes(raw)
        return tuple(map(_convert_hop, mail.received)), tuple(sorted(map(_sanitize_line, mail.defects_categories)))
    return (), ("UnparsableMessage",)


def _convert_hop(hop: dict[str, Any]) -> ReceivedHop:
    return ReceivedHop(*(_sanitize_line(str(hop.get(key) or "")) for key in ("from", "by", "date")))


def _is_attachment(part: Part) -> bool:
    headers = part.headers
    is_binary = not part.children and not headers.media_type.startswith(("text/", "multipart/"))
    return is_binary or headers.is_attachment or bool(headers.file_name)


def _describe_attachment(part: Part) -> Attachment:
    size_bytes = sum(len(leaf.decode_body(MAX_MESSAGE_BYTES)) for leaf in part.walk())
    return Attachment(_sanitize_line(part.headers.file_name), part.headers.media_type, size_bytes)


def _format_addresses(value: str) -> str:
    return _sanitize_line(", ".join(mailbox.address for mailbox in parse_mailboxes(value)))


def _sanitize_line(text: str) -> str:
    return normalize_whitespace(re.sub(_CONTROL_CHARACTER, " ", remove_invisible_characters(text)))


def _sanitize_text(text: str) -> str:
    """Keep line breaks and indentation, and at most one blank line in a row."""
    text = re.sub(r"(?<=\S)[^\S\n]{2,}", " ", re.sub(_CONTROL_CHARACTER, " ", text))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n"))).strip("\n")
