"""Recognize one message under two fingerprints, after a server or an exporter has rewritten its header."""

from collections.abc import Hashable, Sequence

from imapsort.domain.messages import MessageLocation, MessageRecord
from imapsort.domain.moves import MoveIntent
from imapsort.domain.parsed_message import ParsedMessage

_MAX_CLOCK_SKEW_SECONDS = 60


def get_content_key(message: ParsedMessage) -> Hashable | None:
    """Return the fields that header rewriting preserves, or None without a Message-ID.

    The sender chooses the Message-ID, so it identifies a message only together with the content.
    """
    if not message.message_id:
        return None
    return message.message_id, message.sender, message.subject, message.text, message.links, message.attachment_names


def is_moved_copy(
    copy: MessageLocation,
    original: MessageRecord,
    *,
    has_received_field: bool,
    stored_locations: Sequence[MessageLocation],
    is_original_present: bool,
    intent: MoveIntent | None,
    last_pass_at: float,
) -> bool:
    """Return whether `copy`, which has the content key of `original`, results from a move and not from a delivery.

    A sender can repeat the content, but the server sets INTERNALDATE and adds a Received field at each delivery.
    """
    if copy.received not in {original.received, *(location.received for location in stored_locations)}:
        return False
    if intent:
        return copy.folder == intent.target
    # A second delivery within the same second would have been seen by the last pass.
    predates_last_pass = copy.received < last_pass_at - _MAX_CLOCK_SKEW_SECONDS
    return not is_original_present or not has_received_field or predates_last_pass
