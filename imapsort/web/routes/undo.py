"""Undo of an earlier action from any screen."""

from flask import Blueprint, Response

from imapsort.actions.undo import RestoreResult, restore_messages
from imapsort.web.context import get_runtime
from imapsort.web.formatting import describe_messages
from imapsort.web.responses import build_action_response
from imapsort.web.undo_history import UndoEntry

blueprint = Blueprint("undo", __name__)


@blueprint.post("/undo/<entry_id>")
def undo_action(entry_id: str) -> Response:
    runtime = get_runtime()
    entry, result = runtime.undo_history.get_entry(entry_id), RestoreResult([], [])
    if entry.message_changes:
        with runtime.open_sync_pass() as sync:
            result = restore_messages(sync, entry.message_changes)
    if entry.restore_settings:
        entry.restore_settings()
    runtime.undo_history.remove_entry(entry_id)  # Only now, so that a failed undo can be repeated.

    warnings = []
    if result.skipped:
        warnings.append(f"Could not undo it for {describe_messages(result.skipped)}, moved or changed in the meantime.")
    notice = f"Undone: {entry.description}" if result.restored or entry.restore_settings else ""
    row_ids = [change.before.id for change in entry.message_changes]
    return build_action_response(UndoEntry(notice), warnings=warnings, row_ids=row_ids)
