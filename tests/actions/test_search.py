"""Search over stored messages. It needs no server."""

import pytest
from msgspec.structs import replace

from imapsort.actions import search
from imapsort.actions.search import PAGE_SIZE, Query, SearchCache, build_excerpt, search_events, search_messages
from imapsort.config.accounts import Account
from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.events import EventType
from imapsort.domain.folders import INBOX_FOLDER, Folder, FolderRole, FolderState
from imapsort.domain.messages import MessageLocation, MessageRecord
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.policy.labeling import EXPLICIT_SPAM
from imapsort.storage.search import Scope, SortOrder
from imapsort.storage.serialization import serialize_parsed_messages
from imapsort.sync.session import open_dry_run

QUARANTINE = Folder("Quarantine", FolderRole.QUARANTINE)


@pytest.fixture
def session():
    with open_dry_run(Account(name="personal", username="user", host="127.0.0.1")) as session:
        for folder in (INBOX_FOLDER, QUARANTINE):
            session.folders.save_folder(FolderState(name=folder.name, role=folder.role))
        yield session


def add_message(session, subject, *, text="", attachment_names=(), folder=QUARANTINE, score=1.0, **fields):
    sequence_number = session.events.get_last_id() + 1
    rule, event_type = (
        (Rule.HIGH_SCORE, EventType.QUARANTINED) if folder is QUARANTINE else (Rule.LOW_SCORE, EventType.KEPT)
    )
    record = MessageRecord(
        identity=str(sequence_number),
        subject=subject,
        received=sequence_number,
        folder=folder,
        decision=Decision(rule, score=score),
        **fields,
    )
    message_id = session.save(record, event_type)
    session.folders.save_locations({message_id: [MessageLocation(folder.name, folder.role, sequence_number)]})
    (serialized,) = serialize_parsed_messages([ParsedMessage(text=text, attachment_names=attachment_names)])
    session.training.save_parsed_messages({record.identity: serialized})


def find_subjects(session, text="", cache=None, **fields):
    return [record.subject for record in search_messages(session, Query(text, **fields), cache).records]


@pytest.mark.parametrize("text", ["ortega", "pipes.example", "invoice", "boiler", "march.pdf", "BOILER ortega voic"])
def test_every_field_is_searched(session, text):
    add_message(session, "Other")
    add_message(
        session,
        "Invoice",
        sender="office@pipes.example",
        sender_name="Sam Ortega",
        text="The boiler is repaired.",
        attachment_names=("march.pdf",),
    )
    assert find_subjects(session, text) == ["Invoice"]
    assert find_subjects(session, f"{text} absent") == []


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("Müller", "muller"),
        ("Muller", "MÜLLER"),
        ("Mu\u0308ller", "müller"),
        ("Straße", "STRASSE"),
        ("Łódź Søren", "lodz soren"),
        ("İSTANBUL ılık", "istanbul ILIK"),
        ("Hóa đơn", "hoa don"),
        ("СЧЁТ", "счет"),
        ("ΛΟΓΑΡΙΑΣΜΌΣ", "λογαριασμος"),
        ("水道工事の請求書です", "請求"),
        ("청구서를", "청구서"),
        ("فَاتُورَة", "فاتورة"),
        ("ＩＮＶＯＩＣＥ", "invoice"),
        ("in\u200bvoice", "invoice"),
        ("plumber’s", "plumber's"),
        ("Blue Fox", '"Blue Fox"'),
    ],
)
def test_case_accents_and_unicode_form_are_ignored(session, content, text):
    add_message(session, "Other")
    add_message(session, "Expected", text=content)
    assert find_subjects(session, text) == ["Expected"]


@pytest.mark.parametrize(("content", "text"), [("한", "하"), ("が", "か"), ("कल", "काल")])
def test_distinct_letters_do_not_match(session, content, text):
    add_message(session, content)
    assert find_subjects(session, text) == []


@pytest.mark.parametrize("text", ["%", "_", "*", '"', "a.c", "(", "\\", "-abc", "OR", "from:abc", "';--", "\0"])
def test_query_is_text(session, text):
    add_message(session, "abc")
    add_message(session, "abd", text=f"x{text}x")
    assert find_subjects(session, text) == ["abd"]


def test_international_domain_matches_in_both_spellings(session):
    add_message(session, "Expected", sender="info@xn--mller-kva.example")
    assert find_subjects(session, "info@müller.example") == find_subjects(session, "xn--mller") == ["Expected"]


def test_oversized_query_is_rejected(session):
    with pytest.raises(ImapsortError, match="201 characters"):
        find_subjects(session, "x" * 201)


def test_scopes_and_orders(session):
    add_message(session, "b", score=0.1, sender="z@x.example")
    add_message(session, "Á", score=0.9, sender="a@x.example", sender_name="Yves", label=EXPLICIT_SPAM)
    add_message(session, "C", score=-0.5, sender="c@x.example", folder=INBOX_FOLDER)
    assert find_subjects(session, scope=Scope.UNREVIEWED) == ["b"]
    assert find_subjects(session, scope=Scope.QUARANTINE) == ["Á", "b"]
    assert find_subjects(session, scope=Scope.KEPT) == ["C"]
    assert find_subjects(session, received_since=2) == ["C", "Á"]
    assert {order: "".join(find_subjects(session, order=order)) for order in SortOrder} == {
        SortOrder.UNCERTAIN: "bCÁ",
        SortOrder.NEWEST: "CÁb",
        SortOrder.OLDEST: "bÁC",
        SortOrder.SENDER: "CÁb",
        SortOrder.SUBJECT: "ÁbC",
    }


def test_paging_skips_nothing_when_messages_leave_the_scope(session):
    for index in range(2 * PAGE_SIZE + 5):
        add_message(session, str(index))
    query = Query(scope=Scope.UNREVIEWED, order=SortOrder.OLDEST)
    first_page = search_messages(session, query)
    assert search_messages(session, query._replace(is_backward=True)).offset == 2 * PAGE_SIZE
    next_query = query._replace(anchor_id=first_page.records[-1].id)
    second_page = search_messages(session, next_query)
    assert second_page.offset == PAGE_SIZE
    assert search_messages(session, query._replace(anchor_id=second_page.records[0].id, is_backward=True)) == first_page

    for record in first_page.records[-10:]:
        session.save(replace(record, label=EXPLICIT_SPAM))
    shifted_page = search_messages(session, next_query)
    assert (shifted_page.records, shifted_page.offset) == (second_page.records, PAGE_SIZE - 10)


def test_cache_finds_new_messages_and_stays_bounded(session, monkeypatch):
    monkeypatch.setattr(search, "MAX_CACHED_MESSAGES", 2)
    cache = SearchCache()
    for index in range(5):
        add_message(session, f"match {index}")
        assert find_subjects(session, "match", cache, received_since=index + 1) == [f"match {index}"]
        assert len(cache._documents) <= 3


def test_search_events_returns_the_newest_matches(session):
    for subject in ("match", "other", "match", "match"):
        add_message(session, subject)
    assert [event.message_id for event in search_events(session, "MATCH", list(EventType), limit=2)] == [4, 3]
    assert search_events(session, "match", [EventType.KEPT], limit=2) == []


def test_excerpt_starts_near_the_match():
    assert build_excerpt("one two three four five Café six", ["cafe"]) == "…three four five Café six"
    assert build_excerpt("one\n two", ["absent"]) == "one two"
