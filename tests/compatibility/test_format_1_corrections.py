"""Corrections that release 0.1.0 stored, under today's rules."""

import os
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from imapsort.config.accounts import load_accounts
from imapsort.domain.decisions import Rule
from imapsort.policy.corrections import revert_correction
from imapsort.policy.labeling import INFERRED_SPAM
from imapsort.sync.retention import check_circuit_breaker
from imapsort.sync.session import open_reader, open_writer

RESCUED_SENDER = "news@spokes.example"


def execute_on_format_1(query, *parameters):
    with closing(sqlite3.connect(Path(os.environ["IMAPSORT_STATE_DIR"]) / "personal.db")) as database, database:
        return database.execute(query, parameters).fetchall()


def get_rule(session, address):
    return {rule.address: rule.rule for rule in session.senders.load_full_table().list_rules()}.get(address)


def test_rescue_that_was_moved_back_unread_is_spam_and_grants_no_trust(released_config):
    rows = execute_on_format_1(
        "UPDATE messages SET place = 'junk' WHERE rescued AND sender = ? RETURNING id", RESCUED_SENDER
    )
    with open_reader(load_accounts(released_config)["personal"]) as session:
        records = session.messages.get_by_id(message_id for (message_id,) in rows).values()
        assert {record.label for record in records} == {INFERRED_SPAM}
        assert get_rule(session, RESCUED_SENDER) is not Rule.RESCUED_SENDER


def test_reverting_a_rescue_from_junk_restores_the_spam_label(released_config):
    rows = execute_on_format_1(
        "UPDATE messages SET rule = NULL WHERE rescued AND sender = ? RETURNING id", RESCUED_SENDER
    )
    with open_reader(load_accounts(released_config)["personal"]) as session:
        records = session.messages.get_by_id(message_id for (message_id,) in rows).values()
        assert {revert_correction(record).label for record in records} == {INFERRED_SPAM}


@pytest.mark.parametrize(("rule", "expects_hold"), [("HANDLED", False), ("LOW_SCORE", True)])
def test_only_disputes_of_mail_that_was_judged_by_score_cause_a_hold(released_config, rule, expects_hold):
    execute_on_format_1(
        "UPDATE messages SET disputed = 1, label = 0, place = 'inbox', rule = ?, detail = '', score = 0, "
        "threshold = 0 WHERE id IN (SELECT id FROM messages WHERE place = 'junk' LIMIT 10)",
        rule,
    )
    with open_writer(load_accounts(released_config)["personal"]) as session:
        assert check_circuit_breaker(session) == expects_hold


def test_rereading_sent_does_not_lift_a_later_block(released_config, released_mailbox, run_cli):
    sent_at = time.time() - 60
    ((message_id,),) = execute_on_format_1("SELECT max(message) FROM events WHERE happening = 'marked as spam'")
    execute_on_format_1("UPDATE messages SET sender = 'pest@far.example' WHERE id = ?", message_id)
    execute_on_format_1("UPDATE events SET at = ? WHERE message = ?", sent_at + 30, message_id)
    raw = b"From: you@example.org\nTo: pest@far.example\nMessage-ID: <stop@example.org>\n\nStop"
    uid = released_mailbox.deliver(raw, "Sent", received_at=datetime.fromtimestamp(sent_at, UTC))
    # The release had already scanned this message.
    execute_on_format_1(
        "UPDATE folders SET state = json_set(state, '$.uidnext', ?1 + 1, '$.count', ?1) WHERE name = 'Sent'", uid
    )
    run_cli("run", "--once")
    with open_reader(load_accounts(released_config)["personal"]) as session:
        assert get_rule(session, "pest@far.example") is Rule.JUNKED_SENDER
