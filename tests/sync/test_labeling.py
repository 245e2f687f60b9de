"""Each row of the table in docs/sorting.md, on a real server."""

from datetime import UTC, datetime, timedelta

import pytest

from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM, WEAK_HAM, WEAK_SPAM
from tests.support.account_fixture import ANSWERED, DELETED, FLAGGED, SEEN, AccountFixture


def quarantine_spam(harness, subject="caught"):
    harness.deliver_spam(subject)
    harness.run()
    assert harness.find_folders(subject) == ["Quarantine"]


def classify_new_ham(harness, subject="new"):
    harness.deliver_ham(subject)
    harness.run()


def test_learn_labels_mail_by_its_folder_and_flags(mailbox):
    harness = AccountFixture(mailbox)
    harness.deliver_ham("read", flags=[SEEN])
    harness.deliver_ham("unread")
    harness.deliver_ham("answered", flags=[SEEN, ANSWERED])
    harness.deliver_ham("archived", folder="Archive", flags=[SEEN])
    harness.deliver_ham("filed", folder="Bulk", flags=[SEEN])
    harness.deliver_ham("marked deleted", flags=[SEEN, DELETED])
    harness.deliver_spam("junk", folder="Junk", flags=[FLAGGED])
    for folder in ("Trash", "Trash.Old", "Drafts", "Quarantine", "Quarantine.Checked"):
        harness.deliver_ham(f"in {folder}", folder=folder, flags=[SEEN])
    for folder in ("Sent", "INBOX"):
        mailbox.deliver(harness.mail.compose("me@home.example", f"my own, in {folder}", "Buy milk"), folder, [SEEN])
    harness.learn()
    assert dict(harness.get_examples()) == {
        "read": INFERRED_HAM,
        "unread": WEAK_HAM,
        "answered": EXPLICIT_HAM,
        "archived": INFERRED_HAM,
        "filed": INFERRED_HAM,
        "junk": INFERRED_SPAM,
    }


def test_new_junk_is_inferred_spam_and_stays_after_expunge(any_harness):
    any_harness.deliver_spam("junk", folder="Junk")
    any_harness.run()
    any_harness.mailbox.expunge(*any_harness.locate("junk"))
    any_harness.run()
    assert any_harness.get_label("junk") == INFERRED_SPAM


def test_mail_read_and_kept_for_two_days_is_ham_unless_it_scores_as_spam(any_harness):
    for subject in ("read", "unread", "read and trashed"):
        any_harness.deliver_ham(subject)
    any_harness.deliver_spam("read spam", flags=[SEEN])
    any_harness.run()
    any_harness.flag("read", SEEN)
    any_harness.flag("read and trashed", SEEN)
    any_harness.move_message("read and trashed", "Trash")
    any_harness.days_ahead = 1
    any_harness.run()
    assert any_harness.get_label("read") is None
    any_harness.days_ahead = 2.1
    any_harness.run()
    assert any_harness.get_label("read") == INFERRED_HAM
    assert [any_harness.get_label(subject) for subject in ("unread", "read and trashed", "read spam")] == [None] * 3


def test_archived_mail_is_ham_at_once(any_harness):
    classify_new_ham(any_harness)
    any_harness.move_message("new", "Archive")
    any_harness.run()
    assert any_harness.get_label("new") == INFERRED_HAM


@pytest.mark.parametrize("flag", [ANSWERED, FLAGGED])
def test_answering_or_flagging_is_explicit_ham_except_in_quarantine(any_harness, flag):
    classify_new_ham(any_harness)
    quarantine_spam(any_harness)
    any_harness.flag("new", flag)
    any_harness.flag("caught", flag)
    any_harness.run()
    assert (any_harness.get_label("new"), any_harness.get_label("caught")) == (EXPLICIT_HAM, None)


@pytest.mark.parametrize("target", ["Junk", "Quarantine"])
@pytest.mark.parametrize(("flags", "label"), [([SEEN], EXPLICIT_SPAM), ([], INFERRED_SPAM)])
def test_junking_is_explicit_only_if_the_message_was_read(any_harness, target, flags, label):
    classify_new_ham(any_harness)
    any_harness.flag("new", *flags or ["$Label1"])
    any_harness.move_message("new", target)
    any_harness.run()
    assert any_harness.get_label("new") == label


def test_junking_replaces_the_label_inferred_from_the_inbox(mailbox):
    harness = AccountFixture(mailbox).fill()
    harness.deliver_spam("overlooked", flags=[SEEN])
    before = harness.learn().state
    harness.move_message("overlooked", "Junk")
    after = harness.run().state
    assert harness.get_label("overlooked") == EXPLICIT_SPAM
    assert (after.ham, after.spam) == (before.ham - 1, before.spam + 1)


def test_quarantine_to_junk_is_explicit_spam(any_harness):
    quarantine_spam(any_harness)
    any_harness.move_message("caught", "Junk")
    any_harness.run()
    assert any_harness.get_label("caught") == EXPLICIT_SPAM


@pytest.mark.parametrize("target", ["INBOX", "Archive", "Projects.Heron"])
def test_a_rescue_is_explicit_ham_and_stays(any_harness, target):
    quarantine_spam(any_harness)
    any_harness.deliver_spam("junked", folder="Junk")
    any_harness.run()
    for subject in ("caught", "junked"):
        any_harness.move_message(subject, target)
    any_harness.run()
    any_harness.run()
    for subject in ("caught", "junked"):
        assert (any_harness.find_folders(subject), any_harness.get_label(subject)) == ([target], EXPLICIT_HAM)


