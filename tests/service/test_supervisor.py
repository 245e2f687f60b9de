"""The service against a real server. Tests wait for an outcome, and never measure time."""

import logging
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import takewhile

import pytest
from imapclient import SocketTimeout

from imapsort.actions.maintenance import run_full_pass
from imapsort.auth.credentials import Credentials, Secret, store_password
from imapsort.config.paths import get_state_directory
from imapsort.errors import AuthenticationError, TransientError
from imapsort.imap import connection, idle
from imapsort.imap.errors import ConnectionLostError
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.service import backoff, control, logs, supervisor, worker
from imapsort.service.scheduler import create_scheduler
from imapsort.service.supervisor import Supervisor
from imapsort.sync.engine import open_connection
from imapsort.sync.session import get_database_path
from tests.support.account_fixture import AccountFixture, wait_until
from tests.support.dovecot import Dovecot
from tests.support.mailbox import Mailbox
from tests.support.proxy import Fault, StubResponse


@pytest.fixture(autouse=True)
def notifications(monkeypatch):
    bodies = []
    for module in (worker, supervisor):
        monkeypatch.setattr(module, "send_notification", lambda title, body: bodies.append(body))
    monkeypatch.setattr(backoff, "MAX_BACKOFF_SECONDS", 0.1)
    return bodies


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    """start_logging changes process-wide settings."""
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    yield
    logging.captureWarnings(False)
    logging.getLogger("imapsort").setLevel(logging.NOTSET)
    for handler in logging.root.handlers:
        handler.close()


@pytest.fixture
def proxied_account(harness, proxy):
    harness.settings["port"] = proxy.port
    return harness


@contextmanager
def run_supervisor(config, account_names=()):
    with control.ServiceLock() as lock:
        service = Supervisor(config, account_names, lock)
        service.start()
        try:
            yield service
        finally:
            service.stop()


def wait_for_idle(proxy):
    wait_until(lambda: proxy.commands[-1:] == ["IDLE"], "IDLE")


def assert_spam_is_quarantined(harness, subject="spam"):
    harness.deliver_spam(subject)
    wait_until(lambda: harness.find_folders(subject) == ["Quarantine"], f"{subject} to be quarantined")


def count_logins(proxy):
    return sum(command.startswith("LOGIN") for command in proxy.commands)


def test_service_process_sorts_shares_state_and_exits_on_sigterm(proxied_account, proxy):
    harness = proxied_account
    harness.write_config()
    command = [sys.executable, "-m", "imapsort", "run"]
    with subprocess.Popen(command) as service:
        try:
            wait_for_idle(proxy)
            second = subprocess.run(command, capture_output=True, text=True)
            assert second.returncode == 1 and "already running" in second.stderr
            assert "The service is running" in harness.run_command("status").output
            harness.mailbox.deliver(harness.mail.build_newsletter("Clearance sale"))
            wait_until(lambda: harness.find_folders("Clearance sale") == ["Quarantine"])
            assert harness.run_command("undo", harness.get_record("Clearance sale").id).exit_code == 0
            harness.mailbox.deliver(harness.mail.build_newsletter("Last chance sale"))
            assert_spam_is_quarantined(harness)
            assert harness.find_folders("Last chance sale") == ["INBOX"]
        finally:
            service.send_signal(signal.SIGTERM)
    assert service.returncode == 0 and not control.is_running()
    assert proxy.peak_connections <= 2
    log = control.get_log_path().read_text()
    assert "quarantined" in log and "Stopped" in log and harness.mailbox.server.password not in log


def test_new_mail_is_moved_without_examining_the_inbox_again(proxied_account, proxy):
    with run_supervisor(proxied_account.write_config()):
        wait_for_idle(proxy)
        proxy.reset_counts()
        proxied_account.deliver_spam("spam")
        wait_until(lambda: any(command.startswith("UID MOVE") for command in proxy.commands))
    commands_before_move = takewhile(lambda command: not command.startswith("UID MOVE"), proxy.commands)
    assert not any(command.startswith('EXAMINE "INBOX"') for command in commands_before_move)


