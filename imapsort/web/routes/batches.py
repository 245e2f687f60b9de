"""The Batches screen: accept, discard or move back a staged bulk change."""

from flask import Blueprint, Response, render_template

from imapsort.actions import batches
from imapsort.actions.undo import MessageSnapshot
from imapsort.domain.batches import BatchKind
from imapsort.sync.session import AccountSession, open_reader
from imapsort.text import format_count
from imapsort.web.context import ID_CONVERTER, get_account, get_runtime
from imapsort.web.responses import build_action_response
from imapsort.web.undo_history import UndoEntry

SAMPLE_COUNT = 8

blueprint = Blueprint("batches", __name__, url_prefix="/batches")


@blueprint.get("")
def show_screen() -> str:
    with open_reader(get_account()) as session:
        summaries = batches.list_batches(session, SAMPLE_COUNT)
    return render_template("batches.html", batches=summaries, movable_kinds=(BatchKind.RESCUE, BatchKind.REPORT))


@blueprint.post(f"/<{ID_CONVERTER}:batch_id>/accept")
def accept_batch(batch_id: int) -> Response:
    with get_runtime().open_writer() as session:
        snapshot = _take_snapshot(session, batch_id)
        return _build_response("Accepted the batch of {}.", batches.accept_batch(session, batch_id), snapshot)


@blueprint.post(f"/<{ID_CONVERTER}:batch_id>/discard")
def discard_batch(batch_id: int) -> Response:
    with get_runtime().open_writer() as session:
        snapshot = _take_snapshot(session, batch_id)
        return _build_response("Discarded the batch of {}.", batches.discard_batch(session, batch_id), snapshot)


@blueprint.post(f"/<{ID_CONVERTER}:batch_id>/move-back")
def move_batch_back(batch_id: int) -> Response:
    with get_runtime().open_sync_pass() as sync:
        sync.complete_pending_moves()
        snapshot = _take_snapshot(sync.session, batch_id)
        return _build_response("Moved {} back.", batches.move_batch_back(sync, batch_id), snapshot)


def _take_snapshot(session: AccountSession, batch_id: int) -> MessageSnapshot:
    return MessageSnapshot(session, session.messages.list_by_batch(batch_id))


def _build_response(notice_template: str, message_count: int, snapshot: MessageSnapshot) -> Response:
    notice = notice_template.format(format_count(message_count, "message"))
    return build_action_response(UndoEntry(notice, snapshot.list_changes()))
