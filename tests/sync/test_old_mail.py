"""Old mail that gets a new INTERNALDATE: migrations and bulk imports."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from imapsort.actions.batches import accept_batch, discard_batch
from imapsort.domain.batches import BatchKind
from imapsort.sync.session import open_writer
from tests.support.account_fixture import OLD_HAM, OLD_SPAM, SEEN, AccountFixture
from tests.support.mailbox import Mailbox


def get_past_date(days):
    return datetime.now(UTC) - timedelta(days=days)


def set_header_dates(raw, days_ago):
    date = format_datetime(get_past_date(days_ago)).encode()
    return b"Received: by mx.example.org; %b\r\n%b" % (date, re.sub(rb"(?m)^Date: [^\r\n]*", b"Date: " + date, raw))


def build_old_spam(harness, count, days_ago=400):
    return [set_header_dates(harness.mail.build_spam(), days_ago) for _ in range(count)]


def learn_all_but_unread_spam(mailbox):
    """Return the account, and the unread messages that `learn` skipped."""
    harness = AccountFixture(mailbox)
    unread = build_old_spam(harness, 20, days_ago=2)
    mailbox.deliver_many(unread[:10], received_at=get_past_date(2))
    mailbox.deliver_many(OLD_HAM, flags=[SEEN], received_at=get_past_date(2))
    mailbox.deliver_many(unread[10:], received_at=get_past_date(2))
    mailbox.deliver_many(OLD_SPAM, "Junk")
    harness.learn(limit=80)
    return harness, unread


def empty_and_renumber_inbox(mailbox):
    uids = mailbox.fetch_uids()
    mailbox.client.select_folder("INBOX")
    mailbox.client.delete_messages(uids)
    mailbox.client.expunge()
    mailbox.reset_uidvalidity()


@pytest.mark.parametrize("order", ["kept", "unread last", "delivered again"])
def test_migration_that_resets_all_dates_moves_no_old_mail(mailbox, order):
    harness, unread = learn_all_but_unread_spam(mailbox)
    empty_and_renumber_inbox(mailbox)
    split_index = 0 if order == "unread last" else 10
    for raws, flags in ((unread[:split_index], []), (OLD_HAM, [SEEN]), (unread[split_index:], [])):
        mailbox.deliver_many(
            [set_header_dates(raw, 0) if order == "delivered again" else raw for raw in raws], flags=flags
        )
    harness.deliver_spam("during")
    harness.run()
    harness.deliver_spam("after")
    harness.run()
    expected = ["after"] if order == "delivered again" else ["during", "after"]
    assert list(mailbox.fetch_subjects("Quarantine").values()) == expected


@pytest.mark.parametrize("has_new_address", [False, True])
def test_migration_that_is_still_running_moves_no_old_mail(mailbox, dovecot, has_new_address):
    harness, unread = learn_all_but_unread_spam(mailbox)
    with Mailbox(dovecot) as other_mailbox:
        if has_new_address:
            harness.mailbox = other_mailbox
        else:
            empty_and_renumber_inbox(mailbox)
        harness.run()
        for raws, flags in ((unread[:10], []), (OLD_HAM, [SEEN]), (unread[10:], [])):
            harness.mailbox.deliver_many(raws, flags=flags)
            harness.run()
        harness.deliver_spam("new")
        harness.run()
        assert list(harness.mailbox.fetch_subjects("Quarantine").values()) == ["new"]


@pytest.mark.parametrize(("resolve_batch", "expected_count"), [(accept_batch, 41), (discard_batch, 1)])
def test_bulk_import_is_staged_while_new_mail_is_sorted(harness, resolve_batch, expected_count):
    harness.mailbox.deliver_many(build_old_spam(harness, 35))
    harness.deliver_spam("new")
    harness.run()
    harness.mailbox.deliver_many(build_old_spam(harness, 5))
    (batch,) = harness.run().batches
    assert (batch.kind, batch.message_count) == (BatchKind.ARRIVAL, 40)
    assert list(harness.mailbox.fetch_subjects("Quarantine").values()) == ["new"]
    with open_writer(harness.account) as session:
        resolve_batch(session, batch.id)
    assert harness.run().batches == []
    assert len(harness.mailbox.fetch_uids("Quarantine")) == expected_count


def test_backlog_after_a_long_absence_is_sorted(harness):
    harness.days_ahead = 30
    harness.mailbox.deliver_many(build_old_spam(harness, 40, days_ago=-20), received_at=get_past_date(-20))
    assert harness.run().batches == []
    assert len(harness.mailbox.fetch_uids("Quarantine")) == 40


def test_old_header_dates_are_no_evidence_where_all_mail_has_them(mailbox):
    harness = AccountFixture(mailbox)
    mailbox.deliver_many([set_header_dates(raw, 300) for raw in OLD_HAM], flags=[SEEN])
    mailbox.deliver_many(OLD_SPAM, "Junk")
    harness.learn()
    mailbox.deliver_many(build_old_spam(harness, 40))
    assert harness.run().batches == []
    assert len(mailbox.fetch_uids("Quarantine")) == 40


@pytest.mark.parametrize(("days_ago", "expected_staged_count"), [(900, 40), (510, 0)])
def test_dormant_mailbox_stages_only_mail_from_before_most_of_its_own(mailbox, days_ago, expected_staged_count):
    harness = AccountFixture(mailbox)
    for raws, age_days in ((OLD_HAM[:60], 600), (OLD_HAM[60:], 500)):
        dated = [set_header_dates(raw, age_days) for raw in raws]
        mailbox.deliver_many(dated, flags=[SEEN], received_at=get_past_date(age_days))
    mailbox.deliver_many(OLD_SPAM, "Junk")
    harness.learn()
    mailbox.deliver_many(build_old_spam(harness, 40, days_ago))
    assert sum(batch.message_count for batch in harness.run().batches) == expected_staged_count
    assert len(mailbox.fetch_uids("Quarantine")) == 40 - expected_staged_count


def test_imported_mail_that_the_user_handles_leaves_its_batch(harness):
    read_uid, deleted_uid, *_ = harness.mailbox.deliver_many(build_old_spam(harness, 35))
    harness.run()
    harness.mailbox.flag("INBOX", read_uid, SEEN)
    harness.mailbox.expunge("INBOX", deleted_uid)
    (batch,) = harness.run().batches
    assert batch.message_count == 33
    with open_writer(harness.account) as session:
        accept_batch(session, batch.id)
    harness.run()
    assert not any(record.is_pending for record in harness.get_records())
