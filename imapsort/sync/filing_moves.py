"""Turn the moves that a pass observed into folder labels, and stage implausible bulk moves.

It runs in the transaction that saves the pass, so a crash cannot lose a move or skip the check.
"""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.batches import BatchKind
from imapsort.domain.decisions import Rule
from imapsort.domain.events import EventType
from imapsort.domain.filing import FilingRecord, FolderPrediction
from imapsort.domain.folders import INBOX, SPAM_ROLES, FolderRole
from imapsort.domain.messages import SEEN, MessageRecord, merge_flags
from imapsort.domain.moves import MoveReason
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.scans import FolderScan
from imapsort.imap.syntax import decode_folder_name
from imapsort.policy import filing as policy
from imapsort.policy.plan import MessageUpdate
from imapsort.policy.provenance import find_first_gap
from imapsort.policy.staging import BURST_SECONDS
from imapsort.sync.filing_model import load_folder_classifier
from imapsort.sync.planning import SHARED_ACCOUNT_SECONDS
from imapsort.sync.session import AccountSession

_LOAD_BATCH_SIZE = 500
_UNKNOWN_FOLDER = ""
_OWN_MOVE_EVENT_TYPES = frozenset({EventType.FILED, EventType.RETURNED})
_PLACED_BY_IMAPSORT = FilingRecord(is_placed_by_imapsort=True)


class _Move(NamedTuple):
    """A change of folder that none of this installation's predictions caused."""

    update: MessageUpdate
    source: str  # In the server's encoding, as is `target`.
    target: str

    @property
    def is_first_sighting(self) -> bool:
        return self.update.previous.folder is None

    @property
    def is_undecided(self) -> bool:
        return self.is_first_sighting or self.update.previous.is_pending

    @property
    def is_read(self) -> bool:
        return bool(merge_flags(self.update.locations) & SEEN)


def record_folder_moves(
    session: AccountSession, updates: Sequence[MessageUpdate], scans: Sequence[FolderScan], now: float
) -> None:
    """`updates` are saved, and their records have ids. `scans` starts with the Inbox."""
    if not session.account.sort_folders:
        return
    store = session.filing
    classes = {folder.server_name: name for name, folder in store.get_sort_folders().items() if folder.server_name}
    changed = [item for item in updates if item.record.folder != item.previous.folder or item.finished_intent]
    store.save_records({item.record.id: _PLACED_BY_IMAPSORT for item in changed if _is_own_move(item)})
    existing_folders = session.folders.get_folders()
    moves = [move for item in changed if (move := _find_move(item, scans, classes))]
    # A message whose folder was renamed or deleted has not been moved.
    moves = [move for move in moves if move.source == _UNKNOWN_FOLDER or move.source in existing_folders]
    _revert_rescue_labels(session, [item.record.id for item in changed if item.record.role in SPAM_ROLES])
    if moves := _drop_staged_rescues(session, moves):
        _apply_moves(session, moves, scans, classes, now)
        _stage_implausible_moves(session, now)
    # What remains, such as the deliveries of a server-side filter, is labelled as content.
    if in_sort_folders := [
        item.record.id for item in changed if item.record.folder and item.record.folder.name in classes
    ]:
        store.label_new_content(in_sort_folders)


def list_move_sources(session: AccountSession, batch_id: int) -> dict[int, str]:
    """Return the folder that each message of a staged batch of moves came from. Empty for another kind of batch."""
    records = session.filing.list_by_batch(batch_id)
    return {message_id: record.move.source_folder or INBOX for message_id, record in records.items() if record.move}


def resolve_staged_moves(session: AccountSession, batch_id: int, *, accept: bool) -> None:
    records = session.filing.list_by_batch(batch_id)
    session.filing.save_records({key: policy.resolve_staged_move(item, accept=accept) for key, item in records.items()})


def _revert_rescue_labels(session: AccountSession, spam_ids: Sequence[int]) -> None:
    """A message that returns to a spam folder loses the folder label that its rescue gave it."""
    session.filing.save_records(
        {
            message_id: replace(record, label=record.move.previous_label, move=None)
            for message_id, record in session.filing.get_records(spam_ids).items()
            if record.move and record.move.source_folder == _UNKNOWN_FOLDER
        }
    )


def _drop_staged_rescues(session: AccountSession, moves: Sequence[_Move]) -> list[_Move]:
    """Probable spam is no example of its new folder. An empty record keeps it from being labelled as content."""
    rescued = session.messages.get_by_id(move.update.record.id for move in moves if move.source == _UNKNOWN_FOLDER)
    staged_ids = {message_id for message_id, record in rescued.items() if record.batch_id is not None}
    unrecorded_ids = staged_ids - session.filing.get_records(staged_ids).keys()
    session.filing.save_records(dict.fromkeys(unrecorded_ids, _PLACED_BY_IMAPSORT))
    return [move for move in moves if move.update.record.id not in staged_ids]


def _is_own_move(update: MessageUpdate) -> bool:
    """Whether imapsort has just moved the message by a prediction, or in a bulk reversal. Neither is a label."""
    return update.finished_intent is not None and not _OWN_MOVE_EVENT_TYPES.isdisjoint(update.event_types)


