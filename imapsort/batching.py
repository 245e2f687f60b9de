"""Mail in batches that are large enough to be quick, and small enough to bound memory."""

from collections.abc import Callable, Iterable, Iterator

MAX_BATCH_MESSAGES = 250
MAX_BATCH_BYTES = 6 * 1024 * 1024

_TYPICAL_MESSAGE_BYTES = 5_000


def batch_by_size[Item](
    items: Iterable[Item], size_of: Callable[[Item], int], max_bytes: int = MAX_BATCH_BYTES
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == MAX_BATCH_MESSAGES or size >= max_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def estimate_workload(sizes: Iterable[int]) -> int:
    """Return the number of plain-text messages that take as long to parse as messages or files of these sizes."""
    return sum([max(1, size // _TYPICAL_MESSAGE_BYTES) for size in sizes])
