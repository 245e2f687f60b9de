"""The service: one worker for each account, and the scheduled jobs that signal them."""

import importlib
import logging
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from imapsort.config.accounts import Account, load_accounts, normalize_name, parse_accounts, select_accounts
from imapsort.config.document import read_config_text
from imapsort.domain.time import HOUR
from imapsort.errors import ImapsortError
from imapsort.service import control, memory
from imapsort.service.control import ServiceLock, Signal
from imapsort.service.logs import start_logging
from imapsort.service.notifications import send_notification
from imapsort.service.scheduler import create_scheduler
from imapsort.service.worker import Worker

logger = logging.getLogger(__name__)

PASS_INTERVAL_SECONDS = 120  # IDLE covers only the Inbox. A pass finds corrections elsewhere, and renews the IDLE.
POLL_INTERVAL_SECONDS = 30  # For servers without IDLE.
SECRET_INTERVAL_SECONDS = 600
UPGRADE_INTERVAL_SECONDS = 20
WATCH_INTERVAL_SECONDS = 1
STOP_TIMEOUT_SECONDS = 5

_MIN_CLOCK_JUMP_SECONDS = 30
_IMPORT_TIMEOUT_SECONDS = 20
_PASS_PACKAGES = ("domain", "imap", "policy", "storage", "sync")


class Supervisor:
    def __init__(self, config_path: Path, account_names: tuple[str, ...], lock: ServiceLock) -> None:
        self.should_restart = False
        self.stop_socket, self.stop_trigger = socket.socketpair()  # Readable once the service is to exit.
        self.stop_trigger.setblocking(False)
        self._config_path = config_path
        self._account_names = {normalize_name(name) for name in account_names}
        self._service_lock = lock
        self._signal_paths = {item: item.path for item in Signal}
        self._signatures = {
            path: control.get_file_signature(path) for path in (config_path, *self._signal_paths.values())
        }
        self._accounts = select_accounts(load_accounts(config_path), account_names)
        self._workers: dict[str, Worker] = {}
        self._refresh_lock = threading.Lock()
        self._is_stopped = False
        self._last_clock_check = time.time()
        self._last_build_id = lock.build_id
        self._scheduler = create_scheduler()

    def start(self) -> None:
        with self._refresh_lock:
            self._reconcile_workers()
        for job, seconds in (
            (self._watch_environment, WATCH_INTERVAL_SECONDS),
            (self._check_for_upgrade, UPGRADE_INTERVAL_SECONDS),
            (lambda: self._signal_workers(Worker.request_poll), POLL_INTERVAL_SECONDS),
            (lambda: self._signal_workers(Worker.request_pass), PASS_INTERVAL_SECONDS),
            (lambda: self._signal_workers(Worker.request_secret_check), SECRET_INTERVAL_SECONDS),
            (lambda: self._signal_workers(Worker.request_maintenance), HOUR),
        ):
            self._scheduler.add_job(job, "interval", seconds=seconds)
        self._scheduler.start()
        logger.info("Sorting %s. Stop with Ctrl+C.", ", ".join(self._workers))

    def stop(self) -> None:
        self._scheduler.shutdown()
        with self._refresh_lock:
            self._is_stopped = True
            self._signal_workers(Worker.stop)
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        for worker in self._workers.values():
            worker.join(max(0, deadline - time.monotonic()))
        self.stop_socket.close()
        self.stop_trigger.close()
        logger.info("Stopped.")

    def check_clock(self, now: float) -> None:
        if abs(now - self._last_clock_check) > _MIN_CLOCK_JUMP_SECONDS:
            logger.info("The computer was suspended, or its clock was set. Reconnecting.")
            self._signal_workers(Worker.handle_clock_jump)
        self._last_clock_check = now

    def refresh(self) -> None:
        """Apply changes to the config file and the state directory. Workers also call this, before each pass."""
        with self._refresh_lock:
            if self._is_stopped:
                return
            self._restore_state_directory()
            if self._has_changed(self._config_path):
                self._reload_config()
            if self._has_changed(self._signal_paths[Signal.NEW_SECRET]):
                self._signal_workers(Worker.handle_new_secret)
            if self._has_changed(self._signal_paths[Signal.PASS_REQUEST]):
                self._signal_workers(Worker.request_pass)

    def _watch_environment(self) -> None:
        self.check_clock(time.time())
        self._signal_workers(Worker.release_idle_models)
        self.refresh()

    def _restore_state_directory(self) -> None:
        try:
            if self._service_lock.restore():
                start_logging(control.get_log_path())
                logger.warning("The state directory was deleted or replaced, and has been opened again.")
                self._signal_workers(Worker.request_pass)
        except (ImapsortError, OSError) as error:
            logger.error("Exiting, because the service lock was lost: %s", error)
            self._signal_workers(Worker.stop)
            self._request_exit()

    def _check_for_upgrade(self) -> None:
        """Restart once the installed code has changed, has stopped changing, and can be imported."""
        previous_build_id, self._last_build_id = self._last_build_id, control.compute_build_id()
        # On Windows, exec starts a process that Task Scheduler does not track, so `status` asks for a restart.
        if os.name == "nt" or self._last_build_id != previous_build_id:
            return
        if self._last_build_id != self._service_lock.build_id and _can_import_service():
            logger.info("imapsort was upgraded. Restarting.")
            self.should_restart = True
            self._request_exit()

    def _request_exit(self) -> None:
        with suppress(OSError):
            self.stop_trigger.send(b"\0")

    def _reload_config(self) -> None:
        try:
            accounts = parse_accounts(read_config_text(self._config_path), self._config_path)
        except ImapsortError as error:
            logger.warning("Keeping the earlier settings. %s", error)
            send_notification("imapsort keeps its earlier settings", str(error))
            return
        self._accounts = [account for account in accounts.values() if self._is_selected(account)]
        logger.info("Reloaded the config: %s.", ", ".join(account.name for account in self._accounts) or "no accounts")
        self._reconcile_workers()

    def _is_selected(self, account: Account) -> bool:
        """An account that was named on the command line stays selected when it is renamed."""
        is_running = any((account.username, account.host) == (item.username, item.host) for item in self._accounts)
        return not self._account_names or normalize_name(account.name) in self._account_names or is_running

    def _reconcile_workers(self) -> None:
        unchanged = {name: worker for name, worker in self._workers.items() if worker.account in self._accounts}
        for name in self._workers.keys() - unchanged.keys():
            self._workers[name].stop()
        added = {item.name: Worker(item, self.refresh) for item in self._accounts if item.name not in unchanged}
        self._workers = unchanged | added
        for worker in added.values():
            worker.start()

    def _signal_workers(self, method: Callable[[Worker], None]) -> None:
        for worker in self._workers.values():
            method(worker)

    def _has_changed(self, path: Path) -> bool:
        previous, self._signatures[path] = self._signatures[path], control.get_file_signature(path)
        return previous != self._signatures[path]


