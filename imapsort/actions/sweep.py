"""Find mail that is already misfiled: spam in the Inbox, ham in Junk, and Inbox mail for a sort folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.folders import INBOX, FolderRole
from imapsort.domain.messages import MessageRecord, SortState
from imapsort.domain.moves import MoveReason
from imapsort.domain.predictions import Prediction
from imapsort.sync.engine import SyncPass, SyncReport
from imapsort.sync.filing import find_unfiled_mail
from imapsort.sync.predictions import load_parsed_batches, predict_out_of_sample
from imapsort.sync.scoring import decide_messages
from imapsort.sync.session import AccountSession

# Scoring below the threshold is too little to list mail in Junk. It must score within this share of the user's ham.
HAM_QUANTILE = 0.9


class Findings(NamedTuple):
    """The most certain first. Each record carries an unsaved decision, from a model that was not trained on it."""

    spam_in_inbox: list[MessageRecord]
    ham_in_junk: list[MessageRecord]
    unfiled: Sequence[MessageRecord] = ()  # Ham in the Inbox. Each decision has a target folder.


def find_misfiled(session: AccountSession) -> Findings:
    findings = _find_misjudged(session)
    return findings._replace(unfiled=find_unfiled_mail(session, {record.id for record in findings.spam_in_inbox}))


def _find_misjudged(session: AccountSession) -> Findings:
    if not session.classifier.readiness.ready:
        return Findings([], [])
    inbox, junk = (
        [record for record in session.messages.list_by_role(role) if _is_sweepable(record)]
        for role in (FolderRole.INBOX, FolderRole.JUNK)
    )
    predictions, max_ham_score = predict_out_of_sample(session, inbox + junk, HAM_QUANTILE)
    junk = [record for record in junk if record.id in predictions and predictions[record.id].score <= max_ham_score]
    return Findings(
        [
            replace(record, decision=item)
            for item, record in _decide(session, inbox, predictions)[::-1]
            if item.quarantine
        ],
        [replace(record, decision=item) for item, record in _decide(session, junk, predictions) if not item.quarantine],
    )


def move_misfiled(sync: SyncPass, findings: Findings) -> SyncReport:
    """The model's own predictions add no label. Labels inferred from the wrong folder are removed."""
    session = sync.session
    sync.complete_pending_moves()
    spam = [
        replace(current, decision=replace(found.decision, rule=Rule.SWEPT))
        for found, current in _reload_unchanged(session, findings.spam_in_inbox)
        if found.decision
    ]
    with session.transaction():
        for record in spam:
            session.save(record)
    sync.move_messages(spam, sync.layout.quarantine, MoveReason.SWEEP)
    ham = [current for _, current in _reload_unchanged(session, findings.ham_in_junk)]
    sync.move_messages(ham, INBOX, MoveReason.RETURN)
    _file_messages(sync, findings.unfiled)
    sync.train_model()
    return sync.build_report()


def _file_messages(sync: SyncPass, records: Sequence[MessageRecord]) -> None:
    records_by_target = defaultdict(list)
    with sync.session.transaction():
        for found, current in _reload_unchanged(sync.session, records):
            if found.decision and found.decision.target_folder in sync.layout.roles:
                sync.session.save(replace(current, decision=found.decision))
                records_by_target[found.decision.target_folder].append(current)
    for target, batch in records_by_target.items():
        sync.move_messages(batch, target, MoveReason.SWEEP)


def _is_sweepable(record: MessageRecord) -> bool:
    """A sweep never overrides a user action."""
    return record.sort_state is SortState.SETTLED and record.correction is None and not record.has_explicit_label


def _decide(
    session: AccountSession, records: Sequence[MessageRecord], predictions: Mapping[int, Prediction]
) -> list[tuple[Decision, MessageRecord]]:
    """Return decisions in ascending order of score."""
    decided: list[tuple[Decision, MessageRecord]] = []
    for batch, parsed_messages in load_parsed_batches(session, records):
        decisions = decide_messages(
            session,
            parsed_messages,
            stored_words=[record.trusted_word for record in batch],
            predictions=[predictions[record.id] for record in batch],
        )
        decided += zip(decisions, batch, strict=True)
    return sorted(decided, key=lambda pair: pair[0].score)


def _reload_unchanged(
    session: AccountSession, records: Sequence[MessageRecord]
) -> list[tuple[MessageRecord, MessageRecord]]:
    """Pair each record with its current state, unless the user has acted on it since it was listed."""
    current = session.messages.get_by_id(record.id for record in records)
    pairs = [(record, current[record.id]) for record in records if record.id in current]
    return [(found, latest) for found, latest in pairs if latest.role is found.role and _is_sweepable(latest)]
