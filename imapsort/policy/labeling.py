"""The label that a folder, a move or retention gives a message.

IMAP does not report who moved a message, so a label is explicit only if a client-side filter would not have caused it.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.folders import HAM_ROLES, INBOX, SPAM_ROLES, Folder, FolderRole
from imapsort.domain.labels import Label, LabelConfidence, LabelState
from imapsort.domain.messages import HAM_FLAGS, SEEN, MessageLocation, MessageRecord, SortState, merge_flags
from imapsort.domain.time import DAY

EXPLICIT_HAM = Label(False, LabelConfidence.EXPLICIT)
INFERRED_HAM = Label(False, LabelConfidence.INFERRED)
WEAK_HAM = Label(False, LabelConfidence.WEAK)
EXPLICIT_SPAM = Label(True, LabelConfidence.EXPLICIT)
INFERRED_SPAM = Label(True, LabelConfidence.INFERRED)
WEAK_SPAM = Label(True, LabelConfidence.WEAK)

IMPLICIT_LABEL_DELAY_SECONDS = 2 * DAY
# Deleted mail is weak spam only within this distance below the threshold. In simulation, that took the catch with 25
# spam learned from 39% to 67%, and lost 1 more ham in 3,225. Without the margin it lost 29 more.
DELETED_SPAM_MARGIN = 0.2


def infer_label_from_folder(role: FolderRole, flags: int) -> Label | None:
    """Label a message that was already in the folder at the first scan."""
    if role in (FolderRole.QUARANTINE, FolderRole.SENT):
        return None  # Neither an earlier installation's prediction nor outgoing mail is a label.
    if role is FolderRole.JUNK:
        return INFERRED_SPAM
    if flags & HAM_FLAGS:
        return EXPLICIT_HAM
    return INFERRED_HAM if flags & SEEN else WEAK_HAM


def infer_label_from_move(origin: FolderRole, destination: FolderRole, *, read: bool) -> Label | None:
    """Label a message that the user moved."""
    if destination in HAM_ROLES:
        return EXPLICIT_HAM if origin in SPAM_ROLES else None
    if origin in SPAM_ROLES:
        return EXPLICIT_SPAM if (origin, destination) == (FolderRole.QUARANTINE, FolderRole.JUNK) else None
    return EXPLICIT_SPAM if read else INFERRED_SPAM


def infer_label_from_deletion(decision: Decision | None) -> Label | None:
    """Label a message that the user deleted unread, and whose sender has no ham."""
    if decision and decision.rule is Rule.LOW_SCORE and decision.score > decision.threshold - DELETED_SPAM_MARGIN:
        return WEAK_SPAM
    return None


def merge_labels(earlier: Label | None, later: Label | None) -> Label | None:
    """Return `later`, unless that would replace an explicit label with an inferred one."""
    is_explicit = earlier is not None and earlier.confidence is LabelConfidence.EXPLICIT
    return earlier if later is None or (is_explicit and later.confidence < LabelConfidence.EXPLICIT) else later


def label_existing_message(record: MessageRecord, location: MessageLocation, *, is_own_mail: bool) -> MessageRecord:
    """Record mail from before the first `learn`, which is training data and is never moved."""
    if record.folder is not None or record.sort_state in (SortState.DIGEST, SortState.AMBIGUOUS):
        return record
    role = FolderRole.FILED if location.role is FolderRole.ALL_MAIL else location.role
    # In Junk, the user's own address is a forgery. Elsewhere it marks a note to self, which is not training data.
    is_labelled = role is FolderRole.JUNK or not is_own_mail
    label = record.label or (infer_label_from_folder(role, location.flags) if is_labelled else None)
    return replace(record, folder=Folder(location.folder, role), label=label, label_state=LabelState.FINAL)


def propose_retention_label(
    record: MessageRecord, ham_locations: Sequence[MessageLocation], now: float, *, skip_delay: bool
) -> Label | None:
    """Return the label that new mail gets unless it scores as spam, or None if it has not been retained yet."""
    live_locations = [location for location in ham_locations if location.is_live]
    if not live_locations:
        return None
    flags = merge_flags(live_locations)
    # imapsort's own move to a sort folder is no sign that the user archived the message.
    delivery_folders = (INBOX, record.decision.target_folder) if record.decision else (INBOX,)
    is_archived = all(location.folder not in delivery_folders for location in live_locations)
    if skip_delay or (is_archived and record.decision is None):
        # A message that was never seen in the Inbox may have been filed by a server-side rule.
        return infer_label_from_folder(FolderRole.FILED, flags)
    is_retained = is_archived or (flags & SEEN and now - record.received >= IMPLICIT_LABEL_DELAY_SECONDS)
    return INFERRED_HAM if is_retained else None


def apply_retention_label(
    record: MessageRecord,
    label: Label,
    *,
    scores_as_spam: bool,
    is_read: bool,
    is_own_mail: bool,
    is_known_sender: bool,
) -> MessageRecord:
    """End implicit labelling. Training on retained spam would reinforce the model's misses, so it stays unlabelled."""
    decision = record.decision
    was_classified_as_spam = decision is not None and (decision.quarantine or decision.rule is Rule.HELD)
    if not (scores_as_spam or was_classified_as_spam or is_own_mail):
        return replace(record, label=label, label_state=LabelState.FINAL)
    # Only a reversed prediction for a sender with other ham counts against the model. Spam that the user opened
    # before a pass does not, and nor does missed spam that the model has since learned to recognise.
    is_reversed = scores_as_spam and decision is not None and decision.rule is Rule.LOW_SCORE
    is_disputed = is_reversed and is_read and is_known_sender
    return replace(record, label_state=LabelState.DISPUTED if is_disputed else LabelState.FINAL)
