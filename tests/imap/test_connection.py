"""Connection behavior that does not depend on a sync pass."""

from contextlib import closing

import pytest

from imapsort.auth.credentials import Credentials
from imapsort.errors import TransientError
from imapsort.imap.connection import Connection
from imapsort.imap.errors import ConnectionLostError
from tests.support.mailbox import Mailbox


def connect(mailbox, **settings):
    account = mailbox.build_account(**settings)
    return Connection(account, Credentials(account))


def test_a_failed_write_does_not_break_other_tls_connections_of_the_thread(mailbox, proxy):
    """A write to a closed socket leaves EPIPE in OpenSSL's per-thread error queue, which `abort` must clear."""
    mailbox.client.noop()
    connection = connect(mailbox, port=proxy.port)
    connection.interrupt()
    with pytest.raises(ConnectionLostError, match="Broken pipe"):
        connection.run("NOOP")
    connection.abort()
    # CREATE takes long enough that the read blocks, which is when the queue is consulted.
    mailbox.create("Archive")
    assert mailbox.client.folder_exists("Archive")


def test_without_ca_file_the_system_store_decides(mailbox, monkeypatch):
    with pytest.raises(TransientError, match=r"certificate .* is not trusted"):
        connect(mailbox, ca_file=None)
    monkeypatch.setenv("SSL_CERT_FILE", mailbox.server.ca_file)
    connect(mailbox, ca_file=None).close()
    with pytest.raises(TransientError, match=r"certificate .* is not trusted"):
        connect(mailbox, ca_file=None, host="127.0.0.1")


MESSAGE = b"Subject: note\n\ntext"


@pytest.fixture
def examined_inbox(either_server):
    """A connection that has examined an Inbox of two messages, with the mailbox and the status at that time."""
    with Mailbox(either_server) as mailbox:
        mailbox.deliver_many([MESSAGE] * 2)
        with closing(connect(mailbox)) as connection:
            yield connection, mailbox, connection.select("INBOX")


def test_the_status_after_arrivals_equals_that_of_a_new_examine(examined_inbox):
    connection, mailbox, checkpoint = examined_inbox
    mailbox.deliver_many([MESSAGE] * 2)
    connection.run("NOOP")
    status, expected = connection.fetch_status_after_arrivals("INBOX", checkpoint), connection.select("INBOX")
    assert status[:3] == expected[:3] == (checkpoint.uidvalidity, 5, 4)
    assert checkpoint.modseq <= status.modseq <= expected.modseq


@pytest.mark.parametrize("change", ["none", "expunge", "other checkpoint", "other folder"])
def test_any_other_change_needs_a_new_examine(examined_inbox, change):
    connection, mailbox, checkpoint = examined_inbox
    if change != "none":
        mailbox.deliver_many([MESSAGE] * 2)
    if change == "expunge":
        mailbox.expunge("INBOX", 1)
    if change == "other checkpoint":
        checkpoint = checkpoint._replace(uidnext=4, message_count=3)
    connection.run("NOOP")
    assert connection.fetch_status_after_arrivals("Junk" if change == "other folder" else "INBOX", checkpoint) is None