def test_models_are_released_after_a_pass_and_loaded_for_the_next(harness, monkeypatch):
    monkeypatch.setattr(worker, "MODEL_RETENTION_SECONDS", 0)
    with run_supervisor(harness.write_config()) as service:
        for subject in ("first", "second"):
            assert_spam_is_quarantined(harness, subject)
            wait_until(lambda: service._workers["personal"]._model_cache.classifier is None)


def test_idle_is_renewed(proxied_account, proxy, monkeypatch):
    monkeypatch.setattr(idle, "RENEWAL_SECONDS", 0.05)
    with run_supervisor(proxied_account.write_config()):
        wait_until(lambda: proxy.commands.count("DONE") >= 2)
        assert count_logins(proxy) == 1


def test_periodic_pass_finds_corrections_outside_the_inbox(harness, monkeypatch):
    monkeypatch.setattr(supervisor, "PASS_INTERVAL_SECONDS", 0.2)
    with run_supervisor(harness.write_config()):
        assert_spam_is_quarantined(harness)
        harness.move_message("spam", "Archive")
        wait_until(lambda: harness.get_label("spam") == EXPLICIT_HAM)


@pytest.mark.parametrize("idle_support", ["not offered", "refused"])
def test_server_without_idle_is_polled(proxied_account, proxy, monkeypatch, idle_support):
    monkeypatch.setattr(supervisor, "POLL_INTERVAL_SECONDS", 0.2)
    proxy.on_command = lambda command: StubResponse("BAD Unknown command") if command == "IDLE" else None
    if idle_support == "not offered":
        proxy.rewrite = lambda line: line.replace(b" IDLE", b"")
    with run_supervisor(proxied_account.write_config()):
        assert_spam_is_quarantined(proxied_account, "first")
        assert_spam_is_quarantined(proxied_account, "second")
    assert proxy.commands.count("IDLE") == (idle_support == "refused")


@pytest.mark.parametrize("position", ["before the continuation", "in the same packet"])
def test_exists_response_at_idle_start_triggers_a_pass(proxied_account, proxy, position):
    def insert_exists_response(line):
        if not line.startswith(b"+ idling"):
            return line
        proxy.rewrite = None
        return b"* 81 EXISTS\r\n" + line if position == "before the continuation" else line + b"* 81 EXISTS\r\n"

    proxy.rewrite = insert_exists_response
    with run_supervisor(proxied_account.write_config()):
        wait_until(lambda: proxy.commands.count("IDLE") == 2)


@pytest.mark.parametrize("fault", ["cut", "bye", "silence"])
def test_worker_reconnects_after_idle_failure(proxied_account, proxy, monkeypatch, notifications, fault):
    if fault == "silence":
        monkeypatch.setattr(idle, "RENEWAL_SECONDS", 0.5)
        monkeypatch.setattr(connection, "TIMEOUT", SocketTimeout(5, 2))
    with run_supervisor(proxied_account.write_config()):
        wait_for_idle(proxy)
        {"cut": proxy.disconnect, "silence": proxy.stall, "bye": lambda: proxy.inject("* BYE Going down")}[fault]()
        assert_spam_is_quarantined(proxied_account)
    assert count_logins(proxy) >= 2 and notifications == []


@pytest.mark.parametrize("hours", [8, -8])
def test_clock_jump_reconnects_without_a_timeout(proxied_account, proxy, hours):
    with run_supervisor(proxied_account.write_config()) as service:
        wait_for_idle(proxy)
        proxy.stall()
        service.check_clock(time.time() + hours * 3600)
        assert_spam_is_quarantined(proxied_account)


def test_worker_recovers_from_server_restart():
    with Dovecot() as server, Mailbox(server) as mailbox:
        harness = AccountFixture(mailbox).fill_and_learn()
        with run_supervisor(harness.write_config()):
            assert_spam_is_quarantined(harness, "before")
            mailbox.close()
            server.stop()
            wait_until(lambda: "onnect" in harness.run_command("status").output)
            server.start()
            assert_spam_is_quarantined(harness, "after")
            wait_until(lambda: "Problem" not in harness.run_command("status").output)


