"""`init`, `login`, `doctor` and `service`, against a real Dovecot."""

import json
import os
import signal
import socket
from contextlib import suppress

import msgspec
import pytest
import requests
from click.testing import CliRunner

from imapsort.auth import consent, oauth
from imapsort.auth.credentials import Credentials, store_password
from imapsort.cli import service
from imapsort.cli.main import cli
from imapsort.config import accounts, discovery
from imapsort.config.accounts import load_accounts
from imapsort.config.providers import ICLOUD, find_provider
from imapsort.demo.samples import SampleMail
from imapsort.service import control, install
from tests.support.dovecot import Dovecot
from tests.support.mailbox import Mailbox
from tests.support.proxy import Proxy, StubResponse
from tests.support.server import create_username, find_free_port
from tests.support.token_server import TokenServer


@pytest.fixture(autouse=True)
def discovered_servers(monkeypatch):
    """Discovery results by address. Only localhost is ever resolved."""
    servers, discover, resolve = {}, discovery.discover_server, socket.getaddrinfo

    def discover_without_lookups(address, sources):
        return discover(address, sources) if find_provider(address) else servers.get(address)

    def resolve_loopback(host, *arguments, **options):
        assert host in ("localhost", "127.0.0.1")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.setattr(discovery, "discover_server", discover_without_lookups)
    return servers


@pytest.fixture(autouse=True)
def systemctl(programs, home):
    """A service manager that really starts and stops the unit's command."""
    programs.directory.joinpath("echo").symlink_to("/bin/echo")
    pid_file = home / "service.pid"
    programs.add(
        "systemctl",
        f"""
import pathlib, re, shlex, subprocess
pid_file = pathlib.Path({str(pid_file)!r})
if "enable" in sys.argv:
    unit = pathlib.Path(os.environ["XDG_CONFIG_HOME"], "systemd/user/imapsort.service").read_text()
    variables = dict(shlex.split(line)[0].split("=", 1) for line in re.findall("^Environment=(.*)", unit, re.M))
    command = shlex.split(re.search("^ExecStart=(.*)", unit, re.M)[1])
    streams = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    pid_file.write_text(str(subprocess.Popen(command, env=variables, **streams).pid))
if "disable" in sys.argv:
    os.kill(int(pid_file.read_text()), 15)
    pid_file.unlink()
""",
    )
    yield
    with suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int(pid_file.read_text()), signal.SIGKILL)


@pytest.fixture
def mailbox(dovecot):
    with Mailbox(dovecot, f"{create_username()}@club.test") as new_mailbox:
        yield new_mailbox


@pytest.fixture
def provider(dovecot, mailbox, monkeypatch):
    """A loopback OAuth provider, with a browser that grants consent."""
    with TokenServer(dovecot, mailbox.user) as server:
        local = oauth.get_endpoints(server.build_settings())
        for module in (oauth, consent):
            monkeypatch.setattr(module, "get_endpoints", lambda _: local)
        monkeypatch.setenv("DISPLAY", ":test")
        monkeypatch.setattr("webbrowser.open", requests.get)
        yield server


