"""Apply an action to messages that the user sees in a list, which may be out of date.

Nothing here trains the model. The caller does that afterwards, or else the next pass does.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from imapsort.actions.message_view import find_current_folders
from imapsort.actions.undo import MessageChange, MessageSnapshot
from imapsort.domain.folders import HAM_ROLES, INBOX, SPAM_ROLES, Folder, FolderRole
from imapsort.domain.messages import MessageRecord
from imapsort.domain.moves import MoveReason
from imapsort.errors import ImapsortError
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.syntax import decode_folder_name
from imapsort.policy.corrections import apply_confirmation
from imapsort.policy.labeling import EXPLICIT_SPAM
from imapsort.sync.engine import SyncPass
from imapsort.sync.session import AccountSession


class ReviewAction(StrEnum):
    RESCUE = "rescue"
    SPAM = "spam"  # Confirms a message in a spam folder, and moves any other to Junk.
    FILE = "file"


class ReviewResult(NamedTuple):
    changes: list[MessageChange]
    stale: list[tuple[MessageRecord, Folder | None]]  # Not in the expected folder, with the actual one.
    inapplicable: list[MessageRecord]  # Already in the state that the action produces.
    failed: list[MessageRecord]
    rejection: str  # The server's reason for `failed`, if it gave one.


def is_applicable(action: ReviewAction, record: MessageRecord, folder: Folder | None, target: str = "") -> bool:
    """`folder` is where the message is now, and `target` is the destination of FILE."""
    if folder is None or folder.role not in HAM_ROLES | SPAM_ROLES or record.is_digest:
        return False
    match action:
        case ReviewAction.RESCUE:
            return folder.role in SPAM_ROLES
        case ReviewAction.SPAM:
            return folder.role in HAM_ROLES or record.label != EXPLICIT_SPAM
        case ReviewAction.FILE:
            return folder.name != target


def review_messages(
    sync: SyncPass, action: ReviewAction, expected_folders: Mapping[int, str], target: str = ""
) -> ReviewResult:
    """Act on each message id in `expected_folders`, provided that the server still has it in that folder."""
    session = sync.session
    if action is ReviewAction.FILE and sync.layout.roles.get(target) not in HAM_ROLES:
        raise ImapsortError(f"Mail cannot be filed in {decode_folder_name(target)!r}.", "Choose another folder.")
    sync.complete_pending_moves()
    records = session.messages.get_by_id(expected_folders).values()
    if not records:
        raise ImapsortError("These messages are no longer stored.", "Reload the page.")
    folders = find_current_folders(session, records)

    selected, stale, inapplicable = [], [], []
    for record in records:
        folder = folders.get(record.id)
        if folder is None or folder.name != expected_folders[record.id]:
            stale.append((record, folder))
        elif is_applicable(action, record, folder, target):
            selected.append(record)
        else:
            inapplicable.append(record)

    snapshot, rejection = MessageSnapshot(session, selected), ""
    try:
        _apply_action(sync, action, selected, target)
    except CommandRejectedError as error:  # Other messages may have moved, and must remain undoable.
        rejection = str(error)
    changes = snapshot.list_changes()
    changed_ids = {change.before.id for change in changes}
    failed = [record for record in selected if record.id not in changed_ids]
    return ReviewResult(changes, stale, inapplicable, failed, rejection)


def _apply_action(sync: SyncPass, action: ReviewAction, records: Sequence[MessageRecord], target: str) -> None:
    match action:
        case ReviewAction.RESCUE:
            sync.move_messages(records, INBOX, MoveReason.RESCUE)
        case ReviewAction.FILE:
            sync.move_messages(records, target, MoveReason.USER)
        case ReviewAction.SPAM:
            junk_folders = (name for name, role in sync.layout.roles.items() if role is FolderRole.JUNK)
            in_ham_folders = [record for record in records if record.role in HAM_ROLES]
            try:
                sync.move_messages(in_ham_folders, next(junk_folders, sync.layout.quarantine), MoveReason.USER)
            finally:  # The move alone gives an unread message only an inferred label.
                _confirm_messages(sync.session, [record.id for record in records])


def _confirm_messages(session: AccountSession, message_ids: Sequence[int]) -> None:
    with session.transaction():
        for record in session.messages.get_by_id(message_ids).values():
            if record.role in SPAM_ROLES:
                session.save(*apply_confirmation(record, session.clock()))
