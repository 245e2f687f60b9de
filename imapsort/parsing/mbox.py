"""Reads mbox files: mboxo, mboxrd, mboxcl and mboxcl2."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from imapsort.parsing.headers import parse_fields, split_header
from imapsort.parsing.limits import MAX_MESSAGE_BYTES

SEPARATOR_PREFIX = b"From "

# A separator has a full date or at most one word, and a header field follows it. `git format-patch` writes the fixed
# date below, and its output is often quoted in a message.
_SEPARATOR = (
    rb"From (?![0-9a-f]++ Mon Sep 17 00:00:00 2001)(?:\S*+[ \t]*+\r?|(?=.{0,500}\d:\d\d)(?=.{0,500}\b\d{4}\b).*+)\n"
    rb"(?:>From .*+\n)?[!-9;-~]++[ \t]*+:"
)
_PREFIX_BYTES = 16 * 1024
_BLOCK_BYTES = 1024 * 1024


class _Fragment(NamedTuple):
    """The text from one line that starts with "From " to the next."""

    offset: int
    size_bytes: int
    starts_message: bool
    declared_size_bytes: int | None  # By Content-Length, with the separator and header.


def read_mbox(path: str) -> Iterator[bytes]:
    """Yield each message. A line that starts with "From " may be unescaped text, so fragments are rejoined."""
    with open(path, "rb") as file:
        fragments = [_inspect_fragment(file, *span) for span in pairwise(_find_fragment_offsets(file))]
        start = 0
        while start < len(fragments):
            end = _find_message_end(fragments, start)
            size_bytes = sum(fragment.size_bytes for fragment in fragments[start:end])
            file.seek(fragments[start].offset)
            yield unwrap_mbox_entry(file.read(min(size_bytes, MAX_MESSAGE_BYTES)))
            start = end


def unwrap_mbox_entry(entry: bytes) -> bytes:
    """Remove the separator line, the final blank line and one level of ">From " escaping."""
    raw = entry.partition(b"\n")[2]
    if raw.endswith((b"\n\n", b"\n\r\n")):
        raw = raw[:-1].removesuffix(b"\r")
    return re.sub(rb"\n>(>*+From )", rb"\n\1", raw) if b">From " in raw else raw


def _find_fragment_offsets(file: BinaryIO) -> list[int]:
    """Return the offset of each line that starts with "From ", and the file's size. `mailbox` is much slower."""
    offsets = []
    while block := file.read(_BLOCK_BYTES) + file.readline():
        block_offset = file.tell() - len(block)
        offsets += [block_offset + match.start() for match in re.finditer(b"\n" + SEPARATOR_PREFIX, b"\n" + block)]
    return [*offsets, file.tell()]


def _inspect_fragment(file: BinaryIO, start: int, end: int) -> _Fragment:
    file.seek(start)
    prefix = file.read(min(end - start, _PREFIX_BYTES))
    declared_size = None
    if b"\ncontent-length:" in prefix.lower():
        header, body_start = split_header(prefix)
        length = dict(parse_fields(header, {"content-length"}, 20)).get("content-length", "")
        declared_size = body_start + int(length) if length.isdecimal() else None
    return _Fragment(start, end - start, bool(re.match(_SEPARATOR, prefix)), declared_size)


def _find_message_end(fragments: list[_Fragment], start: int) -> int:
    """Return the index of the first fragment after the message that begins at `start`."""
    end = _find_declared_end(fragments, start) or start + 1
    while end < len(fragments) and not fragments[end].starts_message:
        end += 1
    return end


def _find_declared_end(fragments: list[_Fragment], start: int) -> int | None:
    """mboxcl2 escapes nothing. Content-Length is often stale or forged, so it must end at a fragment boundary."""
    remaining_bytes = fragments[start].declared_size_bytes
    if remaining_bytes is None:
        return None
    for count, fragment in enumerate(fragments[start : start + 100], 1):
        remaining_bytes -= fragment.size_bytes
        if remaining_bytes <= 0:
            return start + count if remaining_bytes >= -len(b"\r\n") else None  # The final blank line is not counted.
    return None
