"""Select and label the existing mail that a backfill learns from, and schedule the retries of a failed one."""

from collections.abc import Iterable

from msgspec.structs import replace

from imapsort.domain.folders import FolderRole
from imapsort.domain.messages import (
    DELETED,
    DRAFT,
    HANDLED_FLAGS,
    SEEN,
    MessageLocation,
    MessageMetadata,
    MessageRecord,
)
from imapsort.domain.time import HOUR
from imapsort.policy.labeling import WEAK_SPAM

_OUTAGE_RETRY_SECONDS = 900
_MAX_RETRY_DELAY_SECONDS = 6 * HOUR

type Candidate = tuple[str, MessageMetadata]  # With the name of its folder.


def select_backfill_messages(
    candidates: Iterable[Candidate], *, limit: int, read_first: bool, max_bytes: int, max_message_bytes: int
) -> list[Candidate]:
    """Return the newest candidates within the limits. The result is deterministic, so that a backfill can resume."""
    usable = [candidate for candidate in candidates if not candidate[1].flags & (DELETED | DRAFT)]
    usable.sort(key=lambda pair: (read_first and pair[1].flags & SEEN, pair[1].received, pair[1].uid), reverse=True)
    selected, remaining_bytes = [], max_bytes
    message_keys: set[object] = set()
    for folder, metadata in usable:
        key = metadata.server_id or (folder, metadata.uid)  # On Gmail one message is in several folders.
        if key not in message_keys:
            remaining_bytes -= min(metadata.size, max_message_bytes)
            if len(message_keys) == limit or remaining_bytes < 0:
                break
            message_keys.add(key)
        selected.append((folder, metadata))
    return selected


def label_inherited_quarantine(record: MessageRecord, location: MessageLocation) -> MessageRecord:
    """Label a message that an earlier installation quarantined, and that the user has left there unread.

    Without these, a reinstallation would lack all the spam that was caught before. They are another model's
    predictions, so the label is weak.
    """
    is_inherited = location.role is FolderRole.QUARANTINE and record.folder is None and record.label is None
    return replace(record, label=WEAK_SPAM) if is_inherited and not location.flags & HANDLED_FLAGS else record


def get_retry_delay(failing_seconds: float, *, is_outage: bool) -> float:
    """Return the delay of the next attempt. It doubles, because some messages are unreadable permanently."""
    if is_outage and failing_seconds < _OUTAGE_RETRY_SECONDS:
        return 0
    return min(max(0, failing_seconds), _MAX_RETRY_DELAY_SECONDS)
