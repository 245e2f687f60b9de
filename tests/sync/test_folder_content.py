"""Folders that hold spam or deleted mail under a name that does not say so."""

import pytest

from imapsort.domain.messages import SortState
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.sync.folders import list_excluded_folders
from imapsort.sync.session import open_reader
from tests.support.account_fixture import SEEN, AccountFixture


def get_excluded_folders(harness):
    with open_reader(harness.account) as session:
        return list_excluded_folders(session)


def fill_with_spam(harness, folder, count=20):
    harness.mailbox.deliver_many([harness.mail.build_spam() for _ in range(count)], folder, [SEEN])


def quarantine_spam(harness, subjects):
    for subject in subjects:
        harness.deliver_spam(subject)
    harness.run()
    assert set(subjects) <= set(harness.mailbox.fetch_subjects("Quarantine").values())


def test_folder_of_spam_is_not_learned_and_a_move_into_it_is_no_rescue(mailbox):
    harness = AccountFixture(mailbox).fill()
    fill_with_spam(harness, "Misc")
    mailbox.deliver_many([harness.mail.build_ham() for _ in range(20)], "Archive", [SEEN])
    state = harness.learn().state
    assert (state.ham, state.spam) == (100, 40)
    assert get_excluded_folders(harness) == {"Misc": "most of its mail looks like spam"}
    quarantine_spam(harness, ["caught"])
    harness.move_message("caught", "Misc")
    harness.run()
    assert harness.get_label("caught") is None


def test_excluded_folder_does_not_use_up_the_limit(mailbox):
    harness = AccountFixture(mailbox).fill()
    fill_with_spam(harness, "Misc", 60)
    assert harness.learn(limit=80).state.ham == 80


@pytest.mark.parametrize("trigger", ["rescue", "higher limit"])
def test_folder_beyond_the_limit_is_checked_once_it_matters(mailbox, trigger):
    harness = AccountFixture(mailbox).fill()
    mailbox.deliver_many([harness.mail.build_spam() for _ in range(20)], "Misc")
    harness.learn(limit=80)
    assert get_excluded_folders(harness) == {}
    if trigger == "rescue":
        quarantine_spam(harness, ["caught"])
        harness.move_message("caught", "Misc")
    state = harness.run().state if trigger == "rescue" else harness.learn().state
    assert (state.ham, list(get_excluded_folders(harness))) == (80, ["Misc"])


def test_doctor_names_an_excluded_folder(mailbox):
    harness = AccountFixture(mailbox).fill()
    fill_with_spam(harness, "Misc")
    harness.learn()
    output = harness.run_command("doctor").output
    assert "Misc" in output and "most of its mail looks like spam" in output


def test_new_folder_of_spam_is_excluded_without_another_learn(harness):
    fill_with_spam(harness, "Misc")
    assert harness.run().state.ham == 80
    assert list(get_excluded_folders(harness)) == ["Misc"]


@pytest.mark.parametrize("setting", [{"ham_folders": ("INBOX", "Misc")}, {"sort_folders": ("Misc",)}])
def test_naming_the_folder_overrides_the_exclusion(mailbox, setting):
    harness = AccountFixture(mailbox).fill()
    fill_with_spam(harness, "Misc")
    harness.learn()
    harness.settings |= setting
    assert harness.learn().state.ham == 100
    assert get_excluded_folders(harness) == {}


def test_earlier_rescue_is_taken_back_when_the_folder_is_excluded(harness):
    quarantine_spam(harness, ["caught"])
    harness.move_message("caught", "Misc")
    harness.run()
    assert harness.get_label("caught") == EXPLICIT_HAM
    fill_with_spam(harness, "Misc")
    harness.run()
    record = harness.get_record("caught")
    assert (harness.get_label("caught"), record.correction, record.sort_state) == (None, None, SortState.SETTLED)
    harness.move_message("caught", "INBOX")
    harness.run()
    assert (harness.find_folders("caught"), harness.get_label("caught")) == (["INBOX"], EXPLICIT_HAM)


@pytest.mark.parametrize("is_purged", [False, True])
def test_rescues_into_a_folder_stand_unless_they_are_then_purged(harness, is_purged):
    subjects = [f"caught {index}" for index in range(6)]
    quarantine_spam(harness, subjects)
    for subject in subjects:
        harness.move_message(subject, "Misc")
    harness.run()
    for uid in harness.mailbox.fetch_uids("Misc") * is_purged:
        harness.mailbox.expunge("Misc", uid)
    harness.run()
    assert {harness.get_label(subject) for subject in subjects} == {None if is_purged else EXPLICIT_HAM}
    assert bool(get_excluded_folders(harness)) == is_purged


def test_folder_with_high_turnover_and_much_spam_holds_deleted_mail(mailbox):
    harness = AccountFixture(mailbox).fill()
    uids = mailbox.deliver_many([harness.mail.build_ham() for _ in range(70)], "Misc", [SEEN])
    for uid in uids[:50]:
        mailbox.expunge("Misc", uid)
    fill_with_spam(harness, "Misc", 12)
    assert harness.learn().state.ham == 80
    assert get_excluded_folders(harness) == {"Misc": "it seems to be where mail goes to be deleted"}


def test_emptying_the_quarantine_into_a_small_archive_is_staged_and_excludes_nothing(harness):
    subjects = [f"caught {index}" for index in range(12)]
    quarantine_spam(harness, subjects)
    for uid in harness.mailbox.fetch_uids("Quarantine"):
        harness.mailbox.move("Quarantine", uid, "Archive")
    assert [batch.message_count for batch in harness.run().batches] == [12]
    assert get_excluded_folders(harness) == {}
