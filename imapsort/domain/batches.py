"""Staged batches: bulk changes that take effect only if the user accepts them."""

from enum import StrEnum

from msgspec import Struct


class BatchKind(StrEnum):
    """The values are persisted, and printed by `batch list --json`."""

    RESCUE = "rescue"
    REPORT = "report"
    FLAG = "flag"
    IMPORT = "import"
    ARRIVAL = "arrival"  # Unread mail that appeared in the Inbox in bulk.
    FILING = "filing"  # Moves between sort folders.


class Batch(Struct, frozen=True):
    id: int
    kind: BatchKind
    created_at: float
    message_count: int
