"""The SQL side of a search: selects and orders messages by everything except their text."""

from collections.abc import Callable, Iterable
from enum import StrEnum

from imapsort.domain.corrections import CorrectionKind
from imapsort.domain.events import EventType
from imapsort.domain.folders import FolderRole
from imapsort.domain.labels import LabelConfidence
from imapsort.storage.database import IN_LIST, Database, encode_list
from imapsort.storage.messages import HAS_EFFECTIVE_CORRECTION, build_role_condition


class Scope(StrEnum):
    UNREVIEWED = "unreviewed"  # In the quarantine, and not confirmed as spam.
    QUARANTINE = "quarantine"
    ALL = "all"  # In the quarantine or in the event log.
    KEPT = "kept"
    CAUGHT = "caught"
    FILED = "filed"
    RESCUED = "rescued"
    MISSED = "missed"


class SortOrder(StrEnum):
    UNCERTAIN = "uncertain"
    NEWEST = "newest"
    OLDEST = "oldest"
    SENDER = "sender"
    SUBJECT = "subject"


def _has_event(event_type: EventType) -> str:
    return f"id IN (SELECT message FROM events WHERE event_type = '{event_type}')"


def _has_logged_correction(kind: CorrectionKind) -> str:
    return f"{HAS_EFFECTIVE_CORRECTION} AND correction_kind = '{kind}' AND {_HAS_ANY_EVENT}"


_HAS_ANY_EVENT = "id IN (SELECT message FROM events)"
_IS_QUARANTINED = build_role_condition(FolderRole.QUARANTINE)
_CONDITIONS = frozendict(
    {
        Scope.UNREVIEWED: f"{_IS_QUARANTINED} AND label != {LabelConfidence.EXPLICIT:d}",
        Scope.QUARANTINE: _IS_QUARANTINED,
        Scope.ALL: f"{_HAS_ANY_EVENT} OR ({_IS_QUARANTINED})",
        Scope.KEPT: _has_event(EventType.KEPT),
        Scope.CAUGHT: _has_event(EventType.QUARANTINED),
        Scope.FILED: _has_event(EventType.FILED),
        Scope.RESCUED: _has_logged_correction(CorrectionKind.RESCUE),
        Scope.MISSED: _has_logged_correction(CorrectionKind.REPORT),
    }
)
_ORDERINGS = frozendict(
    {
        # A decision by rule has no margin, and is the most certain.
        SortOrder.UNCERTAIN: "iif(rule IN ('HIGH_SCORE', 'LOW_SCORE', 'SWEPT'), abs(score - threshold), NULL) "
        "NULLS LAST, received DESC",
        SortOrder.NEWEST: "received DESC",
        SortOrder.OLDEST: "received, id",
        SortOrder.SENDER: "sort_key(iif(sender_name = '', sender, sender_name)), received DESC",
        SortOrder.SUBJECT: "sort_key(subject), received DESC",
    }
)


def list_identities(database: Database, scope: Scope, received_since: float = 0) -> dict[int, str]:
    """Return the identity of each message in `scope`, by id."""
    query = f"SELECT id, identity FROM messages WHERE ({_CONDITIONS[scope]}) AND received >= ?"
    return dict(database.execute(query, (received_since,)))


def filter_ids(database: Database, message_ids: Iterable[int], scope: Scope) -> set[int]:
    # CROSS JOIN fixes the join order, so that only `message_ids` are tested.
    tables = "(SELECT value FROM json_each(?)) CROSS JOIN messages ON id = value"
    query = f"SELECT id FROM {tables} WHERE {_CONDITIONS[scope]}"
    return {message_id for (message_id,) in database.execute(query, (encode_list(message_ids),))}


def sort_ids(
    database: Database, message_ids: Iterable[int], order: SortOrder, get_sort_key: Callable[[str], str]
) -> list[int]:
    """`get_sort_key` maps a sender or a subject to the text by which it is ordered."""
    database.create_function("sort_key", 1, get_sort_key, deterministic=True)
    query = f"SELECT id FROM messages WHERE id {IN_LIST} ORDER BY {_ORDERINGS[order]}, id DESC"
    return [message_id for (message_id,) in database.execute(query, (encode_list(message_ids),))]


def count_messages(database: Database, scope: Scope) -> int:
    return int(database.execute(f"SELECT count(*) FROM messages WHERE {_CONDITIONS[scope]}").fetchone()[0])
