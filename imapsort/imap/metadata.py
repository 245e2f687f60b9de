"""UIDs, flags, sizes and arrival times of the messages in the selected folder."""

import calendar
import re
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

from imapsort.domain.messages import ANSWERED, DELETED, DRAFT, FLAGGED, NOT_JUNK, SEEN, MessageMetadata
from imapsort.imap.connection import Connection
from imapsort.imap.fetch import fetch_items
from imapsort.imap.syntax import (
    MAX_UIDS_PER_COMMAND,
    format_uid_set,
    group_responses,
    parse_fetch_items,
    split_uid_set,
)

_INTERNALDATE = re.compile(rb" ?(\d+)-(\w{3})-(\d+) (\d+):(\d+):(\d+) ([-+])(\d\d)(\d\d)")
_MONTH_NUMBERS = frozendict(zip(b"jan feb mar apr may jun jul aug sep oct nov dec".split(), range(1, 13), strict=True))
_FLAG_BITS = frozendict(
    {
        rb"\seen": SEEN,
        rb"\answered": ANSWERED,
        rb"\flagged": FLAGGED,
        rb"\deleted": DELETED,
        rb"\draft": DRAFT,
        b"$notjunk": NOT_JUNK,
    }
)


def fetch_newest_uids(connection: Connection, message_count: int, limit: int) -> list[int]:
    """Return the `limit` highest UIDs in a folder of `message_count` messages, at a cost independent of its size."""
    uids: list[int] = []
    first_sequence_number = max(1, message_count - limit + 1)
    for last in range(message_count, first_sequence_number - 1, -MAX_UIDS_PER_COMMAND):
        uids += connection.fetch_uids(max(first_sequence_number, last - MAX_UIDS_PER_COMMAND + 1), last)
    return sorted(set(uids))


def find_existing_uids(connection: Connection, uids: Iterable[int]) -> set[int]:
    return {uid for chunk in split_uid_set(uids) for uid in connection.search(f"UID {format_uid_set(chunk)}")}


def find_unreadable_uids(connection: Connection, requested_uids: Iterable[int], read_uids: Iterable[int]) -> set[int]:
    """Return the UIDs that a fetch omitted although their messages exist, as opposed to those expunged meanwhile."""
    return find_existing_uids(connection, set(requested_uids).difference(read_uids))


def fetch_metadata(connection: Connection, uids: Sequence[int]) -> list[MessageMetadata]:
    """Return the metadata in the order of `uids`, omitting messages that are unreadable or expunged."""
    id_item = _get_server_id_item(connection)
    rows = fetch_items(connection, uids, f"FLAGS INTERNALDATE RFC822.SIZE {id_item}".rstrip(), b"RFC822.SIZE")
    id_key = id_item.encode()
    return [
        MessageMetadata(
            uid,
            _parse_flags(items[b"FLAGS"]),
            int(items[b"RFC822.SIZE"] or 0),
            _parse_internaldate(items.get(b"INTERNALDATE", b"")),
            items.get(id_key, b"").strip(b"()").decode("latin-1"),
        )
        for uid in uids
        if (items := rows.get(uid)) and b"FLAGS" in items
    ]


def fetch_flags(connection: Connection, uids: Iterable[int]) -> dict[int, int]:
    rows = fetch_items(connection, uids, "FLAGS", b"FLAGS")
    return {uid: _parse_flags(items[b"FLAGS"]) for uid, items in rows.items()}


def fetch_changed_flags(connection: Connection, first_uid: int, last_uid: int, modseq: int) -> dict[int, int]:
    fragments = connection.run(
        "UID", "FETCH", f"{first_uid}:{last_uid}", f"(UID FLAGS) (CHANGEDSINCE {modseq})", response_type="FETCH"
    )
    rows = map(parse_fetch_items, group_responses(fragments))
    return {int(items[b"UID"]): _parse_flags(items[b"FLAGS"]) for items in rows if {b"UID", b"FLAGS"} <= items.keys()}


def _get_server_id_item(connection: Connection) -> str:
    """Return the FETCH item for an ID that survives moves, or "" if the server has none."""
    if connection.has_capability("X-GM-EXT-1"):
        return "X-GM-MSGID"
    return "EMAILID" if connection.has_capability("OBJECTID") else ""


@lru_cache(maxsize=256)
def _parse_flags(flag_list: bytes) -> int:
    names = set(flag_list.strip(b"()").lower().split())
    if b"$junk" in names:  # If both keywords are set, neither applies.
        names.discard(b"$notjunk")
    return sum(_FLAG_BITS.get(name, 0) for name in names)


def _parse_internaldate(text: bytes) -> float:
    """Return a Unix timestamp, which is the current time if `text` is malformed."""
    match = _INTERNALDATE.match(text)
    if match is None or not 0 < int(match[3]) < 10_000 or match[2].lower() not in _MONTH_NUMBERS:
        return time.time()
    day, month_name, year, hour, minute, second, sign, offset_hours, offset_minutes = match.groups()
    month = _MONTH_NUMBERS[month_name.lower()]
    local_time = calendar.timegm((int(year), month, int(day), int(hour), int(minute), int(second)))
    utc_offset = int(offset_hours) * 3600 + int(offset_minutes) * 60
    return local_time + utc_offset if sign == b"-" else local_time - utc_offset
