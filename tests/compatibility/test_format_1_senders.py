"""Sender history of an account that release 0.1.0 stored."""

from imapsort.config.accounts import load_accounts
from imapsort.domain.decisions import Rule
from imapsort.parsing.message import parse_message
from imapsort.sync.scoring import decide_messages
from imapsort.sync.session import open_reader


def decide(config_path, header):
    with open_reader(load_accounts(config_path)["personal"]) as session:
        return decide_messages(session, [parse_message(f"{header}\n\nHello".encode())])[0].rule


def list_rules(config_path):
    with open_reader(load_accounts(config_path)["personal"]) as session:
        return {rule.address: rule.rule for rule in session.senders.load_full_table().list_rules()}


def test_sender_rules_are_derived_from_the_stored_state(released_config):
    rules = list_rules(released_config)
    assert rules["news@spokes.example"] is Rule.RESCUED_SENDER
    assert rules["ann@friends.example"] is Rule.CORRESPONDENT
    assert rules["tom@studio.example"] is Rule.REGULAR_SENDER
    assert "dad@family.example" not in rules  # One of many kept messages was junked.
    assert "promo@deals.example" not in rules  # Confirming a quarantined message is not a block.


def test_stored_mail_without_a_dmarc_failure_counts_as_authenticated(released_config):
    failure = "Authentication-Results: mx.example.org; dmarc=fail"
    assert decide(released_config, f"{failure}\nFrom: tom@studio.example") is Rule.FORGED
    assert decide(released_config, f"{failure}\nFrom: new@far.example") is not Rule.FORGED


def test_sent_is_read_again_for_message_ids(released_config, released_mailbox, run_cli):
    released_mailbox.client.select_folder("Sent", readonly=True)
    sent = released_mailbox.client.fetch([1], ["BODY.PEEK[]"])[1][b"BODY[]"]
    reply = f"From: stranger@far.example\nIn-Reply-To: <{parse_message(sent).message_id}>"
    assert decide(released_config, reply) is not Rule.REPLY
    run_cli("run", "--once")
    assert decide(released_config, reply) is Rule.REPLY
    assert list_rules(released_config)["ann@friends.example"] is Rule.CORRESPONDENT


def test_an_address_that_was_stored_from_an_automatic_reply_is_dropped(released_config, released_mailbox, run_cli):
    with open_reader(load_accounts(released_config)["personal"]) as session:
        session.database.execute("INSERT INTO addresses (address, own) VALUES ('crook@far.example', 0)")
    assert "crook@far.example" in list_rules(released_config)
    released_mailbox.deliver(
        b"From: you@example.org\nTo: crook@far.example\nAuto-Submitted: auto-replied\n\nAway", "Sent"
    )
    run_cli("run", "--once")
    assert "crook@far.example" not in list_rules(released_config)
