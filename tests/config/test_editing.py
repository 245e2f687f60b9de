import codecs
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from imapsort.config.accounts import load_accounts
from imapsort.config.editing import add_account, remove_account, rename_account, set_account_values, update_list
from imapsort.errors import ImapsortError

TEXT = """\
# Mine
[accounts.home]
username = "me@gmail.com"  # the old one
trusted_words = [
    "Café",  # where we meet
    "Heron",
]

[accounts.home.learner]
acceptable_loss = "0.1%"
"""


@pytest.fixture
def path(config_file):
    config_file.write_text(TEXT, encoding="utf-8")
    return config_file


@pytest.mark.parametrize(("bom", "newline"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_update_list_changes_only_the_list(path, bom, newline):
    path.write_bytes(bom + TEXT.replace("\n", newline).encode())
    update_list(path, "home", "trusted_words", add=["Egret", "CAFÉ", "egret"], remove=["heron"])
    assert path.read_bytes() == bom + TEXT.replace("Heron", "Egret").replace("\n", newline).encode()


def test_new_list_is_added_to_the_account_not_its_subtable(path):
    update_list(path, "home", "trusted_senders", add=["@a.example"])
    assert load_accounts(path)["home"].trusted_senders == ("@a.example",)


@pytest.mark.parametrize(
    "text",
    [
        'accounts.home.username = "me@gmail.com"',
        '[accounts]\nhome = { username = "me@gmail.com" }',
        '[accounts.home]\nusername = "me@gmail.com"\n[accounts.b]\nusername = "b@gmx.de"\n[accounts.home.learner]',
    ],
)
def test_other_toml_layouts(path, text):
    path.write_text(text)
    update_list(path, "home", "trusted_words", add=["one"])
    update_list(path, "home", "trusted_words", add=["two"])
    add_account(path, "work", {"username": "me@web.de"})
    assert load_accounts(path)["home"].trusted_words == ("one", "two")
    assert load_accounts(path)["work"].host == "imap.web.de"


def test_toml_syntax_in_an_entry_is_escaped(path):
    word = 'a"]\\ # [accounts.x]'
    update_list(path, "home", "trusted_words", add=[word])
    assert load_accounts(path)["home"].trusted_words[-1] == word


def test_invalid_edit_leaves_the_file_unchanged(path):
    with pytest.raises(ImapsortError, match=r"not changed.*neither an address nor a domain"):
        update_list(path, "home", "trusted_senders", add=["nobody"])
    with pytest.raises(ImapsortError, match="already has an account"):
        add_account(path, "HOME", {"username": "me@gmail.com"})
    assert path.read_text(encoding="utf-8") == TEXT


def test_failed_write_leaves_the_file_unchanged(path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(ImapsortError, match="No space left"):
        update_list(path, "home", "trusted_words", add=["Egret"])
    assert path.read_text(encoding="utf-8") == TEXT
    assert [file for file in path.parent.glob(".config.toml.*") if file.suffix != ".lock"] == []


def test_symlink_and_mode_are_preserved(path, tmp_path):
    path.chmod(0o640)
    link = tmp_path / "link.toml"
    link.symlink_to(path)
    update_list(link, "home", "trusted_words", remove=["Heron"])
    assert link.is_symlink()
    assert load_accounts(path)["home"].trusted_words == ("Café",)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_concurrent_edits_are_all_applied(path):
    words = [f"word{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda word: update_list(path, "home", "trusted_words", add=[word]), words))
    assert set(load_accounts(path)["home"].trusted_words) == {"Café", "Heron", *words}


def test_first_account_creates_a_file_with_mode_600(tmp_path):
    path = tmp_path / "new" / "config.toml"
    add_account(path, "work", {"oauth": {"provider": "microsoft", "client_id": "c"}, "username": "me@outlook.com"})
    assert load_accounts(path)["work"].oauth.client_id == "c"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_second_account_is_appended(path):
    add_account(path, "work", {"username": "me@web.de"})
    assert path.read_text(encoding="utf-8").startswith(TEXT)
    assert list(load_accounts(path)) == ["home", "work"]


def test_new_key_precedes_the_comments_of_the_next_table(path):
    path.write_text('[accounts.home]\nusername = "me@gmail.com"\n\n# Work\n[accounts.work]\nusername = "me@web.de"\n')
    update_list(path, "home", "trusted_words", add=["Egret"])
    assert 'username = "me@gmail.com"\ntrusted_words = ["Egret"]\n\n# Work\n[accounts.work]' in path.read_text()


def test_set_account_values_sets_and_removes_keys(path):
    set_account_values(path, "HOME", {"sort_folders": ["News"], "folder_presets": {"newsletters": "News"}})
    account = load_accounts(path)["home"]
    assert (account.sort_folders, account.folder_presets) == (("News",), {"newsletters": "News"})
    set_account_values(path, "home", {"sort_folders": None, "folder_presets": None, "digest": None})
    assert path.read_text(encoding="utf-8") == TEXT


@pytest.mark.parametrize(
    "text",
    [
        TEXT + '\n# Work\n[accounts.work]\nusername = "me@web.de"\n',
        'accounts.home.username = "me@gmail.com"\n# Work\naccounts.work.username = "me@web.de"',
        '[accounts]\nhome = { username = "me@gmail.com" }\n# Work\nwork = { username = "me@web.de" }',
        '[accounts.home]\nusername="a@gmx.de"\n# Work\n[accounts.work]\nusername="b@web.de"\n[accounts.home.learner]',
    ],
)
def test_rename_and_remove_in_each_layout(path, text):
    path.write_text(text, encoding="utf-8")
    accounts = load_accounts(path)
    rename_account(path, "HOME", "Büro 2")
    assert load_accounts(path) == {"work": accounts["work"], "Büro 2": replace(accounts["home"], name="Büro 2")}
    remove_account(path, "büro 2")
    assert load_accounts(path) == {"work": accounts["work"]}
    assert "# Work\n" in path.read_text()


def test_entries_are_removed_in_any_spelling(path):
    update_list(path, "home", "trusted_senders", add=["@bücher.example", "Ann <ann@a.example>"])
    update_list(path, "home", "trusted_senders", remove=["@xn--bcher-kva.example", "ANN@a.example"])
    assert load_accounts(path)["home"].trusted_senders == ()
