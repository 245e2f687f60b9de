"""The subprocess that accesses the OS keyring: one JSON request on standard input, one JSON reply on standard output.

A secret is kept in one of two slots. A new one goes into the free slot and is read back before the old one is removed,
because macOS deletes an entry before it rewrites it, and a long secret takes several writes.
"""

import contextlib
import itertools
import json
import sys
from typing import NamedTuple

import keyring
import keyring.errors

_CHUNK_CHARACTERS = 1000  # Windows refuses entries of more than 1,280.
_SLOTS = ("a", "b")


class ReadBackError(Exception):
    """The keyring accepted the secret, but reading it back failed."""


class StoredSecret(NamedTuple):
    generation: int
    slot: str
    secret: str


class ChunkedEntries:
    """Each chunk has a service name of its own, because the Windows backend relocates entries that share one."""

    def __init__(self, service: str, username: str) -> None:
        self._service = service
        self._username = username

    def read_newest(self) -> StoredSecret | None:
        return max(filter(None, map(self._read_slot, _SLOTS)), default=None)

    def write(self, secret: str) -> None:
        old = self.read_newest()
        new = StoredSecret(old.generation + 1 if old else 1, "b" if old and old.slot == "a" else "a", secret)
        self._clear_slot(new.slot)
        text = json.dumps([new.generation, secret])
        for index, start in enumerate(range(0, len(text), _CHUNK_CHARACTERS)):
            keyring.set_password(
                self._get_service_name(new.slot, index), self._username, text[start : start + _CHUNK_CHARACTERS]
            )
        if self._read_slot(new.slot) != new:
            raise ReadBackError
        if old:
            with contextlib.suppress(
                keyring.errors.KeyringError
            ):  # The higher generation takes precedence even if this fails.
                self._clear_slot(old.slot)

    def delete(self) -> None:
        # The newest secret goes last, so that an interruption cannot bring back an older one.
        newest = self.read_newest()
        for slot in sorted(_SLOTS, key=lambda slot: bool(newest and slot == newest.slot)):
            self._clear_slot(slot)

    def _read_slot(self, slot: str) -> StoredSecret | None:
        try:
            generation, secret = json.loads("".join(self._read_chunks(slot)))
        except ValueError:  # Empty, or partially written.
            return None
        return StoredSecret(generation, slot, secret)

    def _clear_slot(self, slot: str) -> None:
        for index in reversed(range(len(self._read_chunks(slot)))):  # Reversed, so an interruption orphans no chunk.
            keyring.delete_password(self._get_service_name(slot, index), self._username)

    def _read_chunks(self, slot: str) -> list[str]:
        chunks = (
            keyring.get_password(self._get_service_name(slot, index), self._username) or ""
            for index in itertools.count()
        )
        return list(itertools.takewhile(bool, chunks))

    def _get_service_name(self, slot: str, index: int) -> str:
        return f"{self._service}:{slot}{index}"


def _handle_request(request: dict[str, str]) -> dict[str, str | None]:
    entries = ChunkedEntries(request["service"], request["username"])
    try:
        stored = None
        match request["operation"]:
            case "read":
                stored = entries.read_newest()
            case "write":
                entries.write(request["secret"])
            case "delete":
                entries.delete()
    except Exception as error:  # Backends raise RuntimeError, D-Bus errors and Windows errors as well as their own.
        return {"error": type(error).__name__}  # The exception message might contain the secret.
    return {"secret": stored.secret if stored else None}


if __name__ == "__main__":
    print(json.dumps(_handle_request(json.load(sys.stdin))))
