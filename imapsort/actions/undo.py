"""Record what an action changed, and restore the earlier state.

Sender rules and counts derive from a message's correction, so restoring its record restores them too.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from imapsort.actions.message_view import find_current_folders
from imapsort.config.accounts import Account, load_accounts, select_accounts
from imapsort.config.editing import set_account_values, update_list
from imapsort.domain.events import EventType
from imapsort.domain.filing import FilingRecord
from imapsort.domain.messages import MessageRecord
from imapsort.domain.moves import MoveReason
from imapsort.sync.engine import SyncPass
from imapsort.sync.session import AccountSession

EDITABLE_LIST_KEYS = ("trusted_words", "trusted_senders", "blocked_senders", "file_personal_mail", "sort_folders")


class MessageChange(NamedTuple):
    before: MessageRecord
    after: MessageRecord
    filing_before: FilingRecord | None  # What it taught the folder classifier.


class RestoreResult(NamedTuple):
    restored: list[MessageRecord]
    skipped: list[MessageRecord]  # Moved, deleted or corrected since the action.


class MessageSnapshot:
    """The state of some messages before an action."""

    def __init__(self, session: AccountSession, records: Iterable[MessageRecord]) -> None:
        self._session = session
        self._records = {record.id: record for record in records}
        self._filing_records = session.filing.get_records(self._records)

    def list_changes(self) -> list[MessageChange]:
        current = self._session.messages.get_by_id(self._records)
        return [
            MessageChange(before, current[message_id], self._filing_records.get(message_id))
            for message_id, before in self._records.items()
            if current[message_id] != before
        ]


def restore_messages(sync: SyncPass, changes: Sequence[MessageChange]) -> RestoreResult:
    """Restore each message's folder and record, unless the user has acted on it since. Can be retried."""
    session = sync.session
    sync.complete_pending_moves()
    current = session.messages.get_by_id(change.before.id for change in changes)
    restorable = [change for change in changes if _is_restorable(change, current.get(change.before.id))]
    moved = [change.before for change in restorable if change.before.folder != change.after.folder]

    folders = session.folders.get_folders()
    records_by_target = defaultdict(list)
    for before in moved:
        if before.folder and before.folder.name in folders:
            records_by_target[before.folder.name].append(current[before.id])
    for target, records in records_by_target.items():
        sync.move_messages(records, target, MoveReason.RESTORE)

    current_folders = find_current_folders(session, session.messages.get_by_id(item.id for item in moved).values())
    unmoved_ids = {before.id for before in moved if current_folders.get(before.id) != before.folder}
    restored = {change.before.id: change for change in restorable if change.before.id not in unmoved_ids}
    with session.transaction():
        for change in restored.values():
            session.save(change.before, EventType.REVERTED)
        # A message without a filing record has gained one only if it was moved. An empty record withdraws it.
        filing_ids = session.filing.get_records(restored)
        session.filing.save_records({key: restored[key].filing_before or FilingRecord() for key in filing_ids})
    return RestoreResult(
        [change.before for change in restored.values()],
        [change.before for change in changes if change.before.id not in restored],
    )


def restore_settings(config_path: Path, before: Account, after: Account) -> None:
    """Reverse the differences between two versions of an account's lists and presets. Later edits are kept."""
    # Removals come first, because an entry that is both trusted and blocked makes the file invalid.
    for key in EDITABLE_LIST_KEYS:
        if added := [entry for entry in getattr(after, key) if entry not in getattr(before, key)]:
            update_list(config_path, before.name, key, remove=added)
    for key in EDITABLE_LIST_KEYS:
        if removed := [entry for entry in getattr(before, key) if entry not in getattr(after, key)]:
            update_list(config_path, before.name, key, add=removed)
    if changed_presets := {preset for preset, _ in before.folder_presets.items() ^ after.folder_presets.items()}:
        (current,) = select_accounts(load_accounts(config_path), [before.name])
        presets = {preset: name for preset, name in current.folder_presets.items() if preset not in changed_presets}
        presets |= {preset: name for preset, name in before.folder_presets.items() if preset in changed_presets}
        set_account_values(config_path, before.name, {"folder_presets": presets or None})


def _is_restorable(change: MessageChange, current: MessageRecord | None) -> bool:
    # An interrupted restore may have moved the message back already.
    return (
        current is not None
        and current.correction == change.after.correction
        and current.folder in (change.after.folder, change.before.folder)
    )
