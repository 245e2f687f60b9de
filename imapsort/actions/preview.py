"""Estimates how an account's filter would have treated the mail that it was trained on."""

from typing import NamedTuple

from imapsort.sync.session import AccountSession

_SAMPLE_COUNT = 3


class Preview(NamedTuple):
    spam_count: int
    caught_count: int
    ham_count: int
    disputed_count: int  # Labelled ham and classified as spam. Either the label or the prediction may be wrong.
    newest_caught: list[tuple[str, str]]  # Subject and sender.


def build_preview(session: AccountSession) -> Preview:
    """Use held-out predictions and no sender rules, because both would otherwise reflect each message's own label."""
    predictions = session.models.predict_held_out()
    records = [record for record in session.messages.get_by_id(predictions).values() if record.label]
    spam = [record for record in records if record.label and record.label.spam]
    caught = sorted((record for record in spam if predictions[record.id].spam), key=lambda record: -record.received)
    return Preview(
        spam_count=len(spam),
        caught_count=len(caught),
        ham_count=len(records) - len(spam),
        disputed_count=sum(predictions[record.id].spam for record in records) - len(caught),
        newest_caught=[(record.subject, record.sender) for record in caught[:_SAMPLE_COUNT]],
    )
