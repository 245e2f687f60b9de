"""Splits a header from its body, and into fields. Values are unfolded but not decoded."""

import re
from collections.abc import Container

from imapsort.parsing.charsets import to_raw_text
from imapsort.parsing.limits import MAX_FIELD_BYTES, MAX_FIELDS, MAX_HEADER_BYTES

type Fields = list[tuple[str, str]]  # Lower-case name and undecoded value, in header order.

_BLANK_LINE = re.compile(rb"\n\r?\n")
_THROUGH_LAST_FIELD = re.compile(rb"(?s:.*\n)?[!-9;-~]{1,100}+[ \t]*+:(?!//).*+(?:\n[ \t].*+)*+\n?")
_FIELD = re.compile(r"\n([!-9;-~]++)[ \t]*+:(.*+(?:\n[ \t].*+)*+)")
_COMMENT_SYNTAX = re.compile(r'\\.|[()"]')


def split_header(message: bytes, start: int = 0, end: int = MAX_HEADER_BYTES) -> tuple[bytes, int]:
    """Return the header and the body's offset. Lines after the last field are body even without a blank line."""
    if message.startswith((b"\n", b"\r\n"), start, end):
        return b"", message.index(b"\n", start) + 1
    blank_line = _BLANK_LINE.search(message, start, end)
    fields = _THROUGH_LAST_FIELD.match(message, start, blank_line.start() + 1 if blank_line else end)
    header_end = fields.end() if fields else start
    body_start = blank_line.end() if blank_line and header_end > blank_line.start() else header_end
    return message[start:header_end], body_start


def parse_fields(header: bytes, names: Container[str], max_value_bytes: int = MAX_FIELD_BYTES) -> Fields:
    """Return the fields of `header` whose lower-case name is in `names`."""
    fields = [
        (lower_name, value)
        for name, value in _FIELD.findall("\n" + to_raw_text(header))
        if (lower_name := name.lower()) in names
    ]
    if len(fields) > MAX_FIELDS:
        fields[MAX_FIELDS:] = _drop_repetitions(fields[MAX_FIELDS:])
    return [(name, " ".join(value.split(None, max_value_bytes))[:max_value_bytes]) for name, value in fields]


def _drop_repetitions(fields: Fields) -> Fields:
    """Keep two fields of each name: repetitions cannot displace other fields, and a second From is still detected."""
    counts: dict[str, int] = {}
    kept_fields = []
    for name, value in fields:
        if (count := counts.get(name, 0)) < 2:
            counts[name] = count + 1
            kept_fields.append((name, value))
    return kept_fields


def remove_comments(value: str, replacement: str = " ") -> str:
    """Replace the parenthesized comments of a structured field value, except inside quoted strings."""
    if "(" not in value:
        return value
    pieces = []
    offset = depth = 0
    is_quoted = False
    for match in _COMMENT_SYNTAX.finditer(value):
        if match[0] == '"' and not depth:
            is_quoted = not is_quoted
        elif match[0] == "(" and not is_quoted:
            if not depth:
                pieces.append(value[offset : match.start()])
            depth += 1
        elif match[0] == ")" and depth:
            depth -= 1
            offset = match.end()
    return replacement.join([*pieces, "" if depth else value[offset:]])
