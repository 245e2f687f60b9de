"""Download messages from the selected folder with size-limited BODY.PEEK, which never sets the Seen flag.

Unreadable messages are omitted from the results. `metadata.find_unreadable_uids` identifies them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from imapclient.exceptions import ProtocolError
from imapclient.response_parser import parse_fetch_response

from imapsort.batching import batch_by_size
from imapsort.domain.messages import MessageMetadata
from imapsort.imap import bodystructure
from imapsort.imap.connection import Connection
from imapsort.imap.fetch import Items, fetch_items
from imapsort.imap.syntax import Fragment
from imapsort.parsing.fingerprint import PREFIX_BYTES, compute_fingerprint

MAX_SMALL_MESSAGE_BYTES = 128 * 1024
SCORING_PART_BYTES = 2 * 1024 * 1024
TRAINING_PART_BYTES = 256 * 1024
_MAX_LINE_BYTES = 1000
_MAX_BODYSTRUCTURE_BYTES = 100_000  # About 1,000 parts. Parsing more would stall the pass.
_BODYSTRUCTURE_ERRORS = (ProtocolError, ValueError, TypeError, LookupError, AttributeError, RecursionError)

# Exchange substitutes a notice for an item that it cannot convert to MIME, and Courier for a file that it cannot open,
# such as one that another client has just moved. The sender identifies both, whatever the subject's language.
_PLACEHOLDER_SENDER = re.compile(
    rb'From: (?:"?Microsoft Exchange Server[ \d]*"?|System Administrator <root@localhost>)\r?\n'
)
_MAX_PLACEHOLDER_HEADER_BYTES = 1024


class MessageContent(NamedTuple):
    metadata: MessageMetadata
    fingerprint: str
    raw: bytes

    @property
    def identity(self) -> str:
        return self.metadata.server_id or self.fingerprint


def fetch_prefixes(connection: Connection, messages: Sequence[MessageMetadata]) -> Iterator[list[MessageContent]]:
    """Yield batches with the first PREFIX_BYTES of each message: enough for its identity and its header."""
    for batch in batch_by_size(messages, lambda message: min(message.size, PREFIX_BYTES)):
        yield _fetch_truncated(connection, batch, PREFIX_BYTES)


def fetch_texts(
    connection: Connection, messages: Sequence[MessageMetadata], part_bytes: int
) -> Iterator[list[MessageContent]]:
    """Yield batches with small messages whole, and large ones as the header plus `part_bytes` of each text part."""
    for batch in batch_by_size(messages, lambda message: min(message.size, part_bytes)):
        small = [message for message in batch if message.size <= MAX_SMALL_MESSAGE_BYTES]
        large = [message for message in batch if message.size > MAX_SMALL_MESSAGE_BYTES]
        # Exchange only estimates RFC822.SIZE, so the limit has a margin.
        contents = _fetch_truncated(connection, small, 2 * MAX_SMALL_MESSAGE_BYTES)
        yield contents + _fetch_text_parts(connection, large, part_bytes)


def _fetch_truncated(
    connection: Connection, messages: Sequence[MessageMetadata], max_bytes: int
) -> list[MessageContent]:
    rows = fetch_items(connection, [message.uid for message in messages], f"BODY.PEEK[]<0.{max_bytes}>", b"BODY[]")
    return [
        MessageContent(message, compute_fingerprint(raw), _drop_partial_line(raw, max_bytes))
        for message in messages
        if message.uid in rows and _is_message(raw := rows[message.uid][b"BODY[]"])
    ]


def _fetch_text_parts(
    connection: Connection, messages: Sequence[MessageMetadata], part_bytes: int
) -> list[MessageContent]:
    uids = [message.uid for message in messages]
    structure_rows = fetch_items(connection, uids, "BODYSTRUCTURE", b"BODYSTRUCTURE", _parse_bodystructure_response)
    structures = {uid: items[b"BODYSTRUCTURE"] for uid, items in structure_rows.items()}
    messages_by_sections: dict[tuple[str, ...], list[MessageMetadata]] = defaultdict(list)
    for message in messages:
        with suppress(*_BODYSTRUCTURE_ERRORS):
            messages_by_sections[bodystructure.find_text_sections(structures[message.uid], part_bytes)].append(message)
    contents = []
    for sections, group in messages_by_sections.items():
        item_names = [f"BODY.PEEK[]<0.{PREFIX_BYTES}>", f"BODY.PEEK[HEADER]<0.{2 * MAX_SMALL_MESSAGE_BYTES}>"]
        item_names += [f"BODY.PEEK[{section}]<0.{part_bytes}>" for section in sections]
        rows = fetch_items(connection, [message.uid for message in group], " ".join(item_names), b"BODY[]")
        for message in group:
            with suppress(*_BODYSTRUCTURE_ERRORS):
                items, structure = rows[message.uid], structures[message.uid]
                texts = {section: _get_section(items, section) for section in sections}
                texts = _truncate_texts(connection, message.uid, structure, texts, part_bytes)
                header, prefix = _get_section(items, "HEADER").rstrip(), _get_section(items, "")
                if header and _is_message(prefix):
                    raw = header + b"\r\n\r\n" + bodystructure.rebuild_body(structure, texts)
                    contents.append(MessageContent(message, compute_fingerprint(prefix), raw))
    # A message whose BODYSTRUCTURE is malformed or oversized is read from its start.
    rebuilt_uids = {content.metadata.uid for content in contents}
    remaining = [message for message in messages if message.uid not in rebuilt_uids]
    return contents + _fetch_truncated(connection, remaining, part_bytes)


def _truncate_texts(
    connection: Connection, uid: int, structure: bodystructure.Structure, texts: dict[str, bytes], part_bytes: int
) -> dict[str, bytes]:
    """Keep both ends of an oversized HTML part, whose visible text may follow megabytes of inline image."""
    truncated = {section: _drop_partial_line(text, part_bytes) for section, text in texts.items()}
    half = part_bytes // 2
    for section, size in bodystructure.get_html_sizes(structure).items():
        if section in texts and size > part_bytes:
            item_name, key = f"BODY.PEEK[{section}]<{size - half}.{half}>", f"BODY[{section}]".encode()
            if tail := _get_section(fetch_items(connection, [uid], item_name, key).get(uid, {}), section):
                head = _drop_partial_line(texts[section][:half], half)
                truncated[section] = head + tail[tail.find(b"\n", 0, _MAX_LINE_BYTES) + 1 :]
    return truncated


def _get_section(items: Items, section: str) -> bytes:
    return bytes(items.get(f"BODY[{section}]".encode(), b""))


def _parse_bodystructure_response(response: list[Fragment]) -> Items:
    if sum(len(part[0] if isinstance(part, tuple) else part) for part in response) > _MAX_BODYSTRUCTURE_BYTES:
        return {}
    try:
        (items,) = parse_fetch_response(response, uid_is_key=False).values()
    except _BODYSTRUCTURE_ERRORS:
        return {}
    return dict(items)


def _is_message(raw: bytes) -> bool:
    """Return False for a server's placeholder, and for the empty body that Dovecot sends for an expunged message."""
    sender = _PLACEHOLDER_SENDER.search(raw, 0, _MAX_PLACEHOLDER_HEADER_BYTES)
    if sender is None:
        return bool(raw)
    header = raw.partition(b"\r\n\r\n")[0]
    # Delivery adds a Received field, so a sender cannot evade classification by imitating a placeholder.
    return sender.start() > len(header) or b"\nreceived:" in b"\n" + header.lower()


def _drop_partial_line(raw: bytes, max_bytes: int) -> bytes:
    """A base64 line truncated at `max_bytes` would make its whole part undecodable."""
    last_newline = raw.rfind(b"\n", -_MAX_LINE_BYTES) if len(raw) >= max_bytes else -1
    return raw[: last_newline + 1] if last_newline >= 0 else raw
