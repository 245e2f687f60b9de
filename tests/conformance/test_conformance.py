"""The main flows, through the command line and the service, on every real and simulated server."""

import subprocess
import sys

import pytest

from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from tests.support.account_fixture import DELETED, OLD_HAM, OLD_SPAM, SEEN, wait_until
from tests.support.cli_account import run_cli
from tests.support.filing_samples import build_raw_message
from tests.support.proxy import Proxy

REAL_SERVERS = ["dovecot", "cyrus", "courier"]
SIMULATED_SERVERS = ["gmail", "microsoft", "yahoo", "icloud", "proton"]
ALL_SERVERS = REAL_SERVERS + SIMULATED_SERVERS


@pytest.fixture(params=ALL_SERVERS)
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def account(create_account, server):
    return create_account(server).train()


def quarantine_spam(account, *subjects):
    for subject in subjects:
        account.deliver_spam(subject)
    account.sort()
    assert sorted(account.mailbox.fetch_subjects(account.quarantine).values()) == sorted(subjects)


def test_learn_reads_each_message_once_and_changes_nothing(create_account, server):
    account = create_account(server).fill(server.junk_folder)
    snapshot = account.mailbox.take_snapshot()
    account.invoke("learn")
    status = account.get_status()
    assert (status["learned_ham"], status["learned_spam"]) == (len(OLD_HAM), len(OLD_SPAM))
    assert account.mailbox.take_snapshot() == snapshot
    account.invoke("doctor")


@pytest.mark.parametrize("server", [name for name in ALL_SERVERS if name != "microsoft"], indirect=True)
def test_init_with_a_password_finds_junk_and_a_valid_quarantine_name(create_account, server):
    account = create_account(server).fill(server.junk_folder)
    options = ["--host", server.host, "--port", server.starttls_port, "--security", "starttls"]
    options += ["--ca-file", server.ca_file, "--password-command", f"echo {server.password}", "--yes"]
    output = run_cli("init", f"{account.mailbox.user}@example.org", "--username", account.mailbox.user, *options)
    assert repr(account.junk) in output and repr(account.quarantine) in output
    account.deliver_spam("spam")
    run_cli("run", "--once")
    assert account.find_folders("spam") == [account.quarantine]


def test_quarantine_moves_only_new_spam_and_alters_no_message(account):
    account.deliver_ham("deleted by another client", flags=[DELETED])
    account.deliver_ham("ham")
    account.deliver_spam("already read", flags=[SEEN])
    account.deliver_spam("spam")
    before = account.mailbox.take_snapshot()
    account.sort()
    after = account.mailbox.take_snapshot()
    assert account.find_folders("spam") == [account.quarantine]
    assert len(after[account.quarantine]) == 1
    assert sorted(after.pop("INBOX") + after.pop(account.quarantine), key=lambda row: row[0]) == before.pop("INBOX")
    assert after == before


def test_filing_is_learned_from_a_folder_and_a_move_back_is_final(account, server):
    garden = server.prefix + "Garden"
    account.mailbox.deliver_many((build_raw_message("garden", index) for index in range(24)), garden, [SEEN])
    account.invoke("folders", "add", "Garden")
    run_cli("folders", "add", "Reçus", "--preset", "receipts")
    assert server.prefix + "Reçus" in account.mailbox.list_folders()
    account.mailbox.deliver(build_raw_message("garden", 100, Subject="filed"))
    account.deliver_ham("kept")
    account.deliver_spam("spam")
    run_cli("run", "--once")
    folders = [account.find_folders(subject) for subject in ("filed", "kept", "spam")]
    assert folders == [[garden], ["INBOX"], [account.quarantine]]
    _, uid = account.locate("filed", garden)
    assert SEEN.encode() not in account.mailbox.fetch(garden, "FLAGS")[uid][b"FLAGS"]
    account.move_message("filed", "INBOX")
    run_cli("run", "--once")
    assert account.find_folders("filed") == ["INBOX"]


def test_rescue_and_report_are_learned_and_final(account):
    account.deliver_ham("reported", flags=[SEEN])
    quarantine_spam(account, "rescued")
    account.move_message("rescued", "INBOX")
    account.move_message("reported", account.junk)
    account.sort()
    account.sort()  # The quarantine is now empty, which some servers treat specially.
    assert (account.find_folders("rescued"), account.get_label("rescued")) == (["INBOX"], EXPLICIT_HAM)
    assert (account.find_folders("reported"), account.get_label("reported")) == ([account.junk], EXPLICIT_SPAM)


def test_undo_returns_one_message(account):
    quarantine_spam(account, "undone", "other")
    account.invoke("undo", account.get_record("undone").id)
    account.sort()
    assert (account.find_folders("undone"), account.get_label("undone")) == (["INBOX"], EXPLICIT_HAM)
    assert account.find_folders("other") == [account.quarantine]


def test_digest_is_delivered_once_and_not_classified(account):
    account.settings["digest"] = "daily"
    quarantine_spam(account, "first", "second")
    account.sort()
    (subject,) = [subject for subject in account.mailbox.fetch_subjects().values() if subject.startswith("Quarantine:")]
    assert account.get_record(subject).is_digest
    assert account.get_label(subject) is None


def test_a_new_uidvalidity_loses_no_state(account):
    quarantine_spam(account, "rescued", "other")
    account.mailbox.reset_uidvalidity(account.quarantine)
    account.sort()
    account.move_message("rescued", "INBOX")
    account.sort()
    assert (account.find_folders("rescued"), account.get_label("rescued")) == (["INBOX"], EXPLICIT_HAM)
    assert account.get_label("other") is None


def test_the_service_sorts_on_an_idle_notification(account, server):
    with Proxy(server) as proxy:
        account.settings |= {"security": "tls", "port": proxy.port}
        account.write_config()
        with subprocess.Popen([sys.executable, "-m", "imapsort", "run"]) as service:
            try:
                wait_until(lambda: proxy.commands[-1:] == ["IDLE"], "IDLE")
                account.deliver_spam("spam")
                wait_until(lambda: account.find_folders("spam") == [account.quarantine], "the move")
            finally:
                service.terminate()
    assert (service.returncode, proxy.total_connections) == (0, 1)