def _find_move(update: MessageUpdate, scans: Sequence[FolderScan], classes: Mapping[str, str]) -> _Move | None:
    target, previous = update.record.folder, update.previous.folder
    if target is None or target.role in SPAM_ROLES:
        return None
    if update.finished_intent and _is_own_move(update):
        source: str | None = update.finished_intent.target
    elif previous is None:
        source = _infer_source(update.record, target.name, scans, classes)
    else:
        source = _UNKNOWN_FOLDER if previous.role in SPAM_ROLES else previous.name
    if source is None or source == target.name:
        return None
    is_archiving = target.role is FolderRole.FILED and policy.is_archive_name(decode_folder_name(target.name))
    is_relevant = target.name in classes or (source in classes and not is_archiving)
    return _Move(update, source, target.name) if is_relevant else None


def _infer_source(
    record: MessageRecord, target: str, scans: Sequence[FolderScan], classes: Mapping[str, str]
) -> str | None:
    """Return the folder from which a message was moved before it was first seen, or None if it was delivered."""
    inbox = scans[0]
    if target == INBOX:
        is_placed = record.decision is not None and record.decision.rule is Rule.PLACED
        sources = [scan.after.name for scan in scans if scan.after.name in classes and _has_departures(scan)]
        return sources[0] if is_placed and len(sources) == 1 else None
    if any(scan.after.name == target and not scan.before.flags_read_at for scan in scans):
        return None  # The first scan of a folder finds its content.
    if find_first_gap(inbox):
        return INBOX
    return _UNKNOWN_FOLDER if record.received < inbox.before.latest_arrival else None


def _has_departures(scan: FolderScan) -> bool:
    return bool(find_first_gap(scan)) or scan.after.count < scan.before.count + len(scan.arrived)


def _apply_moves(
    session: AccountSession, moves: Sequence[_Move], scans: Sequence[FolderScan], classes: Mapping[str, str], now: float
) -> None:
    store, precision, state = session.filing, session.account.filing_precision, session.state.read()
    classifier = load_folder_classifier(session)
    is_shared = now - max(state.other_machine_seen_at, state.remote_filing_seen_at) < SHARED_ACCOUNT_SECONDS
    filing_batch_ids = {batch.id for batch in session.batches.list_open() if batch.kind is BatchKind.FILING}
    for batch in batched(moves, _LOAD_BATCH_SIZE, strict=False):
        message_ids = [move.update.record.id for move in batch]
        messages, records = store.load_messages(message_ids), store.get_records(message_ids)
        changed = {}
        for message_id, move in zip(message_ids, batch, strict=True):
            if (message := messages.get(message_id)) is None:
                continue
            prediction, record = classifier.predict(message, precision), records.get(message_id, FilingRecord())
            if _is_remote_filing(move, record, prediction, classes, is_shared=is_shared):
                changed[message_id] = _PLACED_BY_IMAPSORT
                if prediction.should_file and move.is_undecided and not move.is_read:
                    session.state.update(remote_filing_seen_at=now)
                continue
            changed[message_id] = _apply_move(move, record, message, prediction, classes, precision, now)
            if move.update.record.batch_id in filing_batch_ids:
                session.messages.save(replace(move.update.record, batch_id=None))
        store.save_records(changed)


def _is_remote_filing(
    move: _Move, record: FilingRecord, prediction: FolderPrediction, classes: Mapping[str, str], *, is_shared: bool
) -> bool:
    # No installation moves a message a second time.
    if move.source != INBOX or move.target not in classes or move.update.finished_intent or record.move:
        return False
    return policy.may_be_remote_filing(
        prediction, classes[move.target], is_new=move.is_undecided, is_read=move.is_read, is_shared=is_shared
    )


def _apply_move(
    move: _Move,
    record: FilingRecord,
    message: ParsedMessage,
    prediction: FolderPrediction,
    classes: Mapping[str, str],
    precision: float,
    now: float,
) -> FilingRecord:
    source = record.move.source_folder if record.move else move.source
    source_class = _UNKNOWN_FOLDER if source == _UNKNOWN_FOLDER else classes.get(source, INBOX)
    target_class = classes.get(move.target, INBOX)
    latest_label = record.move.label if record.move else record.label
    if latest_label and latest_label.folder == target_class:
        return record  # It has returned from an archive or a spam folder, which left its label unchanged.
    record = policy.apply_folder_move(record, source, source_class, target_class, now)
    if record.move is None:
        return record
    intent = move.update.finished_intent
    details = replace(
        record.move,
        source_key=policy.get_source_key(message),
        contradicts_model=policy.contradicts_prediction(prediction, target_class, message, precision),
        is_reviewed=intent is not None and intent.reason is not MoveReason.FILE,  # Requested through imapsort.
    )
    return replace(record, move=details)


def _stage_implausible_moves(session: AccountSession, now: float) -> None:
    recent = session.filing.list_moved_since(now - BURST_SECONDS)
    burst = [(key, record.move) for key, record in recent.items() if record.move and not record.move.is_reviewed]
    implausible_ids = [burst[index][0] for index in policy.select_implausible_moves([move for _, move in burst])]
    records = session.messages.get_by_id(implausible_ids).values()
    if unstaged := [record for record in records if record.batch_id is None]:
        open_ids = {batch.id for batch in session.batches.list_open() if batch.kind is BatchKind.FILING}
        batch_id = max(open_ids & {record.batch_id or 0 for record in records}, default=0)
        batch_id = batch_id or session.batches.create(BatchKind.FILING, now)
        for record in unstaged:
            session.messages.save(replace(record, batch_id=batch_id))
        session.filing.save_records({record.id: policy.stage_move(recent[record.id]) for record in unstaged})
