import codecs
import stat
from pathlib import Path

import pytest

from imapsort.config.accounts import Account, OAuthSettings, load_accounts, select_accounts
from imapsort.config.paths import get_config_path, get_state_directory
from imapsort.domain.options import LearnerOptions
from imapsort.errors import ImapsortError

ROOT = Path(__file__).parents[2]
TABLE_NAMES = ("name", "oauth", "learner")
BASE_CONFIG = '# Mine\n[accounts.home]\nusername = "me@example.org"\nhost = "imap.example.org"\n'


@pytest.fixture
def load_config(config_file):
    def write_and_load(content):
        config_file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_accounts(config_file)

    return write_and_load


def test_example_config_loads():
    account = load_accounts(ROOT / "config.example.toml")["personal"]
    assert account.trusted_words == ("Project Heron", "Müller")
    assert account.learner.acceptable_loss == 0.001


@pytest.mark.parametrize("table", [Account, OAuthSettings, LearnerOptions])
def test_manual_documents_every_key(table):
    manual = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    assert [key for key in table.__struct_fields__ if f"`{key}`" not in manual and key not in TABLE_NAMES] == []


def test_defaults_equal_those_of_direct_construction(load_config):
    assert load_config(BASE_CONFIG) == {
        "home": Account(name="home", username="me@example.org", host="imap.example.org")
    }


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('username = "Me@GMail.com"', ("imap.gmail.com", 993, "tls", "Quarantine")),
        ('username = "me@gmail.com"\nhost = "relay.example"', ("relay.example", 993, "tls", "Quarantine")),
        ('username = "me@proton.me"', ("127.0.0.1", 1143, "starttls", "Folders/Quarantine")),
        ('username = "me@proton.me"\nport = 1144', ("127.0.0.1", 1144, "starttls", "Folders/Quarantine")),
        ('username = "me@pm.me"\nsecurity = "TLS"\nquarantine = "Q"', ("127.0.0.1", 1143, "tls", "Q")),
        ('username = "me"\nhost = "localhost"\nport = 1143', ("localhost", 1143, "starttls", "Folders/Quarantine")),
        ('username = "me"\nhost = "127.0.0.1"', ("127.0.0.1", 993, "tls", "Quarantine")),
        ('username = "me"\nhost = " A.example "\nport = "143"', ("a.example", 143, "starttls", "Quarantine")),
        ('username = "me"\nhost = "[::1]"\nsecurity = "starttls"', ("::1", 143, "starttls", "Quarantine")),
    ],
)
def test_server_settings_default_to_the_preset(load_config, settings, expected):
    account = load_config(f"[accounts.a]\n{settings}")["a"]
    assert (account.host, account.port, account.security, account.quarantine) == expected


def test_bom_and_crlf_are_accepted(load_config):
    text = BASE_CONFIG + 'trusted_words = ["Café"]\ntrusted_senders = [" Ann@Example.ORG", "@Schüle.example"]\n'
    account = load_config(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())["home"]
    assert account.trusted_words == ("Café",)
    assert account.trusted_senders == ("ann@example.org", "@xn--schle-mva.example")