def run_service(config_path: Path, account_names: tuple[str, ...]) -> None:
    """Run until SIGTERM or SIGINT. After an upgrade, replace the process with the new version."""
    memory.limit_malloc_arenas()
    _import_pass_modules()
    memory.limit_uncollected_garbage()
    with ServiceLock() as lock:
        supervisor = Supervisor(config_path, account_names, lock)
        start_logging(control.get_log_path())
        signal.set_wakeup_fd(supervisor.stop_trigger.fileno())
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: None)  # The wakeup descriptor delivers the signal.
        supervisor.start()
        is_signalled = supervisor.stop_socket.recv(1) != b"\0"
        signal.set_wakeup_fd(-1)
        supervisor.stop()
    if supervisor.should_restart and not is_signalled:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _import_pass_modules() -> None:
    """Imports are lazy, and one that happened after an upgrade would mix two versions of the code that moves mail."""
    for package in _PASS_PACKAGES:
        for module in pkgutil.walk_packages([str(control.PACKAGE_DIRECTORY / package)], f"imapsort.{package}."):
            importlib.import_module(module.name)


def _can_import_service() -> bool:
    command = [sys.executable, "-P", "-c", f"import {__name__}"]
    try:
        return subprocess.run(command, capture_output=True, timeout=_IMPORT_TIMEOUT_SECONDS).returncode == 0
    except OSError, subprocess.TimeoutExpired:
        return False
