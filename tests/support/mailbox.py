"""The user's mail client, with which tests modify and inspect a mailbox on a server."""

import contextlib
import email
import email.policy
import re
import shutil
import socket
from collections.abc import Iterable
from datetime import datetime
from itertools import batched
from typing import Any, Self

import msgspec
import tomlkit
from imapclient import IMAPClient

from imapsort.config.accounts import Account
from tests.support.server import Server, create_username

type Flags = Iterable[str | bytes]
type Snapshot = dict[str, list[tuple[bytes, frozenset[str]]]]

_MAX_MULTIAPPEND_MESSAGES = 500


class Mailbox:
    """Folder arguments are full display names. A missing destination folder is created."""

    def __init__(self, server: Server, user: str | None = None) -> None:
        self.server = server
        self.user = user or create_username()
        self._client: Any = None
        self._server_start_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._client:
            with contextlib.suppress(OSError):
                self._client.shutdown()
            self._client = None

    @property
    def client(self) -> Any:
        """The authenticated IMAPClient, which is replaced after a server restart."""
        if self._client is None or self._server_start_count != self.server.start_count:
            self.close()
            client = IMAPClient(
                self.server.host, self.server.tls_port, ssl_context=self.server.client_context, timeout=120
            )
            client._imap.debug = 0
            client.normalise_times = False
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.server.accepts_passwords:
                client.plain_login(self.user, self.server.get_password(self.user))
            else:
                client.oauth2_login(self.user, self.server.create_token(self.user))
            client._cached_capabilities = (*client.capabilities(), *self.server.hidden_capabilities)
            self._client, self._server_start_count = client, self.server.start_count
        return self._client

    def build_account(self, **overrides: Any) -> Account:
        """Return an account named "personal". Pass port=proxy.port to connect through a Proxy."""
        return Account(**{"name": "personal", **self._build_settings(overrides)})

    def build_config_text(self, name: str = "personal", **overrides: Any) -> str:
        """Return the same account as TOML."""
        return tomlkit.dumps({"accounts": {name: msgspec.to_builtins(self._build_settings(overrides))}})

    def create(self, folder: str) -> None:
        if folder != "INBOX" and folder not in self.list_folders():
            self.client.create_folder(folder)

    def deliver(self, raw: bytes, folder: str = "INBOX", flags: Flags = (), received_at: datetime | None = None) -> int:
        return self.deliver_many([raw], folder, flags, received_at)[0]

    def deliver_many(
        self, raws: Iterable[bytes], folder: str = "INBOX", flags: Flags = (), received_at: datetime | None = None
    ) -> list[int]:
        self.create(folder)
        options = {"flags": list(flags)} | ({"date": received_at} if received_at else {})
        messages = [{"msg": re.sub(rb"(?<!\r)\n", b"\r\n", raw), **options} for raw in raws]
        batch_size = _MAX_MULTIAPPEND_MESSAGES if self.client.has_capability("MULTIAPPEND") else 1
        return [uid for batch in batched(messages, batch_size, strict=False) for uid in self._append(folder, batch)]

    def fill_on_disk(self, count: int) -> None:
        """Dovecot only. Add `count` old, seen messages to the Inbox as hard links, much faster than APPEND."""
        raw = b"From: old@example.org\nSubject: Old\n\nOld mail.\n"
        self.deliver(raw, flags=["\\Seen"], received_at=datetime(2020, 1, 1))
        directory = self.server.get_maildir(self.user) / "cur"
        (first,) = directory.iterdir()
        original, suffix = first, first.name.partition(",")[2]
        for index in range(1, count):
            path = directory / f"1500000000.M{index:07}P1.test,{suffix}"
            if index % 50_000:  # File systems limit the links to one file.
                path.hardlink_to(original)
            else:
                original = shutil.copy2(first, path)
                shutil.chown(path, first.stat().st_uid, first.stat().st_gid)
        assert self.client.select_folder("INBOX")[b"EXISTS"] == count  # SELECT assigns their UIDs.

    def move(self, folder: str, uid: int, destination: str) -> int:
        """Return the UID in `destination`."""
        if self.client.has_capability("MOVE"):
            return self._transfer(self.client.move, folder, uid, destination)
        new_uid = self.copy(folder, uid, destination)
        self.expunge(folder, uid)
        return new_uid

    def copy(self, folder: str, uid: int, destination: str) -> int:
        return self._transfer(self.client.copy, folder, uid, destination)

    def flag(self, folder: str, uid: int, *flags: str | bytes) -> None:
        self.client.select_folder(folder)
        self.client.add_flags([uid], flags, silent=True)

    def unflag(self, folder: str, uid: int, *flags: str | bytes) -> None:
        self.client.select_folder(folder)
        self.client.remove_flags([uid], flags, silent=True)

    def expunge(self, folder: str, uid: int) -> None:
        self.flag(folder, uid, "\\Deleted")
        self.client.uid_expunge([uid])

    def reset_uidvalidity(self, folder: str = "INBOX") -> None:
        """Change UIDVALIDITY and the UIDs, keeping messages, flags and arrival times."""
        self.client.select_folder(folder)  # SELECT assigns UIDs to all delivered messages.
        self.close()
        self.server.reset_uidvalidity(self.user, folder)

    def list_folders(self) -> list[str]:
        names = [name for flags, _, name in self.client.list_folders() if b"\\Noselect" not in flags]
        return sorted("INBOX" if name.upper() == "INBOX" else name for name in names)

    def fetch_uids(self, folder: str = "INBOX") -> list[int]:
        return sorted(self.fetch(folder, "UID"))

    def fetch(self, folder: str, *items: str) -> dict[int, dict[bytes, Any]]:
        """Return `items` for every message in `folder`, by UID."""
        self.client.select_folder(folder, readonly=True)
        uids = self.client.search("ALL")
        rows: dict[int, dict[bytes, Any]] = {}
        for batch in batched(uids, 150, strict=False):  # Yahoo limits a command to 1,000 bytes.
            rows |= self.client.fetch(batch, items)
        return rows

    def fetch_subjects(self, folder: str = "INBOX") -> dict[int, str]:
        rows = self.fetch(folder, "BODY.PEEK[HEADER]")
        headers = {uid: row[b"BODY[HEADER]"] for uid, row in rows.items() if row.get(b"BODY[HEADER]")}
        return {
            uid: str(email.message_from_bytes(header, policy=email.policy.default).get("Subject", ""))
            for uid, header in headers.items()
        }

    def find(self, subject: str) -> list[tuple[str, int]]:
        """Return the folder and UID of every message whose subject equals `subject`."""
        return [
            (folder, uid)
            for folder in self.list_folders()
            for uid, candidate in self.fetch_subjects(folder).items()
            if candidate == subject
        ]

    def take_snapshot(self) -> Snapshot:
        """Return each folder's messages as (bytes, flags) without UIDs, so that two mailboxes can be compared."""
        return {folder: self._fetch_contents(folder) for folder in self.list_folders()}

    def _fetch_contents(self, folder: str) -> list[tuple[bytes, frozenset[str]]]:
        rows = self.fetch(folder, "BODY.PEEK[]", "FLAGS").values()
        messages = [(row[b"BODY[]"], frozenset(flag.decode() for flag in row[b"FLAGS"]) - {"\\Recent"}) for row in rows]
        return sorted(messages, key=lambda message: (message[0], sorted(message[1])))

    def _append(self, folder: str, messages: tuple[dict[str, Any], ...]) -> range:
        if self.client.has_capability("MULTIAPPEND"):
            _, (response,) = self.client.multiappend(folder, messages)
        else:
            (message,) = messages
            response = self.client.append(folder, message["msg"], message["flags"], message.get("date"))
        appenduid = re.search(rb"APPENDUID \d+ (\d+)(?::(\d+))?", response)
        if appenduid is None:
            raise IMAPClient.Error(f"APPEND failed: {response!r}")
        return range(int(appenduid[1]), int(appenduid[2] or appenduid[1]) + 1)

    def _transfer(self, command: Any, folder: str, uid: int, destination: str) -> int:
        self.create(destination)
        self.client.select_folder(folder)
        self.client._imap.untagged_responses.pop("COPYUID", None)
        command([uid], destination)
        copyuids = self.client._imap.untagged_responses.pop("COPYUID", None)
        if not copyuids:
            raise LookupError(f"{folder} has no message {uid}")
        return int(copyuids[-1].split()[-1])

    def _build_settings(self, overrides: dict[str, Any]) -> dict[str, Any]:
        """A key that `overrides` sets to None is omitted."""
        defaults = {
            "username": self.user,
            "host": self.server.host,
            "port": self.server.tls_port,
            "ca_file": self.server.ca_file,
            "password_command": ("echo", self.server.get_password(self.user)),
        }
        return {key: value for key, value in (defaults | overrides).items() if value is not None}