def test_ca_file_becomes_absolute(load_config, config_file, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert load_config(BASE_CONFIG + 'ca_file = "~/ca.pem"')["home"].ca_file == "/home/me/ca.pem"
    assert load_config(BASE_CONFIG + 'ca_file = "ca.pem"')["home"].ca_file == str(config_file.parent / "ca.pem")


@pytest.mark.parametrize("literal", ["0.002", '"0.2%"', '"0,2 %"', '"0.002"', "2e-3"])
def test_acceptable_loss_in_each_spelling(load_config, literal):
    assert (
        load_config(f"{BASE_CONFIG}[accounts.home.learner]\nacceptable_loss = {literal}")[
            "home"
        ].learner.acceptable_loss
        == 0.002
    )


@pytest.mark.parametrize(
    ("addition", "line", "advice"),
    [
        ('trusted_word = ["a"]', 5, "Did you mean 'trusted_words'"),
        ('whitelist = ["a"]', 5, "Did you mean 'trusted_senders'"),
        ('name = "other"', 5, "unknown key 'name'"),
        ('\n\npassword = "hunter2"', 7, "imapsort login home"),
        ("password = hunter2", 5, 'key = "value"'),
        ('password_command = "echo hunter2"', 5, "each argument separately"),
        ('trusted_words = "one, two"', 5, 'trusted_words = ["one", "two"]'),
        ("trusted_words = [“one”]", 5, "curly quotes"),
        ('trusted_words = [\n"one",\n"two"', 5, "not valid TOML"),
        ('trusted_words = ["one", " "]', 5, "empty"),
        ('trusted_senders = [\n  "@a.example",\n  "b.example",\n]', 7, '"@example.org" for everyone'),
        ('ca_file = "C:\\Users\\me"', 5, "single quotes"),
        ('ca_file = "C:\\temp"', 5, "single quotes"),
        ("port\u00a0= 993", 5, "no-break space"),
        ("port = 99300", 5, "not a port"),
        ("port = true", 5, "an integer"),
        ('security = "none"', 5, "never connects without encryption"),
        ('digest = "monthly"', 5, '"weekly"'),
        ('host = "again.example"', 5, "already set"),
        ('quarantine = "inbox"', 5, "folder of its own"),
        ('junk = "Spam"\nham_folders = ["spam"]', 6, "holds spam"),
        ("acceptable_loss = 0.001", 5, "[accounts.home.learner]"),
        ("[accounts.home.learner]\nacceptable_loss = 0.1", 6, "would mean 10%"),
        ("[accounts.home.learner]\nmethdo = 1", 6, "Did you mean 'method'"),
        ("[accounts.home.learner]\nstop_words = 1", 6, "a string in quotes or a list"),
        ('[accounts.home.learner]\nmethod = "graham"\nngrams = 9', 7, "from 1 to 5"),
        ('oauth = "google"', 5, "[accounts.home.oauth]"),
        ('[accounts.home.oauth]\nprovider = "google"', 5, "no client_id"),
        ('[accounts.home.oauth]\nprovider = "google"\nclient_id = "c"\ntoken_url = "http://a.example"', 8, "https://"),
        ('[accounts.work]\nhost = "a.example"', 5, "no username"),
        ('[accounts.work]\nusername = "me@a.example"', 5, "no host"),
        ('[accounts.work]\nusername = "me"\nhost = "imaps://a.example:993"', 7, "name alone"),
        ('[accounts.HOME]\nusername = "me@gmail.com"', 5, "share their files"),
        ('[accounts.gmail.com]\nusername = "me@gmail.com"', 5, "without a dot"),
        ('[account.work]\nusername = "me@gmail.com"', 5, "[accounts.NAME]"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_error_names_file_line_and_fix(load_config, config_file, addition, line, advice, newline):
    with pytest.raises(ImapsortError) as error_info:
        load_config((BASE_CONFIG + addition + "\n").replace("\n", newline))
    assert str(error_info.value).startswith(f"{config_file}, line {line}: ")
    assert advice in str(error_info.value)
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 1), ("latin-1", 5)])
def test_other_encodings_are_rejected(load_config, encoding, line):
    word = "Café" if encoding == "latin-1" else "Cafe"
    with pytest.raises(ImapsortError, match=f"line {line}: .*again as UTF-8"):
        load_config(f'{BASE_CONFIG}trusted_words = ["{word}"]'.encode(encoding))


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\\\b", "", ".hidden", "end.", "NUL", "com1.x", "a:b", "x" * 300])
def test_unsafe_account_name_is_rejected(load_config, name):
    with pytest.raises(ImapsortError, match=r"line 1: .*cannot name an account"):
        load_config(f'[accounts."{name}"]\nusername = "me@gmail.com"')


def test_missing_or_empty_file_suggests_init(load_config, config_file):
    with pytest.raises(ImapsortError, match=r"no config file.*imapsort init"):
        load_accounts(config_file)
    with pytest.raises(ImapsortError, match=r"no accounts.*imapsort init"):
        load_config("# Nothing yet\n")


def test_select_accounts_normalizes_and_suggests_names(load_config):
    accounts = load_config(BASE_CONFIG + '[accounts."Büro"]\nusername = "me@gmail.com"')
    assert select_accounts(accounts, []) == list(accounts.values())
    assert select_accounts(accounts, ["bu\u0308ro", "Büro"]) == [accounts["Büro"]]
    with pytest.raises(ImapsortError, match="Did you mean 'home'"):
        select_accounts(accounts, ["hoem"])


def test_config_option_overrides_the_environment(config_file):
    assert get_config_path(None) == config_file
    assert get_config_path(Path("other.toml")) == Path.cwd() / "other.toml"


def test_state_directory_has_mode_700(home):
    (home / "state").mkdir(mode=0o755)
    assert stat.S_IMODE(get_state_directory().stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("addition", "excerpt"),
    [
        ("port = 99300  # hunter2", "5 | port = 99300"),
        ('trusted_senders = [\n  "@a.example",\n  "b.example",\n]', '7 | "b.example",'),
        ('trusted_words = [\n  "one"\n  "two",\n]', '7 | "two",'),
        ("[accounts.home.learner", "5 | [accounts.home.learner"),
        ("```", "5 | ```"),
        ('passwrd = "hunter2"', "5 | passwrd = (hidden)"),
        ("password: hunter2", "5 | password: (hidden)"),
        ('password_command = ["echo", "hunter2"', "5 | password_command = (hidden)"),
        ('oauth = { client_secret = "hunter2" }', "5 | oauth = (hidden)"),
        ('junk = "Junk" password = "hunter2"', "5 | junk = (hidden)"),
        ('[accounts.b]\nusername = "me"\nhost = "imaps://me:hunter2@a.example"', "7 | host = (hidden)"),
        ('password_command = [\n  "echo",\n  hunter2,\n]', None),
        ('password_command = [\n  "echo",\n  "a"\n  "hunter2=",\n]', None),
        ("hunter2", None),
        ("hunter2==", None),
        ("[hunter2!", None),
    ],
)
def test_error_shows_the_line_without_a_secret(load_config, addition, excerpt):
    with pytest.raises(ImapsortError) as error_info:
        load_config(f"{BASE_CONFIG}{addition}\n")
    assert error_info.value.cause.partition("\n")[2].strip() == (excerpt or "")
    assert "hunter2" not in str(error_info.value)


def test_markdown_code_fence_is_named(load_config):
    with pytest.raises(ImapsortError, match=r"(?s)line 1: .*```toml.*Markdown code fence"):
        load_config(f"```toml\n{BASE_CONFIG}```\n")


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("quarantine_days = 0", "not between 1 and"),
        ("quarantine_days = 1.5", "an integer"),
        ("filing_precision = 95", '"95%"'),
        ("filing_precision = 1", "below 100%"),
        ('sort_folders = ["inbox"]', "cannot be a sort folder"),
        ('sort_folders = ["Quarantine"]', "holds spam"),
        ('folder_presets = { news = "News" }', "newsletters, receipts, notifications"),
    ],
)
def test_invalid_filing_and_expiry_settings_are_rejected(load_config, addition, message):
    with pytest.raises(ImapsortError, match="line 5") as error_info:
        load_config(BASE_CONFIG + addition)
    assert message in str(error_info.value)


def test_filing_precision_accepts_a_percentage(load_config):
    assert load_config(BASE_CONFIG + 'filing_precision = "97,5 %"')["home"].filing_precision == 0.975
