"""The sync pass: scan, plan, apply. It serves `learn`, `run`, the service, the demo and dry runs."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.auth.credentials import Credentials
from imapsort.config.accounts import Account
from imapsort.domain.batches import Batch
from imapsort.domain.events import EventType
from imapsort.domain.folders import FolderRole
from imapsort.domain.messages import MessageRecord, SortState
from imapsort.domain.moves import MoveReason
from imapsort.errors import ImapsortError, collect_permanent_errors
from imapsort.imap.connection import Connection
from imapsort.imap.folders import create_quarantine, discover_layout
from imapsort.imap.roles import Layout
from imapsort.imap.syntax import decode_folder_name
from imapsort.parallel import share_process_pool
from imapsort.policy.plan import SyncPlan
from imapsort.storage.account_state import AccountState
from imapsort.storage.database import begin_unsynced_transaction
from imapsort.sync.apply import apply_plan
from imapsort.sync.backfill import DEFAULT_LIMIT, backfill_training_data, is_backfill_due
from imapsort.sync.executor import MoveSender, execute_move_steps
from imapsort.sync.filing import backfill_sort_folders, choose_folders
from imapsort.sync.filing_model import fit_folder_classifier_in_background, train_folder_classifier
from imapsort.sync.folder_content import check_folder_contents
from imapsort.sync.folders import initialize_folders, track_move_target
from imapsort.sync.planning import build_plan
from imapsort.sync.progress import Progress, ignore_progress
from imapsort.sync.retention import apply_implicit_labels, check_circuit_breaker
from imapsort.sync.scan import AccountScanner
from imapsort.sync.scoring import decide_records
from imapsort.sync.senders import reread_sent_folders
from imapsort.sync.session import AccountSession, open_writer
from imapsort.sync.sort_folders import list_filing_problems, update_sort_folders
from imapsort.sync.training import update_model

_MAX_MOVE_ROUNDS = 6  # A move by COPY takes three scans, and more if the user intervenes.


class SyncReport(NamedTuple):
    state: AccountState
    events: list[tuple[EventType, MessageRecord]]
    junk_folders: list[str]
    quarantine: str
    batches: list[Batch]  # All that await the user's decision.
    filing_problems: list[str]  # Sort folders that were renamed or deleted.


class SyncPass:
    def __init__(self, session: AccountSession, connection: Connection, layout: Layout, progress: Progress) -> None:
        self.session = session
        self.connection = connection
        self.layout = layout
        self._progress = progress
        self._scanner = AccountScanner(session, connection, progress)
        self._last_event_id = session.events.get_last_id()

    def learn(self, limit: int = DEFAULT_LIMIT) -> SyncReport:
        """Train on up to `limit` existing messages of each kind. Changes nothing on the server."""
        self.synchronize()
        self._complete_backfill(limit)
        self._progress("Learning", 0, 0)
        with fit_folder_classifier_in_background(self.session):
            update_model(self.session, force_refit=True)
        apply_implicit_labels(self.session, include_recently_read=True)
        self.train_model()
        return self.build_report()

    def learn_corrections(self) -> SyncReport:
        """Train on the user's changes since the last pass. Changes nothing on the server."""
        self.synchronize()
        self._complete_backfill()
        self.train_model()
        return self.build_report()

    def preview_sort(self) -> SyncReport:
        """Report what `sort` would do. Changes nothing on the server, and needs a session that is not saved."""
        self.synchronize()
        planned = [
            (EventType.QUARANTINED if reason is MoveReason.QUARANTINE else EventType.FILED, record)
            for (_, reason), records in self._decide_pending_messages().items()
            for record in records
        ]
        self.train_model()
        report = self.build_report()
        return report._replace(events=report.events + planned)

    def sort(self) -> SyncReport:
        """A move that the server rejects blocks no other, and is reported in `state.last_error`."""
        self._ensure_quarantine()
        last_error = ""
        for _ in self._scanner.interleave_backlog():
            last_error = self._sort_pending_messages()
        apply_implicit_labels(self.session)
        self.train_model()
        self.session.state.update(last_pass_at=self.session.clock(), last_error=last_error)
        return self.build_report()

    def synchronize(self) -> SyncPlan:
        """Bring the database up to date with the server."""
        session, connection = self.session, self.connection
        scans = self._scanner.scan_folders(self.layout)
        plan = build_plan(session, scans, has_labels=connection.has_capability("X-GM-EXT-1"))
        apply_plan(session, plan)
        return plan.changes

    def complete_pending_moves(self) -> None:
        """Synchronize, and finish every move that has an intent."""
        for _ in range(_MAX_MOVE_ROUNDS):
            if not (steps := self.synchronize().move_steps):
                return
            execute_move_steps(self.session, self.connection, steps)

    def move_messages(self, records: Sequence[MessageRecord], target: str, reason: MoveReason) -> None:
        """Move messages from their current folders to `target`, which is named in the server's encoding."""
        if records:
            self._move_to_targets({(target, reason): records})

    def train_model(self) -> None:
        update_model(self.session)
        train_folder_classifier(self.session)
        self.session.state.update(circuit_breaker_open=check_circuit_breaker(self.session))

    def build_report(self) -> SyncReport:
        session = self.session
        events = session.events.list_events(after_id=self._last_event_id)[::-1]
        records = session.messages.get_by_id(event.message_id for event in events)
        return SyncReport(
            session.state.read(),
            [(event.event_type, records[event.message_id]) for event in events],
            [decode_folder_name(name) for name, role in self.layout.roles.items() if role is FolderRole.JUNK],
            decode_folder_name(self.layout.quarantine),
            session.batches.list_open(),
            list_filing_problems(session),
        )

    def _move_to_targets(self, moves: Mapping[tuple[str, MoveReason], Sequence[MessageRecord]]) -> None:
        """Start every move before completing any, so that they share scans. A rejection is raised afterwards."""
        rejections: list[ImapsortError] = []
        targets = {}
        for target, _ in moves:
            with collect_permanent_errors(rejections):
                targets[target] = self._prepare_target(target)
        with collect_permanent_errors(rejections):
            sender = MoveSender(self.session, self.connection, list(targets.values()))
            for (target, reason), records in moves.items():
                if target in targets:
                    with collect_permanent_errors(rejections):
                        sender.start_moves(records, targets[target], reason)
            self._scanner.identities_by_copy = sender.identities_by_copy
        self.complete_pending_moves()
        if rejections:
            raise rejections[-1]

    def _prepare_target(self, target: str) -> str:
        """Return the folder's name, which for a quarantine that had to be created may differ from `target`."""
        if target == self.layout.quarantine:
            self._ensure_quarantine()
            target = self.layout.quarantine
        if target in self.layout.ignored:
            track_move_target(self.session, self.connection, target)
        return target

    def _ensure_quarantine(self) -> None:
        if self.layout.quarantine not in self.layout.roles:
            create_quarantine(self.connection, self.layout)
            self.layout = discover_layout(self.connection)

    def _complete_backfill(self, limit: int = 0) -> None:
        """A `limit` forces the backfill. This precedes training, so that a folder of spam is never learned as ham."""
        session, connection = self.session, self.connection
        if after_backfill := bool(limit) or is_backfill_due(session):
            backfill_training_data(session, connection, limit or DEFAULT_LIMIT, self._progress)
        while check_folder_contents(session, connection, self.layout, after_backfill=after_backfill):
            # An excluded folder frees its share of the limit.
            backfill_training_data(session, connection, limit or DEFAULT_LIMIT, self._progress)
            after_backfill = True
        backfill_sort_folders(session, connection, self._progress)
        reread_sent_folders(session, connection)
        session.senders.index_messages()  # Before training, which may evict the texts that it needs.

    def _sort_pending_messages(self) -> str:
        """Return the last error of a rejected move, if any."""
        self.complete_pending_moves()
        attempted_ids, rejections = set[int](), list[ImapsortError]()
        # Completing a move scans the Inbox again, which may find more new mail.
        while moves := self._decide_pending_messages(skipped_ids=attempted_ids):
            attempted_ids.update(record.id for records in moves.values() for record in records)
            with collect_permanent_errors(rejections):
                self._move_to_targets(moves)
        return str(rejections[-1]) if rejections else ""

    def _decide_pending_messages(
        self, skipped_ids: Container[int] = ()
    ) -> dict[tuple[str, MoveReason], list[MessageRecord]]:
        """Save a decision for each pending message. Return those to move, which stay pending, by target and reason."""
        session = self.session
        self._complete_backfill()
        update_model(session)  # A correction counts for the very next message.
        if session.clock() < session.state.read().paused_until:
            return {}
        pending = [record for record in session.messages.list_pending() if record.id not in skipped_ids]
        if not pending:
            return {}
        with share_process_pool(len(pending)):
            decided = choose_folders(session, decide_records(session, pending, use_circuit_breaker=True))
        moves = defaultdict(list)
        with begin_unsynced_transaction(session.database):  # A lost decision is made again. An intent syncs it.
            for record in decided:
                if record.decision and record.decision.quarantine:
                    moves[self.layout.quarantine, MoveReason.QUARANTINE].append(record)
                elif record.decision and record.decision.target_folder:
                    moves[record.decision.target_folder, MoveReason.FILE].append(record)
                else:
                    session.save(replace(record, sort_state=SortState.SETTLED), EventType.KEPT)
                    continue
                session.save(record)
        return moves


def start_sync_pass(session: AccountSession, connection: Connection, progress: Progress = ignore_progress) -> SyncPass:
    """List the server's folders, and store their initial checkpoints if this is the first connection."""
    layout = discover_layout(connection)
    initialize_folders(session, connection, layout)
    update_sort_folders(session, layout)
    return SyncPass(session, connection, layout, progress)


@contextmanager
def open_connection(account: Account, credentials: Credentials | None = None) -> Iterator[Connection]:
    connection = Connection(account, credentials or Credentials(account))
    try:
        yield connection
    except BaseException:
        connection.abort()
        raise
    connection.close()


@contextmanager
def open_sync_pass(
    account: Account, progress: Progress = ignore_progress, credentials: Credentials | None = None
) -> Iterator[SyncPass]:
    """Connect only after acquiring the account lock, so that waiting commands hold no connections."""
    with open_writer(account) as session, open_connection(account, credentials) as connection:
        yield start_sync_pass(session, connection, progress)
