"""Row actions and their undo, against Dovecot."""

import pytest

from imapsort.actions.status import build_status
from imapsort.config.accounts import load_accounts
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from imapsort.sync.session import open_reader
from imapsort.web import undo_history
from imapsort.web.undo_history import UndoEntry, UndoHistory
from tests.support.account_fixture import SEEN, AccountFixture
from tests.support.cli_account import CliAccount
from tests.support.mailbox import Mailbox


def capture_state(harness, client, config_file):
    """Return everything that undo must restore."""
    client.finish_training()
    account = load_accounts(config_file)["personal"]
    with open_reader(account) as session:
        status = build_status(session, service_running=False)
        return {
            "account": account,
            "mailbox": harness.mailbox.take_snapshot(),
            "records": harness.get_records(),
            "examples": harness.get_examples(),
            "counts": (status.caught, status.filed, status.rescued, status.missed, status.in_quarantine),
            "sender_rules": session.senders.load_full_table().list_rules(),
            "folder_labels": session.filing.list_labels(),
        }


@pytest.mark.parametrize(
    ("action", "subject", "source", "expected_folder", "expected_label"),
    [
        ("rescue", "spam 1", "Quarantine", "INBOX", EXPLICIT_HAM),
        ("spam", "spam 1", "Quarantine", "Quarantine", EXPLICIT_SPAM),
        ("file", "spam 1", "Quarantine", "Receipts", EXPLICIT_HAM),
        ("trust", "spam 1", "Quarantine", "INBOX", EXPLICIT_HAM),
        ("block", "spam 1", "Quarantine", "Quarantine", EXPLICIT_SPAM),
        ("spam", "kept", "INBOX", "Junk", EXPLICIT_SPAM),
        ("block", "kept", "INBOX", "Junk", EXPLICIT_SPAM),
        ("file", "kept", "INBOX", "Receipts", None),
    ],
)
def test_undo_restores_everything(
    mailbox, quarantine_spam, connect_client, config_file, action, subject, source, expected_folder, expected_label
):
    mailbox.create("Receipts")
    harness = AccountFixture(mailbox, sort_folders=("Receipts",)).fill_and_learn()
    harness.deliver_ham("kept")
    quarantine_spam(harness)
    client = connect_client(harness)
    initial_state = capture_state(harness, client, config_file)

    result = client.review(action, subject, folder=source, target="Receipts")
    assert (f"“{subject}”" in result["notice"], result["warning"]) == (True, "")
    client.finish_training()
    assert (harness.find_folders(subject), harness.get_label(subject)) == ([expected_folder], expected_label)
    assert (harness.get_record(subject).sender in config_file.read_text()) == (action in ("trust", "block"))

    assert client.undo(result)["notice"] == f"Undone: {result['notice']}"
    assert capture_state(harness, client, config_file) == initial_state
    harness.run()  # A pass must not mistake the restoring move for a correction.
    assert capture_state(harness, client, config_file) == initial_state
    assert "no longer be undone" in client.undo(result)["error"]


def test_successive_actions_are_undone_in_reverse(any_harness, quarantine_spam, connect_client, config_file):
    quarantine_spam(any_harness)
    client = connect_client(any_harness)
    initial_state = capture_state(any_harness, client, config_file)
    results = [
        client.review("spam", "spam 0", "spam 1"),
        client.review("rescue", "spam 0", "spam 2"),
        client.review("spam", "spam 0", folder="INBOX"),
    ]
    assert "and 1 other message" in results[0]["notice"]
    assert [client.undo(result)["warning"] for result in reversed(results)] == ["", "", ""]
    assert capture_state(any_harness, client, config_file) == initial_state


@pytest.mark.parametrize("action", ["rescue", "spam"])
@pytest.mark.parametrize(("destination", "expected_text"), [("Archive", "moved to Archive"), ("Trash", "deleted")])
def test_message_that_moved_meanwhile_is_left_alone(harness, client, action, destination, expected_text):
    harness.move_message("spam 0", destination)
    result = client.review(action, "spam 0", "spam 1")
    assert "spam 0" in result["warning"] and expected_text in result["warning"]
    assert "spam 1" in result["notice"] and "spam 0" not in result["notice"]
    assert harness.find_folders("spam 0") == [destination]
    assert harness.get_record("spam 0").label != EXPLICIT_SPAM


@pytest.mark.parametrize("destination", ["Archive", "Junk", "Trash"])
def test_undo_yields_to_a_later_move(harness, client, destination):
    result = client.review("rescue", "spam 0")
    harness.move_message("spam 0", destination)
    undo_result = client.undo(result)
    assert (undo_result["notice"], "spam 0" in undo_result["warning"]) == ("", True)
    assert harness.find_folders("spam 0") == [destination]


def test_undo_applies_to_a_message_that_was_read_meanwhile(harness, client):
    result = client.review("rescue", "spam 0")
    harness.flag("spam 0", SEEN)
    client.undo(result)
    assert (harness.find_folders("spam 0"), harness.get_record("spam 0").label) == (["Quarantine"], None)


@pytest.mark.parametrize("server_name", ["gmail", "yahoo", "icloud"])
def test_actions_and_undo_on_simulated_providers(request, connect_client, config_file, server_name):
    with Mailbox(request.getfixturevalue(server_name)) as mailbox:
        account = CliAccount(mailbox).train()
        account.deliver_spam("spam")
        account.deliver_ham("kept")
        account.sort()
        client = connect_client(account)
        initial_state = capture_state(account, client, config_file)
        assert client.find_texts(f"message/{account.get_record('spam').id}/content", ".fields")

        results = [client.review("rescue", "spam"), client.review("spam", "kept", folder="INBOX")]
        assert [account.find_folders(subject) for subject in ("spam", "kept")] == [["INBOX"], [account.junk]]
        assert [client.undo(result)["warning"] for result in results] == ["", ""]
        account.sort()
        assert capture_state(account, client, config_file) == initial_state


def test_repeated_action_changes_nothing(client):
    client.review("spam", "spam 0")
    result = client.review("spam", "spam 0")
    assert (result["undoId"], result["notice"].startswith("Nothing to change")) == (None, True)


def test_connection_is_reused_and_reopened(harness, proxy, quarantine_spam, connect_client):
    quarantine_spam(harness)
    harness.settings["port"] = proxy.port
    client = connect_client(harness)
    client.review("trust", "spam 0")
    client.review("rescue", "spam 1")
    assert proxy.open_connections == 1
    proxy.disconnect()
    assert "Rescued" in client.review("rescue", "spam 2")["notice"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff",
        b'{"action": "delete", "idsByFolder": {}}',
        b'{"action": "spam", "idsByFolder": {}}',
        b'{"action": "trust", "idsByFolder": {"INBOX": [999999]}}',
        b'{"action": "spam", "idsByFolder": {"INBOX": [99999999999999999999]}}',
        b'{"action": "file", "idsByFolder": {"INBOX": [1]}, "target": "Junk"}',
    ],
)
def test_invalid_request_is_rejected(client, body):
    response = client.post("review", data=body)
    assert (response.status_code, list(response.json)) == (400, ["error"])


def test_undo_history_is_bounded(monkeypatch):
    monkeypatch.setattr(undo_history, "MAX_ENTRIES", 3)
    monkeypatch.setattr(undo_history, "MAX_MESSAGE_CHANGES", 10)
    history = UndoHistory()
    entry_ids = [history.add_entry(UndoEntry("small", [None])) for _ in range(4)]
    assert list(history._entries) == entry_ids[1:]
    large_id = history.add_entry(UndoEntry("large", [None] * 11))
    assert list(history._entries) == [large_id]
