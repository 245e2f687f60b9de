"""Blocking and trust that follow from the user's acts, against Dovecot."""

import pytest

from imapsort.domain.decisions import Rule
from imapsort.sync.session import open_reader
from tests.support.account_fixture import SEEN

SHOP = "news@shop.example"


def list_rules(account):
    with open_reader(account.account) as session:
        return session.senders.load_full_table().list_rules()


def test_junking_blocks_only_that_address(learned_account):
    learned_account.junk_new_message(SHOP)
    assert [learned_account.decide(SHOP) for _ in range(5)] == [Rule.JUNKED_SENDER] * 5
    assert learned_account.last_decision.reasons == (f"It is from a blocked sender: you junked mail from {SHOP}.",)
    assert learned_account.decide("orders@shop.example") is not Rule.JUNKED_SENDER


def test_junking_a_kept_sender_withdraws_trust_and_a_second_junking_blocks(account):
    account.deliver_kept(SHOP)
    account.learn()
    assert account.decide(SHOP, is_spam=True) is Rule.REGULAR_SENDER
    account.move_and_run(account.last_subject, "Junk")
    assert account.decide(SHOP) is Rule.LOW_SCORE
    account.move_and_run(account.last_subject, "Junk")
    assert account.decide(SHOP) is Rule.JUNKED_SENDER


def test_mail_that_is_read_but_not_yet_labelled_prevents_a_block(learned_account):
    learned_account.deliver_from(SHOP, flags=[SEEN])
    learned_account.junk_new_message(SHOP)
    assert learned_account.decide(SHOP) is not Rule.JUNKED_SENDER


def test_unread_mail_in_the_inbox_earns_no_trust_and_prevents_no_block(account):
    for _ in range(8):
        account.deliver_from(SHOP, is_spam=True)
    account.learn()
    assert SHOP not in [rule.address for rule in list_rules(account)]
    account.junk_new_message(SHOP)
    assert account.decide(SHOP) is Rule.JUNKED_SENDER


def test_a_rescue_protects_the_sender(learned_account):
    assert learned_account.decide(SHOP, is_spam=True) is Rule.HIGH_SCORE
    learned_account.move_and_run(learned_account.last_subject, "INBOX")
    subjects = [learned_account.deliver_from(SHOP, is_spam=True) for _ in range(10)]
    learned_account.run()
    assert set(subjects) <= set(learned_account.mailbox.fetch_subjects().values())
    assert learned_account.get_record(subjects[-1]).decision.rule is Rule.RESCUED_SENDER


def test_a_rescue_lifts_a_block(learned_account):
    learned_account.junk_new_message(SHOP)
    assert learned_account.decide(SHOP) is Rule.JUNKED_SENDER
    learned_account.move_and_run(learned_account.last_subject, "INBOX")
    assert learned_account.decide(SHOP, is_spam=True) is Rule.RESCUED_SENDER


def test_moving_a_message_back_restores_the_rules(account):
    (kept, *_) = account.deliver_kept(SHOP)
    account.learn()
    account.decide("stranger@far.example", is_spam=True)
    rules = list_rules(account)
    for subject, target, source in ((kept, "Junk", "INBOX"), (account.last_subject, "INBOX", "Quarantine")):
        account.move_and_run(subject, target)
        assert list_rules(account) != rules
        account.move_and_run(subject, source)
        assert list_rules(account) == rules


@pytest.mark.parametrize(
    ("sender", "next_sender"),
    [
        ("ann@far.example", "bob@far.example"),
        ("Ann via Birds <birds@lists.example>", "Bob via Birds <birds@lists.example>"),
    ],
)
def test_junking_list_posts_does_not_block_the_list(learned_account, sender, next_sender):
    fields = ("List-Id: <birds.lists.example>", "List-Post: <mailto:birds@lists.example>")
    subjects = [learned_account.deliver_from(sender, *fields) for _ in range(2)]
    learned_account.run()
    for subject in subjects:
        learned_account.move_and_run(subject, "Junk")
    assert learned_account.decide(next_sender, *fields) is not Rule.JUNKED_SENDER


def test_senders_of_a_staged_batch_stay_until_it_is_resolved(learned_account):
    account = learned_account
    account.mailbox.deliver_many(account.build_spam() for _ in range(30))
    account.decide(SHOP, is_spam=True)
    account.move_uids("Quarantine", account.mailbox.fetch_uids("Quarantine"), "Archive")
    assert account.run().batches
    assert account.decide(SHOP, is_spam=True) is Rule.STAGED_SENDER
    assert Rule.RESCUED_SENDER not in [rule.rule for rule in list_rules(account)]
    account.move_uids("Archive", account.mailbox.fetch_uids("Archive"), "Quarantine")
    assert account.decide(SHOP, is_spam=True) is Rule.HIGH_SCORE


@pytest.mark.parametrize("field", ["In-Reply-To: {}", "References: {} <ticket7@shop.example>"])
def test_a_reply_from_another_address_stays(learned_account, field):
    message_id = learned_account.send("help@shop.example")
    assert learned_account.decide("agent7@shop.example", field.format(message_id), is_spam=True) is Rule.REPLY
    assert (
        learned_account.decide("agent8@shop.example", field.format("<x@example.org>"), is_spam=True) is Rule.HIGH_SCORE
    )


def test_the_latest_of_writing_and_junking_wins(learned_account):
    reply_field = f"In-Reply-To: {learned_account.send(SHOP)}"
    assert learned_account.decide(SHOP, is_spam=True) is Rule.CORRESPONDENT
    learned_account.move_and_run(learned_account.last_subject, "Junk")
    assert learned_account.decide(SHOP, reply_field) is Rule.JUNKED_SENDER
    learned_account.send(SHOP)
    assert learned_account.decide(SHOP, is_spam=True) is Rule.CORRESPONDENT


def test_a_listed_block_overrides_writing(learned_account):
    learned_account.settings["blocked_senders"] = (SHOP,)
    assert learned_account.decide(SHOP, f"In-Reply-To: {learned_account.send(SHOP)}") is Rule.BLOCKED_SENDER


@pytest.mark.parametrize(
    "field",
    [
        "Auto-Submitted: auto-replied",
        "X-Autoreply: yes",
        "Precedence: bulk",
        "Subject: Automatic reply: Your prize",
        "Subject: unsubscribe",
        "Delivered-To: you@example.org",
        "Authentication-Results: mx.example.org; spf=fail smtp.mailfrom=example.org",
    ],
)
def test_sent_mail_that_the_user_did_not_write_grants_nothing(learned_account, field):
    message_id = learned_account.send(SHOP, field)
    assert learned_account.decide(SHOP, f"In-Reply-To: {message_id}", is_spam=True) is Rule.HIGH_SCORE


@pytest.mark.parametrize("field", ["Resent-From: you@example.org", "Received: from far.example by mx.example.org"])
def test_a_friends_message_in_sent_changes_nothing(learned_account, field):
    learned_account.send("friend@far.example")
    learned_account.send("you@example.org, other@far.example", field, sender="friend@far.example")
    assert learned_account.decide("friend@far.example", is_spam=True) is Rule.CORRESPONDENT
    assert learned_account.decide("other@far.example", is_spam=True) is Rule.HIGH_SCORE


def test_junking_spam_that_claims_the_users_address_does_not_block_it(learned_account):
    learned_account.send("friend@far.example")
    learned_account.junk_new_message("you@example.org")
    assert learned_account.decide("you@example.org") is not Rule.JUNKED_SENDER
