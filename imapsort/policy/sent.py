"""Tells the mail that the user wrote from other mail in Sent."""

import re
from collections.abc import Container

from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.senders import SentMessage
from imapsort.parsing.addresses import read_addresses
from imapsort.parsing.headers import parse_fields, split_header
from imapsort.parsing.message import parse_message
from imapsort.policy.trust import is_own_address

# Gmail lists spam that forges the user's address under Sent. Only a delivered message has these fields.
_DELIVERY_FIELDS = frozenset({"delivered-to", "x-original-to", "envelope-to", "x-delivered-to", "received-spf"})
# A mail client writes these for the Unsubscribe button, and Exchange for its out-of-office replies.
_GENERATED_FIELDS = frozenset({"x-apple-unsubscribe", "x-ms-exchange-generated-message-source"})
_GENERATED_SUBJECT = re.compile(
    r"unsubscribe(?:[\s:-]+\S+)?$|(?:automatic reply|auto-?reply|out of office autoreply):", re.I
)
_BULK_PRECEDENCES = frozenset({"bulk", "junk"})  # The convention of vacation programs that predate Auto-Submitted.
_READ_FIELDS = _DELIVERY_FIELDS | _GENERATED_FIELDS | {"received", "precedence"}


def parse_sent_message(raw: bytes, sent_at: float, username: str, own_addresses: Container[str]) -> SentMessage:
    """`raw` needs to contain only the header."""
    header = split_header(raw)[0]
    message, fields = parse_message(header), dict(parse_fields(header, _READ_FIELDS))
    is_delivered = (
        message.dmarc_failed
        or any(result.spf for result in message.authentication_results or ())
        or not _DELIVERY_FIELDS.isdisjoint(fields)
        or ("received" in fields and _is_addressed_to_user(message, username, own_addresses))
    )
    is_generated = (
        message.is_auto_submitted
        or not _GENERATED_FIELDS.isdisjoint(fields)
        or fields.get("precedence", "").lower() in _BULK_PRECEDENCES
        or _GENERATED_SUBJECT.match(message.subject) is not None
    )
    return SentMessage(
        sender=message.sender,
        recipients=tuple(read_addresses(header, "to", "cc", "bcc")),
        message_id=message.message_id,
        sent_at=sent_at,
        is_written_by_user=not (is_delivered or is_generated or message.is_resent),
    )


def _is_addressed_to_user(message: ParsedMessage, username: str, own_addresses: Container[str]) -> bool:
    """Some users file the answers to their mail in Sent."""
    return not is_own_address(message.sender, username, own_addresses) and any(
        is_own_address(recipient, username, own_addresses) for recipient in message.recipients
    )
