"""IMAP wire syntax: folder names, UID sets, and FETCH and STATUS responses.

imapclient's generic parser is several times slower than these patterns, and rejects a whole LIST result when one
folder name contains an unbalanced bracket.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

lazy from imapclient import imap_utf7

# Yahoo accepts 1,000 messages and about 1,000 bytes in one command.
MAX_UIDS_PER_COMMAND = 1000
_MAX_UID_SET_BYTES = 800

# imaplib splits a response at each literal, into (text, literal) tuples followed by the remaining text.
type Fragment = bytes | tuple[bytes, bytes]

_FETCH_ITEM = re.compile(rb'([A-Za-z][\w.-]*+(?:\[[^\]]*+\])?)(?:<\d+>)? (\([^)]*+\)|"(?:[^"\\]++|\\.)*+"|[^ )]++)')
_STATUS_ITEM = re.compile(rb"([A-Za-z]+) (\d+)")
_UID_SET = rb"\d{1,10}(?:[:,]\d{1,10})*+"
_COPYUID = re.compile(rb"(\d{1,10}) (%b) (%b)" % (_UID_SET, _UID_SET))


def quote_name(name: str) -> bytes:
    """`name` holds the server's bytes decoded as Latin-1, as does every folder name that is not for display."""
    return b'"' + re.sub(rb'(["\\])', rb"\\\1", name.encode("latin-1")) + b'"'


def unquote_name(token: bytes) -> str:
    return (_unquote(token) if token.startswith(b'"') else token).decode("latin-1")


def encode_folder_name(display_name: str) -> str:
    return str(imap_utf7.encode(display_name).decode())


def decode_folder_name(name: str) -> str:
    """Return the display form of `name`. Some servers send raw UTF-8, or an unescaped ampersand."""
    raw = name.encode("latin-1")
    try:
        return str(imap_utf7.decode(raw)) if raw.isascii() and b"&" in raw else raw.decode()
    except UnicodeDecodeError:
        return name


def split_uid_set(uids: Iterable[int]) -> Iterator[list[int]]:
    """Yield ascending chunks of `uids` that each fit in one command."""
    chunk: list[int] = []
    byte_count = 0
    for uid in sorted(uids):
        if not chunk or uid != chunk[-1] + 1:
            byte_count += len(str(uid)) + 1
        elif len(chunk) < 2 or chunk[-2] != uid - 2:
            byte_count += len(str(uid)) + 2
        chunk.append(uid)
        if len(chunk) == MAX_UIDS_PER_COMMAND or byte_count > _MAX_UID_SET_BYTES:
            yield chunk
            chunk, byte_count = [], 0
    if chunk:
        yield chunk


def format_uid_set(uids: Iterable[int]) -> str:
    ranges: list[list[int]] = []
    for uid in sorted(uids):
        if ranges and uid == ranges[-1][1] + 1:
            ranges[-1][1] = uid
        else:
            ranges.append([uid, uid])
    return ",".join(str(first) if first == last else f"{first}:{last}" for first, last in ranges)


def parse_copyuid(code: bytes) -> tuple[int, dict[int, int]]:
    """Return the target's UIDVALIDITY, and each new UID by its source UID. A malformed code gives no UIDs."""
    if match := _COPYUID.fullmatch(code):
        source_uids, target_uids = (
            list(islice(_expand_uid_set(item), MAX_UIDS_PER_COMMAND)) for item in match.groups()[1:]
        )
        if len(source_uids) == len(target_uids):
            return int(match[1]), dict(zip(source_uids, target_uids, strict=True))
    return 0, {}


def _expand_uid_set(uid_set: bytes) -> Iterator[int]:
    for item in uid_set.split(b","):
        bounds = list(map(int, item.split(b":")))
        yield from range(min(bounds), max(bounds) + 1)


def group_responses(fragments: Iterable[Fragment]) -> Iterator[list[Fragment]]:
    """Yield the fragments of each complete response. A response truncated by a disconnect is dropped."""
    response: list[Fragment] = []
    for fragment in fragments:
        response.append(fragment)
        if not isinstance(fragment, tuple):
            yield response
            response = []


def inline_literals(fragments: Iterable[Fragment]) -> Iterator[bytes]:
    """Yield each response as one line, with its literals rewritten as quoted strings."""
    for response in group_responses(fragments):
        yield b"".join(
            part[0].rpartition(b"{")[0] + quote_name(part[1].decode("latin-1")) if isinstance(part, tuple) else part
            for part in response
        )


def parse_fetch_items(response: Iterable[Fragment]) -> dict[bytes, bytes]:
    """Map upper-case item names, without a partial `<origin>`, to values. Nested lists are not supported."""
    items = {}
    for fragment in response:
        text, literal = fragment if isinstance(fragment, tuple) else (fragment, None)
        name = b""
        for name, value in _FETCH_ITEM.findall(text):
            items[name.upper()] = _unquote(value) if value.startswith(b'"') else b"" if value == b"NIL" else value
        if literal is not None:
            items[name.upper()] = literal
    return items


def parse_numbered_responses(fragments: Iterable[Fragment], sequence_number: int) -> list[dict[bytes, bytes]]:
    """Return the items of each FETCH response for the message with `sequence_number`."""
    prefix = b"%d " % sequence_number
    return [parse_fetch_items([line]) for line in inline_literals(fragments) if line.startswith(prefix)]


def parse_status_responses(fragments: Iterable[Fragment]) -> Iterator[tuple[str, dict[str, int]]]:
    for line in inline_literals(fragments):
        name, _, items = line.rpartition(b"(")
        values = {key.decode().upper(): int(value) for key, value in _STATUS_ITEM.findall(items)}
        yield unquote_name(name.strip()), values


def _unquote(token: bytes) -> bytes:
    return re.sub(rb"\\(.)", rb"\1", token[1:-1]) if b"\\" in token else token[1:-1]
