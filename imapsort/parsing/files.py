"""Reads mail from disk: .eml and .emlx files, mboxes, Maildirs, gzip files and directories of these."""

import os
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Container, Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from itertools import chain
from typing import IO, NamedTuple
lazy import gzip
lazy import logging
lazy import shutil
lazy import tempfile
lazy import zlib
lazy from xml.parsers.expat import ExpatError

lazy import emlx  # type: ignore[import-untyped]

from imapsort.errors import ImapsortError
from imapsort.parsing.charsets import decode_text
from imapsort.parsing.limits import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES
from imapsort.parsing.mbox import SEPARATOR_PREFIX, read_mbox, unwrap_mbox_entry
from imapsort.text import format_line

_PREFIX_BYTES = 64 * 1024
_METADATA_FILE_NAME = (
    r"\.|dovecot(?:\.index|\.list|\.mailbox|\.sieve|\.svbin|-uid|-keywords|-acl)|courier(?:imap|pop3)|"
    r".*\.(?:msf|mozmsgs|wdseml|lock|emlxpart)$|(?:index|history|subscriptions|maildirfolder|"
    r"maildirsize|msgFilterRules\.dat|popstate\.dat|filterlog\.html|junklog\.html|table_of_contents|Info\.plist|"
    r"Thumbs\.db|desktop\.ini)$"
)
_GZIP_SIGNATURE = b"\x1f\x8b"
_UNSUPPORTED_FORMATS = frozendict(
    {
        b"%PDF-": "a PDF document",
        b"PK\x03\x04": "a zip archive",
        _GZIP_SIGNATURE: "a gzip file inside a gzip file",
        b"\xfd7zXZ": "an xz archive",
        b"BZh9": "a bzip2 archive",
        b"\x28\xb5\x2f\xfd": "a Zstandard archive",
        b"\xd0\xcf\x11\xe0": "an Outlook .msg or Office file",
        b"!BDN": "an Outlook .pst file",
        b"\x01\x01\x01\x01": "an MMDF mailbox",
        b"\x89PNG": "an image",
        b"\xff\xd8\xff": "an image",
        b"GIF8": "an image",
        b"SQLite format": "a database",
    }
)
_UNSUPPORTED_SIGNATURES = tuple(_UNSUPPORTED_FORMATS)
_TAR_SIGNATURES = (b"ustar\x0000", b"ustar  \0")
_TAR_SIGNATURE_OFFSET = 257
_EMLX_BYTE_COUNT = re.compile(rb"\d{1,10} *\r?\n")
_COMMON_FIELD = re.compile(
    rb"(?im)^(?:subject|from|to|date|received|return-path|message-id|content-type|mime-version)[ \t]*:"
)
_EXPORT_ADVICE = "Save or export the mail as .eml or mbox."


class NotMailError(ImapsortError):
    """The file is readable, but is not in a supported mail format."""


class SavedMessage(NamedTuple):
    name: str  # The path, followed by "#1", "#2" and so on in an mbox of several messages.
    raw: bytes
    is_from_mbox: bool = False
    emlx_flags: frozenset[str] = frozenset()


def list_message_files(path: str) -> list[str]:
    """Return the files under `path` in sorted order, as strings because thousands of Path objects are slow."""
    if not os.path.isdir(path):
        if not os.path.exists(path):
            raise ImapsortError(
                f"{path} does not exist.", "Name a message file, an mbox, a Maildir or a directory of these."
            )
        return [path]
    try:
        with os.scandir(path) as iterator:
            entries = {entry.name: entry for entry in iterator}
    except OSError as error:
        raise _build_read_error(path, error) from error
    is_maildir = "cur" in entries and "new" in entries
    if is_maildir:
        entries.pop("tmp", None)  # Deliveries that are still being written.
    is_metadata = re.compile(_METADATA_FILE_NAME).match
    paths: list[str] = []
    for name in sorted(entries):
        entry = entries[name]
        if entry.is_dir(follow_symlinks=False):
            # Maildir++ stores its folders under names such as ".Junk".
            if not is_metadata(name) or (is_maildir and os.path.isdir(os.path.join(entry.path, "cur"))):
                paths += list_message_files(entry.path)
        elif entry.is_file() and not is_metadata(name):
            paths.append(entry.path)
    return paths


@lru_cache(maxsize=4096)
def log_skipped_file(cause: str) -> None:
    """Cached, so that reading the files twice logs each one once."""
    logging.getLogger(__name__).warning("Skipped: %s", format_line(cause))


def read_files(
    paths: Iterable[str], required_paths: Container[str], report_skipped: Callable[[str], None] = log_skipped_file
) -> Iterator[SavedMessage]:
    """A file that is not mail raises NotMailError if it is in `required_paths`, and is skipped otherwise."""
    for path in paths:
        try:
            with open(path, "rb", buffering=0) as file:
                if file.seekable():
                    yield from read_stream(path, file, path)
                else:
                    yield from read_stream(path, BytesIO(file.read()))
        except OSError as error:
            raise _build_read_error(path, error) from error
        except NotMailError as error:
            if path in required_paths:
                raise
            if os.path.getsize(path):  # Thunderbird stores an empty folder as an empty file.
                report_skipped(error.cause)


