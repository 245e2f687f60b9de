"""List, accept and discard staged batches."""

from collections import defaultdict

from msgspec import Struct

from imapsort.actions.reports import Entry, build_entry
from imapsort.domain.batches import Batch, BatchKind
from imapsort.domain.folders import INBOX, FolderRole
from imapsort.domain.messages import MessageRecord
from imapsort.domain.moves import MoveReason
from imapsort.errors import ImapsortError
from imapsort.policy.staging import resolve_staged_message
from imapsort.sync.session import AccountSession
from imapsort.text import format_count
lazy from imapsort.sync.engine import SyncPass
lazy from imapsort.sync.filing_model import train_folder_classifier
lazy from imapsort.sync.filing_moves import list_move_sources, resolve_staged_moves
lazy from imapsort.sync.training import update_model

SAMPLE_COUNT = 5

_DESCRIPTIONS = frozendict(
    {
        BatchKind.RESCUE: "{} that look like spam left the quarantine or Junk at once. Accept to learn them as wanted.",
        BatchKind.REPORT: "{} that look wanted went to Junk or the quarantine at once. Accept to learn them as spam.",
        BatchKind.FLAG: "{} that look like spam were flagged or answered at once. Accept to learn them as wanted.",
        BatchKind.IMPORT: "{} from files contradict what was learned. Accept to learn them as you said.",
        BatchKind.ARRIVAL: "{} appeared in the Inbox at once, and look imported. Accept to sort them like new mail.",
        BatchKind.FILING: "{} went to an unexpected folder at once. Accept to file such mail there.",
    }
)


class BatchSummary(Struct, frozen=True):
    id: int
    kind: BatchKind
    created_at: float
    message_count: int
    description: str  # Holds no mail text.
    samples: list[Entry]


def describe_batch(batch: Batch) -> str:
    return _DESCRIPTIONS[batch.kind].format(format_count(batch.message_count, "message"))


def list_batches(session: AccountSession, sample_count: int = SAMPLE_COUNT) -> list[BatchSummary]:
    return [
        BatchSummary(
            batch.id,
            batch.kind,
            batch.created_at,
            batch.message_count,
            describe_batch(batch),
            [
                build_entry(session.account.name, record, "staged")
                for record in session.messages.list_by_batch(batch.id, sample_count)
            ],
        )
        for batch in session.batches.list_open()
    ]


def accept_batch(session: AccountSession, batch_id: int) -> int:
    """Apply the staged changes, and return their number."""
    return _resolve_batch(session, batch_id, accept=True)


def discard_batch(session: AccountSession, batch_id: int) -> int:
    """Keep the earlier labels for good, and return the number of messages. No mail is moved."""
    return _resolve_batch(session, batch_id, accept=False)


def move_batch_back(sync: SyncPass, batch_id: int) -> int:
    """Return each moved message to its previous folder, discard the batch, and return the number moved."""
    session = sync.session
    _get_members(session, batch_id)
    sync.complete_pending_moves()
    folders = session.folders.get_folders()
    records_by_target = defaultdict(list)
    filing_sources = list_move_sources(session, batch_id)
    for record in session.messages.list_by_batch(batch_id):
        if source := filing_sources.get(record.id):
            records_by_target[source if source in folders else INBOX].append(record)
            continue
        origin = record.correction.previous_folder if record.correction else None
        if origin and origin.role is not record.role:
            is_spam_folder = origin.role in (FolderRole.JUNK, FolderRole.QUARANTINE)
            default_target = sync.layout.quarantine if is_spam_folder else INBOX
            records_by_target[origin.name if origin.name in folders else default_target].append(record)
    for target, records in records_by_target.items():
        sync.move_messages(records, target, MoveReason.USER)

    remaining_ids = {record.id for record in session.messages.list_by_batch(batch_id)}
    if remaining_ids:
        discard_batch(session, batch_id)
    sync.train_model()
    return sum(record.id not in remaining_ids for records in records_by_target.values() for record in records)


def _get_members(session: AccountSession, batch_id: int) -> list[MessageRecord]:
    records = session.messages.list_by_batch(batch_id)
    if not records:
        raise ImapsortError(f"There is no staged batch {batch_id}.", "`imapsort batch list` shows the open ones.")
    return records


def _resolve_batch(session: AccountSession, batch_id: int, *, accept: bool) -> int:
    with session.transaction():
        records = _get_members(session, batch_id)
        resolve_staged_moves(session, batch_id, accept=accept)
        for record in records:
            session.save(resolve_staged_message(record, accept=accept))
    update_model(session)
    train_folder_classifier(session)
    return len(records)