def test_a_rescue_counts_for_the_very_next_message(any_harness):
    any_harness.mailbox.deliver(any_harness.mail.build_newsletter("Clearance sale"))
    any_harness.run()
    any_harness.move_message("Clearance sale", "INBOX", source="Quarantine")
    any_harness.mailbox.deliver(any_harness.mail.build_newsletter("Last chance sale"))
    any_harness.deliver_spam("still spam")
    any_harness.run()
    assert any_harness.find_folders("Last chance sale") == ["INBOX"]
    assert any_harness.find_folders("still spam") == ["Quarantine"]


def test_trash_and_automatic_moves_add_no_label(any_harness):
    quarantine_spam(any_harness)
    any_harness.deliver_spam("junk", folder="Junk")
    any_harness.run()
    before = any_harness.get_examples()
    any_harness.move_message("caught", "Trash")
    any_harness.move_message("junk", "Trash")
    any_harness.days_ahead = 3
    any_harness.run()
    assert any_harness.get_examples() == before
    assert (any_harness.get_label("caught"), any_harness.get_label("junk")) == (None, INFERRED_SPAM)


def test_a_rescue_between_distant_passes_is_learned(harness):
    harness.deliver_spam("rescued", flags=["$NotJunk"], received_at=datetime.now(UTC) - timedelta(hours=5))
    harness.run()
    assert (harness.find_folders("rescued"), harness.get_label("rescued")) == (["INBOX"], EXPLICIT_HAM)


def test_a_label_that_comes_with_the_message_is_no_rescue(any_harness):
    any_harness.deliver_spam("labelled")
    any_harness.mailbox.copy(*any_harness.locate("labelled"), "Shopping")
    any_harness.run()
    any_harness.run()
    assert (any_harness.find_folders("labelled"), any_harness.get_label("labelled")) == (
        ["Quarantine", "Shopping"],
        None,
    )


def test_appearing_in_gmails_all_mail_is_no_rescue_but_archiving_there_is_ham(mailbox):
    all_mail = "[Gmail].All Mail"
    harness = AccountFixture(mailbox, ham_folders=("INBOX", all_mail)).fill()
    harness.deliver_ham("archived long ago", folder=all_mail, flags=[SEEN])
    harness.deliver_spam("quarantined long ago", folder="Quarantine")
    mailbox.copy(*harness.locate("quarantined long ago"), all_mail)
    harness.learn()
    quarantine_spam(harness)
    classify_new_ham(harness)
    for subject in ("caught", "new"):
        mailbox.copy(*harness.locate(subject), all_mail)
    harness.run()
    assert [harness.get_label(subject) for subject in ("caught", "new", "quarantined long ago")] == [
        None,
        None,
        WEAK_SPAM,
    ]
    mailbox.expunge(*harness.locate("new", "INBOX"))
    harness.run()
    assert harness.get_label("new") == harness.get_label("archived long ago") == INFERRED_HAM


@pytest.mark.parametrize("change", ["renamed", "renamed and renumbered", "setting changed"])
def test_a_former_quarantine_is_not_taken_for_rescued_mail(harness, change):
    quarantine_spam(harness)
    if change.startswith("renamed"):
        harness.mailbox.client.select_folder("INBOX")
        harness.mailbox.client.rename_folder("Quarantine", "Suspects")
        if change.endswith("renumbered"):
            harness.mailbox.reset_uidvalidity("Suspects")
    else:
        harness.settings["quarantine"] = "Held"
    harness.run()
    harness.learn()
    assert harness.get_label("caught") is None
    harness.move_message("caught", "INBOX")
    harness.run()
    assert harness.get_label("caught") == EXPLICIT_HAM


def test_correcting_the_junk_setting_removes_inferred_labels(mailbox):
    harness = AccountFixture(mailbox).fill()
    harness.deliver_spam("in my own spam folder", folder="Unwanted", flags=[SEEN])
    harness.learn()
    assert harness.get_label("in my own spam folder") == INFERRED_HAM
    harness.settings["junk"] = "Unwanted"
    harness.run()
    assert harness.get_label("in my own spam folder") == INFERRED_SPAM


@pytest.mark.parametrize("source", ["Junk", "Quarantine"])
def test_an_unseen_rescue_that_left_its_source_marked_deleted_is_learned(any_harness, source):
    any_harness.deliver_spam("rescued", folder=source)
    folder, uid = any_harness.locate("rescued")
    any_harness.mailbox.copy(folder, uid, "INBOX")
    any_harness.mailbox.flag(folder, uid, DELETED)
    any_harness.run()
    assert (any_harness.find_folders("rescued"), any_harness.get_label("rescued")) == (["INBOX", source], EXPLICIT_HAM)


def test_moving_missed_spam_to_quarantine_always_labels_it(harness):
    for subject in ("first", "second", "third"):
        harness.mailbox.deliver(harness.mail.compose("a@spam.example", subject, "Thanks for the second draft."))
    harness.run()
    for subject in ("first", "second", "third"):
        harness.move_message(subject, "Quarantine", source="INBOX")
        harness.run()
        assert harness.get_label(subject) == INFERRED_SPAM
