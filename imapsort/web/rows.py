"""The view model of a message in a list."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from flask import get_template_attribute

from imapsort.actions.message_view import find_current_folders
from imapsort.actions.review import ReviewAction, is_applicable
from imapsort.actions.search import PAGE_SIZE, build_excerpt
from imapsort.domain.corrections import CorrectionKind
from imapsort.domain.folders import HAM_ROLES, Folder, FolderRole
from imapsort.domain.messages import MessageRecord
from imapsort.policy.labeling import EXPLICIT_SPAM
from imapsort.policy.reasons import list_reasons
from imapsort.sync.session import AccountSession, open_reader
from imapsort.web.context import get_account
from imapsort.web.formatting import format_folder_name


class Row(NamedTuple):
    record: MessageRecord
    folder_name: str  # In the server's encoding. Empty if the message is gone.
    status: str
    status_style: str  # A CSS class.
    excerpt: str
    reasons: tuple[str, ...]
    can_rescue: bool
    can_mark_spam: bool


def build_rows(session: AccountSession, records: Collection[MessageRecord], terms: Sequence[str] = ()) -> list[Row]:
    folders = find_current_folders(session, records)
    parsed_messages = session.training.load_parsed_messages(record.identity for record in records)
    rows = []
    for record in records:
        folder, parsed_message = folders.get(record.id), parsed_messages.get(record.identity)
        rows.append(
            Row(
                record,
                folder.name if folder else "",
                *_describe_status(record, folder),
                excerpt=build_excerpt(parsed_message.text, terms) if parsed_message else "",
                reasons=list_reasons(record.decision),
                can_rescue=is_applicable(ReviewAction.RESCUE, record, folder),
                can_mark_spam=is_applicable(ReviewAction.SPAM, record, folder),
            )
        )
    return rows


def render_rows(message_ids: Sequence[int]) -> str | None:
    """Return None for more than one page of messages, in which case the client reloads its list."""
    if len(message_ids) > PAGE_SIZE:
        return None
    render_row = get_template_attribute("macros/rows.html", "render_row")
    with open_reader(get_account()) as session:
        return "".join(map(render_row, build_rows(session, session.messages.get_by_id(message_ids).values())))


def _describe_status(record: MessageRecord, folder: Folder | None) -> tuple[str, str]:
    if folder is None:
        return "Gone", "neutral"
    name, correction = format_folder_name(folder.name), record.correction
    if record.batch_id is not None:
        return f"Staged · {name}", "neutral"
    if folder.role in HAM_ROLES:
        is_rescued = correction is not None and correction.kind is CorrectionKind.RESCUE
        return f"Rescued · {name}" if is_rescued else name, "ham"
    if record.label == EXPLICIT_SPAM:
        return "Confirmed spam" if folder.role is FolderRole.QUARANTINE else name, "spam"
    return name, "quarantined" if folder.role is FolderRole.QUARANTINE else "neutral"
