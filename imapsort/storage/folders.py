"""Folder checkpoints, the locations of messages in those folders, and the downloads of unfinished scans."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec

from imapsort.domain.folders import FolderRole, FolderState
from imapsort.domain.messages import MessageLocation
from imapsort.domain.scans import FetchedMessage
from imapsort.storage.database import IN_LIST, Database, encode_list
from imapsort.storage.messages import IS_PENDING

# Newest first. The unary plus keeps SQLite on the index of `received`.
_SERVER_HAM = "messages WHERE label < 0 AND +folder_role IS NOT NULL ORDER BY received DESC"


class FolderStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_folders(self) -> dict[str, FolderState]:
        rows = self._database.execute("SELECT name, state FROM folders")
        return {name: msgspec.json.decode(state, type=FolderState) for name, state in rows}

    def save_folder(self, state: FolderState) -> None:
        self._database.execute(
            "INSERT INTO folders VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET role = ?2, state = ?3",
            (state.name, state.role.value, msgspec.json.encode(state).decode()),
        )
        self._database.execute(
            "DELETE FROM downloads WHERE folder = ? AND uidvalidity = ? AND uid < ?",
            (state.name, state.uidvalidity, state.uidnext),
        )

    def rename_folder(self, old_name: str, state: FolderState) -> None:
        for table, column in (("folders", "name"), ("messages", "folder_name"), ("messages", "target_folder")):
            self._database.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (state.name, old_name))
        self.save_folder(state)

    def delete_folder(self, name: str) -> None:
        self._database.execute("DELETE FROM folders WHERE name = ?", (name,))

    def get_flags_by_uid(self, folder: str, limit: int = -1) -> dict[int, int]:
        """Return the `limit` highest UIDs, or all of them for -1."""
        query = "SELECT uid, flags FROM locations WHERE folder = ? ORDER BY uid DESC LIMIT ?"
        return dict(self._database.execute(query, (folder, limit)))

    def get_uid_range(self, folder: str) -> tuple[int, int] | None:
        """Return the lowest and highest stored UID."""
        # In separate subqueries, each is one index lookup.
        query = "SELECT (SELECT min(uid) FROM locations WHERE folder = ?1), max(uid) FROM locations WHERE folder = ?1"
        lowest, highest = self._database.execute(query, (folder,)).fetchone()
        return (lowest, highest) if highest else None

    def get_messages_by_uid(self, folder: str, uids: Iterable[int]) -> dict[int, tuple[int, int]]:
        """Return the message id and the flags of each stored UID."""
        query = f"SELECT uid, message, flags FROM locations WHERE folder = ? AND uid {IN_LIST}"
        rows = self._database.execute(query, (folder, encode_list(uids)))
        return {uid: (message_id, flags) for uid, message_id, flags in rows}

    def get_locations(self, message_ids: Iterable[int]) -> defaultdict[int, list[MessageLocation]]:
        rows = self._database.execute(
            "SELECT message, folder, role, uid, flags, size, received, is_move_source FROM locations "
            f"JOIN folders ON name = folder WHERE message {IN_LIST} ORDER BY uid",
            (encode_list(message_ids),),
        )
        locations = defaultdict(list)
        for message_id, folder, role, uid, flags, size, received, is_move_source in rows:
            location = MessageLocation(folder, FolderRole(role), uid, flags, size, received, bool(is_move_source))
            locations[message_id].append(location)
        return locations

    def get_active_uids(self) -> defaultdict[str, set[int]]:
        """Return, by folder, the UIDs of the messages that are pending or being moved."""
        uids = defaultdict(set)
        for folder, uid in self._database.execute(
            "SELECT folder, uid FROM locations "
            f"WHERE message IN (SELECT id FROM messages WHERE {IS_PENDING} UNION ALL SELECT message FROM intents)"
        ):
            uids[folder].add(uid)
        return uids

    def delete_locations(self, folder: str, uids: Iterable[int]) -> None:
        self._database.execute(f"DELETE FROM locations WHERE folder = ? AND uid {IN_LIST}", (folder, encode_list(uids)))

    def save_locations(self, locations_by_message: Mapping[int, Iterable[MessageLocation]]) -> None:
        self._database.executemany(
            "REPLACE INTO locations VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (item.folder, item.uid, message_id, item.flags, item.size, item.received, item.is_move_source)
                for message_id, locations in locations_by_message.items()
                for item in locations
            ),
        )

    def count_locations(self, folder: str) -> int:
        return int(self._database.execute("SELECT count(*) FROM locations WHERE folder = ?", (folder,)).fetchone()[0])

    def list_corrected_ids(self, folder: str) -> list[int]:
        """Return the messages with a correction whose last folder is `folder`, including those deleted from it."""
        query = "SELECT id FROM messages WHERE correction IS NOT NULL AND folder_name = ?"
        return [message_id for (message_id,) in self._database.execute(query, (folder,))]

    def get_newest_ham_arrivals(self, limit: int) -> dict[str, float]:
        """Return the INTERNALDATE of the newest ham that was seen on the server, by identity."""
        return dict(self._database.execute(f"SELECT identity, received FROM {_SERVER_HAM} LIMIT ?", (limit,)))

    def get_median_ham_arrival(self) -> float:
        query = f"SELECT received FROM {_SERVER_HAM} LIMIT 1 OFFSET (SELECT count(*) / 2 FROM {_SERVER_HAM})"
        return float((self._database.execute(query).fetchone() or (0,))[0])

    def save_downloads(self, folder: FolderState, messages: Iterable[FetchedMessage]) -> None:
        """Keep `messages` until a checkpoint that covers their UIDs is saved."""
        self._database.executemany(
            "REPLACE INTO downloads VALUES (?, ?, ?, ?)",
            (
                (folder.name, folder.uidvalidity, message.location.uid, msgspec.json.encode(message).decode())
                for message in messages
            ),
        )

    def load_downloads(self, folder: FolderState) -> dict[int, FetchedMessage]:
        """Return them by UID. A row that this version cannot decode is omitted, so its message is downloaded again."""
        query = "SELECT uid, message FROM downloads WHERE folder = ? AND uidvalidity = ?"
        messages = {}
        for uid, encoded in self._database.execute(query, (folder.name, folder.uidvalidity)):
            with suppress(msgspec.DecodeError):
                messages[uid] = msgspec.json.decode(encoded, type=FetchedMessage)
        return messages
