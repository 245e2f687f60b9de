"""The reading pane. Its stored details, the message on the server and the weights load independently."""

from flask import Blueprint, render_template

from imapsort.actions.explain import explain_message
from imapsort.actions.message_view import fetch_full_message, find_impersonated_address, is_misleading_link
from imapsort.actions.reports import get_records
from imapsort.errors import ImapsortError
from imapsort.parsing.full_message import FullMessage
from imapsort.sync.session import open_reader
from imapsort.web.context import ID_CONVERTER, get_account, get_runtime
from imapsort.web.rows import build_rows

MAX_WEIGHTS = 12

blueprint = Blueprint("message", __name__, url_prefix=f"/message/<{ID_CONVERTER}:message_id>")


@blueprint.get("")
def show_details(message_id: int) -> str:
    with open_reader(get_account()) as session:
        (row,) = build_rows(session, get_records(session, [message_id]))
        return render_template(
            "fragments/message.html",
            row=row,
            events=session.events.list_message_events(message_id),
            stored=session.training.load_parsed_messages([row.record.identity]).get(row.record.identity),
        )


@blueprint.get("/content")
def show_content(message_id: int) -> str:
    """Fall back to the stored beginning of the message if the server is unreachable or no longer has it."""
    with open_reader(get_account()) as session:
        (record,) = get_records(session, [message_id])
        stored = session.training.load_parsed_messages([record.identity]).get(record.identity)
    try:
        message = _fetch_message(message_id)
    except ImapsortError as error:
        return render_template("fragments/stored_content.html", stored=stored, cause=str(error))
    if message is None:
        cause = "This message is no longer in a folder that imapsort watches. If you deleted it, look in Trash."
        return render_template("fragments/stored_content.html", stored=stored, cause=cause)
    return render_template(
        "fragments/content.html",
        message=message,
        impersonated_address=find_impersonated_address(message),
        links=[(link, is_misleading_link(link)) for link in dict.fromkeys(message.links)],
    )


@blueprint.get("/weights")
def show_weights(message_id: int) -> str:
    with get_runtime().open_reader_with_model() as session:
        explanation = explain_message(session, message_id, limit=MAX_WEIGHTS)
    return render_template("fragments/weights.html", opinion=explanation.today)


def _fetch_message(message_id: int) -> FullMessage | None:
    runtime = get_runtime()
    with open_reader(runtime.account) as session, runtime.open_connection() as connection:
        if message := fetch_full_message(session, connection, message_id):
            return message
    with runtime.open_sync_pass() as sync:  # The user may have moved it since the last pass.
        sync.synchronize()
        return fetch_full_message(sync.session, sync.connection, message_id)