def test_worker_recovers_from_throttling(proxied_account, proxy):
    replies = [StubResponse("BAD Request is throttled. Suggested Backoff Time: 200 milliseconds")]
    proxy.on_command = lambda command: replies.pop() if replies and command.startswith("EXAMINE") else None
    with run_supervisor(proxied_account.write_config()):
        assert_spam_is_quarantined(proxied_account)
    assert not replies


def test_backoff_grows_and_honors_retry_after(monkeypatch):
    monkeypatch.setattr(backoff, "MAX_BACKOFF_SECONDS", 300)
    assert [backoff.get_backoff_seconds(ConnectionLostError("gone"), failures) for failures in (1, 2, 5, 5000)] == [
        1,
        2,
        16,
        300,
    ]
    assert backoff.get_backoff_seconds(TransientError("throttled", retry_after=900), 1) == 900


def test_locked_keyring_is_retried(harness, keyring_file, notifications):
    harness.settings["password_command"] = ()
    store_password(harness.account, harness.mailbox.server.password)
    keyring_file.lock()
    with run_supervisor(harness.write_config()):
        wait_until(lambda: notifications, "the user to be told")
        keyring_file.unlock()
        assert_spam_is_quarantined(harness)
    assert len(notifications) == 1 and "keyring" in notifications[0]


def test_rejected_password_is_not_retried_until_login(proxied_account, proxy, notifications):
    harness = proxied_account
    harness.settings["password_command"] = ()
    store_password(harness.account, "wrong")
    with run_supervisor(harness.write_config()) as service:
        wait_until(lambda: notifications, "the user to be told")
        for hours in range(1, 20):
            service.check_clock(time.time() + hours * 3600)
            time.sleep(0.05)
        assert count_logins(proxy) == 1 and "imapsort login" in notifications[0]
        store_password(harness.account, harness.mailbox.server.password)
        control.send_signal(control.Signal.NEW_SECRET)
        service.refresh()
        assert_spam_is_quarantined(harness)


@pytest.mark.parametrize("failure", [StubResponse("NO [UNAVAILABLE] Backend down"), Fault.DISCONNECT_BEFORE])
def test_outage_during_login_is_transient(proxied_account, proxy, failure):
    proxy.on_command = lambda command: failure if command.startswith("LOGIN") else None
    with pytest.raises(TransientError):
        proxied_account.run()


def test_expired_token_is_refreshed_once(mailbox, dovecot):
    class TokenCredentials(Credentials):
        def _load_secret(self):
            return Secret("token", dovecot.create_token(mailbox.user, lifetimes.pop(0), padding=3000))

    account, lifetimes = mailbox.build_account(), [-600, 3600, -600, -600]
    with open_connection(account, TokenCredentials(account)) as server_connection:
        assert server_connection.select("INBOX").message_count == 0
    with pytest.raises(AuthenticationError), open_connection(account, TokenCredentials(account)):
        pass


def test_stalled_account_does_not_block_others(harness, proxy, config_file, monkeypatch):
    monkeypatch.setattr(supervisor, "STOP_TIMEOUT_SECONDS", 0)
    proxy.on_command = lambda command: Fault.STALL
    config_file.write_text(
        harness.mailbox.build_config_text("stalled", port=proxy.port) + harness.mailbox.build_config_text()
    )
    with run_supervisor(config_file):
        wait_until(lambda: proxy.commands)
        assert_spam_is_quarantined(harness)


def test_config_is_reloaded_unless_invalid(proxied_account, proxy, notifications):
    harness = proxied_account
    config = harness.write_config()
    with run_supervisor(config) as service:
        wait_for_idle(proxy)
        harness.run_command("trust", "add", "Heron")
        service.refresh()
        wait_until(lambda: count_logins(proxy) == 2 and "LOGOUT" in proxy.commands)
        config.write_text(config.read_text() + "\ntrusted_wrods = [")
        service.refresh()
        harness.deliver_spam("trusted", "Heron")
        assert_spam_is_quarantined(harness)
    assert harness.find_folders("trusted") == ["INBOX"] and "line" in notifications[0]


