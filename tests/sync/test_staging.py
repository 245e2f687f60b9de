"""Implausible bulk changes keep the earlier labels until the user accepts them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from imapsort.domain.batches import BatchKind
from imapsort.policy.labeling import EXPLICIT_HAM
from tests.support.account_fixture import FLAGGED, OLD_SPAM, SEEN, AccountFixture


def count_caught(harness, message_count=20):
    harness.mailbox.deliver_many(harness.build_spam() for _ in range(message_count))
    return sum(event_type == "quarantined" for event_type, _ in harness.run().events)


def count_lost(harness, message_count=20):
    harness.mailbox.deliver_many(harness.mail.build_ham() for _ in range(message_count))
    return sum(event_type == "quarantined" for event_type, _ in harness.run().events)


def move_all(harness, source, target):
    harness.move_uids(source, harness.mailbox.fetch_uids(source), target)


def summarize(batches):
    return [(batch.kind, batch.message_count) for batch in batches]


@pytest.fixture
def emptied_quarantine(harness):
    assert count_caught(harness) == 20
    move_all(harness, "Quarantine", "Archive")
    assert summarize(harness.run().batches) == [(BatchKind.RESCUE, 20)]
    return harness


def test_emptying_the_quarantine_into_archive_is_staged(emptied_quarantine):
    harness = emptied_quarantine
    harness.days_ahead = 3
    state = harness.learn().state
    assert (state.ham, state.spam) == (80, 40)
    assert count_caught(harness) == 20
    (batch,) = json.loads(harness.run_command("batch", "list", "--json").stdout)["personal"]
    assert (batch["kind"], batch["message_count"], len(batch["samples"])) == ("rescue", 20, 5)


def test_accepting_a_batch_applies_its_labels_for_good(emptied_quarantine):
    harness = emptied_quarantine
    assert "accepted 20 messages" in harness.run_command("batch", "accept").stdout
    harness.deliver_spam("another", folder="Junk")
    harness.run()
    harness.move_message("another", "INBOX")
    assert harness.run().batches == []
    assert [label for _, label in harness.get_examples()].count(EXPLICIT_HAM) == 21


@pytest.mark.parametrize(("options", "folder"), [([], "Archive"), (["--move-back"], "Quarantine")])
def test_discarding_a_batch_keeps_the_earlier_labels(emptied_quarantine, options, folder):
    harness = emptied_quarantine
    examples = harness.get_examples()
    assert harness.run_command("batch", "discard", "personal:1", *options).exit_code == 0
    assert (harness.run().batches, harness.get_examples()) == ([], examples)
    assert len(harness.mailbox.fetch_uids(folder)) == 20


def test_deleting_the_messages_of_a_batch_discards_it(emptied_quarantine):
    harness = emptied_quarantine
    examples = harness.get_examples()
    move_all(harness, "Archive", "Trash")
    assert (harness.run().batches, harness.get_examples()) == ([], examples)


def test_unknown_batch_is_an_error(harness):
    for arguments in (["accept"], ["discard", "7"], ["accept", "x"]):
        result = harness.run_command("batch", *arguments)
        assert result.exit_code == 1 and "imapsort batch list" in result.stderr


def test_dragging_junk_to_the_inbox_and_back_changes_nothing(any_harness):
    examples = any_harness.get_examples()
    any_harness.move_uids("Junk", any_harness.mailbox.fetch_uids("Junk")[:20], "INBOX")
    assert summarize(any_harness.run().batches) == [(BatchKind.RESCUE, 20)]
    any_harness.move_uids("INBOX", any_harness.mailbox.fetch_uids()[-20:], "Junk")
    assert (any_harness.run().batches, any_harness.get_examples()) == ([], examples)
    assert count_caught(any_harness) == 20


@pytest.mark.parametrize("pass_after_each", [False, True])
def test_flagging_many_spam_is_staged_until_they_are_unflagged(harness, pass_after_each):
    uids = harness.mailbox.deliver_many([harness.build_spam() for _ in range(15)], flags=[SEEN])
    harness.run()
    examples = harness.get_examples()
    for uid in uids:
        harness.mailbox.flag("INBOX", uid, FLAGGED)
        if pass_after_each:
            harness.run()
    assert summarize(harness.run().batches) == [(BatchKind.FLAG, 15)]
    assert (harness.get_examples(), count_caught(harness)) == (examples, 20)
    for uid in uids:
        harness.mailbox.unflag("INBOX", uid, FLAGGED)
    assert (harness.run().batches, harness.get_examples()) == ([], examples)


def test_moving_the_inbox_to_junk_is_staged_even_for_untracked_mail(mailbox):
    harness = AccountFixture(mailbox)
    old_ham = [harness.mail.build_ham() for _ in range(320)]
    mailbox.deliver_many(old_ham, flags=[SEEN], received_at=datetime.now(UTC) - timedelta(days=30))
    harness.fill().learn(limit=80)
    examples = harness.get_examples()

    move_all(harness, "INBOX", "Junk")
    assert summarize(harness.run().batches) == [(BatchKind.REPORT, 400)]
    assert (harness.get_examples(), count_lost(harness)) == (examples, 0)

    assert "moved 400 messages back" in harness.run_command("batch", "discard", "--move-back").stdout
    assert (harness.run().batches, harness.get_examples()) == ([], examples)
    assert len(mailbox.fetch_uids()) == 420


def test_junking_much_missed_spam_is_not_staged(harness):
    uids = harness.mailbox.deliver_many([harness.build_spam() for _ in range(30)], flags=[SEEN])
    harness.run()
    harness.move_uids("INBOX", uids, "Junk")
    report = harness.run()
    assert (report.batches, report.state.spam) == ([], 70)


def test_cleaning_learned_spam_out_of_the_inbox_is_not_staged(mailbox):
    harness = AccountFixture(mailbox).fill()
    uids = mailbox.deliver_many(harness.build_spam() for _ in range(20))
    harness.learn()
    harness.move_uids("INBOX", uids, "Junk")
    report = harness.run()
    assert (report.batches, report.state.ham, report.state.spam) == ([], 80, 60)


def test_rescuing_one_senders_mail_is_not_staged(harness):
    harness.mailbox.deliver_many((harness.mail.build_newsletter(f"Sale {number}") for number in range(12)), "Junk")
    harness.run()
    harness.move_uids("Junk", harness.mailbox.fetch_uids("Junk")[-12:], "INBOX")
    assert (harness.run().batches, harness.get_label("Sale 0")) == ([], EXPLICIT_HAM)


def test_new_mail_from_a_staged_sender_stays(harness):
    move_all(harness, "Junk", "Archive")
    harness.run()
    harness.mailbox.deliver(OLD_SPAM[0].replace(b"Subject: ", b"Subject: same sender\r\nX-Subject: "))
    harness.run()
    assert harness.find_folders("same sender") == ["INBOX"]


@pytest.mark.parametrize("is_learned", [True, False])
def test_importing_spam_as_ham_is_staged(harness, tmp_path, is_learned):
    for index, raw in enumerate(OLD_SPAM if is_learned else [harness.build_spam() for _ in range(40)]):
        (tmp_path / f"{index}.eml").write_bytes(raw)
    examples = harness.get_examples()
    harness.run_command("learn", "--from", tmp_path, "--as", "ham")
    assert (summarize(harness.run().batches), harness.get_examples()) == ([(BatchKind.IMPORT, 40)], examples)
    harness.run_command("batch", "accept")
    assert harness.run().state.ham == 120
