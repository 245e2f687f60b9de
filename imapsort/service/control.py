"""Communication between commands and the running service, through files in the state directory."""

import os
import zlib
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

lazy import filelock

from imapsort.config.paths import get_state_directory
from imapsort.errors import ImapsortError

PACKAGE_DIRECTORY = Path(__file__).parents[1]
RESTART_ADVICE = "Restart it with `imapsort service install`, or stop `imapsort run` and start it again."

type FileSignature = tuple[int, int, int] | None

_LOCK_NAME = "service.running"
_BUILD_ID_NAME = "service.build"
_LOCK_TIMEOUT_SECONDS = 1  # is_running() holds the lock briefly.


class Signal(StrEnum):
    """The values are file names. The service acts when the file changes."""

    NEW_SECRET = "new-secret"
    PASS_REQUEST = "pass-request"

    @property
    def path(self) -> Path:
        return get_state_directory() / self


class ServiceLock:
    """Held by the one service that uses the state directory."""

    def __init__(self) -> None:
        self._lock = _create_lock()
        self._inode = 0
        self.build_id = compute_build_id()

    def __enter__(self) -> ServiceLock:
        self._acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def restore(self) -> bool:
        """Acquire the lock again if its file was deleted, and return whether it was.

        Raises ImapsortError if another service has acquired it meanwhile.
        """
        with suppress(OSError):
            if os.stat(self._lock.lock_file).st_ino == self._inode:
                return False
        self._lock.release()
        self._acquire()
        return True

    def _acquire(self) -> None:
        directory = get_state_directory()
        try:
            self._lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS)
        except filelock.Timeout:
            raise ImapsortError(
                f"imapsort is already running for {directory}.", "`imapsort status` shows what it is doing."
            ) from None
        self._inode = os.stat(self._lock.lock_file).st_ino
        with suppress(OSError):  # On a full disk, the service must still start.
            (directory / _BUILD_ID_NAME).write_text(self.build_id)


def get_log_path() -> Path:
    return get_state_directory() / "service.log"


def get_startup_advice() -> str:
    return f"Run `imapsort run` in a terminal to see why, or read {get_log_path()}."


def send_signal(signal: Signal) -> None:
    signal.path.write_text(os.urandom(8).hex())


def is_running() -> bool:
    if not (get_state_directory() / _LOCK_NAME).exists():
        return False
    try:
        with _create_lock().acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


def is_outdated() -> bool:
    """Return whether the running service was started from other code than the installed code."""
    try:
        return (get_state_directory() / _BUILD_ID_NAME).read_text() != compute_build_id()
    except OSError:
        return True


def compute_build_id() -> str:
    """Hash the sizes and times of the package's files. An upgrade from git may not change the version number."""
    signatures = []
    for directory, subdirectories, names in os.walk(PACKAGE_DIRECTORY):
        subdirectories[:] = sorted(name for name in subdirectories if name != "__pycache__")
        signatures += [(name, get_file_signature(os.path.join(directory, name))) for name in sorted(names)]
    return f"{zlib.crc32(ascii(signatures).encode()):08x}"


def get_file_signature(path: Path | str) -> FileSignature:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _create_lock() -> filelock.BaseFileLock:
    return filelock.FileLock(get_state_directory() / _LOCK_NAME, mode=0o600, thread_local=False)
