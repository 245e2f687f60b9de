"""A temporary Courier: Debian's own `imapd` behind the test front end.

Courier's login program only uses an authentication daemon at a fixed system path, so the front end replaces that step.
"""

import asyncio
import contextlib
import subprocess
from pathlib import Path

from tests.support.debian_packages import build_library_path, unpack_packages
from tests.support.front_end import FrontEndServer, Stream

# The value in Debian's /etc/courier/imapd.
_CAPABILITIES = "IMAP4rev1 UIDPLUS CHILDREN NAMESPACE THREAD=ORDEREDSUBJECT THREAD=REFERENCES SORT QUOTA IDLE"


class Courier(FrontEndServer):
    prefix = "INBOX."
    junk_folder = "INBOX.Junk"

    def __init__(self) -> None:
        super().__init__()
        self._root = unpack_packages("courier", ["courier-imap", "courier-authlib"], r"lib\S+|gamin")
        self._library_path = build_library_path(self._root)
        self._file_monitor: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        if self._file_monitor:
            self._file_monitor.kill()
            self._file_monitor.wait()
            self._file_monitor = None
        super().stop()

    def reset_uidvalidity(self, user: str, folder: str) -> None:
        uid_database = self.get_maildir(user, folder) / "courierimapuiddb"
        header, *entries = (line.split(" ", 1) for line in uid_database.read_text().splitlines())
        uidvalidity, uidnext = map(int, header[1].split())
        lines = [
            f"{header[0]} {uidvalidity + 1000} {uidnext + 1}",
            *(f"{int(uid) + 1} {name}" for uid, name in entries),
        ]
        uid_database.write_text("\n".join([*lines, ""]))

    def _start(self) -> None:
        # Courier 5.0 watches maildirs through Gamin. Later versions use inotify.
        gamin = next(
            (path for root in (self._root, Path("/")) if (path := root / "usr/libexec/gam_server").exists()), None
        )
        if gamin:
            command = [str(gamin), "--notimeout", self.directory.name]
            self._file_monitor = self._spawn(command, {"LD_LIBRARY_PATH": self._library_path})
        super()._start()

    def get_maildir(self, user: str, folder: str = "INBOX") -> Path:
        return self.directory / user / folder.removeprefix("INBOX")

    def _create_maildirs(self, user: str) -> None:
        for folder in ("INBOX", self.junk_folder):
            for name in ("cur", "new", "tmp"):
                (self.get_maildir(user, folder) / name).mkdir(parents=True)
        self._change_owner(self.get_maildir(user))

    async def _serve_user(self, user: str, login_tag: str, stream: Stream) -> None:
        if not self.get_maildir(user).exists():
            self._create_maildirs(user)
        environment = {
            "LD_LIBRARY_PATH": self._library_path,
            "GAM_CLIENT_ID": self.directory.name,
            "AUTHENTICATED": user,
            "TCPREMOTEIP": "127.0.0.1",
            "TCPREMOTEPORT": "0",
            "IMAPLOGINTAG": login_tag,
            "IMAP_CAPABILITY": _CAPABILITIES,
            "IMAP_KEYWORDS": "1",
            "IMAP_USELOCKS": "1",
            "IMAP_IDLE_TIMEOUT": "1",  # The polling interval in seconds.
        }
        process = await asyncio.create_subprocess_exec(
            self._root / "usr/bin/imapd",
            self.get_maildir(user),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self.directory,
            env=environment,
            **self._get_process_options(),
        )
        await asyncio.gather(_relay(stream.reader, process.stdin), _relay(process.stdout, stream.writer))
        await process.wait()


async def _relay(reader, writer) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            if not writer.is_closing():
                writer.write(data)
    writer.close()