def read_stream(name: str, file: IO[bytes], path: str | None = None) -> Iterator[SavedMessage]:
    """Yield the messages in a seekable `file`. `path` names a file on disk with the same content, if there is one."""
    prefix = file.read(_PREFIX_BYTES)
    if not prefix.startswith(_GZIP_SIGNATURE):
        yield from _read_uncompressed(name, prefix, file, path)
        return
    file.seek(0)
    try:
        with gzip.open(file) as decompressed:
            yield from _read_uncompressed(name, decompressed.read(_PREFIX_BYTES), decompressed, None)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ImapsortError(f"{name} is a damaged or incomplete gzip file.", "Download or export it again.") from error


def _read_uncompressed(
    name: str, prefix: bytes, file: IO[bytes] | gzip.GzipFile, path: str | None
) -> Iterator[SavedMessage]:
    """`prefix` has already been read from `file`."""
    _reject_unsupported_format(name, prefix)
    is_complete = len(prefix) < _PREFIX_BYTES
    if prefix.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # Windows editors and PowerShell's ">" write UTF-16.
        prefix, path, is_complete = decode_text(prefix + file.read()).encode(), None, True
    if b"\n" not in prefix and b"\r" in prefix:  # Classic Mac OS line endings.
        prefix, path, is_complete = (prefix + file.read()).replace(b"\r", b"\n"), None, True
    content = prefix.removeprefix(BOM_UTF8).lstrip(b"\r\n")
    if _EMLX_BYTE_COUNT.match(content):
        yield _parse_emlx(name, content + file.read())
        return
    if not content.startswith(SEPARATOR_PREFIX) or content[len(SEPARATOR_PREFIX) :].startswith(b":"):
        if not _COMMON_FIELD.search(content, 0, MAX_HEADER_BYTES):
            raise NotMailError(f"{name} has no mail header, such as Subject or From.", _EXPORT_ADVICE)
        if not name.removesuffix(".gz").endswith(".mbox"):
            yield SavedMessage(name, content if is_complete else content + file.read(MAX_MESSAGE_BYTES - len(content)))
            return
        content, path = SEPARATOR_PREFIX + b"\n" + content, None  # The first separator is missing.
    if is_complete and b"\n" + SEPARATOR_PREFIX not in content:
        yield SavedMessage(name, unwrap_mbox_entry(content), is_from_mbox=True)
    elif path and not prefix.startswith(BOM_UTF8):
        yield from _number_messages(name, read_mbox(path))
    else:
        # An mbox is read with many seeks. The temporary file is readable by its owner alone.
        with tempfile.NamedTemporaryFile(prefix="imapsort-", delete_on_close=False) as copy:
            copy.write(content)
            shutil.copyfileobj(file, copy)
            copy.close()
            yield from _number_messages(name, read_mbox(copy.name))


def _reject_unsupported_format(name: str, prefix: bytes) -> None:
    if prefix.startswith(_TAR_SIGNATURES, _TAR_SIGNATURE_OFFSET):
        raise NotMailError(f"{name} is a tar archive.", "Unpack it, and name the mbox or directory inside.")
    if prefix.startswith(_UNSUPPORTED_SIGNATURES):
        description = next(value for signature, value in _UNSUPPORTED_FORMATS.items() if prefix.startswith(signature))
        raise NotMailError(f"{name} is {description}, not mail that imapsort can read.", _EXPORT_ADVICE)


def _parse_emlx(name: str, content: bytes) -> SavedMessage:
    try:
        metadata = emlx.read(BytesIO(content), plist_only=True)
    except (ValueError, TypeError, AttributeError, ExpatError) as error:
        cause = f"{name} is not a valid .emlx file: no property list follows the byte count on its first line."
        raise NotMailError(cause, _EXPORT_ADVICE) from error
    raw = content.partition(b"\n")[2][: metadata.bytecount]
    return SavedMessage(name, raw, emlx_flags=frozenset(metadata.flags))


def _number_messages(name: str, raw_messages: Iterator[bytes]) -> Iterator[SavedMessage]:
    first, second = next(raw_messages), next(raw_messages, None)
    if second is None:
        yield SavedMessage(name, first, is_from_mbox=True)
        return
    for number, raw in enumerate(chain((first, second), raw_messages), 1):
        yield SavedMessage(f"{name}#{number}", raw, is_from_mbox=True)


def _build_read_error(path: str, error: OSError) -> ImapsortError:
    advice = "Check its permissions." if isinstance(error, PermissionError) else ""
    return ImapsortError(f"{path} cannot be read: {error.strerror}.", advice)