def test_worker_retrains_after_database_is_deleted(proxied_account, proxy):
    with run_supervisor(proxied_account.write_config()):
        wait_for_idle(proxy)
        get_database_path(proxied_account.account).unlink()
        proxied_account.deliver_ham("wakes it")
        wait_until(lambda: len(proxied_account.get_examples()) > 120)
        assert_spam_is_quarantined(proxied_account)


def test_log_rotates_and_contains_no_control_characters(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 1000)
    logs.start_logging(tmp_path / "service.log")
    for _ in range(200):
        logging.getLogger("imapsort").info("a server said \x1b[2J %s", "x" * 50)
    logging.root.handlers[0].close()
    files = list(tmp_path.iterdir())
    assert len(files) == 1 + logs.BACKUP_COUNT
    assert all(file.stat().st_size < 1100 and "\x1b" not in file.read_text() for file in files)


def test_previously_accepted_password_is_retried_once(proxied_account, proxy):
    with run_supervisor(proxied_account.write_config()):
        wait_for_idle(proxy)
        rejections = [StubResponse("NO [AUTHENTICATIONFAILED] Invalid credentials")]
        proxy.on_command = lambda command: rejections.pop() if rejections and command.startswith("LOGIN") else None
        proxy.disconnect()
        assert_spam_is_quarantined(proxied_account)
    assert count_logins(proxy) == 3


def test_repeated_idle_failure_falls_back_to_polling(proxied_account, proxy, monkeypatch):
    monkeypatch.setattr(supervisor, "POLL_INTERVAL_SECONDS", 0.2)
    proxy.on_command = lambda command: Fault.DISCONNECT_AFTER if command == "IDLE" else None
    with run_supervisor(proxied_account.write_config()):
        wait_until(lambda: count_logins(proxy) >= 5)
        assert_spam_is_quarantined(proxied_account)
    assert count_logins(proxy) == 5


def test_deleted_state_directory_is_locked_and_logged_again(proxied_account, proxy):
    with run_supervisor(proxied_account.write_config()):
        wait_for_idle(proxy)
        shutil.rmtree(get_state_directory())
        wait_until(control.is_running, "the service lock")
        wait_until(lambda: len(proxied_account.get_examples()) >= 120, "retraining")
        assert "was deleted" in control.get_log_path().read_text()
        assert "The service is running." in proxied_account.run_command("status").output
        assert_spam_is_quarantined(proxied_account)


def test_service_exits_if_another_has_taken_its_deleted_lock(harness):
    with control.ServiceLock() as lock:
        service = Supervisor(harness.write_config(), (), lock)
        shutil.rmtree(get_state_directory())
        with control.ServiceLock(), service.stop_socket, service.stop_trigger:
            service.refresh()
            assert service.stop_socket.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("account_names", [(), ("personal",)])
def test_running_service_follows_rename_and_remove(proxied_account, proxy, account_names):
    harness = proxied_account
    with run_supervisor(harness.write_config(), account_names):
        wait_for_idle(proxy)
        harness.run_command("account", "rename", "personal", "home")
        assert_spam_is_quarantined(harness)
        assert "home:" in harness.run_command("log").output
        assert [path.name for path in get_state_directory().glob("*.db")] == ["home.db"]
        harness.run_command("account", "remove", "home", "--yes")
        harness.deliver_spam("after the removal")
        wait_until(lambda: proxy.commands.count("LOGOUT") == 2, "both workers to exit")
    assert (harness.find_folders("after the removal"), list(get_state_directory().glob("*.db"))) == (["INBOX"], [])


def test_resume_triggers_a_pass(proxied_account, proxy):
    proxied_account.run_command("pause")
    proxied_account.deliver_spam("spam")
    with run_supervisor(proxied_account.write_config()):
        wait_for_idle(proxy)
        assert proxied_account.find_folders("spam") == ["INBOX"]
        proxied_account.run_command("resume")
        wait_until(lambda: proxied_account.find_folders("spam") == ["Quarantine"])


