"""Offline queries of the message records and the event log."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from imapsort.domain.decisions import Rule
from imapsort.domain.events import USER_EVENT_TYPES, EventType
from imapsort.domain.folders import FolderRole
from imapsort.domain.messages import MessageRecord
from imapsort.errors import ImapsortError
from imapsort.sync.session import AccountSession
lazy from imapsort.actions.search import search_events
lazy from imapsort.imap.syntax import decode_folder_name
lazy from imapsort.policy.labeling import EXPLICIT_SPAM
lazy from imapsort.policy.reasons import format_reasons

_UNSCORED_RULES = (Rule.HANDLED, Rule.PLACED)


class Entry(Struct, frozen=True):
    """One message in a list. The field names are JSON keys."""

    account: str
    id: int
    at: float
    what: str
    sender: str
    subject: str
    reason: str
    score: float | None
    threshold: float | None
    sender_name: str = ""
    target_folder: str = ""  # The display name of the sort folder, if the decision was to file the message.


def build_entry(account_name: str, record: MessageRecord, what: str, at: float | None = None) -> Entry:
    """`what` is an EventType or a description of the message's state. `at` defaults to the time of receipt."""
    decision = record.decision
    scored = decision if decision and decision.rule not in _UNSCORED_RULES else None
    if what in USER_EVENT_TYPES:
        reason = "by you"
    elif what == EventType.EXPIRED:
        reason = "It was in quarantine for longer than quarantine_days."
    else:
        reason = format_reasons(decision)
    return Entry(
        account=account_name,
        id=record.id,
        at=at or record.received,
        what=what,
        sender=record.sender,
        subject=record.subject,
        reason=reason,
        score=scored.score if scored else None,
        threshold=scored.threshold if scored else None,
        sender_name=record.sender_name,
        target_folder=decode_folder_name(decision.target_folder) if decision and decision.target_folder else "",
    )


def list_events(
    session: AccountSession, event_types: Collection[EventType], *, since: float, limit: int, search_text: str = ""
) -> list[Entry]:
    """Return the newest `limit` events whose messages contain every word of `search_text`, newest first."""
    if search_text:
        events = search_events(session, search_text, event_types, since=since, limit=limit)
    else:
        events = session.events.list_events(event_types, since=since, limit=limit)
    records = session.messages.get_by_id(event.message_id for event in events)
    return [
        build_entry(session.account.name, records[event.message_id], event.event_type, event.at) for event in events
    ]


def list_unreviewed(session: AccountSession) -> list[MessageRecord]:
    """Return the quarantined messages that have no explicit spam label, the least certain first."""
    records = session.messages.list_by_role(FolderRole.QUARANTINE)
    return sorted((record for record in records if record.label != EXPLICIT_SPAM), key=_get_certainty_key)


def get_records(session: AccountSession, message_ids: Sequence[int]) -> list[MessageRecord]:
    """Return the records in the order of `message_ids`. Raises ImapsortError for an unknown id."""
    records = session.messages.get_by_id(message_ids)
    for message_id in message_ids:
        if message_id not in records:
            raise ImapsortError(f"There is no message {message_id}.", "`imapsort log` shows the IDs.")
    return [records[message_id] for message_id in message_ids]


def _get_certainty_key(record: MessageRecord) -> tuple[bool, float]:
    decision = record.decision
    if decision and decision.rule in (Rule.HIGH_SCORE, Rule.SWEPT):
        return False, decision.score - decision.threshold
    return True, -record.received
