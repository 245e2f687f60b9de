"""Formatting of values for display. The results are plain text, which the templates escape."""

from collections.abc import Sequence
from datetime import date, datetime

from imapsort.domain.folders import INBOX
from imapsort.domain.messages import MessageRecord
from imapsort.domain.time import DAY
from imapsort.imap.syntax import decode_folder_name
from imapsort.policy.reasons import format_sender
from imapsort.text import format_count, format_line, format_timestamp, replace_control_characters

_MAX_NAME_CHARS = 60


def format_folder_name(server_name: str) -> str:
    return "Inbox" if server_name == INBOX else format_line(decode_folder_name(server_name))


def format_short_time(timestamp: float) -> str:
    """Return the time for today, the day for this year, and otherwise the full date."""
    moment, today = datetime.fromtimestamp(max(timestamp, DAY)), date.today()
    if moment.date() == today:
        return f"{moment:%H:%M}"
    return f"{moment.day} {moment:%b}" + ("" if moment.year == today.year else f" {moment.year}")


def format_size(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:.1f} MB" if size_bytes >= 1e6 else f"{max(1, round(size_bytes / 1e3))} kB"


def describe_messages(records: Sequence[MessageRecord]) -> str:
    """Name one message by its subject and sender, and several by the first subject and their number."""
    first = records[0]
    subject = f"“{format_line(first.subject, _MAX_NAME_CHARS) or '(no subject)'}”"
    if len(records) > 1:
        return f"{subject} and {format_count(len(records) - 1, 'other message')}"
    return f"{subject} from {format_line(first.sender_name or first.sender, _MAX_NAME_CHARS) or 'an unknown sender'}"


TEMPLATE_FILTERS = frozendict(
    format_count=format_count,
    format_folder_name=format_folder_name,
    format_line=format_line,
    format_number="{:,}".format,
    format_sender=format_sender,
    format_short_time=format_short_time,
    format_size=format_size,
    format_timestamp=format_timestamp,
    replace_control_characters=replace_control_characters,
)
