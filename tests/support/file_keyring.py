"""A keyring backend in a JSON file, with the failure modes of real backends."""

import json
import os
import threading
from pathlib import Path
from typing import Any

import keyring.backend
import keyring.errors

_FILE_VARIABLE = "IMAPSORT_TEST_KEYRING"
_MAX_WINDOWS_SECRET_LENGTH = 1280


class KeyringFile:
    """A test's handle on the keyring. Processes that are started with `environment` share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.environment = {
            _FILE_VARIABLE: str(path),
            "PYTHON_KEYRING_BACKEND": f"{__name__}.FileKeyring",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }

    def lock(self) -> None:
        self.update(state="locked")

    def hang(self) -> None:
        self.update(state="hanging")

    def unlock(self) -> None:
        self.update(state="open", remaining_writes=None)

    def fail_writes(self, after: int = 0) -> None:
        self.update(remaining_writes=after)

    def get_entries(self) -> dict[str, str]:
        return dict(self.load()["entries"])

    def load(self) -> dict[str, Any]:
        saved = json.loads(self.path.read_text()) if self.path.exists() else {}
        return {"state": "open", "remaining_writes": None, "entries": {}, **saved}

    def update(self, **changes: object) -> None:
        temporary_path = self.path.with_suffix(f".{os.getpid()}")
        temporary_path.write_text(json.dumps(self.load() | changes))
        temporary_path.replace(self.path)


class FileKeyring(keyring.backend.KeyringBackend):
    priority = 1

    def get_password(self, service: str, username: str) -> str | None:
        return self._open_file().get_entries().get(f"{service} {username}")

    def set_password(self, service: str, username: str, password: str) -> None:
        self.delete_password(service, username)  # As on macOS, where a failed write loses the old entry.
        file = self._open_file()
        remaining_writes = file.load()["remaining_writes"]
        if remaining_writes == 0 or len(password.encode("utf-16-le")) > 2 * _MAX_WINDOWS_SECRET_LENGTH:
            raise keyring.errors.PasswordSetError
        file.update(
            entries=file.get_entries() | {f"{service} {username}": password},
            remaining_writes=remaining_writes and remaining_writes - 1,
        )

    def delete_password(self, service: str, username: str) -> None:
        file = self._open_file()
        file.update(
            entries={name: text for name, text in file.get_entries().items() if name != f"{service} {username}"}
        )

    def _open_file(self) -> KeyringFile:
        file = KeyringFile(Path(os.environ[_FILE_VARIABLE]))
        state = file.load()["state"]
        if state == "hanging":
            threading.Event().wait()
        if state == "locked":
            raise keyring.errors.KeyringLocked
        return file
