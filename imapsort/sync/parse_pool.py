"""Parses and serializes batches of messages, in worker processes if there are many."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, Protocol

from imapsort.batching import batch_by_size
from imapsort.domain.messages import MessageRecord, SortState
from imapsort.domain.parsed_message import STORED_HEADER_CHARS
from imapsort.parallel import map_in_processes
from imapsort.parsing.message import build_messages, parse_message_tree
from imapsort.parsing.trace import parse_received_time
from imapsort.policy.trust import find_trusted_word
from imapsort.storage.serialization import serialize_parsed_messages

_MAX_TASK_BYTES = 400_000  # A small folder is one batch, which all workers should share.


class HasRaw(Protocol):
    @property
    def raw(self) -> bytes: ...


class ParseResult(NamedTuple):
    sender: str
    sender_name: str
    subject: str
    trusted_word: str  # Matched in the whole text, of which `packed` holds only the start.
    header_date: float  # 0 if the header has no valid date, or the message is only for training.
    packed: bytes  # The serialized ParsedMessage.

    def build_record(self, identity: str, received: float, *, is_digest: bool = False) -> MessageRecord:
        return MessageRecord(
            identity=identity,
            sender=self.sender,
            sender_name=self.sender_name,
            subject=self.subject,
            received=received,
            trusted_word=self.trusted_word,
            sort_state=SortState.DIGEST if is_digest else SortState.SETTLED,
        )


def parse_batches[Item: HasRaw](
    batches: Iterable[Sequence[Item]], message_count: int, trusted_words: Sequence[str] | None = None
) -> Iterator[list[tuple[Item, ParseResult]]]:
    """Yield each non-empty batch with its results, in order, while later batches are still being read.

    `trusted_words` is None for messages that are only for training.
    """
    submitted: deque[Sequence[Item]] = deque()  # itertools.tee would retain dozens of consumed batches.

    def generate_tasks() -> Iterator[list[bytes]]:
        for batch in filter(None, batches):
            submitted.append(batch)
            yield from batch_by_size([item.raw for item in batch], len, _MAX_TASK_BYTES)

    results = chain.from_iterable(
        map_in_processes(partial(_parse_task, trusted_words), generate_tasks(), message_count)
    )
    for first_result in results:
        batch = submitted.popleft()
        yield list(zip(batch, [first_result, *islice(results, len(batch) - 1)], strict=True))


def _parse_task(trusted_words: Sequence[str] | None, raw_messages: Sequence[bytes]) -> list[ParseResult]:
    trees = list(map(parse_message_tree, raw_messages))
    messages = build_messages(trees)
    return [
        ParseResult(
            sender=message.sender,
            sender_name=message.sender_name[:STORED_HEADER_CHARS],
            subject=message.subject[:STORED_HEADER_CHARS],
            trusted_word=find_trusted_word(message, trusted_words or ()),
            header_date=0 if trusted_words is None else parse_received_time(tree.fields) or 0,
            packed=packed,
        )
        for tree, message, packed in zip(trees, messages, serialize_parsed_messages(messages), strict=True)
    ]
