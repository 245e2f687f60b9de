"""One user's folders and messages, with ordinary folder semantics or with labels."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

_message_ids = itertools.count(1_700_000_000_000_000_000)
_uidvalidities = itertools.count(1)


@dataclass(eq=False)
class Message:
    raw: bytes
    flags: set[str]
    internal_date: str
    id: int = field(default_factory=lambda: next(_message_ids))
    modseq: int = 1


@dataclass(eq=False)
class Folder:
    name: str
    attributes: str = ""
    uidvalidity: int = field(default_factory=lambda: next(_uidvalidities))
    uidnext: int = 1
    messages: dict[int, Message] = field(default_factory=dict)
    deleted_uids: set[int] = field(default_factory=set)  # Unlike the other flags, Deleted is per folder with labels.

    def find_uid(self, message: Message) -> int | None:
        return next((uid for uid, candidate in self.messages.items() if candidate is message), None)


class Store:
    """The first folder is the Inbox. A copy is independent of its original, but keeps its ID."""

    def __init__(self, attributes_by_folder: Mapping[str, str]) -> None:
        self.folders = {name: Folder(name, attributes) for name, attributes in attributes_by_folder.items()}
        self.modseq = 1  # One counter for the account, as on Gmail.

    def mark_changed(self, message: Message) -> None:
        self.modseq += 1
        message.modseq = self.modseq

    def add(self, folder: Folder, message: Message) -> int:
        """Return the UID of `message` in `folder`."""
        return self._insert(folder, replace(message, flags=set(message.flags)))

    def remove(self, folder: Folder, uid: int) -> None:
        if message := folder.messages.pop(uid, None):
            folder.deleted_uids.discard(uid)
            self.mark_changed(message)

    def find_folder(self, name: str) -> Folder | None:
        return next(iter(self.folders.values())) if name.upper() == "INBOX" else self.folders.get(name)

    def reset_uidvalidity(self, name: str) -> None:
        folder = self.find_folder(name)
        folder.uidvalidity, folder.uidnext = next(_uidvalidities), folder.uidnext + 1
        folder.messages = {uid + 1: message for uid, message in folder.messages.items()}
        folder.deleted_uids = {uid + 1 for uid in folder.deleted_uids}

    def _insert(self, folder: Folder, message: Message) -> int:
        folder.messages[folder.uidnext] = message
        folder.uidnext += 1
        self.mark_changed(message)
        return folder.uidnext - 1


class LabelStore(Store):
    """A message exists once. Folders are labels, and one of them is the view of all mail."""

    def add(self, folder: Folder, message: Message) -> int:
        for other in self.folders.values():
            if other is not folder and self._are_exclusive(folder, other) and (uid := other.find_uid(message)):
                super().remove(other, uid)
        all_mail = next(candidate for candidate in self.folders.values() if candidate.attributes == r"\All")
        if not self._are_exclusive(folder, all_mail) and not all_mail.find_uid(message):
            self._insert(all_mail, message)
        return folder.find_uid(message) or self._insert(folder, message)

    def remove(self, folder: Folder, uid: int) -> None:
        if folder.attributes == r"\All":
            folder.deleted_uids.discard(uid)
        else:
            super().remove(folder, uid)

    def _are_exclusive(self, first: Folder, second: Folder) -> bool:
        raise NotImplementedError


class GmailStore(LabelStore):
    """A message in Spam or Trash appears nowhere else, not even in All Mail."""

    def _are_exclusive(self, first: Folder, second: Folder) -> bool:
        return bool({first.attributes, second.attributes} & {r"\Junk", r"\Trash"})


class ProtonStore(LabelStore):
    """A message is in one folder, under any number of labels, and always in All Mail."""

    def _are_exclusive(self, first: Folder, second: Folder) -> bool:
        return not any(folder.attributes == r"\All" or folder.name.startswith("Labels/") for folder in (first, second))
