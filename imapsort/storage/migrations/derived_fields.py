"""Add to each stored parsed message the fields that can be derived from its stored headers."""

import sqlite3

from imapsort.parsing.message import derive_missing_fields
from imapsort.storage.serialization import deserialize_parsed_message, serialize_parsed_messages


def migrate(database: sqlite3.Connection) -> None:
    for identity, data in database.execute("SELECT identity, packed FROM extracts").fetchall():
        # A corrupt row stays as it is, to be reported when it is loaded.
        if message := deserialize_parsed_message(data):
            [updated_data] = serialize_parsed_messages([derive_missing_fields(message)])
            database.execute("UPDATE extracts SET packed = ? WHERE identity = ?", (updated_data, identity))
