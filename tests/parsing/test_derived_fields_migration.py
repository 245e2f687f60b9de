import sqlite3
from contextlib import closing

from imapsort.domain.parsed_message import ParsedMessage
from imapsort.storage.migrations import derived_fields, initial_schema
from imapsort.storage.serialization import deserialize_parsed_message, serialize_parsed_messages


def test_stored_messages_gain_derived_fields_and_corrupt_rows_are_kept():
    [data] = serialize_parsed_messages([ParsedMessage(text="hi", headers=(("list-id", "Users <users.list.test>"),))])
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(initial_schema.SCRIPT)
        database.executemany("INSERT INTO extracts (identity, packed) VALUES (?, ?)", [("a", data), ("b", b"corrupt")])
        derived_fields.migrate(database)
        rows = dict(database.execute("SELECT identity, packed FROM extracts"))
    message = deserialize_parsed_message(rows["a"])
    assert (message.text, message.list_id, message.authentication_results) == ("hi", "users.list.test", None)
    assert rows["b"] == b"corrupt"
