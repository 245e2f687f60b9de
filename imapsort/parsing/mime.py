"""Splits a message into its tree of MIME parts, in one pass and without copying or decoding bodies.

docs/parsing.md compares it with the MIME libraries, which are much slower or reject damaged mail.
"""

import re

from imapsort.parsing.charsets import to_raw_bytes
from imapsort.parsing.headers import parse_fields, split_header
from imapsort.parsing.limits import (
    MAX_DELIMITER_CANDIDATES,
    MAX_DEPTH,
    MAX_HEADER_BYTES,
    MAX_MESSAGE_BYTES,
    MAX_PART_HEADER_LINES,
    MAX_PARTS,
)
from imapsort.parsing.part import MIME_FIELDS, Part, PartHeaders, parse_part_headers

# Counted in lines rather than bytes, so that LF and CRLF messages are truncated at the same field.
_HEADER_LINES = re.compile(rb"(?:(?!--|\r?\n).++\n?){0,%d}+(?:\r?\n)?" % MAX_PART_HEADER_LINES)
_MAX_DELIMITER_BYTES = 300
_EMPTY_BODY = memoryview(b"")


def parse_mime_tree(raw: bytes, headers: PartHeaders, raw_header: bytes, body_start: int) -> Part:
    """Return the root part of `raw`, whose own header has already been parsed."""
    return _MimeParser(raw).parse_part(headers, raw_header, body_start)


class _MimeParser:
    """A recursive descent parser whose lookahead is the next delimiter line of any enclosing multipart."""

    def __init__(self, raw: bytes) -> None:
        self._raw = raw
        self._view = memoryview(raw)
        self._open_delimiters: list[bytes] = []
        self._part_count = 0
        self._remaining_candidates = MAX_DELIMITER_CANDIDATES
        self._delimiter_line = b""  # Empty at the end of the input.
        self._next_offset = 0  # Just after _delimiter_line.

    def parse_part(self, headers: PartHeaders, raw_header: bytes, body_start: int) -> Part:
        self._part_count += 1
        can_nest = self._part_count < MAX_PARTS and len(self._open_delimiters) < MAX_DEPTH
        if can_nest and headers.is_message:
            return Part(headers, raw_header, _EMPTY_BODY, [self._parse_child(body_start, "text/plain")])
        if can_nest and headers.boundary and (children := self._parse_children(headers, body_start)):
            return Part(headers, raw_header, _EMPTY_BODY, children)
        return Part(headers, raw_header, self._view[body_start : self._advance_to_delimiter(body_start)], [])

    def _parse_children(self, headers: PartHeaders, body_start: int) -> list[Part]:
        delimiter = b"--" + to_raw_bytes(headers.boundary)
        if delimiter in self._open_delimiters:
            return []
        default_type = "message/rfc822" if headers.media_type == "multipart/digest" else "text/plain"
        children = []
        self._open_delimiters.append(delimiter)
        self._advance_to_delimiter(body_start)
        while self._delimiter_line == delimiter and self._part_count < MAX_PARTS:
            children.append(self._parse_child(self._next_offset, default_type))
        self._open_delimiters.pop()
        if self._delimiter_line == delimiter + b"--" and self._delimiter_line not in self._open_delimiters:
            self._advance_to_delimiter(self._next_offset)  # Skips the epilogue.
        return children

    def _parse_child(self, start: int, default_type: str) -> Part:
        lines = _HEADER_LINES.match(self._raw, start, start + MAX_HEADER_BYTES)
        raw_header, body_start = split_header(self._raw, start, lines.end() if lines else start)
        headers = parse_part_headers(dict(reversed(parse_fields(raw_header, MIME_FIELDS))), default_type)
        return self.parse_part(headers, raw_header, body_start)

    def _advance_to_delimiter(self, start: int) -> int:
        """Set the lookahead to the first delimiter line at or after `start`, and return that line's offset."""
        raw, delimiters, offset = self._raw, self._open_delimiters, start - 1
        while delimiters and self._remaining_candidates:
            line_start = raw.find(b"\n--", offset, MAX_MESSAGE_BYTES) + 1
            if not line_start:
                break
            self._remaining_candidates -= 1
            line = raw[line_start : line_start + _MAX_DELIMITER_BYTES].partition(b"\n")[0]
            offset = line_start + len(line)
            line = line.rstrip()
            if line in delimiters or line.removesuffix(b"--") in delimiters:
                self._delimiter_line, self._next_offset = line, offset + 1
                return line_start
        self._delimiter_line, self._next_offset = b"", len(raw)
        return len(raw)
