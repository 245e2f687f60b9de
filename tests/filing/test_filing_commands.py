"""The commands that cover filing, against a real server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import imapsort
from imapsort.actions.folders import file_messages
from imapsort.config.accounts import load_accounts
from imapsort.domain.filing import LabelOrigin
from imapsort.errors import ImapsortError
from tests.support.account_fixture import FLAGGED, SEEN
from tests.support.filing_fixture import OLD_MESSAGE_COUNT, FilingFixture
from tests.support.filing_samples import build_raw_message

RECEIPT = {"text": "Thanks for your order. 1 x mug $14.00. Total $15.12.", "sender": "orders@kiln.example"}


@pytest.fixture
def unconfigured(mailbox):
    return FilingFixture(mailbox, sort_folders=()).fill_and_learn()


def run_json_command(filer, *arguments):
    result = filer.run_command(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["personal"]


def test_add_list_and_remove(unconfigured, config_file):
    assert "no sort folders" in unconfigured.run_command("folders", "list").stdout
    for name in ("Garden", "garden"):
        assert run_json_command(unconfigured, "folders", "add", name)["learned_count"] == OLD_MESSAGE_COUNT
    unconfigured.run_command("folders", "add", "Garden", "--personal-mail")
    unconfigured.deliver("garden", "filed")
    unconfigured.run_command("run", "--once")

    (status,) = run_json_command(unconfigured, "folders", "list")
    assert (status["name"], status["filed_count"], status["files_personal_mail"]) == ("Garden", 1, True)

    assert unconfigured.run_command("folders", "remove", "GARDEN").exit_code == 0
    account = load_accounts(config_file)["personal"]
    assert account.sort_folders == account.file_personal_mail == ()
    assert unconfigured.find_folders("filed") == ["Garden"]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["add", "Nowhere"], "is not on the server"),
        (["add", "Junk"], "cannot be a sort folder"),
        (["add", "inbox", "--preset", "receipts"], "cannot be a sort folder"),
        (["add", "Quarantine", "--preset", "receipts"], "cannot be a sort folder"),
        (["add", "Trash", "--preset", "receipts"], "cannot be a sort folder"),
        (["add", "a\r\nb", "--preset", "receipts"], "not a valid folder name"),
        (["remove", "Garden"], "is not a sort folder"),
    ],
)
def test_a_bad_folder_changes_nothing(unconfigured, arguments, error):
    config_path = unconfigured.write_config()
    config_text, folders = config_path.read_text(), unconfigured.mailbox.list_folders()
    result = unconfigured.run_command("folders", *arguments)
    assert (result.exit_code, error in result.stderr) == (1, True)
    assert (config_path.read_text(), unconfigured.mailbox.list_folders()) == (config_text, folders)


def test_a_preset_works_on_an_empty_account_and_is_corrected_by_a_move(mailbox, config_file):
    filer = FilingFixture(mailbox, sort_folders=())
    assert filer.run_command("folders", "add", "Kvitton/2027", "--preset", "receipts").exit_code == 0
    filer.deliver("shop", "Your receipt 1", **RECEIPT)
    filer.deliver("family", "Dinner")
    filer.run_command("run", "--once")
    (folder,) = filer.find_folders("Your receipt 1")
    assert (folder.startswith("Kvitton"), filer.find_folders("Dinner")) == (True, ["INBOX"])

    filer.move_message("Your receipt 1", "INBOX")
    filer.deliver("shop", "Your receipt 2", **RECEIPT)
    filer.run_command("run", "--once")
    assert filer.find_folders("Your receipt 2") == ["INBOX"]

    filer.run_command("folders", "remove", "Kvitton/2027")
    assert not load_accounts(config_file)["personal"].folder_presets


def test_suggest_rates_each_folder_and_changes_nothing(mailbox):
    filer = FilingFixture(mailbox, sort_folders=()).fill()
    mailbox.create("Empty")
    snapshot = mailbox.take_snapshot()
    suggestions = {item["name"]: item for item in run_json_command(filer, "folders", "suggest")}

    assert {name for name, item in suggestions.items() if item["is_recommended"]} == {"Garden", "Shop"}
    assert suggestions["Shop"]["message_count"] == OLD_MESSAGE_COUNT
    assert suggestions["Empty"]["filed_count"] == 0
    assert (mailbox.take_snapshot(), filer.get_records()) == (snapshot, [])


def test_dry_run_log_explain_and_status_cover_filing(filer):
    filer.deliver("garden", "Tulips")
    assert "Garden" in filer.run_command("run", "--dry-run").stdout
    assert filer.find_folders("Tulips") == ["INBOX"]
    filer.run_command("run", "--once")
    for arguments in (["log"], ["explain", filer.get_record("Tulips").id], ["status"]):
        assert "Garden" in filer.run_command(*arguments).stdout, arguments


@pytest.mark.parametrize("is_bulk", [False, True])
def test_undo_returns_filed_mail_and_teaches_only_by_id(filer, is_bulk):
    filer.deliver("garden", "Tulips")
    filer.run()
    arguments = ["--since", "1h", "--yes"] if is_bulk else [filer.get_record("Tulips").id]
    assert "back in the Inbox" in filer.run_command("undo", *arguments).stdout

    assert filer.sort_new_message("garden") == ("Garden" if is_bulk else "INBOX")
    assert filer.find_folders("Tulips") == ["INBOX"]
    assert filer.get_label("Tulips") is None


def test_sweep_files_old_inbox_mail_and_teaches_nothing(mailbox):
    filer = FilingFixture(mailbox).fill()
    old_mail = [build_raw_message("garden", number, Subject=f"old {number}") for number in range(100, 120)]
    mailbox.deliver_many(old_mail, flags=[SEEN])
    filer.deliver("garden", "flagged", flags=[FLAGGED])
    filer.learn()

    assert len(run_json_command(filer, "sweep")["unfiled"]) == 20
    assert filer.find_folders("old 100") == ["INBOX"]
    assert run_json_command(filer, "sweep", "--move", "unfiled", "--yes")["moved"] == 20
    assert (filer.find_folders("old 100"), filer.find_folders("flagged")) == (["Garden"], ["INBOX"])
    assert "old 100" not in filer.get_folder_labels()

    filer.move_message("old 100", "INBOX")
    assert run_json_command(filer, "sweep")["unfiled"] == []


def test_file_messages_counts_as_a_move(filer):
    filer.deliver("chess", "first")
    filer.run()
    message_id = filer.get_record("first").id
    with pytest.raises(ImapsortError, match="cannot be filed"):
        file_messages(filer.account, [message_id], "Junk")
    file_messages(filer.account, [message_id], "Shop")
    assert filer.get_folder_labels()["first"] == ("Shop", LabelOrigin.MOVE)
    assert filer.sort_new_message("chess") == "Shop"


def test_an_account_without_sort_folders_never_imports_the_classifier(unconfigured):
    unconfigured.write_config()
    unconfigured.deliver("garden", "new")
    command = [sys.executable, "-X", "importtime", "-m", "imapsort", "run", "--once"]
    environment = {**os.environ, "PYTHONPATH": str(Path(imapsort.__file__).parent.parent)}
    imports = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stderr
    assert "imapsort.sync.engine" in imports
    assert "imapsort.classifier.filing" not in imports


def test_run_reports_a_missing_sort_folder(filer):
    filer.mailbox.client.rename_folder("Garden", "Allotment")
    result = filer.run_command("run", "--once")
    assert (result.exit_code, "'Garden' is not on the server" in result.output) == (0, True)
