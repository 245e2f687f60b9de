"""`export` and `import`."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from imapsort.config.accounts import load_accounts
from imapsort.config.editing import set_account_values
from imapsort.config.paths import get_state_directory
from imapsort.sync.session import get_database_path


@pytest.fixture
def export_path(harness, tmp_path):
    harness.settings["trusted_words"] = ("Müller",)
    harness.deliver_spam("rescued")
    harness.run()
    harness.move_message("rescued", "INBOX")
    harness.run()
    path = tmp_path / "export.zip"
    assert harness.run_command("export", path).exit_code == 0
    return path


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def edit_manifest(members, edit):
    manifest = json.loads(members["manifest.json"])
    edit(manifest)
    return members | {"manifest.json": json.dumps(manifest)}


def test_export_is_private_versioned_and_has_no_secret(harness, export_path):
    members = read_members(export_path)
    assert export_path.stat().st_mode & 0o777 == 0o600
    assert json.loads(members["manifest.json"])["version"] == 1
    assert not any(harness.mailbox.server.password.encode() in data for data in members.values())


def test_import_on_a_new_machine_restores_settings_and_state(harness, export_path, config_file):
    examples, log = harness.get_examples(), harness.run_command("log").output
    config_file.write_text("")
    shutil.rmtree(get_state_directory())
    harness.deliver_spam("arrived during the move")

    output = harness.run_command("import", export_path).output

    assert "password_command was not exported" in output and "imapsort login personal" in output
    assert load_accounts(config_file)["personal"].trusted_words == ("Müller",)
    assert (harness.get_examples(), harness.run_command("log").output) == (examples, log)
    assert get_database_path(harness.account).stat().st_mode & 0o777 == 0o600
    harness.run_command("login", "--password-stdin", stdin=harness.mailbox.server.password + "\n")
    assert "moved 1 message" in harness.run_command("run", "--once").output
    assert harness.find_folders("rescued") == ["INBOX"]


def test_missing_ca_file_is_restored_and_lookup_command_is_kept(harness, config_file, tmp_path):
    ca_path, password_path = tmp_path / "bridge.pem", tmp_path / "password"
    ca_path.write_text(Path(harness.mailbox.server.ca_file).read_text() + "-----BEGIN PRIVATE KEY-----\nAAAA\n")
    password_path.write_text(harness.mailbox.server.password)
    harness.settings |= {"ca_file": str(ca_path), "password_command": ("cat", str(password_path))}
    harness.run_command("export", tmp_path / "export.zip")
    ca_path.unlink()
    config_file.write_text("")
    harness.run_command("import", tmp_path / "export.zip", "--yes")
    assert b"PRIVATE KEY" not in read_members(tmp_path / "export.zip")["manifest.json"]
    assert harness.run_command("run", "--once").exit_code == 0


def test_replacing_an_account_requires_confirmation_and_archives_its_state(harness, export_path, config_file):
    config_file.write_text(config_file.read_text() + "\n# Work\n" + harness.mailbox.build_config_text("work"))
    set_account_values(config_file, "personal", {"trusted_words": ["Local"]})
    old_text = config_file.read_text()
    assert "--yes" in harness.run_command("import", export_path, stdin="").stderr
    assert config_file.read_text() == old_text

    assert "work sorts the same mailbox" in harness.run_command("import", export_path, "--yes").output

    accounts = load_accounts(config_file)
    assert accounts["personal"] == harness.account  # Including the local password_command.
    assert "work" in accounts and "# Work\n" in config_file.read_text()
    assert len(list(get_state_directory().glob("personal.db.*.old"))) == 1


def test_invalid_archive_changes_nothing(harness, export_path, config_file, tmp_path):
    data, members, path = export_path.read_bytes(), read_members(export_path), tmp_path / "invalid.zip"
    database, middle = members["0.db"], len(data) // 2
    cases = [
        (b"", "damaged"),
        (b"[accounts.personal]", "damaged"),
        (data[:middle], "damaged"),
        (data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :], "damaged"),
        ({"other.txt": "text"}, "damaged"),
        ({"manifest.json": members["manifest.json"]}, "damaged"),
        (members | {"manifest.json": "[]"}, "damaged"),
        (members | {"0.db": b""}, "damaged"),
        (members | {"0.db": database[: len(database) // 2]}, "damaged"),
        (members | {"0.db": database[:60] + (999).to_bytes(4) + database[64:]}, "newer imapsort"),
        (edit_manifest(members, lambda manifest: manifest.update(version=2)), "format version 2"),
        (edit_manifest(members, lambda manifest: manifest["accounts"]["personal"]["settings"].update(port=0)), "port"),
        (
            edit_manifest(members, lambda item: item.update(accounts={"../up": item["accounts"]["personal"]})),
            "cannot name an account",
        ),
    ]

    def read_local_files():
        paths = [config_file, *get_state_directory().iterdir()]
        return {path: path.read_bytes() for path in paths}

    expected_files = read_local_files()
    for content, message in cases:
        path.write_bytes(content) if isinstance(content, bytes) else write_members(path, content)
        result = harness.run_command("import", path, "--yes")
        assert result.exit_code == 1 and message in result.stderr and "Nothing was changed" in result.stderr
        assert read_local_files() == expected_files


def test_failed_config_write_restores_the_database(harness, export_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    harness.deliver_ham("after the export")
    harness.run()
    set_account_values(harness.write_config(), "personal", {"digest": "weekly"})
    monkeypatch.setattr("imapsort.config.editing._write_text", raise_disk_full)
    assert harness.run_command("import", export_path, "--yes").exit_code == 1
    assert harness.get_record("after the export")


def test_export_overwrites_only_an_earlier_export(harness, export_path, config_file):
    old_text = config_file.read_text()
    assert "is not an imapsort export" in harness.run_command("export", config_file).stderr
    assert config_file.read_text() == old_text
    assert harness.run_command("export", export_path).exit_code == 0
    assert "Cannot write" in harness.run_command("export", export_path.parent / "missing" / "export.zip").stderr
