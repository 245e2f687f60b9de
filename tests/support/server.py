"""Base classes of the temporary IMAP servers: a directory, certificates, two loopback ports and a process."""

import contextlib
import grp
import os
import pwd
import random
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import trustme

_START_TIMEOUT_SECONDS = 30


def create_username(prefix: str = "user") -> str:
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def find_free_port() -> int:
    """Return a port below the ephemeral range, so that no outgoing connection takes it while a server restarts."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Server(ABC):
    """A context manager. Any user logs in with `password`, but names starting with `unicode_user` use another."""

    host = "localhost"
    password = "correct-horse"
    unicode_user = "unicode"
    unicode_password = "pässwörd-密码"
    prefix = ""  # The parent of user folders, including the separator.
    junk_folder = "Junk"
    # Not TMPDIR, which may be inaccessible to the server's user, or too long for a socket path.
    parent_directory = "/tmp"
    accepts_passwords = True
    hidden_capabilities: tuple[bytes, ...] = ()  # Implemented, although possibly not advertised.

    def __init__(self) -> None:
        self.start_count = 0
        # Mail servers refuse to store mail as root.
        self._owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self._group = grp.getgrgid(self._owner.pw_gid).gr_name

    def __enter__(self) -> Self:
        self.directory = Path(tempfile.mkdtemp(prefix="imapsort-server-", dir=self.parent_directory))
        self.ca_file = str(self.directory / "ca.pem")
        self.tls_port, self.starttls_port = find_free_port(), find_free_port()
        try:
            self._write_certificates()
            self._configure()
            self._change_owner(self.directory)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def get_password(self, user: str) -> str:
        return self.unicode_password if user.startswith(self.unicode_user) else self.password

    def start(self) -> None:
        self._start()
        self.start_count += 1

    @abstractmethod
    def stop(self) -> None:
        """Terminate the server and all sessions immediately. `start` restores it with its mail."""

    @abstractmethod
    def reset_uidvalidity(self, user: str, folder: str) -> None:
        """Give `folder` a new UIDVALIDITY, and each of its messages a different UID."""

    @abstractmethod
    def _start(self) -> None: ...

    def _configure(self) -> None:  # noqa: B027
        """Write the server's files into `directory`, if it needs any."""

    def _get_process_options(self) -> dict[str, Any]:
        """Return the `subprocess.Popen` arguments that run a program as the server's user."""
        if os.getuid() != 0:
            return {}
        return {"user": self._owner.pw_uid, "group": self._owner.pw_gid, "extra_groups": []}

    def _spawn(self, command: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
        with (self.directory / "output").open("ab") as output:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.directory,
                env=environment,
                start_new_session=True,
                **self._get_process_options(),
            )

    def _change_owner(self, root: Path) -> None:
        for path in (root, *root.rglob("*")):
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _write_certificates(self) -> None:
        authority = trustme.CA()
        certificate = authority.issue_cert(self.host)  # Not for 127.0.0.1, which tests use as a mismatched name.
        authority.cert_pem.write_to_path(self.ca_file)
        certificate.cert_chain_pems[0].write_to_path(self.directory / "server.pem")
        certificate.private_key_pem.write_to_path(self.directory / "server.key")
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(self.server_context)
        self.client_context = ssl.create_default_context(cafile=self.ca_file)


class DaemonServer(Server):
    """A server whose own master process listens on both ports."""

    _process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None
            while self._is_listening():  # Child processes hold the ports briefly after the master exits.
                time.sleep(0.01)

    def read_log(self) -> str:
        paths = [self.directory / "output", self.directory / "log"]
        return "".join(path.read_text(errors="replace") for path in paths if path.exists())

    @abstractmethod
    def _build_command(self) -> list[str]: ...

    def _build_environment(self) -> dict[str, str]:
        return {"PATH": os.defpath}

    def _start(self) -> None:
        self._process = self._spawn(self._build_command(), self._build_environment())
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while not self._sends_greeting():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{self.read_log()}")
            time.sleep(0.02)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.tls_port)) == 0

    def _sends_greeting(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self.starttls_port), _START_TIMEOUT_SECONDS) as connection:
                return connection.recv(4) == b"* OK"
        except OSError:
            return False
