"""The actions that can still be undone. They are kept in memory until `imapsort ui` exits."""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from imapsort.actions.undo import MessageChange
from imapsort.errors import ImapsortError

MAX_ENTRIES = 200
MAX_MESSAGE_CHANGES = 50_000


class UndoEntry(NamedTuple):
    description: str  # The notice that reported the action.
    message_changes: Sequence[MessageChange] = ()
    restore_settings: Callable[[], None] | None = None


class UndoHistory:
    def __init__(self) -> None:
        self._entries: dict[str, UndoEntry] = {}

    def add_entry(self, entry: UndoEntry) -> str:
        """Return the entry's id, and evict the oldest entries that exceed the limits."""
        entries, entry_id = dict(self._entries), secrets.token_hex(8)
        entries[entry_id] = entry
        change_count = sum(len(item.message_changes) for item in entries.values())
        while len(entries) > MAX_ENTRIES or (len(entries) > 1 and change_count > MAX_MESSAGE_CHANGES):
            change_count -= len(entries.pop(next(iter(entries))).message_changes)
        self._entries = entries
        return entry_id

    def get_entry(self, entry_id: str) -> UndoEntry:
        if entry := self._entries.get(entry_id):
            return entry
        raise ImapsortError("That action can no longer be undone.", "It is too old, or it was undone already.")

    def remove_entry(self, entry_id: str) -> None:
        self._entries.pop(entry_id, None)
