"""Pause and resume automatic moves."""

from functools import partial

from flask import Blueprint, Response

from imapsort.actions.status import pause_account, resume_account
from imapsort.config.accounts import Account
from imapsort.service.control import Signal, send_signal
from imapsort.sync.session import open_reader, open_session
from imapsort.web.context import get_account
from imapsort.web.responses import build_action_response
from imapsort.web.undo_history import UndoEntry

blueprint = Blueprint("pause", __name__)


@blueprint.post("/pause")
def pause_sorting() -> Response:
    entry = _build_undo_entry("Paused sorting. Learning goes on.")
    pause_account(get_account())
    return build_action_response(entry)


@blueprint.post("/resume")
def resume_sorting() -> Response:
    entry = _build_undo_entry("Resumed sorting.")
    resume_account(get_account())
    send_signal(Signal.PASS_REQUEST)
    return build_action_response(entry)


def _build_undo_entry(description: str) -> UndoEntry:
    with open_reader(get_account()) as session:
        paused_until = session.state.read().paused_until
    return UndoEntry(description, restore_settings=partial(_restore_pause, get_account(), paused_until))


def _restore_pause(account: Account, paused_until: float) -> None:
    with open_session(account) as session:
        session.state.update(paused_until=paused_until)
    send_signal(Signal.PASS_REQUEST)
