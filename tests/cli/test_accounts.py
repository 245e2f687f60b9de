"""`account rename` and `account remove`."""

import json

from imapsort.auth.credentials import Credentials, store_password
from imapsort.config.accounts import load_accounts
from imapsort.config.paths import get_state_directory
from imapsort.sync.session import archive_database


def list_database_files():
    return sorted(path.name for path in get_state_directory().glob("*.db*"))


def test_rename_keeps_state_password_and_comments(harness, config_file):
    harness.settings["password_command"] = ()
    store_password(harness.account, harness.mailbox.server.password)
    config_file.write_text("# Mine\n" + harness.mailbox.build_config_text(**harness.settings))
    old_text = config_file.read_text()
    harness.deliver_spam("arrived before the rename")

    assert harness.run_command("account", "rename", "PERSONAL", "home").exit_code == 0

    assert config_file.read_text() == old_text.replace("accounts.personal", "accounts.home")
    assert list_database_files() == ["home.db"]
    assert (get_state_directory() / "home.db").stat().st_mode & 0o777 == 0o600
    assert json.loads(harness.run_command("status", "--json").stdout)["home"]["learned_spam"] == 40
    assert "moved 1 message" in harness.run_command("run", "--once").output


def test_failed_rename_changes_nothing(harness, config_file, monkeypatch):
    config_file.write_text(harness.mailbox.build_config_text() + harness.mailbox.build_config_text("work"))
    old_text = config_file.read_text()
    for old_name, new_name, message in (
        ("personal", "WORK", "already has an account"),
        ("personal", "../up", "cannot name an account"),
        ("personl", "home", "Did you mean 'personal'"),
    ):
        assert message in harness.run_command("account", "rename", old_name, new_name).stderr

    def raise_permission_error(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("imapsort.config.editing._write_text", raise_permission_error)
    assert "Permission denied" in harness.run_command("account", "rename", "personal", "home").stderr
    assert (config_file.read_text(), list_database_files()) == (old_text, ["personal.db"])


def test_remove_deletes_state_archives_and_password_but_no_mail(harness, config_file, keyring_file):
    harness.settings["password_command"] = ()
    store_password(harness.account, harness.mailbox.server.password)
    archive_database(harness.account)
    harness.learn()
    snapshot = harness.mailbox.take_snapshot()
    harness.run_command("account", "remove", "personal", stdin="n\n")
    assert len(list_database_files()) == 2

    assert harness.run_command("account", "remove", "personal", "--yes").exit_code == 0

    assert (list_database_files(), keyring_file.get_entries(), config_file.read_text().strip()) == ([], {}, "")
    assert list(get_state_directory().glob("personal*")) == []
    assert harness.mailbox.take_snapshot() == snapshot


def test_remove_keeps_a_password_that_another_account_uses(harness, config_file):
    texts = [harness.mailbox.build_config_text(name, password_command=None) for name in ("personal", "copy")]
    config_file.write_text("".join(texts))
    store_password(load_accounts(config_file)["copy"], "shared")
    harness.run_command("account", "remove", "copy", "--yes")
    (account,) = load_accounts(config_file).values()
    assert (Credentials(account).get().value, list_database_files()) == ("shared", ["personal.db"])


def test_remove_reports_a_locked_keyring(harness, keyring_file):
    harness.settings["password_command"] = ()
    store_password(harness.account, "stored")
    keyring_file.lock()
    result = harness.run_command("account", "remove", "personal", "--yes")
    assert result.exit_code == 1 and "may still be in the keyring" in result.stderr
