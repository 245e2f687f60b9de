"""Learning from existing mail."""

import mailbox as mailboxes
from datetime import UTC, datetime, timedelta

import pytest

from imapsort import batching
from imapsort.domain.messages import SortState
from imapsort.domain.options import LearnerOptions
from imapsort.errors import TransientError
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM, WEAK_SPAM
from imapsort.storage import pruning
from imapsort.sync.session import open_reader
from tests.support.account_fixture import OLD_HAM, OLD_SPAM, SEEN, AccountFixture
from tests.support.proxy import StubResponse


def dump_database(harness):
    with open_reader(harness.account) as session:
        return list(session.database.iterdump())


def test_repeated_learn_changes_and_downloads_nothing(proxied_harness):
    harness, proxy = proxied_harness
    rows, snapshot = dump_database(harness), harness.mailbox.take_snapshot()
    proxy.reset_counts()
    harness.learn()
    assert (dump_database(harness), harness.mailbox.take_snapshot()) == (rows, snapshot)
    assert not [command for command in proxy.commands if "BODY" in command]


def test_interrupted_learn_resumes(mailbox, proxy, monkeypatch):
    monkeypatch.setattr(batching, "MAX_BATCH_MESSAGES", 20)
    harness = AccountFixture(mailbox, port=proxy.port).fill()

    def count_body_fetches():
        return sum("BODY" in command for command in proxy.commands)

    proxy.on_command = lambda command: StubResponse("BAD Request is throttled.") if count_body_fetches() > 4 else None
    with pytest.raises(TransientError):
        harness.learn()
    proxy.on_command = None
    proxy.reset_counts()
    state = harness.learn().state
    assert (state.ham, state.spam, count_body_fetches()) == (80, 40, 2)


def test_unreadable_history_is_counted_and_retried_with_backoff(mailbox, proxy):
    harness = AccountFixture(mailbox, port=proxy.port).fill()
    mailbox.deliver(harness.mail.build_ham("unreadable"), "Archive", [SEEN])

    def reject_archive_fetch(command):
        selected = [sent for sent in proxy.commands if sent.startswith("EXAMINE")]
        return StubResponse("NO [UNAVAILABLE] Try later") if "BODY" in command and "Archive" in selected[-1] else None

    proxy.on_command = reject_archive_fetch
    state = harness.learn().state
    assert (state.ham, state.unreadable_count) == (80, 1)
    harness.days_ahead = 0.1
    assert harness.run().state.unreadable_count == 1
    proxy.on_command, harness.days_ahead = None, 0.19
    assert harness.run().state.ham == 80
    harness.days_ahead = 0.21
    state = harness.run().state
    assert (state.ham, state.unreadable_count) == (81, 0)


@pytest.mark.parametrize("rejected_text", ["BODY", "RFC822.SIZE", 'EXAMINE "Junk"'])
def test_history_is_read_in_the_first_pass_after_an_outage(mailbox, proxy, rejected_text):
    harness = AccountFixture(mailbox, port=proxy.port).fill()
    proxy.on_command = lambda command: StubResponse("NO [UNAVAILABLE] Try later") if rejected_text in command else None
    for _ in range(2):
        assert harness.run().state.unreadable_count >= 40
    proxy.on_command = None
    state = harness.run().state
    assert (state.ham, state.spam, state.unreadable_count) == (80, 40, 0)


def test_first_learn_labels_unread_mail_in_an_existing_quarantine_weakly(mailbox):
    harness = AccountFixture(mailbox).fill()
    harness.deliver_spam("unread", folder="Quarantine")
    harness.deliver_spam("read", folder="Quarantine", flags=[SEEN])
    harness.learn()
    harness.deliver_spam("moved by another machine", folder="Quarantine")
    harness.learn()
    labels = [harness.get_label(subject) for subject in ("unread", "read", "moved by another machine")]
    assert labels == [WEAK_SPAM, None, None]


def test_limit_selects_read_mail_first_and_then_the_newest(mailbox):
    harness = AccountFixture(mailbox)
    for days, folder, flags in ((9, "INBOX", [SEEN]), (8, "Archive", [SEEN]), (3, "INBOX", []), (2, "Archive", [])):
        harness.deliver_ham(
            f"{days} days", folder=folder, flags=flags, received_at=datetime.now(UTC) - timedelta(days=days)
        )
    harness.learn(limit=3)
    assert set(dict(harness.get_examples())) == {"9 days", "8 days", "2 days"}
    harness.learn(limit=4)
    assert len(harness.get_examples()) == 4


