"""The authenticated and selected states of IMAP, for the commands that imapsort and the test client send.

Any other command, FETCH item or SEARCH key is rejected with BAD, as is an extension that is not advertised.
"""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tests.support.front_end import Command, CommandError, Stream
from tests.support.simulator.store import Folder, Message, Store

if TYPE_CHECKING:
    from tests.support.simulator.server import SimulatedServer

_DELETED = "\\Deleted"
_IDLE_POLL_SECONDS = 0.02
_REQUIRED_CAPABILITIES = frozendict(
    {"UID MOVE": "MOVE", "UID EXPUNGE": "UIDPLUS", **{name: name for name in ("ID", "IDLE", "NAMESPACE", "UNSELECT")}}
)
_BODY_ITEM = re.compile(r"BODY\.PEEK\[(HEADER|)\](?:<0\.(\d+)>)?")


class Session:
    """A command such as UID FETCH is handled by the method `_handle_uid_fetch`, which may return a response code."""

    def __init__(self, server: SimulatedServer, store: Store, stream: Stream) -> None:
        self._server = server
        self._store = store
        self._stream = stream
        self._selected: Folder | None = None
        self._is_read_only = True
        self._known_uids: list[int] = []  # In sequence number order.

    async def run(self) -> None:
        while (command := await self._stream.read_command()).name != "LOGOUT":
            try:
                completion = f"OK {await self._execute(command) or ''}Completed"
            except CommandError as error:
                completion = str(error)
            self._stream.send(f"{command.tag} {completion}")
        self._stream.send(f"* BYE Logging out\r\n{command.tag} OK Completed")

    async def _execute(self, command: Command) -> str | None:
        self._require_capability(_REQUIRED_CAPABILITIES.get(command.name, "IMAP4rev1"))
        self._server.validate_command(command, self._selected)
        if command.name == "IDLE":
            return await self._idle()
        handler = getattr(self, "_handle_" + command.name.lower().replace(" ", "_"), None)
        if handler is None or (self._selected is None and command.name.startswith(("UID ", "FETCH"))):
            raise CommandError(f"BAD {command.name} is unknown or invalid in this state")
        response_code = handler(*command.arguments)
        if command.name != "FETCH":
            self._report_changes()
        return response_code

    async def _idle(self) -> None:
        self._stream.send("+ Idling")
        done = asyncio.ensure_future(self._stream.read_line())
        while not done.done():
            self._report_changes()
            await asyncio.wait([done], timeout=_IDLE_POLL_SECONDS)
        await done

    def _handle_capability(self) -> None:
        self._stream.send(f"* CAPABILITY {self._server.capabilities}")

    def _handle_noop(self) -> None:
        pass

    def _handle_id(self, _client_fields: Any) -> None:
        self._stream.send("* ID NIL")

    def _handle_namespace(self) -> None:
        self._stream.send('* NAMESPACE (("" "/")) NIL NIL')

    def _handle_list(self, _reference: bytes, _pattern: bytes) -> None:
        for folder in self._store.folders.values():
            self._stream.send(f'* LIST ({folder.attributes}) "/" {_quote(folder.name)}')

    def _handle_create(self, name: bytes) -> None:
        if name.decode() in self._store.folders:
            raise CommandError("NO [ALREADYEXISTS] The folder exists")
        self._store.folders[name.decode()] = Folder(name.decode())

    def _handle_subscribe(self, name: bytes) -> None:
        self._get_folder(name)

    def _handle_status(self, name: bytes, items: tuple[bytes, ...]) -> None:
        folder = self._get_folder(name)
        if b"HIGHESTMODSEQ" in items:
            self._require_capability("CONDSTORE")
        values = {
            b"MESSAGES": len(self._get_visible_uids(folder)),
            b"RECENT": 0,
            b"UNSEEN": sum("\\Seen" not in message.flags for message in folder.messages.values()),
            b"UIDNEXT": folder.uidnext,
            b"UIDVALIDITY": folder.uidvalidity,
            b"HIGHESTMODSEQ": self._store.modseq,
        }
        text = " ".join(f"{item.decode()} {values[item]}" for item in items)
        self._stream.send(f"* STATUS {_quote(folder.name)} ({text})")

    def _handle_examine(self, name: bytes, parameters: tuple[bytes, ...] = ()) -> str:
        self._selected = None
        folder = self._selected = self._get_folder(name)
        self._known_uids, self._is_read_only = self._get_visible_uids(folder), True
        self._stream.send(f"* {len(self._known_uids)} EXISTS")
        self._stream.send(f"* OK [UIDVALIDITY {folder.uidvalidity}] Ok\r\n* OK [UIDNEXT {folder.uidnext}] Ok")
        if parameters:
            self._require_capability("CONDSTORE")
            self._stream.send(f"* OK [HIGHESTMODSEQ {self._store.modseq}] Ok")
        return "[READ-ONLY] "

    def _handle_select(self, name: bytes, parameters: tuple[bytes, ...] = ()) -> str:
        self._handle_examine(name, parameters)
        self._is_read_only = False
        return "[READ-WRITE] "

    def _handle_unselect(self) -> None:
        self._selected = None

    def _handle_append(self, name: bytes, *arguments: Any) -> str:
        *options, raw = arguments
        flags = {flag.decode() for option in options if isinstance(option, tuple) for flag in option}
        now = time.strftime("%d-%b-%Y %H:%M:%S +0000", time.gmtime())
        internal_date = next((option.decode() for option in options if isinstance(option, bytes)), now)
        folder, message = (
            self._get_folder(name),
            Message(raw, self._server.filter_flags(flags) - {_DELETED}, internal_date),
        )
        uid = self._store.add(folder, self._server.transform_on_delivery(message))
        if _DELETED in flags:
            folder.deleted_uids.add(uid)
        return f"[APPENDUID {folder.uidvalidity} {uid}] "

    def _handle_fetch(self, sequence_set: Any, items: tuple[bytes, ...]) -> None:
        contains = _parse_set(sequence_set)
        uids = [uid for sequence_number, uid in enumerate(self._known_uids, 1) if contains(sequence_number)]
        self._handle_uid_fetch(",".join(map(str, uids or [0])).encode(), items)

    def _handle_uid_fetch(self, uid_set: Any, items: tuple[bytes, ...], modifiers: tuple[Any, ...] = ()) -> None:
        changed_since = modifiers[1] if modifiers else 0
        messages = {uid: message for uid, message in self._find(uid_set).items() if message.modseq > changed_since}
        names = list(dict.fromkeys(["UID", *(item.decode().upper() for item in items)]))
        self._server.validate_fetch(list(messages.values()), any(name.startswith("BODY") for name in names))
        for sequence_number, uid in enumerate(self._known_uids, 1):
            if uid in messages:
                values = b" ".join(self._format_item(name, uid, messages[uid]) for name in names)
                self._stream.send(b"* %d FETCH (%b)" % (sequence_number, values))

    def _handle_uid_search(self, *criteria: Any) -> None:
        tokens = iter(criteria)
        predicates = [self._parse_search_key(token, tokens) for token in tokens]
        uids = [uid for uid in self._find(b"1:*") if all(predicate(uid) for predicate in predicates)]
        self._stream.send(" ".join(["* SEARCH", *map(str, uids)]))

    def _handle_uid_store(self, uid_set: Any, operation: bytes, flag_list: tuple[bytes, ...]) -> None:
        self._require_writable()
        flags = self._server.filter_flags({flag.decode() for flag in flag_list})
        update = set.update if operation.startswith(b"+") else set.difference_update
        for uid, message in self._find(uid_set).items():
            update(message.flags, flags - {_DELETED})
            update(self._selected.deleted_uids, {uid} if _DELETED in flags else ())
            self._store.mark_changed(message)
        if self._server.expunges_automatically:
            self._handle_uid_expunge(uid_set)

    def _handle_uid_expunge(self, uid_set: Any) -> None:
        self._require_writable()
        for uid in self._find(uid_set).keys() & self._selected.deleted_uids:
            self._store.remove(self._selected, uid)

    def _handle_uid_copy(self, uid_set: Any, name: bytes) -> str | None:
        target, messages = self._get_folder(name), self._find(uid_set)
        new_uids = [self._store.add(target, self._server.transform_on_move(message)) for message in messages.values()]
        uid_sets = " ".join(",".join(map(str, uids)) for uids in (messages, new_uids))
        return f"[COPYUID {target.uidvalidity} {uid_sets}] " if messages else None

    def _handle_uid_move(self, uid_set: Any, name: bytes) -> str | None:
        self._require_writable()
        uids = list(self._find(uid_set))
        response_code = self._handle_uid_copy(uid_set, name)
        for uid in uids:
            self._store.remove(self._selected, uid)
        return response_code

    def _format_item(self, name: str, uid: int, message: Message) -> bytes:
        if body_item := _BODY_ITEM.fullmatch(name):
            section, max_bytes = body_item.groups()
            data = b"".join(message.raw.partition(b"\r\n\r\n")[:2]) if section else message.raw
            data = data[: int(max_bytes)] if max_bytes else data
            return b"BODY[%b]%b {%d}\r\n%b" % (section.encode(), b"<0>" if max_bytes else b"", len(data), data)
        match name:
            case "UID":
                value = str(uid)
            case "FLAGS":
                value = f"({' '.join(self._get_flags(uid))})"
            case "INTERNALDATE":
                value = f'"{message.internal_date}"'
            case "RFC822.SIZE":
                value = str(self._server.get_reported_size(message))
            case "X-GM-MSGID":
                self._require_capability("X-GM-EXT-1")
                value = str(message.id)
            case "EMAILID":
                self._require_capability("OBJECTID")
                value = f"(M{message.id:x})"
            case _:
                raise CommandError(f"BAD Unknown FETCH item {name}")
        return f"{name} {value}".encode()

    def _parse_search_key(self, key: bytes, tokens: Iterator[Any]) -> Callable[[int], bool]:
        match key.upper():
            case b"ALL":
                return lambda _: True
            case b"UID":
                return _parse_set(next(tokens))
            case b"OR":
                first, second = (self._parse_search_key(next(tokens), tokens) for _ in range(2))
                return lambda uid: first(uid) or second(uid)
            case b"ANSWERED" | b"DELETED" | b"FLAGGED" | b"SEEN":
                return lambda uid: f"\\{key.decode().title()}" in self._get_flags(uid)
        raise CommandError(f"BAD Unknown SEARCH key {key.decode()}")

    def _report_changes(self) -> None:
        if self._selected is None:
            return
        current_uids = self._get_visible_uids(self._selected)
        expunged_uids = set(self._known_uids).difference(current_uids)
        for sequence_number, uid in reversed(list(enumerate(self._known_uids, 1))):
            if uid in expunged_uids:
                self._stream.send(f"* {sequence_number} EXPUNGE")
        if len(current_uids) != len(self._known_uids) - len(expunged_uids):
            self._stream.send(f"* {len(current_uids)} EXISTS")
        self._known_uids = current_uids

    def _find(self, uid_set: Any) -> dict[int, Message]:
        contains, messages = _parse_set(uid_set), self._selected.messages
        return {uid: messages[uid] for uid in self._known_uids if uid in messages and contains(uid)}

    def _get_flags(self, uid: int) -> list[str]:
        return sorted(self._selected.messages[uid].flags) + [_DELETED] * (uid in self._selected.deleted_uids)

    def _get_visible_uids(self, folder: Folder) -> list[int]:
        return list(folder.messages)[-self._server.max_visible_messages :]

    def _get_folder(self, name: bytes) -> Folder:
        folder = self._store.find_folder(name.decode())
        if folder is None or folder.attributes == r"\Noselect":
            raise CommandError("NO [NONEXISTENT] Unknown folder")
        return folder

    def _require_capability(self, capability: str) -> None:
        if capability not in self._server.capabilities.split():
            raise CommandError(f"BAD {capability} is not supported")

    def _require_writable(self) -> None:
        if self._is_read_only:
            raise CommandError("NO The folder is read-only")


def _parse_set(token: bytes | int) -> Callable[[int], bool]:
    """Return the membership test of a sequence set such as "1,4:7,9:*"."""
    text = (token.decode() if isinstance(token, bytes) else str(token)).replace("*", str(2**32))
    bounds = [sorted(map(int, part.split(":"))) for part in text.split(",")]
    numbers = {part[0] for part in bounds if len(part) == 1}
    ranges = [part for part in bounds if len(part) == 2]
    return lambda number: number in numbers or any(first <= number <= last for first, last in ranges)


def _quote(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'
