"""Corpus directories: one file for each message, and a listing of `LABEL FILE` lines in order of arrival."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from imapsort.domain.labels import Example, Label, LabelConfidence
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.parsing.charsets import decode_text
from imapsort.parsing.message import parse_message

# A corpus gives only an order, so its messages are assumed to arrive at a constant 48 a day.
ARRIVAL_INTERVAL_SECONDS = 1800
LISTING_FORMAT = "Each line is a label and a FILE, as in `ham FILE` or `spam FILE`, with FILE relative to the listing."


def read_index(directory: Path) -> list[Example]:
    """Return the messages of `index`, with their true labels."""
    return _read_examples(directory / "index", LabelConfidence.EXPLICIT)


def read_history(directory: Path) -> list[Example]:
    """Return the messages of `history`, if it exists. They were already filed, so their labels may be wrong."""
    path = directory / "history"
    return _read_examples(path, LabelConfidence.INFERRED) if path.exists() else []


def concatenate_examples(parts: Iterable[Iterable[Example]], first_id: int = 0) -> list[Example]:
    """Return the examples of all `parts`, with consecutive ids and arrival times."""
    return [
        example._replace(id=index, received=index * ARRIVAL_INTERVAL_SECONDS)
        for index, example in enumerate(chain.from_iterable(parts), first_id)
    ]


def read_listing(path: Path) -> Iterator[tuple[int, str, ParsedMessage]]:
    """Yield the line number, the label as written, and the parsed message of each line."""
    for line_number, label, raw in _read_files(path):
        yield line_number, label, parse_message(raw)


def read_labeled_files(path: Path) -> Iterator[tuple[bool, bytes]]:
    """Yield is_spam and the raw message of each line."""
    for line_number, label, raw in _read_files(path):
        if label.lower() not in ("ham", "spam"):
            raise ImapsortError(
                f"{path}, line {line_number}: cannot understand the label {label[:60]!r}.", LISTING_FORMAT
            )
        yield label.lower() == "spam", raw


def _read_examples(path: Path, confidence: LabelConfidence) -> list[Example]:
    return [
        Example(index, parse_message(raw), Label(is_spam, confidence), index * ARRIVAL_INTERVAL_SECONDS)
        for index, (is_spam, raw) in enumerate(read_labeled_files(path))
    ]


def _read_files(path: Path) -> Iterator[tuple[int, str, bytes]]:
    try:
        text = decode_text(path.read_bytes(), "utf-8")
    except OSError as error:
        raise ImapsortError(
            f"Cannot read {path} ({error.strerror}).",
            f"A corpus is a directory with a file called `index`. {LISTING_FORMAT}",
        ) from error
    if not text.strip():
        raise ImapsortError(f"{path} lists no messages.", LISTING_FORMAT)
    for line_number, line in enumerate(text.splitlines(), 1):
        match line.split(maxsplit=1):
            case [label, name]:
                yield line_number, label, _read_file(path.parent / name.strip(), f"{path}, line {line_number}")
            case [_]:
                raise ImapsortError(f"{path}, line {line_number}: cannot understand {line[:60]!r}.", LISTING_FORMAT)


def _read_file(path: Path, location: str) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ImapsortError(f"{location}: cannot read {path} ({reason}).", LISTING_FORMAT) from error
