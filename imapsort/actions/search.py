"""Search the quarantine and the logged decisions by sender, subject and text.

There is no stored index, so learning and sorting do no work for it. A search scans the case-folded text of each
candidate, which a long-running process keeps in a SearchCache.
"""

import re
import threading
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

from imapsort.domain.addresses import decode_domain, get_address_domain
from imapsort.domain.events import EventType
from imapsort.domain.messages import MessageRecord
from imapsort.domain.obfuscation import remove_invisible_characters
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.storage.events import Event
from imapsort.storage.search import Scope, SortOrder, filter_ids, list_identities, sort_ids
from imapsort.sync.session import AccountSession

PAGE_SIZE = 50
MAX_QUERY_CHARS = 200
MAX_CACHED_MESSAGES = 70_000  # More than the event log and the quarantine can refer to at once.
_BATCH_SIZE = 500
_EXCERPT_CHARS = 160
_EXCERPT_LEADING_WORDS = 3

# Accents, and the optional vowel marks of Hebrew and Arabic. The marks of other scripts distinguish letters.
_OPTIONAL_MARKS = "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff]"
_UNDECOMPOSED = str.maketrans(
    dict(zip("øłđðħı’‘“”„‐–—", 'olddhi\'\'"""---', strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
_NON_ASCII_RUN = re.compile(r"[^\0-\x7f]+")
_ENCLOSING_PUNCTUATION = "\"'<>«»,"  # Pasted with a name or an address.


class Query(NamedTuple):
    text: str = ""
    scope: Scope = Scope.ALL
    order: SortOrder = SortOrder.NEWEST
    received_since: float = 0
    # Paging is relative to a message, so that it skips nothing when earlier results leave the scope.
    anchor_id: int | None = None
    is_backward: bool = False  # The page before the anchor, or the last page if there is no anchor.


class SearchPage(NamedTuple):
    records: list[MessageRecord]
    offset: int
    matching_ids: list[int]  # Of all pages.
    other_match_count: int  # Of messages that match the text, but are outside the scope.


class SearchCache:
    """The folded text of one account's messages, by identity. Thread-safe."""

    def __init__(self) -> None:
        self._documents: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def find_matches(self, session: AccountSession, identities: Mapping[int, str], terms: Sequence[str]) -> set[int]:
        """Return the ids of the messages that contain all of `terms`. `identities` maps ids to identities."""
        with self._lock:
            documents = self._documents
            if len(documents) > MAX_CACHED_MESSAGES:
                documents.clear()
            missing = [identity for identity in identities.values() if identity not in documents]
            for batch in batched(missing, _BATCH_SIZE, strict=False):
                parsed_messages = session.training.load_parsed_messages(batch)
                for identity, record in session.messages.get_by_identity(batch).items():
                    documents[identity] = _build_document(record, parsed_messages.get(identity, ParsedMessage()))
            matches = [(message_id, documents.get(identity, b"")) for message_id, identity in identities.items()]
        for term in map(_encode_text, sorted(terms, key=len, reverse=True)):  # A longer term excludes more.
            matches = [match for match in matches if match[1].find(term) >= 0]
        return {message_id for message_id, _ in matches}

    def preload(self, session: AccountSession) -> None:
        self.find_matches(session, list_identities(session.database, Scope.ALL), terms=())


def search_messages(session: AccountSession, query: Query, cache: SearchCache | None = None) -> SearchPage:
    """Return one page of the messages that contain every word of `query.text`, as a word or a part of one."""
    terms = parse_terms(query.text)
    if terms:
        identities = list_identities(session.database, Scope.ALL, query.received_since)  # A superset of every scope.
        all_matches = (cache or SearchCache()).find_matches(session, identities, terms)
        matches = filter_ids(session.database, all_matches, query.scope)
        other_match_count = len(all_matches) - len(matches)
    else:
        matches, other_match_count = set(list_identities(session.database, query.scope, query.received_since)), 0

    # The anchor is sorted with the matches even if it is no longer one of them.
    anchor_ids = set() if query.anchor_id is None else {query.anchor_id}
    matching_ids, boundary = sort_ids(session.database, matches | anchor_ids, query.order, fold_text), None
    if query.anchor_id is not None and query.anchor_id in matching_ids:
        boundary = matching_ids.index(query.anchor_id)
        if query.anchor_id not in matches:
            del matching_ids[boundary]
        elif not query.is_backward:
            boundary += 1
    offset = _get_page_offset(len(matching_ids), boundary, is_backward=query.is_backward)
    page_ids = matching_ids[offset : offset + PAGE_SIZE]
    records = session.messages.get_by_id(page_ids)
    page_records = [records[message_id] for message_id in page_ids if message_id in records]
    return SearchPage(page_records, offset, matching_ids, other_match_count)


def search_events(
    session: AccountSession, text: str, event_types: Collection[EventType], *, since: float = 0, limit: int
) -> list[Event]:
    """Return the newest `limit` events whose messages contain every word of `text`, newest first."""
    terms, cache, found = parse_terms(text), SearchCache(), list[Event]()
    for events in batched(session.events.list_events(event_types, since=since), _BATCH_SIZE, strict=False):
        records = session.messages.get_by_id(event.message_id for event in events)
        matching_ids = cache.find_matches(session, {record.id: record.identity for record in records.values()}, terms)
        found += [event for event in events if event.message_id in matching_ids]
        if len(found) >= limit:
            break
    return found[:limit]


def parse_terms(text: str) -> list[str]:
    """Split `text` into folded words. No character is an operator."""
    if len(text) > MAX_QUERY_CHARS:
        raise ImapsortError(f"The search text has {len(text):,} characters.", f"The limit is {MAX_QUERY_CHARS}.")
    return list(dict.fromkeys(word.strip(_ENCLOSING_PUNCTUATION) or word for word in fold_text(text).split()))


def fold_text(text: str) -> str:
    """Return one spelling for every case, accent, width and Unicode form of `text`."""
    return (text if text.isascii() else _NON_ASCII_RUN.sub(lambda match: _fold_run(match[0]), text)).lower()


def build_excerpt(text: str, terms: Sequence[str]) -> str:
    """Return the part of `text` around the first word that contains a term, or its start."""
    words, folded_text = text.split(), fold_text(text)
    terms = [term for term in terms if term in folded_text]
    matching_indices = (index for index, word in enumerate(words) if any(term in fold_text(word) for term in terms))
    start = max(0, next(matching_indices, 0) - _EXCERPT_LEADING_WORDS) if terms else 0
    return ("…" if start else "") + " ".join(words[start : start + _EXCERPT_CHARS])[:_EXCERPT_CHARS]


@lru_cache(maxsize=4096)
def _fold_run(run: str) -> str:
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", run).casefold())
    # NFC composes Hangul and voiced kana again, so that a term cannot match half of a character.
    return remove_invisible_characters(re.sub(_OPTIONAL_MARKS, "", decomposed)).translate(_UNDECOMPOSED)


def _build_document(record: MessageRecord, message: ParsedMessage) -> bytes:
    """UTF-8 is compact, whereas one emoji makes every character of a str four bytes wide."""
    sender = record.sender
    if "xn--" in sender:
        sender += f" {sender.rpartition('@')[0]}@{decode_domain(get_address_domain(sender))}"
    fields = (record.sender_name, sender, record.subject, message.text, *message.attachment_names)
    return _encode_text(fold_text("\n".join(fields)))


def _encode_text(text: str) -> bytes:
    return text.encode(errors="replace")  # A command-line argument may contain a lone surrogate.


def _get_page_offset(match_count: int, boundary: int | None, *, is_backward: bool) -> int:
    if is_backward and boundary is not None:
        return max(0, boundary - PAGE_SIZE)
    if is_backward or (boundary or 0) >= match_count:
        return max(0, match_count - 1) // PAGE_SIZE * PAGE_SIZE
    return boundary or 0
