"""Actions on the rows of a list: rescue, mark as spam, file, and trust or block the sender."""

from typing import Annotated, Literal

import msgspec
from flask import Blueprint, Response, request

from imapsort.actions import trust
from imapsort.actions.reports import get_records
from imapsort.actions.review import ReviewAction, ReviewResult, review_messages
from imapsort.domain.folders import HAM_ROLES
from imapsort.errors import ImapsortError
from imapsort.sync.session import open_reader
from imapsort.text import format_count
from imapsort.web.context import MAX_ID, get_account, get_config_path, get_runtime
from imapsort.web.formatting import describe_messages, format_folder_name
from imapsort.web.responses import build_action_response, track_settings_change
from imapsort.web.undo_history import UndoEntry

blueprint = Blueprint("review", __name__)

_SENDER_ACTIONS = frozendict(trust=ReviewAction.RESCUE, block=ReviewAction.SPAM)


class ReviewRequest(msgspec.Struct, rename="camel"):
    action: Literal["rescue", "spam", "file", "trust", "block"]
    ids_by_folder: dict[str, list[Annotated[int, msgspec.Meta(ge=0, le=MAX_ID)]]]  # As the list shows them.
    target: str = ""

    @property
    def expected_folders(self) -> dict[int, str]:
        return {message_id: name for name, message_ids in self.ids_by_folder.items() for message_id in message_ids}


@blueprint.post("/review")
def apply_action() -> Response:
    try:
        body = msgspec.json.decode(request.get_data(), type=ReviewRequest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ImapsortError(f"The request body is invalid: {error}.") from None
    if body.action in _SENDER_ACTIONS:
        return _apply_sender_action(body)
    action = ReviewAction(body.action)
    result = _review_messages(action, body)
    notice = _describe_changes(action, result)
    if result.inapplicable and not notice:
        notice = f"Nothing to change for {describe_messages(result.inapplicable)}."
    return build_action_response(
        UndoEntry(notice, result.changes), warnings=_list_warnings(result), row_ids=list(body.expected_folders)
    )


def _apply_sender_action(body: ReviewRequest) -> Response:
    """List the senders, then rescue their messages or mark them as spam. The listing needs no server."""
    account, message_ids = get_account(), list(body.expected_folders)
    with open_reader(account) as session:
        senders = list(dict.fromkeys(record.sender for record in get_records(session, message_ids) if record.sender))
    if not senders:
        raise ImapsortError(f"There is no single sender address to {body.action}.")
    (trust.save_trusted if body.action == "trust" else trust.save_blocked)(get_config_path(), account, senders)
    restore_settings = track_settings_change(account)
    names = senders[0] if len(senders) == 1 else format_count(len(senders), "sender")
    notice = f"{'Trusted' if body.action == 'trust' else 'Blocked'} {names}."

    action = _SENDER_ACTIONS[body.action]
    try:
        result = _review_messages(action, body)
    except ImapsortError as error:
        return build_action_response(
            UndoEntry(notice, (), restore_settings), warnings=[str(error)], row_ids=message_ids
        )
    entry = UndoEntry(f"{notice} {_describe_changes(action, result)}", result.changes, restore_settings)
    return build_action_response(entry, warnings=_list_warnings(result), row_ids=message_ids)


def _review_messages(action: ReviewAction, body: ReviewRequest) -> ReviewResult:
    with get_runtime().open_sync_pass() as sync:
        return review_messages(sync, action, body.expected_folders, body.target)


def _describe_changes(action: ReviewAction, result: ReviewResult) -> str:
    if not result.changes:
        return ""
    before, after = result.changes[0].before, result.changes[0].after
    messages = describe_messages([change.after for change in result.changes])
    folder_name = format_folder_name(after.folder.name if after.folder else "")
    if action is ReviewAction.RESCUE:
        return f"Rescued {messages} to the Inbox."
    if action is ReviewAction.FILE:
        return f"Moved {messages} to {folder_name}."
    if len(result.changes) == 1 and before.role in HAM_ROLES:
        return f"Moved {messages} to {folder_name} as spam."
    return f"Marked {messages} as spam."


def _list_warnings(result: ReviewResult) -> list[str]:
    warnings = []
    if result.stale:
        records = [record for record, _ in result.stale]
        folder_names = dict.fromkeys(format_folder_name(folder.name) for _, folder in result.stale if folder)
        destinations = [f"moved to {' or '.join(folder_names)}"] if folder_names else []
        if any(folder is None for _, folder in result.stale):
            destinations.append("deleted (or moved to an unwatched folder)")
        pronoun = "it" if len(records) == 1 else "them"
        warnings.append(
            f"{describe_messages(records)} had been {' or '.join(destinations)}, so imapsort left {pronoun} alone."
        )
    if result.failed:
        warnings.append(f"Could not move {describe_messages(result.failed)}. {result.rejection}")
    return warnings
