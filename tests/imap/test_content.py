"""Downloading: large messages, unreadable messages and placeholders."""

import email
import email.policy
from contextlib import closing
from email.message import EmailMessage

import pytest

from imapsort.auth.credentials import Credentials
from imapsort.imap.connection import Connection
from imapsort.imap.content import TRAINING_PART_BYTES, fetch_texts
from imapsort.imap.metadata import fetch_metadata, find_unreadable_uids
from imapsort.imap.syntax import parse_fetch_items
from tests.support.mailbox import Mailbox
from tests.support.proxy import Proxy
from tests.support.simulator.profiles import build_exchange_placeholder


def download(mailbox, uids, **settings):
    """Return the downloaded messages by UID, and the UIDs reported as unreadable."""
    account = mailbox.build_account(**settings)
    with closing(Connection(account, Credentials(account))) as connection:
        connection.select("INBOX")
        batches = fetch_texts(connection, fetch_metadata(connection, uids), TRAINING_PART_BYTES)
        messages = {content.metadata.uid: content.raw for batch in batches for content in batch}
        return messages, find_unreadable_uids(connection, uids, messages)


def download_and_parse(mailbox, message):
    uid = mailbox.deliver(message.as_bytes())
    raw = download(mailbox, [uid])[0][uid]
    assert len(raw) < TRAINING_PART_BYTES + 2000
    return email.message_from_bytes(raw, policy=email.policy.default)


@pytest.fixture(params=["dovecot", "cyrus", "courier"])
def real_mailbox(request):
    with Mailbox(request.getfixturevalue(request.param)) as mailbox:
        yield mailbox


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable"])
@pytest.mark.parametrize("is_multipart", [False, True])
def test_both_ends_of_an_oversized_html_part_are_read(real_mailbox, is_multipart, encoding):
    message = EmailMessage()
    message.set_content(
        f'<p>first</p><img src="data:image/png;base64,{"A" * 400_000}"><p>last</p>', "html", cte=encoding
    )
    if is_multipart:
        message.add_attachment(b"\0" * 1000, "image", "png")
    html = download_and_parse(real_mailbox, message).get_body().get_content()
    assert html.startswith("<p>first</p>") and html.rstrip().endswith('"><p>last</p>')


def test_a_header_in_raw_utf_8_is_read_unchanged(real_mailbox):
    raw = "From: José <jose@example.org>\r\nSubject: Grüße\r\n\r\nText\r\n".encode()
    uid = real_mailbox.deliver(raw)
    stored = real_mailbox.fetch("INBOX", "BODY.PEEK[]")[uid][b"BODY[]"]
    assert stored.endswith(b"Text\r\n")
    assert download(real_mailbox, [uid]) == ({uid: stored}, set())


def test_only_attachments_that_hold_text_are_read(real_mailbox):
    message = EmailMessage()
    message.set_content("See attached.")
    message.add_attachment(b"\0" * 400_000, "application", "pdf", filename="scan.pdf")
    message.add_attachment(b"<form>", "application", "octet-stream", filename="Invoice.HTML")
    attachments = download_and_parse(real_mailbox, message).iter_attachments()
    assert {part.get_filename(): part.get_content() for part in attachments} == {
        "scan.pdf": b"",
        "Invoice.HTML": b"<form>",
    }


@pytest.mark.parametrize(
    "unavailable_uids",
    [set(range(7, 1001, 50)), set(range(1, 61)), set(range(100, 200))],
    ids=["scattered", "at the start", "consecutive"],
)
def test_exactly_the_unavailable_messages_are_omitted(yahoo, unavailable_uids):
    with Mailbox(yahoo) as mailbox:
        marker = yahoo.unavailable_marker
        uids = mailbox.deliver_many(
            b"Subject: %d\r\n\r\n%b" % (uid, marker * (uid in unavailable_uids)) for uid in range(1, 1001)
        )
        mailbox.expunge("INBOX", 1000)
        messages, unreadable_uids = download(mailbox, uids)
    assert unreadable_uids == unavailable_uids
    assert messages.keys() == set(range(1, 1000)) - unavailable_uids


@pytest.mark.parametrize("server_name", ["dovecot", "courier"])
def test_a_message_file_that_the_server_cannot_open_affects_no_other(request, server_name):
    with Mailbox(request.getfixturevalue(server_name)) as mailbox:
        uids = mailbox.deliver_many(b"Subject: %d\r\n\r\nText\r\n" % uid for uid in range(1, 41))
        mailbox.fetch_uids()
        for path in mailbox.server.get_maildir(mailbox.user).glob("[cn]*/*"):
            if path.read_bytes().split()[1] in (b"1", b"17", b"18"):
                path.chmod(0)
        messages, unreadable_uids = download(mailbox, uids)
    assert (unreadable_uids, len(messages)) == ({1, 17, 18}, 37)


def test_messages_received_before_a_disconnect_are_not_downloaded_again(mailbox, proxy):
    def disconnect_once(line):
        if line.startswith(b"* 31 FETCH") and b"BODY" in line:
            proxy.rewrite = None
            raise ConnectionAbortedError
        return line

    uids = mailbox.deliver_many([b"Subject: a\r\n\r\nText\r\n"] * 40)
    proxy.rewrite = disconnect_once
    assert list(download(mailbox, uids, port=proxy.port)[0]) == uids
    assert [command.split()[2] for command in proxy.commands if "BODY" in command] == ["1:40", "31:35", "36:40"]


def test_an_outage_is_reported_after_a_bounded_number_of_commands(yahoo):
    with Mailbox(yahoo) as mailbox, Proxy(yahoo) as proxy:
        uids = mailbox.deliver_many([b"Subject: a\r\n\r\n" + yahoo.unavailable_marker] * 250)
        assert download(mailbox, uids, port=proxy.port) == ({}, set(uids))
    assert sum("BODY" in command for command in proxy.commands) < 30


def test_an_exchange_placeholder_is_unreadable_unless_it_was_delivered(mailbox):
    placeholder = build_exchange_placeholder(1)
    imitation = b"Received: from spammer.example\r\n" + placeholder
    assert download(mailbox, mailbox.deliver_many([placeholder, imitation])) == ({2: imitation}, {1})


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ([(b"1 (BODY[]<0> {7}", b"UID 999"), b" UID 5)"], {b"BODY[]": b"UID 999", b"UID": b"5"}),
        (
            [rb'1 (uid 5 body[1]<0> "a \") UID 9" BODY[2] NIL)'],
            {b"UID": b"5", b"BODY[1]": b'a ") UID 9', b"BODY[2]": b""},
        ),
        ([rb"1 (FLAGS (UID \Seen) MODSEQ (7))"], {b"FLAGS": rb"(UID \Seen)", b"MODSEQ": b"(7)"}),
    ],
)
def test_values_are_never_parsed_as_item_names(response, expected):
    assert parse_fetch_items(response) == expected