def run_cli(*arguments, input_lines=(), status=0):
    result = CliRunner().invoke(
        cli, list(map(str, arguments)), input="".join(f"{line}\n" for line in input_lines), catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result.output


def run_init(mailbox, *arguments, port=None, **options):
    server = mailbox.server
    server_options = ["--host", server.host, "--port", port or server.tls_port, "--ca-file", server.ca_file]
    return run_cli("init", mailbox.user, *server_options, *arguments, **options)


def deliver_training_mail(mailbox, spam_subject=""):
    mail = SampleMail()
    mailbox.deliver_many([mail.build_ham() for _ in range(300)], flags=["\\Seen"])
    mailbox.deliver_many([mail.build_spam(spam_subject) for _ in range(100)], "Junk")


def run_doctor(status):
    report = json.loads(run_cli("doctor", "--json", status=status))
    assert report["healthy"] is (status == 0)
    return {check["check"]: (check["result"], f"{check['detail']} {check['fix']}") for check in report["checks"]}


def test_interactive_init_ends_with_a_running_service(mailbox, dovecot, discovered_servers, config_file):
    deliver_training_mail(mailbox, spam_subject="Prize \x1b[2J[bold]")
    before = mailbox.take_snapshot()
    discovered_servers[mailbox.user] = discovery.DiscoveredServer(
        "localhost", dovecot.starttls_port, "starttls", mailbox.user, "DNS"
    )
    input_lines = ["not an address", mailbox.user, "", "mistyped", dovecot.password, "", ""]

    output = run_cli("init", "--ca-file", dovecot.ca_file, input_lines=input_lines)

    for expected in ("Sign in at localhost?", "refused the password", "300 wanted and 100 spam", "machine is awake"):
        assert expected in output
    assert "of your 100 spam messages" in output
    assert "Prize \ufffd[2J[bold]" in output
    assert dovecot.password not in output + config_file.read_text()
    account = load_accounts(config_file)["personal"]
    assert (account.security, account.digest) == ("starttls", "daily")
    assert Credentials(account).get().value == dovecot.password
    assert control.is_running()
    assert {folder: mail for folder, mail in mailbox.take_snapshot().items() if mail} == before
    assert "stopped and removed" in run_cli("service", "uninstall")
    assert not install.is_installed()


def test_non_interactive_init_is_idempotent(mailbox, dovecot, config_file, keyring_file):
    keyring_file.lock()
    flags = ["--yes", "--password-command", f"echo '{dovecot.password}'", "--digest", "weekly", "--quarantine", "Held"]
    assert "more wanted messages" in run_init(mailbox, *flags)
    assert load_accounts(config_file) == {"personal": mailbox.build_account(digest="weekly", quarantine="Held")}
    assert not install.is_installed()
    saved = config_file.read_text()
    assert "already set up as personal" in run_init(mailbox, *flags)
    assert config_file.read_text() == saved


def test_second_account_is_named_after_its_domain(mailbox, dovecot, config_file):
    config_file.write_text("# Mine\n" + Mailbox(dovecot).build_config_text())
    run_init(mailbox, "--password-stdin", input_lines=[dovecot.password])
    assert list(load_accounts(config_file)) == ["personal", "club"]
    assert config_file.read_text().startswith("# Mine\n")


def test_discovered_host_requires_confirmation(mailbox, dovecot, proxy, discovered_servers, config_file):
    discovered_servers[mailbox.user] = discovery.DiscoveredServer("localhost", proxy.port, "tls", mailbox.user, "DNS")
    flags = ["init", mailbox.user, "--ca-file", dovecot.ca_file]
    assert "--host localhost" in run_cli(*flags, "--password-stdin", input_lines=[dovecot.password], status=1)
    run_cli(*flags, input_lines=["n", "localhost", dovecot.tls_port, dovecot.password, "n", "n"])
    assert proxy.total_connections == 0
    assert load_accounts(config_file)["personal"].digest == "off"


def test_server_settings_are_prompted_for_until_valid(mailbox, dovecot, config_file):
    first_try = ["https://localhost", "localhost", find_free_port(), dovecot.password]
    second_try = ["y", "", dovecot.tls_port, ""]
    third_try = ["y", "", "", "nowhere.pem", f"'{dovecot.ca_file}'"]
    output = run_cli("init", mailbox.user, input_lines=[*first_try, *second_try, *third_try, "", "n"])
    for expected in ("not a host name", "Cannot connect", "not trusted", "There is no file"):
        assert expected in output
    assert load_accounts(config_file)["personal"] == mailbox.build_account(password_command=(), digest="daily")


def test_three_rejected_passwords_save_nothing(mailbox, proxy, config_file, keyring_file):
    output = run_init(mailbox, port=proxy.port, input_lines=["one", "two", "three", "four"], status=1)
    assert "Nothing was stored" in output
    assert proxy.total_connections == 3
    assert not config_file.exists()
    assert keyring_file.get_entries() == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--yes"], "Pass it as an argument"),
        (["nobody", "--yes"], "not an email address"),
        (["me@club.test", "--yes"], "Pass --host"),
        (["me", "--host", "localhost", "--yes"], "--password-stdin or --password-command"),
        (["me", "--host", "localhost", "--name", "../up"], "cannot name an account"),
        (["me", "--host", "localhost", "--password-command", "echo 'a"], "Check its quotes"),
        (["me", "--host", "localhost", "--client-id", "c"], "Add --oauth"),
        (["me@gmail.com"], "myaccount.google.com/apppasswords"),
        (["me@outlook.com"], "Microsoft accepts only OAuth"),
        (["me@outlook.com", "--password-stdin"], "takes no password"),
        (["me@proton.me", "--yes"], "Pass --ca-file"),
    ],
)
def test_init_reports_missing_or_invalid_options(arguments, message, config_file):
    assert message in run_cli("init", *arguments, status=1)
    assert not config_file.exists()


