"""Mail files on disk."""

import gzip
import io
import plistlib
import tarfile

import pytest

from imapsort.errors import ImapsortError
from imapsort.parsing import files, mbox
from imapsort.parsing.files import list_message_files, read_files, read_stream

MESSAGE = b"Subject: hi\n\nbody\n"
SEPARATOR = b"From ann@a.test Mon Jan  4 10:00:00 2021\n"
ENCODINGS = {
    "plain": lambda content: content,
    "gzip": gzip.compress,
    "UTF-8 BOM": lambda content: b"\xef\xbb\xbf" + content,
    "UTF-16": lambda content: content.decode().encode("utf-16"),
    "leading blank lines": lambda content: b"\r\n\n" + content,
    "CR line endings": lambda content: content.replace(b"\n", b"\r"),
}


def write_file(path, content=MESSAGE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def read_path(path):
    return list(read_files(list_message_files(str(path)), {str(path)}))


def read_raw_messages(path):
    return [message.raw for message in read_path(path)]


def build_mbox(messages, separator=SEPARATOR):
    return b"".join(separator + message + b"\n" for message in messages)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("content", [MESSAGE, SEPARATOR + MESSAGE, build_mbox([MESSAGE])])
def test_single_message(tmp_path, content, encoding):
    path = write_file(tmp_path / "a.eml", ENCODINGS[encoding](content))
    assert [(message.name, message.raw) for message in read_path(path)] == [(str(path), MESSAGE)]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_mbox_encodings(tmp_path, encoding):
    messages = [MESSAGE + b"filler\n" * 20_000, MESSAGE]
    content = ENCODINGS[encoding](build_mbox(messages))
    path = write_file(tmp_path / "Inbox", content)
    assert [(message.name, message.raw) for message in read_path(path)] == [
        (f"{path}#1", messages[0]),
        (f"{path}#2", messages[1]),
    ]
    assert [message.raw for message in read_stream("input", io.BytesIO(content))] == messages


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "separator",
    [
        SEPARATOR,
        b"From \n",
        b"From -\n",
        b"From MAILER-DAEMON\n",
        b"From - Tue Jan  5 10:00:00 2027\n",
        b"From 1820000000000000001@xxx Tue Jan 05 10:00:00 +0000 2027\n",
        b'From "ann lee"@a.test Tue, 5 Jan 2027 10:00 GMT\n',
    ],
)
def test_mbox_separators(tmp_path, separator, line_ending):
    path = write_file(tmp_path / "Inbox", build_mbox([MESSAGE] * 3, separator).replace(b"\n", line_ending))
    assert read_raw_messages(path) == [MESSAGE.replace(b"\n", line_ending)] * 3


def test_mbox_without_blank_lines_or_first_separator(tmp_path):
    assert read_raw_messages(write_file(tmp_path / "a", (SEPARATOR + MESSAGE) * 2)) == [MESSAGE] * 2
    assert read_raw_messages(write_file(tmp_path / "b.mbox", MESSAGE + b"\n" + SEPARATOR + MESSAGE)) == [MESSAGE] * 2


@pytest.mark.parametrize(
    "paragraph",
    [
        b"From Monday the office opens at 9:30.\nNote: bring a key.\n",
        b"From 4 January 2027 we open at 9:30.\n\nSee you.\n",
        b"From my inbox:\nFrom: bob@b.test\nSubject: quoted\n",
        b"From 0a1b2c Mon Sep 17 00:00:00 2001\nFrom: bob@b.test\nSubject: [PATCH] Fix\n",
    ],
)
def test_unescaped_from_line_does_not_split_a_message(tmp_path, paragraph):
    messages = [MESSAGE + b"\n" + paragraph, MESSAGE]
    assert read_raw_messages(write_file(tmp_path / "Inbox", build_mbox(messages))) == messages


def test_escaped_from_lines_lose_one_level(tmp_path):
    path = write_file(tmp_path / "Inbox", build_mbox([MESSAGE + b">From a\n>>From b\n", MESSAGE]))
    assert read_raw_messages(path) == [MESSAGE + b"From a\n>From b\n", MESSAGE]


def test_content_length_protects_an_unescaped_separator(tmp_path):
    body = b"Quoted:\n\n" + SEPARATOR + MESSAGE
    messages = [b"Content-Length: %d\n\n%b" % (len(body), body), MESSAGE]
    assert read_raw_messages(write_file(tmp_path / "Inbox", build_mbox(messages))) == messages


@pytest.mark.parametrize("length", [0, 30, 1_000_000])
def test_wrong_content_length_is_ignored(tmp_path, length):
    messages = [b"Content-Length: %d\n%b" % (length, MESSAGE), MESSAGE, MESSAGE]
    assert read_raw_messages(write_file(tmp_path / "Inbox", build_mbox(messages))) == messages


def test_emlx_excludes_its_property_list(tmp_path):
    content = b"%-10d\n%b%b" % (len(MESSAGE), MESSAGE, plistlib.dumps({"flags": 1 << 24}))
    [message] = read_path(write_file(tmp_path / "1.emlx", content))
    assert (message.raw, message.emlx_flags) == (MESSAGE, {"is_junk"})


def test_directories_are_sorted_and_metadata_is_skipped(tmp_path):
    mail = ["Maildir/.Junk/cur/3", "Maildir/cur/1:2,S", "Maildir/new/2", "a.eml", "courier-receipt.eml", "tmp/b.eml"]
    others = ["index", "history", ".DS_Store", ".git/config", "Inbox.msf", "Maildir/tmp/4", "Maildir/dovecot-uidlist"]
    for name in others + mail[::-1]:
        write_file(tmp_path / name)
    assert [message.name for message in read_path(tmp_path)] == [str(tmp_path / name) for name in mail]


def test_oversized_message_is_truncated(tmp_path, monkeypatch):
    for module in (files, mbox):
        monkeypatch.setattr(module, "MAX_MESSAGE_BYTES", 100_000)
    oversized = MESSAGE + b"filler\n" * 100_000
    write_file(tmp_path / "a.eml", oversized)
    write_file(tmp_path / "b.mbox", build_mbox([oversized, MESSAGE]))
    single, first, second = read_raw_messages(tmp_path)
    assert single == oversized[:100_000]
    assert 99_000 < len(first) <= 100_000
    assert second == MESSAGE


def build_tar_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo("mail.mbox")
        member.size = len(MESSAGE) + 1
        archive.addfile(member, io.BytesIO(b"\n" + MESSAGE))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"%PDF-1.7", "PDF"),
        (b"PK\x03\x04", "zip"),
        (b"\xd0\xcf\x11\xe0", ".msg"),
        (b"!BDN", ".pst"),
        (build_tar_archive(), "tar archive"),
        (gzip.compress(MESSAGE * 100)[:-10], "damaged or incomplete"),
        (b"999\n" + MESSAGE, "not a valid .emlx"),
        (b"", "no mail header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_rejected_with_its_format(tmp_path, content, expected_error):
    with pytest.raises(ImapsortError, match=expected_error):
        read_path(write_file(tmp_path / "a.eml", content))


def test_missing_path(tmp_path):
    with pytest.raises(ImapsortError, match="does not exist"):
        read_path(tmp_path / "absent")