def test_second_learn_leaves_new_spam_pending(harness):
    harness.deliver_spam("new")
    harness.learn()
    assert (harness.find_folders("new"), harness.get_label("new")) == (["INBOX"], None)
    harness.run()
    assert harness.find_folders("new") == ["Quarantine"]


def test_second_learn_labels_only_read_new_mail_and_sweep_labels_none(harness):
    harness.deliver_ham("unread")
    harness.deliver_ham("read", flags=[SEEN])
    harness.run()
    harness.run_command("sweep")
    assert harness.get_label("read") is None
    harness.learn()
    assert (harness.get_label("unread"), harness.get_label("read")) == (None, INFERRED_HAM)


def test_learn_from_files_accepts_mbox_maildir_and_eml(mailbox, tmp_path):
    harness = AccountFixture(mailbox)
    for mail_file, messages in (
        (mailboxes.mbox(tmp_path / "junk"), OLD_SPAM),
        (mailboxes.Maildir(tmp_path / "in"), OLD_HAM),
    ):
        for raw in messages:
            mail_file.add(raw.replace(b"\r\n", b"\n"))
        mail_file.close()
    (tmp_path / "one.eml").write_bytes(harness.mail.build_spam("one"))
    assert "more wanted message" in harness.run_command("learn", "--from", tmp_path / "junk", "--as", "spam").output
    harness.run_command("learn", "--from", tmp_path / "in", "--as", "ham")
    assert "nothing new" in harness.run_command("learn", "--from", tmp_path / "in", "--as", "ham").output
    for kind, label in (("ham", EXPLICIT_HAM), ("spam", EXPLICIT_SPAM)):
        harness.run_command("learn", "--from", tmp_path / "one.eml", "--as", kind)
        assert harness.get_label("one") == label
    assert len(harness.get_examples()) == 121

    harness.deliver_spam("before", received_at=datetime.now(UTC) - timedelta(minutes=1))
    harness.deliver_spam("after", received_at=datetime.now(UTC) + timedelta(seconds=1))
    mailbox.deliver_many(OLD_SPAM, "Junk")
    harness.run()
    assert (harness.find_folders("before"), harness.find_folders("after")) == (["INBOX"], ["Quarantine"])
    assert [label for _, label in harness.get_examples()].count(INFERRED_SPAM) == 40


def test_changing_the_method_keeps_all_corrections(harness):
    harness.deliver_spam("caught")
    harness.run()
    harness.move_message("caught", "INBOX")
    harness.run()
    before = harness.get_examples()
    harness.settings["learner"] = LearnerOptions(method="graham")
    harness.deliver_spam("next")
    harness.run()
    assert harness.get_examples() == before and harness.get_label("caught") == EXPLICIT_HAM
    assert (harness.find_folders("next"), harness.find_folders("caught")) == (["Quarantine"], ["INBOX"])


def test_pruning_bounds_the_database_and_keeps_rescues_and_examples(harness, monkeypatch):
    for name in ("MAX_LOCATIONS_PER_FOLDER", "MAX_UNLEARNED_TEXTS", "MAX_EVENTS", "MAX_DELETED_MESSAGES"):
        monkeypatch.setattr(pruning, name, 5)
    harness.deliver_spam("caught")
    harness.run()
    harness.move_message("caught", "INBOX")
    harness.mailbox.deliver_many(harness.mail.build_ham() for _ in range(50))
    harness.run()
    examples = harness.get_examples()
    with open_reader(harness.account) as session:
        pruning.prune_database(session.database, session.clock())
        counts = [
            session.database.execute(f"SELECT count(*) FROM {name}").fetchone()[0]
            for name in ("events", "parsed_messages", "messages")
        ]
    assert counts == [5, len(examples) + 5, len(examples) + 10]
    harness.mailbox.reset_uidvalidity()
    harness.run()
    assert (
        harness.get_record("caught").sort_state is SortState.RESCUED and harness.mailbox.fetch_uids("Quarantine") == []
    )
    assert harness.get_examples() == examples
