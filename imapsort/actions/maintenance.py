"""The work that accompanies a sync pass: the digest, quarantine expiry, pruning and error reporting."""

from collections.abc import Sequence
from contextlib import suppress

from imapsort.config.accounts import Account
from imapsort.domain.folders import FolderRole
from imapsort.domain.messages import HAM_FLAGS, MessageLocation, MessageRecord, SortState, merge_flags
from imapsort.domain.moves import MoveReason
from imapsort.domain.time import DAY
from imapsort.errors import ImapsortError, collect_permanent_errors
from imapsort.storage.expiry import list_entered_before, update_entry_times
from imapsort.storage.pruning import prune_database
from imapsort.sync.engine import SyncPass, SyncReport
from imapsort.sync.session import AccountSession, open_writer
lazy from imapsort.actions.digest import send_digest_if_due

NO_TRASH_ERROR = "quarantine_days has no effect, because the server has no Trash folder. Create one named Trash."


def sort_and_send_digest(sync: SyncPass) -> SyncReport:
    report = sync.sort()
    if sync.session.account.digest != "off":
        send_digest_if_due(sync.session, sync.connection, report.quarantine)
    if sync.session.account.quarantine_days and sync.layout.trash is None and not report.state.last_error:
        sync.session.state.update(last_error=NO_TRASH_ERROR)  # On every pass, because each pass clears last_error.
        return sync.build_report()
    return report


def run_full_pass(sync: SyncPass) -> SyncReport:
    """Sort new mail, then do the work that is not urgent. A rejected move is stored as last_error."""
    report = sort_and_send_digest(sync)
    if sync.layout.trash and (expired_records := find_expired_messages(sync)):
        rejections: list[ImapsortError] = []
        with collect_permanent_errors(rejections):
            sync.move_messages(expired_records, sync.layout.trash, MoveReason.EXPIRE)
        if rejections:
            sync.session.state.update(last_error=str(rejections[-1]))
        report = sync.build_report()
    prune_database_if_due(sync.session)
    return report


def find_expired_messages(sync: SyncPass) -> list[MessageRecord]:
    """Return the messages that entered the quarantine over quarantine_days ago, and may be moved to Trash."""
    session, quarantine = sync.session, sync.layout.quarantine
    if not (max_age_days := session.account.quarantine_days) or sync.layout.trash is None:
        return []
    state, now = session.state.read(), session.clock()
    update_entry_times(session.database, quarantine, now)
    if now < state.paused_until or state.circuit_breaker_open:  # The quarantine is then likely to hold ham.
        return []
    message_ids = list_entered_before(session.database, quarantine, now - max_age_days * DAY)
    locations = session.folders.get_locations(message_ids)
    records = session.messages.get_by_id(message_ids).values()
    return [record for record in records if _can_expire(record, locations[record.id])]


def prune_database_if_due(session: AccountSession) -> None:
    now = session.clock()
    if abs(now - session.state.read().last_maintenance_at) > DAY:
        prune_database(session.database, now)
        session.state.update(last_maintenance_at=now)


def record_error(account: Account, error: ImapsortError) -> None:
    """Store `error` for `status`. Does not wait for the account lock, because a lock timeout may be the error."""
    with suppress(ImapsortError), open_writer(account, lock_timeout=0) as session:
        session.state.update(last_error=str(error))


def _can_expire(record: MessageRecord, locations: Sequence[MessageLocation]) -> bool:
    # On a label server, a move to Trash also removes the message from every other folder.
    is_only_quarantined = all(item.role in (FolderRole.QUARANTINE, FolderRole.ALL_MAIL) for item in locations)
    return (
        is_only_quarantined
        and record.role is FolderRole.QUARANTINE
        and record.sort_state is not SortState.AMBIGUOUS
        and record.batch_id is None
        and not merge_flags(locations) & HAM_FLAGS
    )
