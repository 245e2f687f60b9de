"""The learned examples, searchable by source: the mailing list or sender that a message came from."""

from collections.abc import Collection
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.filing.linear import Update
from imapsort.domain.filing import FolderLabel
from imapsort.domain.parsed_message import ParsedMessage

type Rows = NDArray[np.void]

INBOX_INDEX = 0
IGNORED_CLASS_INDEX = -1  # The example is recorded, but the model was not trained on it.
MAX_ROWS_PER_SOURCE = 200
ROW_TYPE = np.dtype(
    [
        ("message_id", np.int64),
        ("timestamp", np.float64),
        ("list_key", np.uint32),
        ("sender_key", np.uint32),
        ("step", np.float32),
        ("class_index", np.int16),
        ("rival_index", np.int16),
        ("origin", np.int8),
    ],
    align=True,
)


class Source(NamedTuple):
    """Hashes of the List-Id and of the From address. A key is 0 if it does not apply."""

    list_key: int
    sender_key: int
    is_bulk: bool


def get_source(message: ParsedMessage) -> Source:
    field_names = {name for name, _ in message.headers}
    # Some marketing platforms issue a List-Id for each campaign, so there the sender identifies the source too.
    # On a discussion list it does not: a member's private mail is unrelated to the list.
    is_campaign = "list-unsubscribe-post" in field_names and "list-post" not in field_names
    sender = message.sender if is_campaign or not message.list_id else ""
    return Source(
        crc32(message.list_id.encode(errors="replace")),
        crc32(sender.encode(errors="replace")),
        bool(message.list_id) or "list-unsubscribe" in field_names or message.is_auto_submitted,
    )


class ExampleHistory:
    """One row for each example, in training order."""

    def __init__(self, rows: Rows | None = None) -> None:
        self._buffer = np.zeros(0, ROW_TYPE) if rows is None else rows
        self._row_count = len(self._buffer)

    def __len__(self) -> int:
        return self._row_count

    @property
    def rows(self) -> Rows:
        return self._buffer[: self._row_count]

    def append(self, message_id: int, label: FolderLabel, source: Source, update: Update) -> None:
        if self._row_count == len(self._buffer):
            self._buffer = np.concatenate([self._buffer, np.zeros(self._row_count // 4 + 64, ROW_TYPE)])
        self._buffer[self._row_count] = (
            message_id,
            label.timestamp,
            source.list_key,
            source.sender_key,
            update.step,
            update.class_index,
            update.rival_index,
            label.origin,
        )
        self._row_count += 1

    def remove(self, message_ids: Collection[int]) -> Rows:
        """Remove and return the rows of `message_ids`."""
        is_removed = np.isin(self.rows["message_id"], list(message_ids))
        removed = self.rows[is_removed]
        if len(removed):
            self._buffer = self.rows.compress(~is_removed)
            self._row_count = len(self._buffer)
        return removed

    def find_by_source(self, source: Source) -> Rows:
        """Return the latest rows of the message's list or, if there are none, of its sender."""
        rows = self.rows
        for field, key in (("list_key", source.list_key), ("sender_key", source.sender_key)):
            if key and len(indices := (rows[field] == key).nonzero()[0]):
                matches: Rows = rows.take(indices[-MAX_ROWS_PER_SOURCE:])
                return matches
        return rows[:0]
