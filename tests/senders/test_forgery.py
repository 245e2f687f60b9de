"""Mail that fails authentication, against Dovecot."""

import pytest

from imapsort.domain.decisions import Rule

SHOP = "orders@shop.example"
PASS = "Authentication-Results: mx.provider.example; dmarc=pass header.from=shop.example"
FAIL = "Authentication-Results: mx.provider.example; spf=fail smtp.mailfrom=evil.example; dmarc=fail"
NEWSLETTER = "List-Id: <4711.mailer.example>"


@pytest.fixture
def shop_account(account):
    account.deliver_kept(SHOP, PASS, NEWSLETTER)
    account.learn()
    return account


def test_every_failing_copy_of_a_regular_senders_mail_is_quarantined(shop_account):
    subjects = {shop_account.deliver_from(SHOP, FAIL, NEWSLETTER) for _ in range(20)}
    shop_account.run()
    assert set(shop_account.mailbox.fetch_subjects("Quarantine").values()) == subjects
    assert shop_account.decide(SHOP, FAIL) is Rule.FORGED
    assert shop_account.decide(SHOP, PASS, is_spam=True) is Rule.REGULAR_SENDER


def test_forgery_overrides_listed_trust_and_a_forged_pass(shop_account):
    shop_account.settings["trusted_senders"] = ("@shop.example",)
    assert shop_account.decide(SHOP, FAIL, "Received: from evil.example", PASS) is Rule.FORGED
    assert shop_account.decide("security@mail.shop.example", FAIL) is Rule.FORGED
    assert shop_account.last_decision.reasons == (
        "It looks forged: earlier mail from shop.example passed the check of its sender, and this one failed it.",
        "Your trust in @shop.example did not apply, because it failed the check of its sender.",
    )


def test_lists_and_forwarders_are_not_forgers(shop_account):
    indirect_fields = [
        (FAIL, "List-Id: <birds.lists.example>"),
        (FAIL, "List-Post: <mailto:birds@lists.example>"),
        (FAIL, "Return-Path: <SRS0=a=b=shop.example=orders@alumni.example>"),
        (FAIL, "X-Forwarded-To: you@example.org"),
        (FAIL, "Resent-From: old@alumni.example"),
        (f"{FAIL}; arc=pass",),
    ]
    assert [shop_account.decide(SHOP, *fields) for fields in indirect_fields] == [Rule.LOW_SCORE] * 6


def test_a_forwarder_is_learned_from_kept_mail(account):
    forwarder = "Return-Path: <bounces@alumni.example>"
    account.deliver_kept(SHOP, PASS)
    account.deliver_kept("friend@far.example", FAIL, forwarder, count=1)
    account.learn()
    assert account.decide(SHOP, FAIL, forwarder, is_spam=True) is Rule.REGULAR_SENDER
    assert account.decide(SHOP, FAIL, "Return-Path: <bounces@evil.example>") is Rule.FORGED


def test_junking_forgeries_leaves_the_real_owner_trusted(shop_account):
    for _ in range(2):
        shop_account.junk_new_message(SHOP, FAIL, "X-Forwarded-To: you@example.org")
    assert shop_account.decide(SHOP, PASS, is_spam=True) is Rule.REGULAR_SENDER


def test_junking_a_failing_stranger_blocks_only_failing_mail(learned_account):
    learned_account.junk_new_message(SHOP, FAIL)
    assert learned_account.decide(SHOP, FAIL) is Rule.JUNKED_SENDER
    assert learned_account.decide(SHOP, PASS) is not Rule.JUNKED_SENDER


def test_rescuing_failing_mail_protects_the_next(shop_account):
    assert shop_account.decide(SHOP, FAIL) is Rule.FORGED
    shop_account.move_and_run(shop_account.last_subject, "INBOX")
    assert shop_account.decide(SHOP, FAIL, is_spam=True) is Rule.RESCUED_SENDER
