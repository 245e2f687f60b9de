"""Checks the parser against the test mail of Stalwart's mail-parser: python benchmarks/mime_set.py DIRECTORY

Each NAME.eml under DIRECTORY needs a NAME.json with the expected parse. Text is compared word by word.
"""

import json
import re
import sys
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from imapsort.parsing.message import parse_message

type Json = dict[str, Any]


class HtmlTextExtractor(HTMLParser):
    """Extracts the expected text with a parser that is independent of imapsort's."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None and self.lasttag != "title":
            self.text += f" {data}"


def join_words(text: str) -> str:
    return " ".join(re.findall(r"[\w\ufffd]+", text))


def build_pattern(expected: str) -> str:
    """The expected text has U+FFFD for unlabeled Latin-1, so any non-ASCII character matches there."""
    return re.escape(expected).replace("\ufffd", r"[^\x00-\x7f]")


def get_expected_field(message: Json, name: str) -> Any:
    return next((field["value"] for field in message["parts"][0]["headers"] if field["name"] == name), "Empty")


def get_expected_subject(message: Json) -> str:
    value = get_expected_field(message, "subject")
    return "" if value == "Empty" else " ".join(value["Text"].split())


def get_expected_sender(message: Json) -> str:
    value = get_expected_field(message, "from")
    mailboxes = [] if value == "Empty" else value["Address"]["List"]
    return (mailboxes[0].get("address") or "").lower() if len(mailboxes) == 1 else ""


def get_expected_texts(message: Json) -> Iterator[str]:
    """The parts that a client which shows HTML would display."""
    for index in message["html_body"]:
        body = message["parts"][index]["body"]
        if "Html" in body:
            extractor = HtmlTextExtractor()
            extractor.feed(body["Html"])
            extractor.close()
            yield extractor.text
        elif "Text" in body:
            yield body["Text"]


def find_mismatches(path: Path) -> Iterator[str]:
    raw, expected = path.read_bytes(), json.loads(path.with_suffix(".json").read_bytes())
    message = parse_message(raw)
    if not re.fullmatch(build_pattern(get_expected_subject(expected)), message.subject):
        yield f"subject {message.subject!r}, expected {get_expected_subject(expected)!r}"
    if message.sender != get_expected_sender(expected):
        yield f"sender {message.sender!r}, expected {get_expected_sender(expected)!r}"
    for text in get_expected_texts(expected):
        if not re.search(build_pattern(join_words(text)), join_words(message.text)):
            yield f"text {message.text[:150]!r}, expected {text[:150]!r}"
    if any(parse_message(re.sub(rb"\r?\n", line_ending, raw)) != message for line_ending in (b"\n", b"\r\n")):
        yield "LF and CRLF differ"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    results = {path: list(find_mismatches(path)) for path in sorted(Path(sys.argv[1]).rglob("*.eml"))}
    for path, mismatches in results.items():
        for mismatch in mismatches:
            print(f"{path}: {mismatch}")
    print(f"{sum(not mismatches for mismatches in results.values())} of {len(results)} messages are as expected.")
    sys.exit(not results or any(results.values()))


if __name__ == "__main__":
    main()
