"""Rescues from Junk that happen between two passes, as while the machine sleeps."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.account_fixture import OLD_HAM, OLD_SPAM, SEEN, AccountFixture
from tests.support.proxy import StubResponse


def get_past_date(hours):
    return datetime.now(UTC) - timedelta(hours=hours)


@pytest.fixture
def harness(mailbox):
    """An account whose last pass was eight hours ago."""
    harness = AccountFixture(mailbox)
    mailbox.deliver_many(OLD_HAM, flags=[SEEN], received_at=get_past_date(24))
    mailbox.deliver_many(OLD_SPAM, "Junk", received_at=get_past_date(24))
    harness.days_ahead = -8 / 24
    harness.run()
    harness.days_ahead = 0
    return harness


def rescue_from_junk(harness, subject, **options):
    harness.deliver_spam(subject, folder="Junk", **options)
    harness.move_message(subject, "INBOX")


def empty_junk(harness):
    for uid in harness.mailbox.fetch_uids("Junk"):
        harness.mailbox.expunge("Junk", uid)


def list_quarantined(harness):
    return sorted(harness.mailbox.fetch_subjects("Quarantine").values())


@pytest.mark.parametrize("count", [1, 5])
def test_rescue_in_date_order_stays(harness, count):
    for index in range(count):
        rescue_from_junk(harness, f"rescued {index}")
    harness.run()
    harness.deliver_spam("later")
    harness.run()
    assert list_quarantined(harness) == ["later"]


def test_dates_of_the_neighbours_in_junk_limit_what_is_protected(harness):
    harness.deliver_spam("earlier", received_at=get_past_date(7))
    harness.deliver_spam("junk 1", folder="Junk", received_at=get_past_date(6))
    rescue_from_junk(harness, "rescued", received_at=get_past_date(5))
    harness.deliver_spam("junk 2", folder="Junk", received_at=get_past_date(4))
    harness.deliver_spam("later", received_at=get_past_date(3))
    harness.run()
    assert list_quarantined(harness) == ["earlier", "later"]


def test_rescue_that_its_date_shows_leaves_other_mail_to_be_sorted(harness):
    harness.deliver_spam("spam", received_at=get_past_date(2))
    rescue_from_junk(harness, "rescued", received_at=get_past_date(2.05))
    harness.run()
    assert list_quarantined(harness) == ["spam"]


def test_savedate_shows_a_rescue_although_junk_was_then_emptied(harness):
    rescue_from_junk(harness, "rescued", received_at=get_past_date(3))
    empty_junk(harness)
    harness.deliver_spam("spam")
    harness.run()
    assert list_quarantined(harness) == ["spam"]


def test_emptying_junk_each_night_does_not_disable_sorting(harness):
    for night in range(3):
        harness.mailbox.deliver_many([harness.mail.build_spam() for _ in range(4)], "Junk")
        empty_junk(harness)
        harness.deliver_spam(f"night {night}")
        harness.days_ahead += 1
        harness.run()
    assert list_quarantined(harness) == ["night 0", "night 1", "night 2"]


def test_message_that_was_unreadable_is_not_taken_for_moved_mail(harness, proxy):
    harness.settings["port"] = proxy.port
    harness.deliver_spam("first", received_at=get_past_date(5))
    harness.deliver_spam("second", received_at=get_past_date(1))
    proxy.on_command = lambda command: StubResponse("NO [UNAVAILABLE] Try later") if "BODY" in command else None
    harness.run()
    proxy.on_command = None
    harness.run()
    assert list_quarantined(harness) == ["first", "second"]


def test_rescue_of_a_known_message_does_not_explain_the_gap_of_another(harness):
    harness.deliver_spam("known", folder="Junk", received_at=get_past_date(25))
    harness.run()
    rescue_from_junk(harness, "unseen")
    harness.move_message("known", "INBOX")
    harness.run()
    assert list_quarantined(harness) == []


def test_known_message_that_passed_through_junk_explains_its_gap(harness):
    harness.deliver_ham("known")
    harness.run()
    for target in ("Junk", "INBOX"):
        harness.move_message("known", target)
    harness.deliver_spam("spam")
    harness.run()
    assert list_quarantined(harness) == ["spam"]
