"""An account's secret in the OS keyring.

Each call runs in a subprocess: a keyring can block indefinitely on an unanswered prompt, and the keyring library never
retries a backend that was missing on first use.
"""

import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from imapsort.config.accounts import Account
from imapsort.config.paths import get_state_directory
from imapsort.errors import ImapsortError, TransientError

KEYRING_TIMEOUT_SECONDS = 30.0
NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Otherwise Windows opens a console per subprocess.

_UNLOCK_ADVICE = "Unlock it (signing in to the desktop usually does), or set password_command in the config."


class KeyringStore:
    def __init__(self, account: Account) -> None:
        # Includes the host, so that a changed or mistyped host never receives another host's secret.
        self._service = f"imapsort:{'oauth' if account.oauth else 'password'}:{account.username}@{account.host}"
        self._username = account.username

    @contextmanager
    def locked(self) -> Iterator[KeyringStore]:
        """Hold the inter-process lock of this secret, which every read and write requires."""
        path = get_state_directory() / f"secret-{hashlib.sha256(self._service.encode()).hexdigest()[:16]}.lock"
        try:
            lock = filelock.FileLock(path, mode=0o600).acquire(timeout=3 * KEYRING_TIMEOUT_SECONDS)
        except filelock.Timeout:
            raise TransientError("Another imapsort process is waiting for the keyring.", _UNLOCK_ADVICE) from None
        except OSError as error:
            raise TransientError(f"Cannot write {path}: {error.strerror}.", "Check the state directory.") from None
        with lock:
            yield self

    def read(self) -> str | None:
        return self._send_request({"operation": "read"})

    def write(self, secret: str) -> None:
        self._send_request({"operation": "write", "secret": secret})

    def delete(self) -> None:
        self._send_request({"operation": "delete"})

    def _send_request(self, request: dict[str, str]) -> str | None:
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", "imapsort.auth.keyring_process"],
                input=json.dumps({"service": self._service, "username": self._username, **request}).encode(),
                capture_output=True,
                timeout=KEYRING_TIMEOUT_SECONDS,
                creationflags=NO_WINDOW,
            )
            reply: dict[str, str] = json.loads(child.stdout.splitlines()[-1])
        except subprocess.TimeoutExpired:
            raise TransientError(
                f"The keyring did not answer within {KEYRING_TIMEOUT_SECONDS:g} seconds.", _UNLOCK_ADVICE
            ) from None
        except OSError, IndexError, ValueError:
            raise _build_keyring_error("no reply") from None
        if "error" in reply:
            raise _build_keyring_error(reply["error"])
        return reply["secret"]


def _build_keyring_error(error_name: str) -> ImapsortError:
    fix = "Start one (GNOME Keyring, KWallet or KeePassXC), or set password_command in the config."
    match error_name:
        case "KeyringLocked":
            return TransientError("The keyring is locked.", _UNLOCK_ADVICE)
        case "NoKeyringError":
            return TransientError("No keyring is running on this machine.", fix)
        case "ReadBackError":
            return ImapsortError("The keyring did not keep the secret, so it is probably switched off.", fix)
    return TransientError(f"The keyring cannot be used ({error_name}).", _UNLOCK_ADVICE)