def test_missing_keyring_prompts_for_password_command(mailbox, dovecot, config_file, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    assert "No keyring" in run_init(mailbox, input_lines=[f"echo {dovecot.password}", "n", "n"])
    assert load_accounts(config_file)["personal"] == mailbox.build_account()


def test_unrecognized_junk_folder_is_selected_from_a_list(config_file):
    with Dovecot(junk="Unwanted", junk_attribute=False) as server, Mailbox(server) as mailbox:
        mailbox.create("Family")
        assert "Junk is 'Unwanted'" in run_init(mailbox, input_lines=[server.password, "2", "", "", "n", "n"])
    assert load_accounts(config_file)["personal"].junk == "Unwanted"


def test_login_falls_back_to_local_part_as_username(mailbox, dovecot, config_file, monkeypatch):
    monkeypatch.setattr(accounts, "find_provider", lambda *_: msgspec.structs.replace(ICLOUD, host="localhost"))
    rejection = StubResponse("NO [AUTHENTICATIONFAILED] Failed")
    with Proxy(dovecot, lambda command: rejection if command.startswith("LOGIN") and "@" in command else None) as proxy:
        for _ in range(2):
            run_init(mailbox, "--password-stdin", port=proxy.port, input_lines=[dovecot.password])
    assert [account.username for account in load_accounts(config_file).values()] == [mailbox.user.partition("@")[0]]


@pytest.mark.parametrize("flow", [[], ["--device-code"]])
def test_oauth_from_registration_to_a_new_sign_in(mailbox, provider, config_file, flow):
    output = run_init(mailbox, "--oauth", "microsoft", *flow, input_lines=[provider.client_id, "", "n"])
    assert output.index("administrator's approval") < output.index("Client ID")
    assert (provider.user_code in output) == bool(flow)
    assert not any(token in output + config_file.read_text() for token in provider.refresh_tokens)
    provider.refresh_tokens.clear()
    assert "imapsort login personal" in run_doctor(status=1)["secret"][1]
    run_cli("login", *flow)
    assert run_doctor(status=0)["connection"][0] == "ok"


def test_token_for_another_mailbox_is_not_stored(mailbox, provider, keyring_file):
    provider.user = "someone-else"
    output = run_init(mailbox, "--oauth", "microsoft", "--client-id", provider.client_id, "--yes", status=1)
    assert f"Choose {mailbox.user} on the sign-in page" in output
    assert keyring_file.get_entries() == {}


def test_login_stores_only_what_the_server_accepts(dovecot, config_file):
    mailbox = Mailbox(dovecot, create_username(dovecot.unicode_user))
    account = mailbox.build_account(password_command=())
    config_file.write_text(mailbox.build_config_text(password_command=None))
    store_password(account, "earlier")
    run_cli("login", "--password-stdin", input_lines=["wrong"], status=1)
    assert Credentials(account).get().value == "earlier"
    assert not control.Signal.NEW_SECRET.path.exists()
    run_cli("login", "personal", "--password-stdin", input_lines=[dovecot.unicode_password + "\r"])
    assert Credentials(account).get().value == dovecot.unicode_password
    assert control.Signal.NEW_SECRET.path.exists()


def test_login_continues_after_a_failed_account(mailbox, dovecot, config_file):
    broken = mailbox.build_config_text("broken", port=find_free_port())
    config_file.write_text(broken + mailbox.build_config_text("good", password_command=None))
    assert "good: signed in" in run_cli("login", input_lines=[dovecot.password], status=1)
    assert "Say whose" in run_cli("login", "--password-stdin", status=2)


def test_doctor_reports_healthy_and_changes_nothing(mailbox, config_file):
    deliver_training_mail(mailbox)
    config_file.write_text(mailbox.build_config_text())
    assert "imapsort learn" in run_doctor(status=0)["training"][1]
    assert mailbox.list_folders() == ["INBOX", "Junk"]
    run_cli("learn")
    run_cli("service", "install")
    assert {result for result, _ in run_doctor(status=0).values()} == {"ok"}
    assert "personal folders: Junk is 'Junk'" in run_cli("doctor")


@pytest.mark.parametrize(
    ("invalid_settings", "check", "fix"),
    [
        ({"prot": 1}, "config", "Did you mean 'port'"),
        ({"password_command": None}, "secret", "imapsort login personal"),
        ({"host": "outlook.office365.com"}, "secret", "[accounts.personal.oauth]"),
        ({"password_command": ["echo", "wrong"]}, "connection", "Check what password_command prints"),
        ({"ca_file": None}, "connection", "set `ca_file`"),
        ({"junk": "Jnuk"}, "folders", "Did you mean 'Junk'"),
    ],
)
def test_doctor_names_the_fix(mailbox, config_file, invalid_settings, check, fix):
    config_file.write_text(mailbox.build_config_text(**invalid_settings))
    checks = run_doctor(status=1)
    assert [name for name, (result, _) in checks.items() if result == "failed"] == [check]
    assert fix in checks[check][1]


def test_doctor_reports_corrupt_database(mailbox, config_file, home):
    config_file.write_text(mailbox.build_config_text())
    (home / "state").mkdir()
    (home / "state" / "personal.db").write_bytes(b"not a database" * 100)
    result, advice = run_doctor(status=1)["training"]
    assert result == "failed"
    assert "--start-over" in advice


def test_service_start_timeout_is_reported(mailbox, config_file, programs, monkeypatch):
    config_file.write_text(mailbox.build_config_text())
    programs.add("systemctl")
    monkeypatch.setattr(service, "START_TIMEOUT_SECONDS", 0)
    assert "has not started" in run_cli("service", "install", status=1)
    assert run_doctor(status=1)["service"][0] == "failed"


def test_install_requires_a_config_and_no_running_service(mailbox, config_file, programs):
    assert "imapsort init" in run_cli("service", "install", status=1)
    config_file.write_text(mailbox.build_config_text())
    with control.ServiceLock():
        assert "already running" in run_cli("service", "install", status=1)
    assert programs.commands == []


def test_init_names_excluded_folders_and_saves_the_selection(mailbox, dovecot, config_file):
    for name in ("Family", "Work", "Old-Spam-2024"):
        mailbox.create(name)
    mailbox.deliver(SampleMail().build_ham(), "Work", ["\\Seen"])
    mailbox.deliver(SampleMail(seed=2).build_ham(), "Family", ["\\Seen"])
    output = run_init(mailbox, input_lines=[dovecot.password, "9", "1 2 3", "2 3", "2", "", "n", "n", "n"])
    assert "[ ] Old-Spam-2024  (left out because its name says that it holds spam)" in output
    assert "from 1 to 4" in output and "at least one folder" in output
    assert "has learned from 1 wanted" in output
    account = load_accounts(config_file)["personal"]
    assert len(account.excluded_ham_folders) == 1 and account.ham_folders is None
    assert "'Old-Spam-2024' is left out because" in run_doctor(status=0)["excluded folder"][1]


def test_init_and_doctor_name_a_folder_that_is_excluded_by_content(mailbox, dovecot):
    deliver_training_mail(mailbox)
    mailbox.create("Misc")
    mail = SampleMail(seed=5)
    mailbox.deliver_many([mail.build_spam() for _ in range(40)], "Misc")
    assert "'Misc' is left out because" in run_init(mailbox, "--password-stdin", input_lines=[dovecot.password])
    assert "'Misc' is left out because" in run_doctor(status=0)["excluded folder"][1]


def test_init_with_empty_junk_explains_what_to_expect(mailbox, dovecot):
    mail = SampleMail()
    mailbox.deliver_many([mail.build_ham() for _ in range(40)], flags=["\\Seen"])
    output = run_init(mailbox, "--password-stdin", "--ham-folder", "inbox", input_lines=[dovecot.password])
    assert "what it knows about spam in general" in output and "None of your 40 wanted messages" in output


def test_unknown_user_response_prompts_for_the_password_again(mailbox, dovecot, proxy, config_file):
    responses = []
    proxy.on_command = lambda command: responses.pop() if responses and command.startswith("LOGIN") else None
    responses.append(StubResponse("NO no such user"))
    assert "no such user" in run_init(mailbox, port=proxy.port, input_lines=["wrong", dovecot.password, "n", "n"])
    responses.append(StubResponse("NO no such user"))
    assert "no such user" in run_cli("login", input_lines=["wrong", dovecot.password])
    assert Credentials(load_accounts(config_file)["personal"]).get().value == dovecot.password
