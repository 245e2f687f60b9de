"""Corrections made through imapsort's commands or review page, rather than in a mail client."""

from collections.abc import Sequence

from imapsort.actions.reports import get_records, list_unreviewed
from imapsort.domain.events import EventType
from imapsort.domain.folders import HAM_ROLES, INBOX, SPAM_ROLES, Folder, FolderRole
from imapsort.domain.messages import MessageRecord
from imapsort.domain.moves import MoveReason
from imapsort.errors import ImapsortError
from imapsort.policy.corrections import apply_confirmation, apply_explicit_rescue
from imapsort.sync.engine import SyncPass, SyncReport
from imapsort.sync.session import AccountSession
from imapsort.sync.training import update_model


def rescue_messages(sync: SyncPass, message_ids: Sequence[int]) -> SyncReport:
    """Move messages from the quarantine or Junk to the Inbox, and label them as ham.

    A message that imapsort filed returns as if the user had moved it back, which corrects only the folder classifier.
    """
    session = sync.session
    get_records(session, message_ids)  # Rejects an unknown id before anything is changed.
    sync.complete_pending_moves()
    filed = list(filter(_is_filed, get_records(session, message_ids)))
    sync.move_messages(filed, INBOX, MoveReason.USER)
    in_spam_folders = [record for record in get_records(session, message_ids) if record.role in SPAM_ROLES]
    sync.move_messages(in_spam_folders, INBOX, MoveReason.RESCUE)

    locations, missing_ids = session.folders.get_locations(message_ids), []
    filed_ids = {record.id for record in filed}
    with session.transaction():
        for record in get_records(session, message_ids):
            ham_locations = [item for item in locations[record.id] if item.is_live and item.role in HAM_ROLES]
            if not ham_locations:
                missing_ids.append(record.id)
            elif record.id in filed_ids:
                session.save(record, EventType.RETURNED)
            elif not record.is_digest:  # It may have been in a ham folder already.
                folder = Folder(ham_locations[0].folder, ham_locations[0].role)
                destination = record.folder if record.folder and record.role in HAM_ROLES else folder
                session.save(*apply_explicit_rescue(record, destination, session.clock()))
    sync.train_model()
    if missing_ids:
        raise ImapsortError(
            f"Message {', '.join(map(str, missing_ids))} is no longer in quarantine or Junk.",
            "If it was deleted, look in Trash.",
        )
    return sync.build_report()


def find_quarantined_since(session: AccountSession, since: float) -> list[MessageRecord]:
    moved_ids = {event.message_id for event in session.events.list_events([EventType.QUARANTINED], since=since)}
    return [record for record in list_unreviewed(session) if record.id in moved_ids]


def find_moved_since(session: AccountSession, since: float) -> list[MessageRecord]:
    """Return the mail that imapsort has quarantined or filed since then, and that is still there."""
    filed_ids = {event.message_id for event in session.events.list_events([EventType.FILED], since=since)}
    filed = filter(_is_filed, session.messages.get_by_id(filed_ids).values())
    return [*find_quarantined_since(session, since), *filed]


def _is_filed(record: MessageRecord) -> bool:
    return bool(record.decision and record.folder and record.folder.name == record.decision.target_folder != "")


def return_messages(sync: SyncPass, message_ids: Sequence[int]) -> SyncReport:
    """Move messages from the quarantine or a sort folder to the Inbox without a label: a batch may well hold spam."""
    sync.complete_pending_moves()
    records = [
        record
        for record in get_records(sync.session, message_ids)
        if record.role is FolderRole.QUARANTINE or _is_filed(record)
    ]
    sync.move_messages(records, INBOX, MoveReason.RETURN)
    sync.train_model()
    return sync.build_report()


def confirm_spam(session: AccountSession, message_ids: Sequence[int]) -> None:
    """Label messages as spam, without moving them."""
    with session.transaction():
        for record in get_records(session, message_ids):
            if record.role not in SPAM_ROLES:
                raise ImapsortError(f"Message {record.id} is no longer in quarantine.", "Move it to Junk instead.")
            session.save(*apply_confirmation(record, session.clock()))
    update_model(session)