def test_staged_batch_is_notified_once_across_restarts(harness, notifications):
    harness.move_uids("INBOX", harness.mailbox.fetch_uids()[:40], "Junk")
    for subject in ("first", "second"):
        with run_supervisor(harness.write_config()):
            assert_spam_is_quarantined(harness, subject)
    (body,) = notifications
    assert "imapsort batch accept personal:1" in body


def test_changed_password_is_found_by_the_scheduled_check(proxied_account, proxy, notifications, monkeypatch, tmp_path):
    monkeypatch.setattr(supervisor, "SECRET_INTERVAL_SECONDS", 0.05)
    password_path, read_log = tmp_path / "password", tmp_path / "reads"
    password_path.write_text("wrong")
    proxied_account.settings["password_command"] = ("sh", "-c", f"cat {password_path}; echo >> {read_log}")
    with run_supervisor(proxied_account.write_config()):
        wait_until(lambda: notifications and len(read_log.read_text()) > 3)
        assert count_logins(proxy) == 1
        (tmp_path / "new").write_text(proxied_account.mailbox.server.password)
        (tmp_path / "new").replace(password_path)
        assert_spam_is_quarantined(proxied_account)


def test_log_contains_no_mail_text(harness, monkeypatch):
    log_path = control.get_log_path()
    logs.start_logging(log_path)
    harness.settings["blocked_senders"] = ("private@pest.example",)
    harness.mailbox.deliver(b"From: private@pest.example\nSubject: private subject\n\nprivate text")
    subjects = ["private subject"]

    def fail_once(sync):
        if subjects:
            logging.getLogger("other_library").warning(subjects[0])
            raise KeyError(subjects[0]) from ValueError(subjects.pop())
        return run_full_pass(sync)

    monkeypatch.setattr(worker, "run_full_pass", fail_once)
    with run_supervisor(harness.write_config()):
        wait_until(lambda: log_path.exists() and "quarantined (blocked sender)" in log_path.read_text())
    text = log_path.read_text()
    assert "KeyError" in text and "ValueError" in text and "from other_library" in text
    assert "private" not in text


def test_scheduler_runs_jobs_after_the_clock_is_set_back(monkeypatch):
    class OffsetDatetime(datetime):
        offset = timedelta()

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.offset

    monkeypatch.setattr("apscheduler.schedulers.base.datetime", OffsetDatetime)
    runs, scheduler = [], create_scheduler()
    scheduler.add_job(lambda: runs.append(OffsetDatetime.offset), "interval", seconds=0.02)
    scheduler.start()
    try:
        wait_until(lambda: runs)
        OffsetDatetime.offset = timedelta(hours=-8)
        wait_until(lambda: runs.count(OffsetDatetime.offset) > 3)
    finally:
        scheduler.shutdown()


def test_service_process_moves_mail_with_the_code_that_it_started_with(harness, tmp_path):
    package = shutil.copytree(control.PACKAGE_DIRECTORY, tmp_path / "imapsort")
    harness.write_config()
    with subprocess.Popen([sys.executable, "-m", "imapsort", "run"], cwd=tmp_path) as service:
        try:
            wait_until(control.get_log_path().exists)
            (package / "sync" / "executor.py").write_text("raise ImportError")
            assert_spam_is_quarantined(harness)
        finally:
            service.terminate()


def test_service_process_restarts_after_an_upgrade(harness, tmp_path):
    package = shutil.copytree(control.PACKAGE_DIRECTORY, tmp_path / "imapsort")
    source_path = package / "service" / "supervisor.py"
    source = source_path.read_text().replace("UPGRADE_INTERVAL_SECONDS = 20", "UPGRADE_INTERVAL_SECONDS = 0.2")
    source_path.write_text(source)
    harness.write_config()
    log_path = control.get_log_path()
    with subprocess.Popen([sys.executable, "-m", "imapsort", "run"], cwd=tmp_path) as service:
        try:
            wait_until(log_path.exists)
            assert "must restart" in harness.run_command("status").output  # This process runs other files.
            source_path.write_text(source.replace("Sorting %s.", "The new version is sorting %s."))
            wait_until(lambda: "The new version" in log_path.read_text())
            assert_spam_is_quarantined(harness)
        finally:
            service.send_signal(signal.SIGTERM)
    assert service.returncode == 0
