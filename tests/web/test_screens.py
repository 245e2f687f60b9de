"""The screens' content, and their actions other than those on rows."""

import pytest

from imapsort.config.accounts import load_accounts
from imapsort.policy.labeling import EXPLICIT_HAM
from tests.support.account_fixture import AccountFixture

SCREENS = ["", "activity", "senders", "folders", "batches", "try"]


def test_screens_work_before_anything_is_learned(mailbox, connect_client):
    client = connect_client(AccountFixture(mailbox))
    for screen in SCREENS:
        assert "Nothing has been learned yet" in client.find_texts(screen, ".banner")[0]


def test_invalid_parameters_are_rejected(client):
    for parameters in [{"scope": "x"}, {"order": "x"}, {"anchor": "-1"}, {"days": "9" * 30}, {"text": "x" * 201}]:
        assert client.get(**parameters).status_code == 400
    assert client.get("message/999999").status_code == 400
    assert client.get(f"message/{2**63}").status_code == 404


def test_invalid_config_is_reported_on_an_error_page(client, config_file):
    config_file.write_text(config_file.read_text() + "no_such_key = 1\n")
    response = client.get()
    assert (response.status_code, response.mimetype, "no_such_key" in response.text) == (400, "text/html", True)


def test_search_points_to_matches_outside_the_quarantine(harness, client):
    harness.deliver_ham("Your bill", "The plumber says hello.")
    harness.run()
    assert client.find_texts("", "#search-all", text="plumber") == ["1 more result in all decisions"]
    assert client.find_texts("activity", ".subject", text="plumber") == ["Your bill"]


def test_quarantine_and_activity_have_the_same_totals(harness, connect_client):
    for days_ago in (31, 30.2, 29.99, 29.5, 29.01, 28, 0):
        harness.days_ahead = -days_ago
        harness.deliver_spam(f"{days_ago} days ago")
        harness.run()
    client = connect_client(harness)
    client.review("rescue", "0 days ago")
    client.undo(client.review("rescue", "28 days ago"))
    totals = client.find_texts("", ".legend")
    assert totals == client.find_texts("activity", ".legend")
    assert totals[0] in ("2 caught", "3 caught", "4 caught", "5 caught") and totals[1] == "1 rescued"


def test_automatic_entry_is_listed_removed_and_restored(harness, client):
    client.review("rescue", "spam 0")
    sender = harness.get_record("spam 0").sender
    (entry,) = client.find_texts("senders", "#trusted-entries li", text=sender.upper())
    assert "You rescued their mail." in entry
    result = client.post("senders/trusted/remove", data={"entry": sender}).json
    assert client.find_texts("senders", "#trusted-entries li", text=sender) == []
    client.undo(result)
    assert client.find_texts("senders", "#trusted-entries li", text=sender) == [entry]


def test_undoing_a_block_restores_the_trust_and_keeps_later_edits(client, config_file):
    client.post("senders/trusted/add", data={"entry": "ann@shop.example"})
    result = client.post("senders/blocked/add", data={"entry": "ann@shop.example"}).json
    client.post("senders/blocked/add", data={"entry": "@pest.example"})
    client.undo(result)
    account = load_accounts(config_file)["personal"]
    assert (account.trusted_senders, account.blocked_senders) == (("ann@shop.example",), ("@pest.example",))


def test_sort_folder_is_added_removed_and_restored(harness, client, config_file):
    assert "not on the server" in client.post("folders/add", data={"name": "News"}).json["error"]
    client.post("folders/add", data={"name": "News", "preset": "newsletters"})
    client.post("folders/personal-mail", data={"name": "News", "enabled": "true"})
    account = load_accounts(config_file)["personal"]
    assert ("News" in harness.mailbox.list_folders(), account.file_personal_mail) == (True, ("News",))
    assert client.find_texts("folders", ".entry-name, .status") == ["News", "preset: newsletters"]
    assert "News" in client.post("folders/suggest").json["html"]

    result = client.post("folders/remove", data={"name": "News"}).json
    assert client.find_texts("folders", ".entry-name") == []
    client.undo(result)
    assert load_accounts(config_file)["personal"] == account


@pytest.mark.parametrize(
    ("action", "expected_folder", "expected_ham_count"),
    [("accept", "Archive", 20), ("discard", "Archive", 0), ("move-back", "Quarantine", 0)],
)
def test_batch_is_resolved_and_reopened(
    harness, quarantine_spam, connect_client, action, expected_folder, expected_ham_count
):
    quarantine_spam(harness, 20)
    harness.move_uids("Quarantine", harness.mailbox.fetch_uids("Quarantine"), "Archive")
    (batch,) = harness.run().batches
    client, records, examples = connect_client(harness), harness.get_records(), harness.get_examples()
    assert "20 messages awaits your decision" in client.find_texts("", ".banner")[0]

    result = client.post(f"batches/{batch.id}/{action}").json
    assert client.find_texts("batches", ".batch") == []
    assert harness.find_folders("spam 0") == [expected_folder]
    assert [label for _, label in harness.get_examples()].count(EXPLICIT_HAM) == expected_ham_count

    client.undo(result)
    assert harness.run().batches == [batch]
    assert (harness.get_records(), harness.get_examples()) == (records, examples)
    assert harness.find_folders("spam 0") == ["Archive"]


def test_pause_is_shown_and_undoable(harness, client):
    client.post("pause")
    assert all("Sorting is paused." in client.find_texts(screen, ".banner")[0] for screen in SCREENS)
    client.undo(client.post("resume").json)
    harness.deliver_spam("during the pause")
    harness.run()
    assert harness.find_folders("during the pause") == ["INBOX"]
    client.post("resume")
    harness.run()
    assert harness.find_folders("during the pause") == ["Quarantine"]
