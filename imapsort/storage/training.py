"""Parsed messages, the examples that the model has learned, and the serialized model."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
lazy import logging

from imapsort.domain.labels import Example, Label
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.storage.database import IN_LIST, Database, encode_list
from imapsort.storage.filing import FOLDER_EXAMPLE_IDS
from imapsort.storage.rows import LABELS
from imapsort.storage.serialization import deserialize_parsed_message

_EXAMPLE_TABLES = "messages JOIN examples ON message = id"


class TrainingStore:
    """Implements classifier.training.ExampleStore. A corrupt parsed message is treated as absent."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._corrupt_identities: set[str] = set()

    def save_parsed_messages(self, serialized_messages: Mapping[str, bytes]) -> None:
        """Save by identity. An existing row is kept, because forgetting an example needs the same features."""
        self._database.executemany("INSERT OR IGNORE INTO parsed_messages VALUES (?, ?)", serialized_messages.items())

    def find_parsed_identities(self, identities: Iterable[str]) -> set[str]:
        """Return those of `identities` that have a stored parsed message."""
        query = f"SELECT identity FROM parsed_messages WHERE identity {IN_LIST}"
        return {identity for (identity,) in self._database.execute(query, (encode_list(identities),))}

    def load_parsed_messages(self, identities: Iterable[str]) -> dict[str, ParsedMessage]:
        query = f"SELECT identity, packed FROM parsed_messages WHERE identity {IN_LIST}"
        rows = self._database.execute(query, (encode_list(identities),))
        return {identity: message for identity, data in rows if (message := self._deserialize_row(identity, data))}

    def iterate_examples(self) -> Iterator[Example]:
        """Oldest first."""
        return self._query_examples("")

    def load_examples(self, ids: Sequence[int]) -> list[Example]:
        """Oldest first."""
        return list(self._query_examples(f"WHERE id {IN_LIST}", encode_list(ids)))

    def load_newest_examples(self, *, spam: bool, limit: int) -> list[Example]:
        query = f"SELECT id FROM {_EXAMPLE_TABLES} WHERE (examples.label > 0) = ? ORDER BY received DESC LIMIT ?"
        return self.load_examples([example_id for (example_id,) in self._database.execute(query, (spam, limit))])

    def list_labels(self) -> list[tuple[int, Label]]:
        """Return the id and learned label of each example, oldest first."""
        rows = self._database.execute(f"SELECT id, examples.label FROM {_EXAMPLE_TABLES} ORDER BY received, id")
        return [(example_id, LABELS[label]) for example_id, label in rows]

    def list_parsed_ids(self) -> list[int]:
        """Return the ids of the messages that have a stored parsed message."""
        return [
            row[0] for row in self._database.execute("SELECT id FROM messages JOIN parsed_messages USING (identity)")
        ]

    def list_pending_ids(self) -> list[int]:
        """Return the ids of the messages whose current label the model has not learned."""
        return [message_id for (message_id,) in self._database.execute("SELECT id FROM messages WHERE is_untrained")]

    def accept_pending_labels(self) -> None:
        self._database.execute("DELETE FROM examples WHERE message IN (SELECT id FROM messages WHERE is_untrained)")
        self._database.execute(
            "INSERT INTO examples SELECT id, label FROM messages JOIN parsed_messages USING (identity) "
            "WHERE is_untrained AND label"
        )
        self._database.execute("UPDATE messages SET is_untrained = 0 WHERE is_untrained")

    def evict_examples(self, ids: Sequence[int]) -> None:
        parameters = (encode_list(ids),)
        self._database.execute(f"DELETE FROM examples WHERE message {IN_LIST}", parameters)
        unused = f"SELECT identity FROM messages WHERE id {IN_LIST} AND id NOT IN {FOLDER_EXAMPLE_IDS}"
        self._database.execute(f"DELETE FROM parsed_messages WHERE identity IN ({unused})", parameters)

    def delete_corrupt_messages(self) -> None:
        """Delete the corrupt parsed messages that this store has read, with their examples, and log their count."""
        if self._corrupt_identities:
            query = f"SELECT id FROM messages WHERE identity {IN_LIST}"
            rows = self._database.execute(query, (encode_list(self._corrupt_identities),))
            self.evict_examples([message_id for (message_id,) in rows])
            logging.getLogger(__name__).warning(
                "Dropped corrupt stored messages from training: %d. Mail on the server is not affected.",
                len(self._corrupt_identities),
            )
            self._corrupt_identities.clear()

    def get_model_revision(self) -> str:
        """Changes with every save, so that a running service detects training by another process."""
        row = self._database.execute("SELECT revision FROM model").fetchone()
        return str(row[0]) if row else ""

    def load_model(self) -> tuple[str, bytes]:
        """Return the revision and the serialized model. Both are empty if no model is saved."""
        if not self.get_model_revision():
            return "", b""
        # A blob is read with one copy fewer than a row, and holds a read transaction, so the revision matches it.
        with self._database.blobopen("model", "packed", 1, readonly=True) as blob:
            return self.get_model_revision(), blob.read()

    def save_model(self, data: bytes) -> str:
        """Return the new revision."""
        revision = os.urandom(8).hex()
        self._database.execute("REPLACE INTO model VALUES (1, ?, ?)", (revision, data))
        return revision

    def _query_examples(self, condition: str, *parameters: object) -> Iterator[Example]:
        query = (
            f"SELECT id, identity, packed, examples.label, received FROM {_EXAMPLE_TABLES} "
            f"JOIN parsed_messages USING (identity) {condition} ORDER BY received, id"
        )
        for example_id, identity, data, label, received in self._database.execute(query, parameters):
            if message := self._deserialize_row(identity, data):
                yield Example(example_id, message, LABELS[label], received)

    def _deserialize_row(self, identity: str, data: bytes) -> ParsedMessage | None:
        message = deserialize_parsed_message(data)
        if message is None:
            self._corrupt_identities.add(identity)
        return message
