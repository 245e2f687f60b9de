"""Formats numbers, times and untrusted text for display."""

import re
import time

# Control characters are interpreted by terminals, and bidirectional overrides reorder the displayed text.
_UNSAFE_PATTERN = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# Windows has no local time for the first hours of the epoch, which is the date of some malformed mail.
_MIN_TIMESTAMP = 86_400


def replace_control_characters(text: str) -> str:
    """Replace all but line feeds and tabs with U+FFFD."""
    return text if text.isprintable() else re.sub(_UNSAFE_PATTERN, "\ufffd", text)


def format_line(text: str, width: int | None = None) -> str:
    line = replace_control_characters(" ".join(text.split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_timestamp(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(max(timestamp, _MIN_TIMESTAMP)))


def quote_argument(argument: str) -> str:
    """Quote an account name or ID for a suggested command, in a form that POSIX shells and cmd.exe accept."""
    return f'"{argument}"' if " " in argument else argument
