"""The parsed form of a message. It is stored, so that features can be recomputed without the raw message."""

import msgspec

STORED_TEXT_CHARS = 3_000  # These limits keep a long newsletter to about 3 KB once compressed.
STORED_HIDDEN_CHARS = 1_000
STORED_LINKS = 20
STORED_LINK_CHARS = 70  # The rest of a URL is mostly a tracking code, which does not compress.
STORED_HEADERS = 30
STORED_HEADER_CHARS = 200
STORED_PARTS = 20


class AuthenticationResult(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One Authentication-Results field (RFC 8601), in lower case. A method that it does not report is empty.

    The sender can forge any field whose authserv_id is not the receiving provider's.
    """

    authserv_id: str = ""  # Microsoft omits it.
    dmarc: str = ""
    spf: str = ""
    arc: str = ""
    dkim_domains: tuple[str, ...] = ()  # Of the signatures that passed.
    spf_domain: str = ""  # From smtp.mailfrom.
    dmarc_domain: str = ""  # From header.from.


class ParsedMessage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Field names are persisted: a new field needs a default, and a renamed one needs `msgspec.field(name=...)`."""

    subject: str = ""
    sender: str = ""  # The normalized From address; empty unless there is exactly one.
    sender_name: str = ""
    headers: tuple[tuple[str, str], ...] = ()  # Allow-listed fields in order: lower-case name, decoded value.
    text: str = ""  # The visible text, deobfuscated.
    hidden_text: str = ""  # Text that the HTML contains but does not render.
    links: tuple[tuple[str, str], ...] = ()  # Target URL and label.
    parts: tuple[str, ...] = ()  # Each MIME part's media type, charset, transfer encoding and file extension.
    dmarc_failed: bool = False  # In any Authentication-Results field.
    route: tuple[str, ...] = ()  # The earliest Received fields, in lower case, without dates or queue ids.

    # Database format 1 did not store the fields below. None means unknown.
    authentication_results: tuple[AuthenticationResult, ...] | None = None  # Topmost first.
    signature_domains: tuple[str, ...] = ()  # The d= tags of DKIM-Signature fields, unverified.
    return_path_domain: str = ""
    list_id: str = ""  # In lower case, without angle brackets.
    message_id: str = ""  # Without angle brackets.
    referenced_ids: tuple[str, ...] = ()  # In-Reply-To, then References from newest to oldest.
    recipients: tuple[str, ...] = ()  # The first normalized addresses of To and Cc.
    attachment_names: tuple[str, ...] = ()
    image_count: int = 0  # <img> elements, or image parts if there are more of those.
    is_auto_submitted: bool = False  # An automatic reply, a delivery report or other generated mail.
    is_resent: bool | None = None  # Has Resent-* fields.
    is_forwarded: bool = False  # Claims to have passed through a forwarding address, which breaks SPF.
    is_obfuscated: bool = False  # Deobfuscation changed `text`.


def truncate_fields(message: ParsedMessage) -> ParsedMessage:
    """Apply the STORED_* limits. Idempotent."""
    return msgspec.structs.replace(
        message,
        subject=message.subject[:STORED_HEADER_CHARS],
        sender_name=message.sender_name[:STORED_HEADER_CHARS],
        headers=_truncate_pairs(message.headers[:STORED_HEADERS], STORED_HEADER_CHARS),
        text=message.text[:STORED_TEXT_CHARS],
        hidden_text=message.hidden_text[:STORED_HIDDEN_CHARS],
        links=_truncate_pairs(message.links[:STORED_LINKS], STORED_LINK_CHARS),
        parts=message.parts[:STORED_PARTS],
        attachment_names=message.attachment_names[:STORED_PARTS],
    )


def _truncate_pairs(pairs: tuple[tuple[str, str], ...], max_chars: int) -> tuple[tuple[str, str], ...]:
    for first, second in pairs:
        if len(first) > max_chars or len(second) > max_chars:
            return tuple([(first[:max_chars], second[:max_chars]) for first, second in pairs])
    return pairs
