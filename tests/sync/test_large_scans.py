"""Scans of much mail are bounded, resume after a failure, and do not delay sorting."""

import pytest

from imapsort import batching
from imapsort.domain.scans import ScanLimit
from imapsort.errors import TransientError
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.sync import scan
from tests.support.account_fixture import SEEN, AccountFixture
from tests.support.proxy import Fault, StubResponse


@pytest.fixture
def harness(harness, proxy, monkeypatch):
    monkeypatch.setattr(batching, "MAX_BATCH_MESSAGES", 20)
    harness.settings["port"] = proxy.port
    return harness


def deliver_ham(harness, folder, count, padding=""):
    harness.mailbox.deliver_many([harness.mail.build_ham("filed", padding) for _ in range(count)], folder, [SEEN])


def count_body_fetches(proxy):
    return sum("BODY" in command for command in proxy.commands)


def run_until_complete(harness, proxy, max_body_fetches):
    """Fail each pass after `max_body_fetches`, and yield after each failure."""
    throttled = StubResponse("BAD Request is throttled.")
    proxy.on_command = lambda command: throttled if count_body_fetches(proxy) > max_body_fetches else None
    for _ in range(10):
        proxy.reset_counts()
        try:
            harness.run()
        except TransientError:
            yield
        else:
            return
    pytest.fail("No pass completed.")


def test_inbox_is_sorted_before_a_large_new_folder_whose_download_resumes(harness, proxy):
    deliver_ham(harness, "Imported", 160)
    harness.deliver_spam("spam")
    folders_after_failures = [harness.find_folders("spam") for _ in run_until_complete(harness, proxy, 4)]
    assert folders_after_failures == [["Quarantine"]] * 2  # The 10 fetches take three passes.
    assert len(harness.get_examples()) == 120 + 160


def test_download_of_a_large_inbox_backlog_resumes(harness, proxy):
    deliver_ham(harness, "INBOX", 120, "Some more text. " * 600)
    harness.deliver_spam("spam")
    assert len(list(run_until_complete(harness, proxy, 3))) == 2
    assert harness.find_folders("spam") == ["Quarantine"]


def test_link_that_drops_repeatedly_does_not_fail_the_pass(harness, proxy):
    deliver_ham(harness, "Imported", 160, "Some more text. " * 100)
    harness.deliver_spam("spam")

    def drop_link(command):
        if proxy.bytes_from_server < 100_000 or "BODY" not in command:
            return None
        proxy.bytes_from_server = 0
        return Fault.DISCONNECT_AFTER

    proxy.on_command = drop_link
    assert harness.run().state.ham == 80 + 160
    assert harness.find_folders("spam") == ["Quarantine"] and proxy.total_connections > 3


def test_mail_that_arrives_during_a_long_download_is_sorted_meanwhile(harness, proxy, monkeypatch):
    monkeypatch.setattr(scan, "BACKLOG_SLICE_SECONDS", 0)
    deliver_ham(harness, "Imported", 160)

    def deliver_at_first_download(command):
        if "BODY" in command:
            proxy.on_command = None
            harness.deliver_spam("spam")

    proxy.on_command = deliver_at_first_download
    assert harness.run().state.ham == 80 + 160
    move_index = next(index for index, command in enumerate(proxy.commands) if command.startswith("UID MOVE"))
    assert sum("BODY" in command for command in proxy.commands[move_index:]) > 6


def test_rescue_into_a_large_new_folder_counts(harness):
    harness.deliver_spam("caught")
    harness.run()
    deliver_ham(harness, "Imported", 160)
    harness.move_message("caught", "Imported")
    harness.run()
    assert harness.get_label("caught") == EXPLICIT_HAM


def test_new_folders_share_one_limit_and_small_ones_are_read_completely(harness, monkeypatch):
    monkeypatch.setattr(scan, "HISTORY_LIMIT", ScanLimit(message_count=32, size_bytes=10**6))
    for folder, count in (("A", 30), ("B", 30), ("C", 30), ("D", 2)):
        deliver_ham(harness, folder, count)
    harness.run()
    folders = [record.folder.name for record in harness.get_records()]
    assert [folders.count(name) for name in "ABCD"] == [10, 10, 10, 2]


def test_new_folder_is_read_only_up_to_the_size_limit(harness, monkeypatch):
    harness.run()
    deliver_ham(harness, "Large", 20, "Some more text. " * 600)
    max_size = max(items[b"RFC822.SIZE"] for items in harness.mailbox.fetch("Large", "RFC822.SIZE").values())
    monkeypatch.setattr(scan, "HISTORY_LIMIT", ScanLimit(message_count=100, size_bytes=5 * max_size))
    assert harness.run().state.ham == 80 + 5


def test_new_uidvalidity_reads_no_more_than_was_tracked(mailbox):
    harness = AccountFixture(mailbox).fill()
    for folder in "ABCD":
        deliver_ham(harness, folder, 40)
    harness.learn(limit=100)
    tracked_count = sum(record.folder.name in "ABCD" for record in harness.get_records())
    for folder in "ABCD":
        mailbox.reset_uidvalidity(folder)
    harness.run()
    assert sum(record.folder.name in "ABCD" for record in harness.get_records()) == tracked_count < 160
