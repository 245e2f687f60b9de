"""The JSON response to an action, which static/actions.js consumes."""

from collections.abc import Callable, Sequence
from functools import partial

from flask import Response, jsonify

from imapsort.actions.undo import restore_settings
from imapsort.config.accounts import Account
from imapsort.text import format_line
from imapsort.web.context import get_config_path, get_runtime, reload_account
from imapsort.web.rows import render_rows
from imapsort.web.undo_history import UndoEntry


def build_action_response(
    entry: UndoEntry, *, warnings: Sequence[str] = (), row_ids: Sequence[int] = (), follow_up_url: str | None = None
) -> Response:
    """Report `entry`, and make it undoable if it changed anything.

    `row_ids` are the messages to render again. The client shows the content of `follow_up_url` below its form.
    """
    is_undoable = bool(entry.message_changes or entry.restore_settings)
    return jsonify(
        notice=format_line(entry.description),
        warning=format_line(" ".join(warnings)),
        undoId=get_runtime().undo_history.add_entry(entry) if is_undoable else None,
        rows=render_rows(row_ids),
        followUpUrl=follow_up_url,
    )


def track_settings_change(before: Account) -> Callable[[], None] | None:
    """Return a function that reverses the edits to the config file since `before`, or None if there were none."""
    after = reload_account()
    return partial(restore_settings, get_config_path(), before, after) if after != before else None
