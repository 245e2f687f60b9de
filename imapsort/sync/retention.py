"""Label the new mail that the user retains or deletes, and monitor the model's agreement with it."""

from msgspec.structs import replace

from imapsort.domain.messages import SEEN, merge_flags
from imapsort.domain.options import Method
from imapsort.domain.time import DAY
from imapsort.policy.circuit_breaker import KEPT_WINDOW, is_circuit_breaker_open
from imapsort.policy.labeling import (
    IMPLICIT_LABEL_DELAY_SECONDS,
    apply_retention_label,
    infer_label_from_deletion,
    propose_retention_label,
)
from imapsort.policy.trust import is_own_address
from imapsort.sync.predictions import predict_records
from imapsort.sync.session import AccountSession

_MAX_DELETION_AGE = 14 * DAY  # Clearing out old unread mail says nothing about whether it was spam.


def apply_implicit_labels(session: AccountSession, *, include_recently_read: bool = False) -> None:
    """Apply the implicit labels of new mail that the user has kept or deleted."""
    _label_kept_mail(session, include_recently_read)
    if session.account.learner.method == Method.SVM:  # The margin is on this method's scale.
        _label_deleted_mail(session)


def _label_deleted_mail(session: AccountSession) -> None:
    records = session.messages.list_unlabelled_deletions(session.clock() - _MAX_DELETION_AGE)
    labelled = [
        replace(record, label=label) for record in records if (label := infer_label_from_deletion(record.decision))
    ]
    if labelled:
        with session.transaction():
            for record in labelled:
                session.save(record)


def _label_kept_mail(session: AccountSession, include_recently_read: bool) -> None:
    """While the model has too little ham, all new mail is labelled without delay."""
    now, needs_ham = session.clock(), session.state.read().ham_needed > 0
    candidates = session.messages.list_retention_candidates(
        now - IMPLICIT_LABEL_DELAY_SECONDS, skip_delay=include_recently_read or needs_ham
    )
    if not candidates:
        return
    ham_folders = {name for name, state in session.folders.get_folders().items() if state.holds_ham}
    locations = session.folders.get_locations(record.id for record in candidates)
    proposals = []
    for record in candidates:
        ham_locations = [location for location in locations[record.id] if location.folder in ham_folders]
        is_read = bool(merge_flags(ham_locations) & SEEN)  # Unread new mail is where the missed spam is.
        skip_delay = needs_ham or (include_recently_read and is_read)
        label = propose_retention_label(record, ham_locations, now, skip_delay=skip_delay)
        if label and record.batch_id is None and (needs_ham or not record.is_pending):
            proposals.append((record, label, is_read))
    if not proposals:
        return

    predictions = predict_records(session, (record for record, _, _ in proposals))
    own_addresses = session.senders.get_own_addresses()
    known_senders = session.senders.find_ham_senders({record.sender for record, _, _ in proposals} - {""})
    with session.transaction():
        for record, label, is_read in proposals:
            if prediction := predictions.get(record.id):
                is_own_mail = is_own_address(record.sender, session.account.address, own_addresses)
                session.save(
                    apply_retention_label(
                        record,
                        label,
                        scores_as_spam=prediction.spam,
                        is_read=is_read,
                        is_own_mail=is_own_mail,
                        is_known_sender=record.sender in known_senders,
                    )
                )


def check_circuit_breaker(session: AccountSession) -> bool:
    """Return whether score-based moves are suspended."""
    disputed, kept_count = session.messages.list_disputed(KEPT_WINDOW)
    if not is_circuit_breaker_open(len(disputed), kept_count):
        return False
    disputed_count = sum(prediction.spam for prediction in predict_records(session, disputed).values())
    return is_circuit_breaker_open(disputed_count, kept_count)
