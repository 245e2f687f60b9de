"""Reads what an exporter or mail client recorded about a saved message: its folder, its flags and its date."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from imapsort.domain.folders import INBOX
from imapsort.parsing.charsets import decode_header_value
from imapsort.parsing.files import SavedMessage
from imapsort.parsing.headers import parse_fields, split_header
from imapsort.parsing.trace import parse_received_time

_FIELD_NAMES = frozenset(
    {"received", "date", "x-gmail-labels", "x-mozilla-status", "x-mozilla-status2", "x-mozilla-keys", "x-status"}
    | {"x-keywords", "x-imap"}
)
_MOZILLA_EXPUNGED = 0x8  # In X-Mozilla-Status: deleted, but the folder has not been compacted.
_MOZILLA_IMAP_DELETED = 0x200000  # In X-Mozilla-Status2.
_MAILDIR_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*)$")
_GMAIL_LABEL = re.compile(r'"[^"]*"|[^,]+')
_CONTAINER_SUFFIX = re.compile(r"(?:\.(?:mbox|mbx|sbd))?(?:\.gz)?(?:#\d+)?$")


class ExportMetadata(NamedTuple):
    received: float | None = None
    folder_names: tuple[str, ...] = ()  # Gmail labels, or the folders between the named path and the message.
    is_deleted: bool = False
    is_draft: bool = False
    is_junk: bool | None = None  # A client's junk or not-junk flag.


def read_export_metadata(message: SavedMessage, root_path: str) -> ExportMetadata:
    """`root_path` is the file or directory that the user named. A message named by itself has only a date."""
    fields = parse_fields(split_header(message.raw)[0], _FIELD_NAMES)
    received = parse_received_time(fields)
    if message.name == root_path and not message.is_from_mbox:
        return ExportMetadata(received)
    first_values = dict(reversed(fields))  # Exporters prepend their fields, so a sender's copy comes later.
    maildir_flags = match[1] if (match := _MAILDIR_FLAGS.search(message.name)) else ""
    labels = _GMAIL_LABEL.findall(decode_header_value(first_values.get("x-gmail-labels", "")))
    return ExportMetadata(
        received=received,
        folder_names=(*(label.strip('" ') for label in labels), *_get_folder_names(message, root_path)),
        is_deleted="T" in maildir_flags or "deleted" in message.emlx_flags or _is_marked_deleted(first_values),
        is_draft="D" in maildir_flags or "draft" in message.emlx_flags,
        is_junk=_get_junk_flag(first_values, message.emlx_flags),
    )


def _get_folder_names(message: SavedMessage, root_path: str) -> list[str]:
    relative_path = message.name.removeprefix(root_path)
    if not relative_path or (relative_path.startswith("#") and not os.path.isdir(root_path)):
        return []
    *directories, file_name = relative_path.strip(os.sep).split(os.sep)
    if directories and directories[-1] in ("cur", "new"):
        # Maildir++ joins a folder's path with dots, and its root is the Inbox.
        return [name for directory in directories[:-1] for name in directory.split(".") if name] or [INBOX]
    # A single saved message may also start with a separator line, and its file name is not a folder's.
    is_folder_file = message.is_from_mbox and "." not in _CONTAINER_SUFFIX.sub("", file_name)
    return [_CONTAINER_SUFFIX.sub("", name) for name in (*directories, *[file_name] * is_folder_file)]


def _is_marked_deleted(first_values: Mapping[str, str]) -> bool:
    return bool(
        _parse_hex(first_values.get("x-mozilla-status", "")) & _MOZILLA_EXPUNGED
        or _parse_hex(first_values.get("x-mozilla-status2", "")) & _MOZILLA_IMAP_DELETED
        or "D" in first_values.get("x-status", "")  # Mutt, Alpine and Dovecot.
        or "x-imap" in first_values  # The pseudo-message in which an mbox stores its UIDVALIDITY.
    )


def _parse_hex(value: str) -> int:
    return int(value, 16) if re.fullmatch(r"[0-9a-fA-F]{1,8}", value) else 0


def _get_junk_flag(first_values: Mapping[str, str], emlx_flags: frozenset[str]) -> bool | None:
    keywords = f"{first_values.get('x-mozilla-keys', '')} {first_values.get('x-keywords', '')}"
    flags = {*re.findall(r"\w+", keywords.lower()), *emlx_flags}
    if flags & {"nonjunk", "notjunk", "is_not_junk"}:
        return False
    return True if flags & {"junk", "is_junk"} else None
