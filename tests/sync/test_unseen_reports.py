"""Mail that the user moves from the Inbox to Junk before a pass has seen it."""

import pytest

from imapsort.domain.decisions import Rule
from tests.support.account_fixture import SEEN


def deliver_from_sender(harness, subject, folder="INBOX", flags=()):
    raw = harness.mail.compose("pest@far.example", subject, "Could we move the review to Thursday?")
    harness.mailbox.deliver(raw, folder, flags)


def is_sender_blocked(harness, subject="next"):
    deliver_from_sender(harness, subject)
    harness.run()
    return harness.get_record(subject).decision.rule is Rule.JUNKED_SENDER


@pytest.mark.parametrize(("flags", "days_later"), [([], 0), ([SEEN], 1)], ids=["unread", "read"])
def test_unseen_report_blocks_the_sender_until_it_is_moved_back(any_harness, flags, days_later):
    examples = any_harness.get_examples()
    deliver_from_sender(any_harness, "junked", flags=flags)
    any_harness.move_message("junked", "Junk")
    any_harness.days_ahead = days_later
    any_harness.run()
    assert is_sender_blocked(any_harness)

    any_harness.move_message("junked", "INBOX")
    any_harness.run()
    assert any_harness.get_examples() == examples
    assert not is_sender_blocked(any_harness, "last")


@pytest.mark.parametrize(("target", "days_later"), [("Trash", 1), ("Archive", 0), ("Quarantine", 0)])
def test_delivery_to_junk_is_no_report_although_other_mail_left_the_inbox(harness, target, days_later):
    harness.deliver_spam("other")
    harness.move_message("other", target)
    deliver_from_sender(harness, "delivered", "Junk")
    harness.days_ahead = days_later
    harness.run()
    assert not is_sender_blocked(harness)
