"""Label semantics: one message is in several folders at once, and in All Mail unless it is in Spam or Trash."""

import pytest

from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from tests.support.account_fixture import OLD_HAM, OLD_SPAM, SEEN
from tests.support.proxy import Proxy

ALL_MAIL, SPAM, TRASH = "[Gmail]/All Mail", "[Gmail]/Spam", "[Gmail]/Trash"


@pytest.fixture
def account(create_account, gmail):
    """An account with the message "spam" in quarantine and the message "ham" in the Inbox."""
    account = create_account(gmail).train()
    account.deliver_spam("spam")
    account.deliver_ham("ham", flags=[SEEN])
    account.sort()
    assert [folder for folder, _ in account.mailbox.find("spam")] == ["Quarantine", ALL_MAIL]
    return account


def add_label(account, subject, source, label):
    account.mailbox.copy(*account.locate(subject, source), label)


def test_archived_and_multiply_labeled_mail_is_learned_once(create_account, gmail):
    account = create_account(gmail).fill(SPAM)
    account.deliver_ham("archived", folder=ALL_MAIL, flags=[SEEN])
    account.deliver_ham("labeled", flags=[SEEN])
    for label in ("Work", "Travel", "[Gmail]/Important"):
        add_label(account, "labeled", "INBOX", label)
    account.invoke("learn")
    status = account.get_status()
    assert (status["learned_ham"], status["learned_spam"]) == (len(OLD_HAM) + 2, len(OLD_SPAM))


def test_quarantined_mail_in_all_mail_is_not_ham(account):
    account.sort()
    account.invoke("learn")
    assert account.get_label("spam") is None
    account.invoke("learn", "--start-over")
    assert account.get_status()["learned_ham"] == len(OLD_HAM) + 1


@pytest.mark.parametrize(("subject", "source"), [("ham", "INBOX"), ("spam", "Quarantine")])
def test_reporting_as_spam_is_learned(account, subject, source):
    account.move_message(subject, SPAM, source)
    account.sort()
    assert account.mailbox.find(subject) == [(SPAM, len(OLD_SPAM) + 1)]
    assert account.get_label(subject) == EXPLICIT_SPAM


def test_not_spam_is_a_rescue(account):
    account.deliver_spam("filtered by Google", folder=SPAM)
    account.sort()
    account.move_message("filtered by Google", "INBOX")
    account.sort()
    assert account.find_folders("filtered by Google") == ["INBOX"]
    assert account.get_label("filtered by Google") == EXPLICIT_HAM


@pytest.mark.parametrize("target", [ALL_MAIL, TRASH])
def test_archiving_or_deleting_is_no_correction(account, target):
    account.move_message("spam", target)
    account.move_message("ham", target)
    account.sort()
    assert [folder for subject in ("spam", "ham") for folder, _ in account.mailbox.find(subject)] == [target] * 2
    assert account.get_label("spam") is None
    assert account.get_label("ham") not in (EXPLICIT_HAM, EXPLICIT_SPAM)


def test_archived_mail_that_returns_to_the_inbox_is_not_classified_again(create_account, gmail):
    account = create_account(gmail)
    account.deliver_spam("snoozed", folder=ALL_MAIL)
    account.train()
    add_label(account, "snoozed", ALL_MAIL, "INBOX")
    account.sort()
    assert account.find_folders("snoozed") == ["INBOX"]


def test_the_inbox_label_is_a_rescue_while_the_quarantine_label_remains(account):
    add_label(account, "spam", "Quarantine", "INBOX")
    account.sort()
    account.sort()
    assert "INBOX" in account.find_folders("spam")
    assert account.get_label("spam") == EXPLICIT_HAM


def test_another_label_is_no_rescue_while_the_quarantine_label_remains(account):
    add_label(account, "spam", "Quarantine", "Evidence")
    account.sort()
    assert (account.find_folders("spam"), account.get_label("spam")) == (["Evidence", "Quarantine"], None)


def test_a_label_from_a_delivery_filter_neither_protects_nor_teaches(account):
    account.deliver_spam("filtered")
    add_label(account, "filtered", "INBOX", "Shopping")
    account.sort()
    account.sort()
    assert (account.find_folders("filtered"), account.get_label("filtered")) == (["Quarantine", "Shopping"], None)


def test_a_moved_message_is_identified_without_a_download(account, gmail):
    account.move_message("spam", "Receipts")
    with Proxy(gmail) as proxy:
        account.settings["port"] = proxy.port
        account.sort()
    assert account.get_label("spam") == EXPLICIT_HAM
    assert not [command for command in proxy.commands if "BODY" in command]


def test_restoring_from_trash_to_the_inbox_is_final(account):
    account.move_message("spam", TRASH)
    account.sort()
    account.move_message("spam", "INBOX")
    account.sort()
    assert (account.find_folders("spam"), account.get_label("spam")) == (["INBOX"], EXPLICIT_HAM)


def test_not_spam_reverts_a_report(account):
    original_label = account.get_label("ham")
    for target in (SPAM, "INBOX"):
        account.move_message("ham", target)
        account.sort()
    assert (account.find_folders("ham"), account.get_label("ham")) == (["INBOX"], original_label)


def test_undo_keeps_the_other_labels(account):
    add_label(account, "spam", "Quarantine", "Evidence")
    account.invoke("undo", account.get_record("spam").id)
    account.sort()
    assert (account.find_folders("spam"), account.get_label("spam")) == (["Evidence", "INBOX"], EXPLICIT_HAM)


def test_removing_the_quarantine_label_long_after_adding_another_is_no_rescue(account):
    add_label(account, "spam", "Quarantine", "Evidence")
    account.run()
    account.days_ahead = 1
    account.mailbox.expunge(*account.locate("spam", "Quarantine"))
    account.run()
    assert account.get_label("spam") != EXPLICIT_HAM


def test_spam_that_also_has_the_sent_label_is_quarantined(account):
    """Gmail labels delivered mail as sent if it forges the user's own address."""
    account.mailbox.deliver(b"Delivered-To: me@example.org\r\n" + account.mail.build_spam("forged"))
    add_label(account, "forged", "INBOX", "[Gmail]/Sent Mail")
    account.sort()
    assert account.find_folders("forged") == ["Quarantine", "[Gmail]/Sent Mail"]
