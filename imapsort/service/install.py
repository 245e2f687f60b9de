"""Registers the service with the system's service manager, for this user only."""

import getpass
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from imapsort.config.paths import get_state_directory
from imapsort.errors import ImapsortError
from imapsort.service.definitions import (
    LAUNCHD_LABEL,
    LaunchSpec,
    build_launchd_agent,
    build_scheduled_task,
    build_systemd_unit,
)

_COMMAND_TIMEOUT_SECONDS = 120  # Stopping waits for the running service, which systemd gives 90 seconds.
_MAX_BOOTSTRAP_ATTEMPTS = 3
_BOOTSTRAP_RETRY_SECONDS = 2
_INSTALL_FIX = "Run this in a desktop or SSH session of your own, without sudo, or start `imapsort run` some other way."

# Service managers start with a bare environment, in which the secret would not be found as it is in a terminal.
_SECRET_VARIABLES = ("PYTHON_KEYRING_BACKEND", "PASSWORD_STORE_DIR", "GNUPGHOME")


@dataclass(frozen=True)
class _ServiceManager:
    definition_path: Path
    render: Callable[[LaunchSpec], bytes]
    start_commands: list[list[str]]
    stop_commands: list[list[str]]


def install_service(config_path: Path, platform: str = sys.platform) -> Path:
    """Start the service now and at every sign-in, replacing an earlier one. Return its definition file."""
    manager = _get_manager(platform)
    definition = manager.render(_build_launch_spec(config_path, platform))
    uninstall_service(platform)
    try:
        manager.definition_path.parent.mkdir(parents=True, exist_ok=True)
        manager.definition_path.write_bytes(definition)
    except OSError as error:
        raise ImapsortError(
            f"Cannot write {manager.definition_path}: {error.strerror}.", "Check the directory's permissions."
        ) from None
    try:
        for command in manager.start_commands:
            _run_or_raise(command)
    except ImapsortError:
        uninstall_service(platform)
        raise
    return manager.definition_path


def uninstall_service(platform: str = sys.platform) -> bool:
    """Stop the service and remove it. Config, state and mail stay. Returns whether it was installed."""
    manager = _get_manager(platform)
    if not manager.definition_path.exists():
        return False
    for command in manager.stop_commands:
        _try_command(command)  # These fail if the service is not running, which is the intended state.
    try:
        manager.definition_path.unlink()
    except OSError as error:
        raise ImapsortError(
            f"Cannot remove {manager.definition_path}: {error.strerror}.", "Check the directory's permissions."
        ) from None
    return True


def is_installed(platform: str = sys.platform) -> bool:
    return _get_manager(platform).definition_path.exists()


def _build_launch_spec(config_path: Path, platform: str) -> LaunchSpec:
    python = Path(sys.executable)  # Not resolved: that would leave the virtual environment.
    if platform == "win32" and python.with_name("pythonw.exe").exists():
        python = python.with_name("pythonw.exe")  # It opens no console window.
    names = _SECRET_VARIABLES if platform == "win32" else ("PATH", *_SECRET_VARIABLES)
    variables = {name: os.environ[name] for name in names if name in os.environ}
    return LaunchSpec(
        str(python), str(config_path.absolute()), {"IMAPSORT_STATE_DIR": str(get_state_directory()), **variables}
    )


def _get_manager(platform: str) -> _ServiceManager:
    return {"darwin": _describe_launchd, "win32": _describe_task_scheduler}.get(platform, _describe_systemd)()


def _describe_systemd() -> _ServiceManager:
    unit = "imapsort.service"
    directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    systemctl = ["systemctl", "--user"]
    start = [[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", unit]]
    return _ServiceManager(
        directory / unit, build_systemd_unit, start, stop_commands=[[*systemctl, "disable", "--now", unit]]
    )


def _describe_launchd() -> _ServiceManager:
    path = Path.home() / "Library" / "LaunchAgents" / f"{LAUNCHD_LABEL}.plist"
    session = f"gui/{os.getuid()}"  # The keychain is open only to the desktop session.
    start = [["launchctl", "enable", f"{session}/{LAUNCHD_LABEL}"], ["launchctl", "bootstrap", session, str(path)]]
    return _ServiceManager(
        path, build_launchd_agent, start, stop_commands=[["launchctl", "bootout", f"{session}/{LAUNCHD_LABEL}"]]
    )


def _describe_task_scheduler() -> _ServiceManager:
    path = Path(os.environ.get("LOCALAPPDATA") or Path.home()) / "imapsort" / "task.xml"
    user = "\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()]))
    task = ["/TN", f"imapsort for {getpass.getuser()}"]  # All users' tasks share one list.
    start = [["schtasks", "/Create", *task, "/XML", str(path), "/F"], ["schtasks", "/Run", *task]]
    stop = [["schtasks", "/End", *task], ["schtasks", "/Delete", *task, "/F"]]
    return _ServiceManager(path, partial(build_scheduled_task, user=user), start, stop)


def _run_or_raise(command: list[str]) -> None:
    failure = _try_command(command)
    for _ in range(_MAX_BOOTSTRAP_ATTEMPTS - 1):
        if failure and command[1] == "bootstrap":  # launchd refuses it until the earlier service has stopped.
            time.sleep(_BOOTSTRAP_RETRY_SECONDS)
            failure = _try_command(command)
    if failure:
        raise ImapsortError(f"The service was not installed: `{' '.join(command)}` {failure}.", _INSTALL_FIX)


def _try_command(command: list[str]) -> str | None:
    """Run `command`, and return a description of its failure, or None."""
    try:
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_COMMAND_TIMEOUT_SECONDS
        )
    except OSError as error:
        return f"could not be started ({error.strerror})"
    except subprocess.TimeoutExpired:
        return f"timed out after {_COMMAND_TIMEOUT_SECONDS} s"
    return f"failed with {(process.stderr or process.stdout).strip()!r}" if process.returncode else None
