"""`trust`, `block` and trying a text, against Dovecot."""

import json

import pytest

from imapsort.actions.explain import classify_text
from imapsort.actions.trust import restore_automatic_entries
from imapsort.domain.decisions import Rule
from imapsort.errors import ImapsortError
from imapsort.sync.session import open_reader
from tests.support.sender_fixture import HAM_TEXT, SPAM_TEXT

SHOP = "news@shop.example"


def run_json(account, *arguments):
    result = account.run_command(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["personal"]


def get_automatic_reason(account, command, address):
    entries = run_json(account, command, "list")["automatic"]
    return next((entry["reason"] for entry in entries if entry["address"] == address), None)


def test_an_automatic_block_is_listed_removed_and_restored(learned_account):
    learned_account.junk_new_message(SHOP)
    assert get_automatic_reason(learned_account, "block", SHOP) == "You junked their mail."
    assert SHOP in learned_account.run_command("block", "list").stdout
    assert learned_account.run_command("trust", "remove", SHOP).exit_code == 1
    assert learned_account.run_command("block", "remove", f"Shop <{SHOP.upper()}>").exit_code == 0
    assert get_automatic_reason(learned_account, "block", SHOP) is None
    assert learned_account.decide(SHOP) is not Rule.JUNKED_SENDER
    restore_automatic_entries(learned_account.account, [SHOP])
    assert learned_account.decide(SHOP) is Rule.JUNKED_SENDER


def test_removing_a_correspondent_ends_their_trust_and_that_of_their_replies(learned_account):
    reply_field = f"In-Reply-To: {learned_account.send(SHOP)}"
    learned_account.run()
    assert get_automatic_reason(learned_account, "trust", SHOP) == "You wrote to them."
    assert learned_account.run_command("trust", "remove", SHOP).stdout == f"personal: no longer trusts '{SHOP}'.\n"
    assert learned_account.decide(SHOP, reply_field, is_spam=True) is Rule.HIGH_SCORE
    assert learned_account.run_command("trust", "remove", SHOP).exit_code == 1


def test_adding_to_one_list_removes_from_the_other(account):
    account.deliver_kept(SHOP, count=2)
    account.learn()
    run_json(account, "trust", "add", "@shop.example", '"Blue Fox"', "Ann <ann@bücher.example>")
    assert run_json(account, "block", "add", "@Shop.example") == [
        {"entry": "@shop.example", "ham_blocked": 2, "known_ham": 82}
    ]
    lists = run_json(account, "trust", "list")
    assert (lists["words"], lists["senders"]) == (["Blue Fox"], ["ann@xn--bcher-kva.example"])
    assert run_json(account, "block", "list")["senders"] == ["@shop.example"]
    assert account.run_command("trust", "remove", "ann@bücher.example", "blue fox").exit_code == 0
    assert account.run_command("block", "remove", "@shop.example").exit_code == 0
    assert run_json(account, "block", "list")["senders"] == run_json(account, "trust", "list")["senders"] == []


@pytest.mark.parametrize(
    ("command", "entry", "cause"),
    [
        ("trust", "@gmail", "not a complete domain"),
        ("trust", "shop.example", "domain or a word"),
        ("block", "@co.uk", "public suffix"),
        ("block", "offers", "neither an address nor a domain"),
    ],
)
def test_an_invalid_entry_is_refused_and_nothing_is_saved(account, command, entry, cause):
    config_path = account.write_config()
    config_text = config_path.read_text()
    result = account.run_command(command, "add", "valid@shop.example", entry)
    assert result.exit_code == 1
    assert cause in result.output
    assert config_path.read_text() == config_text


def test_a_text_is_judged_by_what_was_typed(learned_account):
    with open_reader(learned_account.account) as session:
        assert classify_text(session, "HUGE SALE", SPAM_TEXT).spam
        assert not classify_text(session, "Draft for Thursday", HAM_TEXT).spam
        evidence = classify_text(session, "", "Cheap pills", limit=100).evidence
        assert evidence
        assert not [item for item in evidence if "plain" in item.text or "utf" in item.text]
        with pytest.raises(ImapsortError, match="no text"):
            classify_text(session, " ", "\r\n")
