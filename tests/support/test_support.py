"""Tests of the test servers, the mail client and the proxy."""

import imaplib
from datetime import UTC, datetime

import pytest
from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from imapsort.config.accounts import load_accounts
from tests.support.dovecot import Dovecot
from tests.support.mailbox import Mailbox
from tests.support.proxy import Fault, Proxy, StubResponse
from tests.support.server import create_username

ARRIVAL_TIME = datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC)


def build_message(subject):
    return f"Subject: {subject}\r\n\r\nBody {{3}}\r\n".encode()


def connect(server, port=None, timeout=30):
    return IMAPClient(server.host, port or server.tls_port, ssl_context=server.client_context, timeout=timeout)


def connect_through(proxy, mailbox):
    client = connect(proxy.server, proxy.port)
    client.login(mailbox.user, proxy.server.password)
    client.select_folder("INBOX")
    return client


@pytest.fixture(params=["dovecot", "dovecot_without_move", "cyrus", "courier", "icloud"])
def server(request):
    return request.getfixturevalue(request.param)


def test_mailbox_modifies_and_inspects_messages(server):
    with Mailbox(server) as mailbox:
        folder = server.prefix + "Später"
        one, two, three = mailbox.deliver_many(map(build_message, ["one", "two", "three"]), flags=["\\Seen", "$Label"])
        moved = mailbox.move("INBOX", two, folder)
        mailbox.copy("INBOX", one, server.junk_folder)
        mailbox.flag(folder, moved, "\\Flagged")
        mailbox.unflag(folder, moved, "\\Seen", "$Label")
        mailbox.expunge("INBOX", three)
        assert mailbox.find("two") == [(folder, moved)]
        assert {name: messages for name, messages in mailbox.take_snapshot().items() if messages} == {
            "INBOX": [(build_message("one"), {"\\Seen", "$Label"})],
            server.junk_folder: [(build_message("one"), {"\\Seen", "$Label"})],
            folder: [(build_message("two"), {"\\Flagged"})],
        }


@pytest.mark.parametrize("name", ["INBOX", "Später"])
def test_uidvalidity_reset_changes_only_the_uids(server, name):
    folder = name if name == "INBOX" else server.prefix + name
    with Mailbox(server) as mailbox:
        mailbox.deliver(build_message("one"), folder, ["\\Seen", "$Label"], ARRIVAL_TIME)
        mailbox.deliver(build_message("two"), folder, received_at=ARRIVAL_TIME)
        for _ in range(2):
            before = mailbox.take_snapshot(), mailbox.find("one"), mailbox.client.folder_status(folder)[b"UIDVALIDITY"]
            mailbox.reset_uidvalidity(folder)
            assert mailbox.take_snapshot() == before[0]
            assert mailbox.find("one") != before[1]
            assert mailbox.client.folder_status(folder)[b"UIDVALIDITY"] != before[2]
            assert [row[b"INTERNALDATE"] for row in mailbox.fetch(folder, "INTERNALDATE").values()] == [
                ARRIVAL_TIME
            ] * 2


def test_passwords_are_checked(server):
    with connect(server) as client:
        with pytest.raises(LoginError):
            client.plain_login(server.unicode_user, server.password)
        with pytest.raises(LoginError):
            client.plain_login(create_username(), "wrong")
        client.plain_login(server.unicode_user, server.unicode_password)


def test_tokens_are_checked(dovecot):
    with connect(dovecot) as client:
        with pytest.raises(LoginError):
            client.oauth2_login("ann", dovecot.create_token("ann", lifetime=-60))
        client.oauth2_login("ann", dovecot.create_token("ann"))


def test_config_text_loads_as_the_account(mailbox, config_file):
    config_file.write_text(mailbox.build_config_text(trusted_words=["heron"]))
    assert load_accounts(config_file) == {"personal": mailbox.build_account(trusted_words=("heron",))}


def test_prefix_quota_and_restart():
    with Dovecot(prefix="INBOX.", quota="messages=1") as server, Mailbox(server) as mailbox:
        mailbox.deliver(build_message("one"), "INBOX.Junk")
        session = mailbox.client
        server.stop()
        with pytest.raises((OSError, imaplib.IMAP4.abort)):
            session.noop()
        server.start()
        assert mailbox.find("one") == [("INBOX.Junk", 1)]
        assert len(list(server.get_maildir(mailbox.user, "INBOX.Junk").glob("[cn]*/*"))) == 1
        with pytest.raises(imaplib.IMAP4.error, match="OVERQUOTA"):
            mailbox.deliver(build_message("two"))


@pytest.mark.parametrize(("fault", "folder"), [(Fault.DISCONNECT_BEFORE, "INBOX"), (Fault.DISCONNECT_AFTER, "Junk")])
def test_proxy_disconnects_on_the_chosen_side_of_a_command(proxy, mailbox, fault, folder):
    uid = mailbox.deliver(build_message("one"))
    proxy.on_command = lambda command: fault if command.startswith("UID MOVE") else None
    with pytest.raises((OSError, imaplib.IMAP4.abort)):
        connect_through(proxy, mailbox).move([uid], "Junk")
    assert mailbox.find("one") == [(folder, 1)]


def test_proxy_stubs_rewrites_and_injects(proxy, mailbox):
    proxy.on_command = lambda command: StubResponse("NO [OVERQUOTA] Full") if command.startswith("UID COPY") else None
    proxy.rewrite = lambda line: line.replace(b" MOVE", b"")
    with connect_through(proxy, mailbox) as client:
        assert not client.has_capability("MOVE")
        client.append("INBOX", build_message("MOVE MOVE"))
        assert client.fetch([1], ["BODY.PEEK[]"])[1][b"BODY[]"] == build_message("MOVE MOVE")
        with pytest.raises(imaplib.IMAP4.error, match="OVERQUOTA"):
            client.copy([1], "Junk")
        proxy.inject("* 99 EXISTS")
        assert (99, b"EXISTS") in client.noop()[1]
    assert proxy.commands[-3:] == ['UID COPY 1 "Junk"', "NOOP", "LOGOUT"]
    assert proxy.bytes_from_server > proxy.bytes_from_client > len(build_message("MOVE MOVE"))
    assert proxy.peak_connections == 1
    assert mailbox.fetch_uids("Junk") == []


def test_stalled_connection_times_out_and_a_new_one_works(dovecot, mailbox):
    with Proxy(dovecot, round_trip=0.01) as proxy:
        client = connect_through(proxy, mailbox)
        client.socket().settimeout(0.2)
        proxy.stall()
        with pytest.raises(TimeoutError):
            client.noop()
        connect_through(proxy, mailbox).logout()
        assert proxy.total_connections == 2
