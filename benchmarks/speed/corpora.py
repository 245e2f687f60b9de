"""The mail that the benchmarks deliver and classify."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

LARGE_HISTORY_SIZE = 20_000


class Message(NamedTuple):
    path: Path
    is_spam: bool
    prefix: bytes = b""

    def read_bytes(self) -> bytes:
        """Return the message without its mbox separator, and without NUL bytes, which IMAP forbids."""
        return self.prefix + re.sub(rb"\AFrom .*\n", b"", self.path.read_bytes()).replace(b"\0", b"")


class Corpora(NamedTuple):
    spamassassin: list[Message]
    enron: list[Message]  # Without headers.
    recent_html: list[Message]
    recent_lists: list[Message]

    def build_large_history(self) -> list[Message]:
        return [*self.enron[: LARGE_HISTORY_SIZE - len(self.spamassassin)], *self.spamassassin]

    def select_spam(self, count: int) -> list[Message]:
        return repeat_messages([message for message in self.spamassassin if message.is_spam], count)


def read_corpora(spamassassin: Path, enron: Path, recent: Path) -> Corpora:
    return Corpora(
        spamassassin=_read_index(spamassassin),
        enron=[message for directory in sorted(enron.glob("enron*")) for message in _read_index(directory)],
        recent_html=_read_index(recent / "personal"),
        recent_lists=_read_index(recent / "lists-mixed"),
    )


def repeat_messages(messages: Sequence[Message], count: int) -> list[Message]:
    """Cycle through `messages`. A Received field gives each copy its own identity."""
    return [
        message._replace(prefix=b"Received: by benchmark.example id %d\n" % index)
        for index, message in zip(range(count), itertools.cycle(messages))
    ]


def _read_index(directory: Path) -> list[Message]:
    rows = (line.split() for line in (directory / "index").read_text().splitlines())
    return [Message(directory / name, label == "spam") for label, name in rows]
