"""Single passes over one account, as `learn`, `run --once` and `run --dry-run` make them."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from imapsort.actions.maintenance import find_expired_messages, record_error, run_full_pass
from imapsort.actions.reports import Entry, build_entry
from imapsort.actions.setup import decode_exclusions
from imapsort.actions.status import (
    BatchNotice,
    build_batch_notice,
    get_pause_end,
    get_training_advice,
    list_unreadable_notices,
)
from imapsort.config.accounts import Account
from imapsort.domain.events import USER_EVENT_TYPES, EventType
from imapsort.errors import ImapsortError
from imapsort.sync.backfill import DEFAULT_LIMIT
from imapsort.sync.engine import SyncReport, open_connection, open_sync_pass, start_sync_pass
from imapsort.sync.folders import list_excluded_folders
from imapsort.sync.progress import Progress, ignore_progress
from imapsort.sync.session import AccountSession, open_dry_run, open_writer
lazy from imapsort.actions.import_files import learn_files


class LearnResult(Struct, frozen=True):
    """The field names are JSON keys."""

    ham: int
    spam: int
    ham_needed: int
    spam_needed: int
    changed: bool
    junk_folders: list[str]
    excluded_folders: dict[str, str]  # The reason for each folder that is not learned as ham.
    skipped: dict[str, int]  # The number of messages in the files that were not learned, by reason.
    unreadable: int
    advice: str
    notices: list[str]
    batches: list[BatchNotice]


class SortResult(Struct, frozen=True):
    """The field names are JSON keys."""

    dry_run: bool
    quarantine_folder: str
    quarantined: list[Entry]
    filed: list[Entry]
    kept: list[Entry]
    expired: list[Entry]
    corrections: list[Entry]
    paused_until: float | None
    problem: str
    advice: str
    notices: list[str]
    batches: list[BatchNotice]


def learn_from_server(account: Account, limit: int | None = None, progress: Progress = ignore_progress) -> LearnResult:
    with open_sync_pass(account, progress) as sync:
        revision = sync.session.training.get_model_revision()
        report = sync.learn(limit or DEFAULT_LIMIT)
        if not report.junk_folders and report.state.spam_needed:
            raise ImapsortError(
                "The server has no Junk folder that imapsort recognises, and this learner needs spam to learn from.",
                'Name it in the config, as in junk = "Unwanted", or use `imapsort learn --from FILE --as spam`.',
            )
        excluded = decode_exclusions({**sync.layout.excluded, **list_excluded_folders(sync.session)})
        return _build_learn_result(sync.session, revision, report.junk_folders, excluded, skipped={})


def learn_from_files(
    account: Account, paths: Sequence[Path], *, is_spam: bool, limit: int | None, progress: Progress = ignore_progress
) -> LearnResult:
    with open_writer(account) as session:
        revision = session.training.get_model_revision()
        summary = learn_files(session, paths, spam=is_spam, limit=limit, progress=progress)
        return _build_learn_result(session, revision, junk_folders=[], excluded={}, skipped=summary.skipped_counts)


def preview_sort(account: Account, progress: Progress = ignore_progress) -> SortResult:
    """Report what sort_once would do, without changing the server or the database."""
    with open_dry_run(account) as session, open_connection(account) as connection:
        sync = start_sync_pass(session, connection, progress)
        report = sync.preview_sort()
        expiry_events = [(EventType.EXPIRED, record) for record in find_expired_messages(sync)]
        return _build_sort_result(session, report._replace(events=report.events + expiry_events), is_dry_run=True)


def sort_once(account: Account, progress: Progress = ignore_progress) -> SortResult:
    try:
        with open_sync_pass(account, progress) as sync:
            return _build_sort_result(sync.session, run_full_pass(sync), is_dry_run=False)
    except ImapsortError as error:
        record_error(account, error)
        raise


def _build_learn_result(
    session: AccountSession,
    previous_revision: str,
    junk_folders: list[str],
    excluded: dict[str, str],
    skipped: dict[str, int],
) -> LearnResult:
    state = session.state.read()
    return LearnResult(
        ham=state.ham,
        spam=state.spam,
        ham_needed=state.ham_needed,
        spam_needed=state.spam_needed,
        changed=session.training.get_model_revision() != previous_revision,
        junk_folders=junk_folders,
        excluded_folders=excluded,
        skipped=skipped,
        unreadable=state.unreadable_count,
        advice=get_training_advice(state),
        notices=list_unreadable_notices(state),
        batches=[build_batch_notice(session.account, batch) for batch in session.batches.list_open()],
    )


def _build_sort_result(session: AccountSession, report: SyncReport, *, is_dry_run: bool) -> SortResult:
    def select_entries(*event_types: EventType) -> list[Entry]:
        name = session.account.name
        return [build_entry(name, record, event) for event, record in report.events if event in event_types]

    return SortResult(
        dry_run=is_dry_run,
        quarantine_folder=report.quarantine,
        quarantined=select_entries(EventType.QUARANTINED),
        filed=select_entries(EventType.FILED),
        kept=select_entries(EventType.KEPT),
        expired=select_entries(EventType.EXPIRED),
        corrections=select_entries(*USER_EVENT_TYPES),
        paused_until=get_pause_end(report.state, session.clock()),
        problem="" if is_dry_run else report.state.last_error,
        advice=get_training_advice(report.state),
        notices=report.filing_problems,
        batches=[build_batch_notice(session.account, batch) for batch in report.batches],
    )
