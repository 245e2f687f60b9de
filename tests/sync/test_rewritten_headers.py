"""Servers and exporters that rewrite a message's header, which changes its fingerprint."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from imapsort.parsing.fingerprint import compute_fingerprint
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.sync.duplicates import resolve_identities
from imapsort.sync.parse_pool import parse_batches
from imapsort.sync.session import open_reader
from tests.support.account_fixture import OLD_SPAM
from tests.support.proxy import StubResponse


def drop_received(raw):
    rewritten, count = re.subn(rb"(?m)^Received:.*\n(?:[ \t].*\n)*", b"", raw)
    assert count
    return rewritten


def reformat_recipient(raw):
    assert b"\nTo: you@example.org" in raw
    return raw.replace(b"\nTo: you@example.org", b'\nTo: "You" <you@example.org>')


def deliver_again(raw):
    return b"Received: from relay.example by mx.example.org with ESMTPS id second\r\n" + raw


def quarantine_message(harness, received):
    raw = harness.mail.build_spam("subject")
    harness.mailbox.deliver(raw, received_at=received)
    harness.run()
    assert harness.find_folders("subject") == ["Quarantine"]
    return raw


@pytest.mark.parametrize("rewrite", [drop_received, reformat_recipient])
@pytest.mark.parametrize("order", ["atomic", "copy first", "expunge first"])
def test_rewritten_copy_is_a_rescue(harness, rewrite, order):
    received = datetime.now(UTC) - timedelta(seconds=120 if order == "copy first" else 1)
    raw = quarantine_message(harness, received)
    source = harness.locate("subject")
    steps = [
        lambda: harness.mailbox.deliver(rewrite(raw), received_at=received),
        lambda: harness.mailbox.expunge(*source),
    ]
    first_step, second_step = steps[::-1] if order == "expunge first" else steps
    first_step()
    if order != "atomic":
        harness.run()
    second_step()
    harness.run()
    assert harness.find_folders("subject") == ["INBOX"]
    assert harness.get_record("subject").label == harness.get_label("subject") == EXPLICIT_HAM


def test_own_move_is_completed_when_the_server_rewrites_the_copy(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    raw, received = harness.mail.build_spam("subject"), datetime.now(UTC) - timedelta(seconds=1)
    harness.mailbox.deliver(raw, received_at=received)

    def copy_with_rewriting(command):
        if not command.startswith("UID COPY"):
            return None
        harness.mailbox.deliver(drop_received(raw), "Quarantine", received_at=received)
        return StubResponse("OK Copied")

    proxy.on_command = copy_with_rewriting
    harness.run()
    assert (harness.find_folders("subject"), harness.get_record("subject").label) == (["Quarantine"], None)


@pytest.mark.parametrize(
    ("change", "delay_seconds", "is_original_purged"),
    [
        pytest.param(deliver_again, 0, False, id="second delivery in the same second"),
        pytest.param(deliver_again, 1, True, id="second delivery while the quarantine is emptied"),
        pytest.param(lambda raw: deliver_again(raw) + b"Buy now\r\n", 0, True, id="same Message-ID, other text"),
    ],
)
def test_reused_message_id_gains_nothing(harness, change, delay_seconds, is_original_purged):
    received = datetime.now(UTC) - timedelta(seconds=2)
    raw = quarantine_message(harness, received)
    if is_original_purged:
        harness.mailbox.expunge(*harness.locate("subject"))
    harness.mailbox.deliver(change(raw), received_at=received + timedelta(seconds=delay_seconds))
    harness.run()
    assert set(harness.find_folders("subject")) == {"Quarantine"}
    assert harness.get_label("subject") is None


class RawMessage:
    def __init__(self, raw):
        self.raw = raw


def test_resolve_identities_merges_only_equal_content(harness):
    new = harness.mail.build_spam("new")
    raws = [drop_received(OLD_SPAM[0]), new, drop_received(new), drop_received(new) + b"Other text\r\n"]
    (batch,) = parse_batches([[RawMessage(raw) for raw in raws]], len(raws))
    results = {compute_fingerprint(item.raw): result for item, result in batch}
    with open_reader(harness.account) as session:
        identities = resolve_identities(session, results)
    assert list(identities.values()) == [compute_fingerprint(raw) for raw in (OLD_SPAM[0], new, new, raws[3])]
