"""Converts a raw message to a ParsedMessage."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.addresses import normalize_address
from imapsort.domain.obfuscation import deobfuscate_text, may_have_spaced_letters
from imapsort.domain.parsed_message import STORED_HEADER_CHARS, ParsedMessage
from imapsort.parsing import trace
from imapsort.parsing.addresses import Mailbox, parse_mailboxes
from imapsort.parsing.body import extract_body
from imapsort.parsing.charsets import decode_header_value, decode_raw_text, get_header_charset, to_raw_text
from imapsort.parsing.headers import Fields, parse_fields, remove_comments, split_header
from imapsort.parsing.limits import MAX_FIELD_BYTES, MAX_RECIPIENTS, MAX_REFERENCED_IDS, MAX_TEXT_CHARS
from imapsort.parsing.mime import parse_mime_tree
from imapsort.parsing.part import MIME_FIELDS, Part, parse_part_headers
from imapsort.parsing.text import PartText, collapse_whitespace, normalize_whitespace

# The fields of ParsedMessage.headers: only those that the sender's side writes. Providers' verdicts and mail clients'
# state have too many names for a deny list, and a classifier that saw them would learn to agree with the provider.
ALLOWED_FIELDS = MIME_FIELDS | {
    *("from", "sender", "reply-to", "errors-to", "to", "cc", "disposition-notification-to", "organization"),
    *("subject", "date", "message-id", "in-reply-to", "references", "thread-index"),
    *("list-id", "list-post", "list-unsubscribe", "list-unsubscribe-post", "mailing-list", "feedback-id"),
    *("auto-submitted", "precedence", "importance", "x-priority", "x-msmail-priority"),
    *("mime-version", "content-language", "user-agent", "x-mailer", "x-mimeole"),
}
_AUTO_REPLY_FIELDS = frozenset({"x-autoreply", "x-autorespond", "x-autoreply-from", "x-mail-autoreply"})
_RESENT_FIELDS = frozenset({"resent-from", "resent-sender", "resent-to", "resent-date", "resent-message-id"})
_SPAM_VERDICT_FIELDS = frozenset({"x-spam-flag", "x-spam-status"})
_PARSED_FIELDS = ALLOWED_FIELDS | trace.TRACE_FIELDS | _AUTO_REPLY_FIELDS | _RESENT_FIELDS | _SPAM_VERDICT_FIELDS
_BRACKETED_ID = re.compile(r"< ?([^<> ]++) ?>")

_parse_cached_mailboxes = lru_cache(maxsize=128)(parse_mailboxes)  # Senders and recipients repeat.


class MessageTree(NamedTuple):
    fields: Fields
    root: Part


def parse_message(raw: bytes) -> ParsedMessage:
    """Parse any bytes in bounded time. LF and CRLF line endings give the same result."""
    return build_messages([parse_message_tree(raw)])[0]


def build_messages(outer_trees: Sequence[MessageTree]) -> list[ParsedMessage]:
    """Each stage runs on all messages before the next stage starts, which improves cache locality."""
    trees = [_find_reported_original(tree) or tree for tree in outer_trees]
    bodies = [extract_body(tree.root) for tree in trees]
    texts = [_normalize_body_text(body.text) for body in bodies]
    return list(map(_build_message, outer_trees, trees, bodies, texts, strict=True))


def parse_message_tree(raw: bytes) -> MessageTree:
    raw_header, body_start = split_header(raw, len(BOM_UTF8) if raw.startswith(BOM_UTF8) else 0)
    fields = parse_fields(raw_header, _PARSED_FIELDS)
    return MessageTree(fields, parse_mime_tree(raw, parse_part_headers(dict(reversed(fields))), raw_header, body_start))


def derive_missing_fields(message: ParsedMessage) -> ParsedMessage:
    """Fill the fields that database format 1 did not store from `message.headers`. Other messages are unchanged."""
    if message.authentication_results is not None:
        return message
    fields = [(name, to_raw_text(value.encode())) for name, value in message.headers]
    # The last address of a truncated value may be incomplete.
    fields = [
        (name, value.rpartition(",")[0] if name in ("to", "cc") and len(value) >= STORED_HEADER_CHARS else value)
        for name, value in fields
    ]
    first_values = dict(reversed(fields))
    return replace(
        message,
        sender=normalize_address(message.sender),
        list_id=_parse_id(first_values.get("list-id", "")).lower(),
        message_id=_parse_id(first_values.get("message-id", "")),
        referenced_ids=_parse_referenced_ids(first_values),
        recipients=_parse_recipients(fields),
        is_auto_submitted=_is_auto_submitted(first_values),
    )


def _find_reported_original(tree: MessageTree) -> MessageTree | None:
    """Return the message inside a SpamAssassin report (report_safe 1 or 2), or None if `tree` is not such a report."""
    if len(tree.root.children) != 2:
        return None
    report, enclosure = tree.root.children
    if not (
        report.headers.media_type == "text/plain" and enclosure.headers.is_reported_original and enclosure.children
    ):
        return None
    if not any(name in _SPAM_VERDICT_FIELDS and value.lower().startswith("yes") for name, value in tree.fields):
        return None
    root = enclosure.children[0]
    fields = parse_fields(root.raw_header, _PARSED_FIELDS)
    # SpamAssassin copies From to the report. A different sender inside was never checked by the receiving server.
    return MessageTree(fields, root) if _parse_sender(fields).address == _parse_sender(tree.fields).address else None


def _build_message(
    outer_tree: MessageTree, tree: MessageTree, body: PartText, normalized_text: tuple[str, bool]
) -> ParsedMessage:
    """`tree` is `outer_tree`, or the original that it encloses if it is a spam report."""
    fields, root = tree
    first_values = dict(reversed(fields))
    parts = [part.headers for part in root.walk()]
    charset = get_header_charset(next((part.charset for part in parts if part.charset), ""))
    sender = _parse_sender(fields, charset)
    # Anyone can forge a report, so the enclosed header can add a DMARC failure but never an authentication result.
    results = trace.parse_authentication_results(outer_tree.fields)
    all_results = results if tree is outer_tree else results + trace.parse_authentication_results(fields)
    text, is_obfuscated = normalized_text
    return ParsedMessage(
        subject=normalize_whitespace(decode_header_value(first_values.get("subject", ""), charset)),
        sender=sender.address,
        sender_name=normalize_whitespace(sender.name),
        headers=tuple(
            [(name, decode_header_value(value, charset)) for name, value in fields if name in ALLOWED_FIELDS]
        ),
        text=text,
        hidden_text=normalize_whitespace(body.hidden_text),
        links=tuple(body.links),
        parts=tuple([part.format_summary() for part in parts]),
        # Any field counts, since a forged failure harms only the forger.
        dmarc_failed=any(result.dmarc == "fail" for result in all_results),
        route=trace.parse_received_hops(fields),
        authentication_results=results,
        signature_domains=trace.parse_signature_domains(fields),
        return_path_domain=trace.parse_domain(first_values.get("return-path", "")),
        list_id=_parse_id(first_values.get("list-id", "")).lower(),
        message_id=_parse_id(first_values.get("message-id", "")),
        referenced_ids=_parse_referenced_ids(first_values),
        recipients=_parse_recipients(fields),
        attachment_names=tuple([part.file_name for part in parts if part.file_name]),
        image_count=max(body.image_count, sum([part.media_type.startswith("image/") for part in parts])),
        is_auto_submitted=_is_auto_submitted(first_values),
        is_resent=not _RESENT_FIELDS.isdisjoint(first_values),
        is_forwarded=trace.is_forwarded(first_values),
        is_obfuscated=is_obfuscated,
    )


def _normalize_body_text(visible_text: str) -> tuple[str, bool]:
    """Return the text deobfuscated and with single spaces, and whether it was obfuscated."""
    text = collapse_whitespace(visible_text)
    if may_have_spaced_letters(text):
        source = re.sub(r"\s{2,}", "  ", visible_text[:MAX_TEXT_CHARS])  # A wider gap marks the end of a word.
    elif text.isascii():
        return text, False
    else:
        source = text
    deobfuscated = deobfuscate_text(source)
    return (text, False) if deobfuscated == source else (collapse_whitespace(deobfuscated), True)


def _parse_sender(fields: Fields, charset: str = "") -> Mailbox:
    values = [value for name, value in fields if name == "from"]
    # The real address may lie past the end of a truncated value.
    mailboxes = (
        _parse_cached_mailboxes(values[0], charset) if len(values) == 1 and len(values[0]) < MAX_FIELD_BYTES else ()
    )
    return mailboxes[0] if len(mailboxes) == 1 else Mailbox("", "")


def _parse_recipients(fields: Fields) -> tuple[str, ...]:
    addresses: list[str] = []
    for value in [value for name, value in fields if name in ("to", "cc")][:MAX_RECIPIENTS]:
        mailboxes = _parse_cached_mailboxes(value)
        addresses += [mailbox.address for mailbox in (mailboxes if len(value) < MAX_FIELD_BYTES else mailboxes[:-1])]
        if len(addresses) >= MAX_RECIPIENTS:
            break
    return tuple(dict.fromkeys(addresses))[:MAX_RECIPIENTS]


def _parse_id(value: str) -> str:
    """Return the identifier in a Message-ID or List-Id value. Some senders omit the angle brackets."""
    identifiers = _BRACKETED_ID.findall(value) or value.split()[:1]
    return decode_raw_text(identifiers[-1][:STORED_HEADER_CHARS]) if identifiers else ""


def _parse_referenced_ids(first_values: Mapping[str, str]) -> tuple[str, ...]:
    in_reply_to = first_values.get("in-reply-to", "")
    if not in_reply_to and "references" not in first_values:
        return ()
    identifiers = _BRACKETED_ID.findall(in_reply_to) or (
        [in_reply_to] if in_reply_to and " " not in in_reply_to else []
    )
    identifiers += reversed(_BRACKETED_ID.findall(first_values.get("references", "")))
    unique_ids = list(dict.fromkeys(identifiers))[:MAX_REFERENCED_IDS]
    return tuple([decode_raw_text(identifier[:STORED_HEADER_CHARS]) for identifier in unique_ids])


def _is_auto_submitted(first_values: Mapping[str, str]) -> bool:
    return (
        remove_comments(first_values.get("auto-submitted", "no")).strip().lower() != "no"
        or first_values.get("precedence", "").lower() in ("auto_reply", "auto-reply")
        or first_values.get("content-type", "").lower().startswith("multipart/report")
        or not _AUTO_REPLY_FIELDS.isdisjoint(first_values)
    )
