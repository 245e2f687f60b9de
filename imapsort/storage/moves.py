"""The intents of unfinished moves."""

import msgspec

from imapsort.domain.moves import MoveIntent
from imapsort.storage.database import Database

_DECODER = msgspec.json.Decoder(MoveIntent)


class MoveIntentStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_all(self) -> dict[int, MoveIntent]:
        """Return the intents by message id."""
        rows = self._database.execute("SELECT message, intent FROM intents")
        return {message_id: _DECODER.decode(intent) for message_id, intent in rows}

    def list_message_ids(self) -> set[int]:
        return {message_id for (message_id,) in self._database.execute("SELECT message FROM intents")}

    def save(self, intent: MoveIntent) -> None:
        self._database.execute(
            "REPLACE INTO intents VALUES (?, ?)", (intent.message_id, msgspec.json.encode(intent).decode())
        )

    def delete(self, message_id: int) -> None:
        self._database.execute("DELETE FROM intents WHERE message = ?", (message_id,))
        self._database.execute("UPDATE locations SET is_move_source = 0 WHERE message = ?", (message_id,))
