"""UID FETCH that isolates the messages which the server cannot send, and reads all others."""

from collections.abc import Callable, Iterable
from typing import Any

from imapsort.imap.connection import Connection
from imapsort.imap.errors import CommandRejectedError, ConnectionLostError
from imapsort.imap.syntax import Fragment, format_uid_set, group_responses, parse_fetch_items, split_uid_set

# Bisecting 1,000 UIDs down to one takes 11 failures, so more than this suggests an outage.
_MAX_CONSECUTIVE_FAILURES = 16
_PROBE_COUNT = 8

type Items = dict[bytes, Any]
type ResponseParser = Callable[[list[Fragment]], Items]


def fetch_items(
    connection: Connection,
    uids: Iterable[int],
    item_names: str,
    required_item: bytes,
    parse_response: ResponseParser = parse_fetch_items,
) -> dict[int, Items]:
    """Return the items of each message in `uids` for which the server sends `required_item`.

    A failed command is bisected until each unreadable UID has failed on its own. The remaining UIDs are abandoned only
    if the server fails for every probe as well.
    """
    request = _FetchRequest(connection, item_names, required_item, parse_response)
    pending_chunks = list(split_uid_set(uids))[::-1]
    while pending_chunks:
        if request.consecutive_failures >= _MAX_CONSECUTIVE_FAILURES and not request.probe(pending_chunks):
            break
        chunk = request.filter_missing(pending_chunks.pop())
        if not chunk or request.send(chunk):
            continue
        missing_uids = request.filter_missing(chunk)
        if middle := len(missing_uids) // 2:
            pending_chunks += [missing_uids[middle:], missing_uids[:middle]]
        elif len(chunk) > 1 or request.total_failures == 1:  # The first failure may be the network's.
            pending_chunks.append(missing_uids)
    return request.get_complete_rows()


class _FetchRequest:
    def __init__(
        self, connection: Connection, item_names: str, required_item: bytes, parse_response: ResponseParser
    ) -> None:
        self._connection = connection
        self._item_list = f"(UID {item_names})"
        self._required_item = required_item
        self._parse_response = parse_response
        self._rows: dict[int, Items] = {}
        self.consecutive_failures = 0
        self.total_failures = 0

    def get_complete_rows(self) -> dict[int, Items]:
        return {uid: items for uid, items in self._rows.items() if self._required_item in items}

    def filter_missing(self, uids: list[int]) -> list[int]:
        return [uid for uid in uids if self._required_item not in self._rows.get(uid, ())]

    def send(self, uids: list[int]) -> bool:
        """Return whether the command succeeded. Responses that precede a failure are kept."""
        connection = self._connection
        try:
            fragments = connection.run("UID", "FETCH", format_uid_set(uids), self._item_list, response_type="FETCH")
        except (CommandRejectedError, ConnectionLostError) as error:
            self._store(uids, connection.pop_responses("FETCH"))
            self.consecutive_failures += 1
            self.total_failures += 1
            if isinstance(error, ConnectionLostError):
                # Dovecot disconnects on a message that it cannot read. In a network outage this call raises.
                connection.reconnect()
            return False
        self._store(uids, fragments)
        self.consecutive_failures = 0
        return True

    def probe(self, pending_chunks: list[list[int]]) -> bool:
        """Return whether the server still sends any message: one that it has sent, or a sample of the pending ones."""
        pending_uids = sorted(uid for chunk in pending_chunks for uid in chunk)
        sample = list(self.get_complete_rows())[:1] or pending_uids[:: -max(1, len(pending_uids) // _PROBE_COUNT)]
        return any(self.send([uid]) for uid in sample)

    def _store(self, uids: list[int], fragments: list[Fragment]) -> None:
        requested_uids = set(uids)
        for response in group_responses(fragments):
            items = self._parse_response(response)
            uid = int(items.get(b"UID") or 0)  # An unsolicited response has no UID, or another message's.
            if uid in requested_uids and (row := self._rows.setdefault(uid, items)) is not items:
                row.update(items)
