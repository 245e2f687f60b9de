"""Read the sort folders' mail, and choose a folder for new ham."""

from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from imapsort.config.accounts import Account, normalize_name
from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.filing import FilingRecord, FolderPrediction
from imapsort.domain.folders import FolderRole
from imapsort.domain.messages import MessageRecord
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.imap.connection import Connection
from imapsort.parallel import share_process_pool
from imapsort.policy.filing import StayRule, find_stay_rule, get_source_key, may_be_swept
from imapsort.policy.filing_reasons import format_abstention, format_filing, format_obstacle
from imapsort.policy.reasons import list_reasons
from imapsort.sync.backfill import backfill_folders
from imapsort.sync.filing_model import (
    create_folder_classifier,
    get_folder_quota,
    label_folder_content,
    load_folder_classifier,
)
from imapsort.sync.predictions import load_parsed_batches
from imapsort.sync.progress import Progress
from imapsort.sync.scoring import decide_records
from imapsort.sync.session import AccountSession
lazy from imapsort.classifier.filing.folders import FolderClassifier


def backfill_sort_folders(session: AccountSession, connection: Connection, progress: Progress) -> None:
    """The spam model's backfill has one limit for all folders, so it may skip a small or old sort folder."""
    if not session.account.sort_folders or session.state.read().filing_backfill_complete:
        return
    names = [folder.server_name for folder in session.filing.get_sort_folders().values() if folder.server_name]
    is_complete = backfill_folders(session, connection, names, get_folder_quota(len(names)), progress)
    with session.transaction():
        session.filing.relabel_by_location()
        label_folder_content(session)
        session.state.update(filing_backfill_complete=is_complete)


def choose_folders(session: AccountSession, records: Sequence[MessageRecord]) -> list[MessageRecord]:
    """Add a target folder, or the reason for having none, to the decision of each ham record. They are not saved."""
    if not session.account.sort_folders or not any(record.decision and _is_ham(record.decision) for record in records):
        return list(records)
    with session.transaction():
        chosen = list(_decide_folders(session, load_folder_classifier(session), records))
        # Mail that only a rule keeps in the Inbox is no evidence that it belongs there.
        session.filing.save_records(
            {record.id: FilingRecord(is_placed_by_imapsort=True) for record, is_withheld in chosen if is_withheld}
        )
    chosen_by_id = {record.id: record for record, _ in chosen}
    return [chosen_by_id.get(record.id, record) for record in records]


def find_unfiled_mail(session: AccountSession, spam_ids: Container[int]) -> list[MessageRecord]:
    """Return the Inbox mail that belongs in a sort folder, with unsaved decisions. It writes nothing."""
    if not session.account.sort_folders:
        return []
    store = session.filing
    inbox = session.messages.list_by_role(FolderRole.INBOX)
    filing_records = store.get_records(record.id for record in inbox)
    candidates = [
        record for record in inbox if record.id not in spam_ids and may_be_swept(record, filing_records.get(record.id))
    ]
    # A private copy, because it must forget that these very messages are in the Inbox.
    classifier = create_folder_classifier(session)
    if classifier.restore(store.load_model()) is None:
        classifier.fit(store.list_labels(), store.load_messages)
    if held_out_ids := set(classifier.list_unfiled_examples()):
        labels = {key: label for key, label in store.list_labels().items() if key not in held_out_ids}
        classifier.fit(labels, store.load_messages)
    with share_process_pool(len(candidates)):
        predicted = _predict_folders(session, classifier, candidates)
        fileable = [record for record, _, prediction in predicted if prediction.should_file]
    decided = _decide_folders(session, classifier, decide_records(session, fileable))
    return [record for record, _ in decided if record.decision and record.decision.target_folder]


def _decide_folders(
    session: AccountSession, classifier: FolderClassifier, records: Sequence[MessageRecord]
) -> Iterator[tuple[MessageRecord, bool]]:
    """Yield each ham record with its extended decision, and whether a rule overrode the classifier."""
    account, sort_folders = session.account, session.filing.get_sort_folders()
    staged_source_keys = session.filing.find_staged_source_keys()
    decisions = {record.id: record.decision for record in records if record.decision and _is_ham(record.decision)}
    ham = [record for record in records if record.id in decisions]
    for record, message, prediction in _predict_folders(session, classifier, ham):
        decision = decisions[record.id]
        target, reason = "", format_abstention(prediction, account.filing_precision)
        if prediction.should_file:
            folder = sort_folders[prediction.folder]
            is_staged = decision.rule is Rule.STAGED_SENDER or get_source_key(message) in staged_source_keys
            rule = StayRule.STAGED if is_staged else find_folder_stay_rule(account, folder.name, message, decision)
            if obstacle := rule or (folder.problem and f"that folder {folder.problem}"):
                reason = format_obstacle(prediction, obstacle)
            else:
                target, reason = folder.server_name, format_filing(prediction)
        reasons = (reason,) if target else (*list_reasons(decision), reason)
        decision = replace(decision, target_folder=target, reasons=reasons)
        yield replace(record, decision=decision), prediction.should_file and not target


def _is_ham(decision: Decision) -> bool:
    return not decision.quarantine and decision.rule is not Rule.HELD


def _predict_folders(
    session: AccountSession, classifier: FolderClassifier, records: Sequence[MessageRecord]
) -> Iterator[tuple[MessageRecord, ParsedMessage, FolderPrediction]]:
    for batch, messages in load_parsed_batches(session, records):
        predictions = classifier.predict_messages(messages, session.account.filing_precision)
        yield from zip(batch, messages, predictions, strict=True)


def find_folder_stay_rule(
    account: Account, folder_name: str, message: ParsedMessage, decision: Decision
) -> StayRule | None:
    takes_personal_mail = normalize_name(folder_name) in map(normalize_name, account.file_personal_mail)
    return None if takes_personal_mail else find_stay_rule(message, decision)
