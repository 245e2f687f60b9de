"""Staged batches. A batch is open for as long as a message refers to it."""

from collections.abc import Iterable

from imapsort.domain.batches import Batch, BatchKind
from imapsort.storage.database import IN_LIST, Database, encode_list

_MEMBERS = "messages JOIN batches ON batches.id = batch_id WHERE batch_id IS NOT NULL"


class BatchStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, kind: BatchKind, now: float) -> int:
        return self._database.execute("INSERT INTO batches VALUES (NULL, ?, ?)", (kind.value, now)).lastrowid or 0

    def list_open(self) -> list[Batch]:
        rows = self._database.execute(f"SELECT batch_id, kind, created_at, count(*) FROM {_MEMBERS} GROUP BY batch_id")
        return [Batch(batch_id, BatchKind(kind), created_at, count) for batch_id, kind, created_at, count in rows]

    def find_staged_senders(self, senders: Iterable[str]) -> set[str]:
        """Return those of `senders` whose mail has a staged label change."""
        query = f"SELECT DISTINCT sender FROM {_MEMBERS} AND kind != ? AND sender != '' AND sender {IN_LIST}"
        return {sender for (sender,) in self._database.execute(query, (BatchKind.ARRIVAL.value, encode_list(senders)))}
